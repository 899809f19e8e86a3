#include "base/utf8.h"

#include <gtest/gtest.h>

namespace brine::utf8 {
namespace {

TEST(ReplaceInvalid, LeavesValidTextAlone) {
  for (const std::string_view text : {"", "plain", "é€😀"}) EXPECT_EQ(replace_invalid(text), text);
}

TEST(ReplaceInvalid, MarksEachBadByteWhereverItIs) {
  EXPECT_EQ(replace_invalid("\xFFé\xFF\xFF€\xC3"), "\uFFFDé\uFFFD\uFFFD€\uFFFD");
}

}  // namespace
}  // namespace brine::utf8
