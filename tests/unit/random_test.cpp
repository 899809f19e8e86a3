#include "base/random.h"

#include <gtest/gtest.h>

namespace brine {
namespace {

// The expected values are what Python 3.11 gives.
TEST(Random, FollowsPythonWhenSeeded) {
  EXPECT_EQ(Random(42).below(1000), 654);
  EXPECT_EQ(Random(-5000000000).below(uint64_t{1} << 40), 1052331576690);
  EXPECT_EQ(Random("web1.example.test").below(60), 44);
  EXPECT_EQ(Random(7).sample(10, 4), (std::vector<size_t>{5, 2, 6, 9}));
  EXPECT_EQ(Random(7).sample(100, 7), (std::vector<size_t>{41, 19, 50, 83, 6, 9, 68}));
  EXPECT_EQ(Random(7).sample(80, 7), (std::vector<size_t>{41, 19, 50, 6, 9, 68, 12}));
}

}  // namespace
}  // namespace brine
