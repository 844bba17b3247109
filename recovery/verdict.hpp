// recovery/verdict.hpp: what the databases alone say about a transaction whose log is lost.
//
// Invariant: a verdict never splits a transaction.
// - A witness proves a commit, whatever cannot be seen.
// - Witnesses are pruned only after all branches are finished. So while one is prepared, no witness
//   in any database means that nothing has committed, and once no client is left, rolling back
//   everything is atomic.
// - Nothing else proves a commit. A branch that never prepared leaves no trace, so the prepared
//   ones may not be all.
//
// An abort can still contradict an answer: a client may be told "committed" while its branches are
// only prepared. That takes two of them, since a lone writer never prepares and a last resource
// leaves its witness first.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "xa/states.hpp"

namespace tmd::recovery {

struct Trace {
  enum class State {
    Prepared,
    Committed,
    RolledBack,
    Open,    // not prepared, and a connection has it
    Hidden,  // its witness is written, yet it is not committed, listed or on a connection
    Gone,    // ended, without a witness to tell how
  };

  State state = State::Prepared;
  std::string connection;
  std::string trouble;

  friend bool operator==(const Trace&, const Trace&) = default;
};

std::string_view to_string(Trace::State state);

struct Verdict {
  std::optional<xa::Resolution> resolution;  // none if it is undecidable
  std::string reason;
  std::string risk;  // what could go wrong if it is carried out; empty if nothing

  friend bool operator==(const Verdict&, const Verdict&) = default;
};

struct Orphan {
  std::map<xa::BranchId, Trace> branches;
  Verdict verdict;

  std::ptrdiff_t count(Trace::State state) const;
  bool mixed() const;
};

// `complete`: every database that could hold a witness was read.
Verdict judge(const Orphan& orphan, bool complete);

// The operator's choice in place of the verdict. Throws xa::Problem if the evidence rules it out.
Verdict overrule(const Orphan& orphan, xa::Resolution wish);

}  // namespace tmd::recovery
