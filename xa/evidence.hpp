// xa/evidence.hpp: works out what became of an intent from what the databases show.
//
// Invariant: it reaches the outcome that any grant must have had. A grant needed every branch to be
// prepared, and a client rolls one back only once some branch can never prepare. So a committed
// branch, or all of them prepared, means commit; and one that has ended without committing means
// abort. A last resource never prepares, and its own commit is all the evidence there is.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "xa/decision.hpp"

namespace tmd::xa {

class Evidence {
 public:
  explicit Evidence(const Decision& intent);

  // The branches that have yet to be heard from.
  std::vector<BranchNumber> awaited() const;

  // Returns the branches to ask again, because their answers have grown old.
  std::vector<BranchNumber> add(BranchNumber branch, Finding finding, Time now);

  std::optional<Resolution> verdict() const;

 private:
  struct Vote {
    Finding finding;
    Time at;
  };

  std::ptrdiff_t count(Finding finding) const;

  std::map<BranchNumber, std::optional<Vote>> votes_;
  bool recounted_ = false;
};

}  // namespace tmd::xa
