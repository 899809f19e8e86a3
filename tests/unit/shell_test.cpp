#include "base/shell.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace brine::shell {
namespace {

TEST(Shell, SplitsLikeAShell) {
  EXPECT_EQ(split(R"( a  'b \c' "d\"\e"f\ g '' #h)"), (Strings{"a", R"(b \c)", R"(d"\ef g)", "", "#h"}));
  EXPECT_THROW(split("it's"), Error);
  EXPECT_THROW(split("a\\"), Error);
}

TEST(Shell, QuotedWordsSplitBack) {
  const Strings words = {"plain", "", "two words", "it's", "$(id)", "\"\\\n"};
  EXPECT_EQ(split(join(words)), words);
  EXPECT_EQ(quote("/usr/bin/a=b"), "/usr/bin/a=b");
}

}  // namespace
}  // namespace brine::shell
