#include "modules/pkg/dpkg.h"

#include <gtest/gtest.h>

namespace brine::dpkg {
namespace {

TEST(DebianVersions, AreOrderedByPolicy) {
  const Views ascending = {"",           "0.9",   "1.0~~",    "1.0~rc1", "1.0",
                           "1.0-1~bpo1", "1.0-1", "1.0-1+b1", "1.0-2",   "1.0a",
                           "1.0+dfsg",   "1.0.1", "1.9",      "1.10",    "99999999999999999999999",
                           "1:0.1",      "10:0"};
  for (size_t i = 0; i < ascending.size(); ++i) {
    for (size_t j = 0; j < ascending.size(); ++j) {
      EXPECT_EQ(compare_versions(ascending[i], ascending[j]), (i > j) - (i < j)) << ascending[i] << " " << ascending[j];
    }
  }
}

TEST(DebianVersions, IgnoreLeadingZerosAndDefaults) { EXPECT_EQ(compare_versions("0:1.01-0", "1.1"), 0); }

TEST(DebianVersions, RefuseWhatIsNone) {
  EXPECT_FALSE(compare_versions("1 2", "1"));
  EXPECT_FALSE(compare_versions("1", "x:1"));
}

}  // namespace
}  // namespace brine::dpkg
