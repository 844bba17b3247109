// The check that a soak levels off can fail.
#include "tests/chaos/levels.hpp"

#include <gtest/gtest.h>

namespace tmd::test {
namespace {

TEST(Levels, TellSteadyGrowthFromSpikesAndNoise) {
  EXPECT_TRUE(Levels({50, 60, 70, 80, 90, 100}).grow(5));
  EXPECT_FALSE(Levels({50, 52, 49, 51, 900, 53}).grow(0));
  EXPECT_FALSE(Levels({0, 1, 2, 3, 4, 5}).grow(5));
}

}  // namespace
}  // namespace tmd::test
