// The helper threads of drivers that can only block.
#include "client/helpers.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <latch>
#include <set>

#include "tests/support/process.hpp"

namespace tmd::test {
namespace {

std::future<void> errand_that(std::function<void()> work) {
  client::Errand errand(std::move(work));
  std::future<void> done = errand.get_future();
  client::hand_to_helper(std::move(errand));
  return done;
}

TEST(Helpers, AreReused) {
  std::set<pid_t> threads;
  for (int n = 0; n < 200; ++n) errand_that([&] { threads.insert(::gettid()); }).wait();
  EXPECT_LT(threads.size(), 100U);
}

TEST(Helpers, NoErrandWaitsForAnother) {
  std::latch all_running(5);
  std::array<std::future<void>, 5> errands;
  for (auto& errand : errands) errand = errand_that([&] { all_running.arrive_and_wait(); });
  for (auto& errand : errands) ASSERT_EQ(errand.wait_for(kPatience), std::future_status::ready);
}

TEST(Helpers, AChildOfForkGetsItsOwn) {
  errand_that([] {}).wait();
  EXPECT_EQ(Process([] { errand_that([] {}).wait(); }).wait(), 0);
}

}  // namespace
}  // namespace tmd::test
