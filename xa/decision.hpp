// xa/decision.hpp: what the log holds about one transaction.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "xa/states.hpp"

namespace tmd::xa {

struct Decision {
  TxId id;
  Resolution resolution = Resolution::Abort;  // a commit never changes once it is granted

  // Not a decision yet, only the list of the branches that were about to prepare. The resolution
  // then means nothing, and whoever inherits it has to ask the databases.
  bool intent = false;

  std::string reason;
  std::string client;
  std::vector<Branch> branches;
  std::optional<Time> finished;  // when the last branch was settled, and any damage forgotten

  bool commits() const { return resolution == Resolution::Commit; }
  Outcome outcome() const;
  Report report() const;

  BranchId id_of(const Branch& branch) const { return {id, branch.number, branch.resource}; }
  Branch* find(BranchNumber number);
  const Branch* last_resource() const;
  std::ptrdiff_t writers() const;
  bool all_settled() const;
  bool any_outstanding() const;
  bool damaged() const;

  // Settles a branch by comparing how it ended with the resolution.
  void judge(Branch& branch, Finding finding) const;

  friend bool operator==(const Decision&, const Decision&) = default;
};

}  // namespace tmd::xa
