#pragma once

#include "func/params.h"
#include "modules/file/body.h"

namespace brine::file {

inline constexpr Param kIgnoreOrdering{"ignore_ordering=False",
                                       "A change in the order of lines alone triggers no other state."};
inline constexpr Param kIgnoreWhitespace{"ignore_whitespace=False", "Nor does a change in the space around lines."};
inline constexpr Param kIgnoreComments{"ignore_comment_characters=None",
                                       "Nor does a change in comments that start with these."};

// Changes that are made but trigger no other state.
class Tolerance {
 public:
  Tolerance() = default;
  // From the three parameters above.
  explicit Tolerance(const Args& args);

  bool any() const { return ordering_ || whitespace_ || !comment_marks_.empty(); }
  bool covers(const Body& before, const Body& after) const;

 private:
  Views essence(std::string_view text) const;

  bool ordering_ = false;
  bool whitespace_ = false;
  Strings comment_marks_;
};

}  // namespace brine::file
