#include "recovery/witness_search.hpp"

#include <algorithm>
#include <utility>

namespace tmd::recovery {
namespace {

constexpr Duration kPatience{500};

}  // namespace

void WitnessSearch::start(std::vector<TxId> transactions, Callback done, Callback late, Time now) {
  const auto search =
      std::make_shared<Search>(Search{std::move(done), std::move(late), now + kPatience});
  const auto query = std::make_shared<WitnessQuery>(WitnessQuery{std::move(transactions)});
  query->answered = [search](const std::string& resource, const Sighting& sighting, Time at) {
    if (!search->done) return search->late(sighting, at);
    search->awaited.erase(resource);
    std::ranges::copy(sighting.witnesses, std::back_inserter(search->sighting.witnesses));
    search->sighting.held = search->sighting.held || sighting.held;
  };
  search->query = query;
  for (auto& [name, site] : sites_) {
    if (!site.info().has_tables()) continue;
    search->awaited.insert(name);
    site.search(query);
  }
  searches_.push_back(search);
}

void WitnessSearch::poll(Time now) {
  alarm_ = kNever;
  for (auto next = searches_.begin(); next != searches_.end();) {
    const std::shared_ptr<Search> search = *next;
    if (!over(*search, now)) {
      if (now < search->patience_ends) alarm_ = std::min(alarm_, search->patience_ends);
      ++next;
      continue;
    }
    next = searches_.erase(next);
    if (const auto query = search->query.lock()) query->abandoned = !search->late;
    std::exchange(search->done, nullptr)(search->sighting, now);
  }
}

bool WitnessSearch::over(const Search& search, Time now) const {
  return std::ranges::none_of(search.awaited, [&](const std::string& name) {
    return now < search.patience_ends || sites_.at(name).admitted();
  });
}

}  // namespace tmd::recovery
