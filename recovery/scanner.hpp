// recovery/scanner.hpp: finds out whose each prepared branch is, and what was decided for it.
//
// Invariant: the reads go prepared branches, live transactions, log. A transaction stops being live
// only after its record is durable, so one that is in neither place was never granted. In any other
// order, a commit could slip between two reads and be taken for an abort.
//
// Invariant: abort is presumed only where this log would hold the commit if there had been one: for
// its own ids, above its horizon, while nothing suggests that it is a copy. A witness of an earlier
// incarnation's transaction suggests that. Every other branch is listed and left alone.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "recovery/witness_search.hpp"

namespace tmd::recovery {

struct Unclaimed {
  std::string resource;
  std::string name;
  std::string reason;
};

class Scanner {
 public:
  Scanner(Runtime& runtime, xa::Coordinator& coordinator, LogWriter& log,
          const Provenance& provenance, const Sites& sites, WitnessSearch& search)
      : runtime_(runtime),
        coordinator_(coordinator),
        log_(log),
        provenance_(provenance),
        sites_(sites),
        search_(search) {}

  void scanned(const std::string& resource, std::vector<xa::PreparedBranch> prepared, Time now);

  // Set if the transaction has a prepared branch that is being looked into, or is left alone.
  std::optional<xa::Report> report(const TxId& id) const;
  bool knows(const TxId& id) const { return cases_.contains(id); }

  std::optional<TxId> any_case() const {
    return cases_.empty() ? std::nullopt : std::optional(cases_.begin()->first);
  }

  std::vector<Unclaimed> unclaimed() const;
  std::vector<Unclaimed> unclaimed_named(const std::string& name) const;

  // For a transaction that is left alone for want of a record: its known branches, with a commit if
  // one of them is committed. overrule() logs such a decision, and then carries it out.
  std::optional<xa::Decision> undecidable(const TxId& id) const;
  void overrule(const xa::Decision& decision);

 private:
  // A transaction that is not live, and has prepared branches.
  struct Case {
    std::set<BranchId> branches;
    std::string left_because;  // empty while it is being looked into
    std::set<BranchId> witnesses;
    bool provisional = false;  // left only for as long as the log is suspect
  };

  std::string disowned(const std::string& resource, const xa::PreparedBranch& branch) const;
  xa::Coordinator::Claim claim(const BranchId& branch, std::vector<TxId>& new_cases, Time now);
  void look_up(const std::vector<TxId>& ids);
  void looked_up(const std::vector<TxId>& ids, const xa::Lookup& lookup, Time now);
  void searched(const std::vector<TxId>& ids, Time horizon, const Sighting& sighting, Time now);
  void hand_over(xa::Decision decision, Time now);
  void leave_for_witness(const BranchId& witness);
  void presume_abort(const TxId& id, Time now);
  void leave(const TxId& id, const std::string& reason);
  bool log_is_suspect() const;

  Runtime& runtime_;
  xa::Coordinator& coordinator_;
  LogWriter& log_;
  const Provenance& provenance_;
  const Sites& sites_;
  WitnessSearch& search_;
  std::map<TxId, Case> cases_;
  std::vector<TxId> unread_;  // cases for which the log could not be read
  std::map<std::string, std::vector<Unclaimed>> strangers_;  // by resource, from its last scan
};

}  // namespace tmd::recovery
