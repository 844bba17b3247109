// recovery/witness_search.hpp: asks every database whether some transactions left a witness.
//
// It waits for each database that is admitted, and only briefly for one that is not, so that a
// database that is down does not keep the others' rows locked.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "recovery/site.hpp"

namespace tmd::recovery {

class WitnessSearch {
 public:
  using Callback = std::function<void(const Sighting&, Time)>;

  explicit WitnessSearch(Sites& sites) : sites_(sites) {}

  // `late`, if given, hears from each database that answers after `done` was called.
  void start(std::vector<TxId> transactions, Callback done, Callback late, Time now);

  void poll(Time now);
  Time alarm() const { return alarm_; }

 private:
  struct Search {
    Callback done;  // empty once called
    Callback late;
    Time patience_ends;
    std::set<std::string> awaited;
    Sighting sighting;
    std::weak_ptr<WitnessQuery> query;
  };

  bool over(const Search& search, Time now) const;

  Sites& sites_;
  std::list<std::shared_ptr<Search>> searches_;
  Time alarm_ = kNever;
};

}  // namespace tmd::recovery
