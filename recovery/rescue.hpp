// recovery/rescue.hpp: finds and finishes the transactions of a log that is lost.
//
// Invariant: it reads evidence and finishes a branch only on a connection that holds the log's
// lock, so never beside that log's daemon. A connection that fails is not opened again.
//
// Invariant: a database that was not read, or is not provably the one that the log knew, is a gap.
// It is never taken to have no witness.
//
// On each database the reads go connections, list, witnesses, as in a settlement.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "recovery/verdict.hpp"
#include "xa/inspector.hpp"

namespace tmd::recovery {

using Inspectors = std::map<std::string, std::unique_ptr<xa::Inspector>>;
using Orphans = std::map<xa::TxId, Orphan>;

class Rescue {
 public:
  // Connects. `all_named`: the log used no database besides these.
  Rescue(const Inspectors& databases, bool all_named);
  Rescue(const Rescue&) = delete;
  Rescue& operator=(const Rescue&) = delete;
  ~Rescue();

  // The logs that have prepared branches.
  std::set<xa::LogId> logs() const;

  // Takes the log's lock, and keeps it. Throws xa::Problem if someone else has it.
  Orphans gather(xa::LogId log);

  // Carries out each one's verdict, and updates its branches with what became of them.
  void apply(const std::vector<Orphan*>& orphans);

  const std::set<std::string>& gaps() const { return gaps_; }
  bool reached_all() const { return reached_.size() == databases_.size(); }

 private:
  template <class Work>
  void on_each(Work work);

  void lock(const std::string& name, xa::Resource& database, xa::LogId log);
  void check_identity(xa::Inspector& inspector, const xa::TxId& newest);
  void trace(xa::Inspector& inspector, std::span<const xa::TxId> ids, Orphans& orphans);
  void finish(const std::string& name, const std::vector<Orphan*>& orphans);

  const Inspectors& databases_;
  std::set<std::string> reached_;
  std::set<std::string> with_witnesses_;
  std::set<std::string> gaps_;
  std::set<xa::BranchId> first_seen_;
};

}  // namespace tmd::recovery
