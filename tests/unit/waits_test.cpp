// The graph of lock waits.
#include "xa/waits.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <array>

namespace tmd::test {
namespace {

xa::Party party_of(int transaction, const std::string& resource, const std::string& connection,
                   std::vector<std::string> blocked_by = {}) {
  const xa::BranchId branch{{.sequence = static_cast<std::uint32_t>(transaction)}, 0, resource};
  return {.key = connection,
          .transaction = connection,
          .branch = branch.str(),
          .connection = connection,
          .wanted = xa::Lock{.mode = "a row"},
          .blocked_by = std::move(blocked_by)};
}

xa::Waits embrace() {
  xa::Waits waits = xa::waits_in("a", {{party_of(1, "a", "1", {"2"}), party_of(2, "a", "2")}});
  waits.push_back(xa::waits_in("b", {{party_of(1, "b", "1"), party_of(2, "b", "2", {"1"})}}).at(0));
  return waits;
}

TEST(Waits, LeaveOutACycleThatTheServerSees) {
  EXPECT_THAT(xa::waits_in("a", {{party_of(1, "a", "1", {"2"}), party_of(2, "a", "2", {"1"})}}),
              testing::IsEmpty());
  EXPECT_EQ(xa::shortest_cycle(embrace()).size(), 2U);
}

TEST(Waits, AreNotConfirmedByTheSameConnectionsInOtherTransactions) {
  xa::Waits later = embrace();
  xa::keep_confirmed(later, embrace());
  ASSERT_EQ(later.size(), 2U);

  xa::Party moved_on = party_of(2, "a", "2");
  moved_on.transaction = "the next";
  later[0] = xa::waits_in("a", {{party_of(1, "a", "1", {"2"}), moved_on}}).at(0);
  xa::keep_confirmed(later, embrace());
  EXPECT_THAT(xa::shortest_cycle(later), testing::IsEmpty());
}

TEST(Waits, AreNotConfirmedByAnotherWaitOfTheSameTransactions) {
  xa::Waits later = embrace();
  later[0].instance = "again";
  xa::keep_confirmed(later, embrace());
  EXPECT_EQ(later.size(), 1U);
}

TEST(Waits, KeepACycleOfRowAndMetadataLocks) {
  xa::Party on_metadata = party_of(2, "a", "2", {"1"});
  on_metadata.wanted = {.mode = xa::kMetadataLock};
  EXPECT_EQ(xa::waits_in("a", {{party_of(1, "a", "1", {"2"}), on_metadata}}).size(), 2U);
}

// Against Floyd and Warshall's shortest paths.
TEST(Waits, YieldAShortestCycleExactlyIfThereIsOne) {
  EXPECT_TRUE(rc::check([] {
    constexpr std::size_t kNodes = 8;
    constexpr std::size_t kFar = 100;
    const auto any = [](std::size_t limit) {
      return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, limit));
    };
    std::array<std::array<std::size_t, kNodes>, kNodes> distance{};
    for (auto& row : distance) row.fill(kFar);
    xa::Waits waits(any(12));
    for (xa::Wait& wait : waits) {
      const std::size_t from = any(kNodes);
      const std::size_t to = any(kNodes);
      wait = {{.node = std::to_string(from)}, {.node = std::to_string(to)}};
      distance.at(from).at(to) = 1;
    }
    std::size_t shortest = kFar;
    for (std::size_t via = 0; via < kNodes; ++via) {
      for (auto& row : distance) {
        for (std::size_t to = 0; to < kNodes; ++to) {
          row.at(to) = std::min(row.at(to), row.at(via) + distance.at(via).at(to));
        }
      }
    }
    for (std::size_t n = 0; n < kNodes; ++n) shortest = std::min(shortest, distance.at(n).at(n));

    xa::keep_cyclic(waits);
    RC_ASSERT(waits.empty() == (shortest == kFar));
    const xa::Waits cycle = xa::shortest_cycle(waits);
    RC_ASSERT(cycle.size() == shortest % kFar);
    for (std::size_t n = 0; n < cycle.size(); ++n) {
      RC_ASSERT(cycle[n].holder.node == cycle[(n + 1) % cycle.size()].waiter.node);
    }
  }));
}

}  // namespace
}  // namespace tmd::test
