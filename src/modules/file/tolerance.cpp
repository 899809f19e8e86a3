#include "modules/file/tolerance.h"

#include <algorithm>

#include "value/order.h"

namespace brine::file {

Tolerance::Tolerance(const Args& args)
    : ordering_(args.flag("ignore_ordering")),
      whitespace_(args.flag("ignore_whitespace")),
      comment_marks_(to_strings(args["ignore_comment_characters"])) {
  std::erase(comment_marks_, "");
}

Views Tolerance::essence(std::string_view text) const {
  Views kept;
  for (std::string_view line : lines_with_ends(text)) {
    for (const std::string& mark : comment_marks_) line = partition(line, mark).before;
    if (whitespace_) line = trim(line);
    if (!line.empty()) kept.push_back(line);
  }
  if (ordering_) std::ranges::sort(kept);
  return kept;
}

bool Tolerance::covers(const Body& before, const Body& after) const {
  if (!any()) return false;
  const std::optional<std::string> old_text = before.text(), new_text = after.text();
  return old_text && new_text && essence(*old_text) == essence(*new_text);
}

}  // namespace brine::file
