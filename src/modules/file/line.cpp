#include <algorithm>

#include "base/regex.h"
#include "base/time.h"
#include "base/utf8.h"
#include "modules/file/arguments.h"
#include "modules/file/edits.h"

namespace brine::file {
namespace {

using Positions = std::vector<size_t>;

std::string_view without_end(std::string_view line) { return trim_right(line, "\r\n"); }
bool has_end(std::string_view line) { return line.ends_with('\n') || line.ends_with('\r'); }

class LineEditor {
 public:
  LineEditor(const Context& context, const Args& args, std::string_view text)
      : context_(context), args_(args), is_utf8_(utf8::is_valid(text)) {
    for (const std::string_view line : split_lines(text, true)) lines_.emplace_back(line);
    // As in Salt, a final newline starts one more line, an empty one.
    if (has_end(text)) lines_.emplace_back();
    if (!args["content"].is_none()) content_ = text_as_written(context, args, "content");
  }

  std::string run(std::string_view mode) {
    if (mode == "delete" || mode == "replace") {
      change_match(mode == "delete");
    } else if (mode == "insert" && args_.flag("location")) {
      insert_at_edge();
    } else {
      const Positions before = find("before"), after = find("after");
      mode == "insert" ? insert_beside(before, after) : ensure(before, after);
    }
    return joined();
  }

 private:
  // The lines that hold the argument as text, or match it as a regular expression.
  Positions find(std::string_view parameter) const {
    if (args_[parameter].is_none() || args_[parameter] == "") return {};
    const std::string wanted = text_as_written(context_, args_, parameter);
    std::optional<Regex> regex;
    try {
      regex.emplace(wanted, Regex::kDotAll, is_utf8_ ? Regex::Subject::Text : Regex::Subject::Bytes);
    } catch (const Error&) {
      regex.reset();  // Plain text, then.
    }
    Positions found;
    for (size_t i = 0; i < lines_.size(); ++i) {
      if (contains(lines_[i], wanted) || (regex && regex->search(lines_[i]))) found.push_back(i);
    }
    return found;
  }

  static size_t only(const Positions& found, std::string_view parameter) {
    if (found.size() > 1) refuse(parameter, R"(Found more than expected occurrences in "{}" expression)", parameter);
    return found[0];
  }

  std::string indented_like(size_t neighbour) const {
    if (!args_.flag("indent")) return content_;
    const std::string& model = lines_[neighbour];
    return model.substr(0, model.size() - trim_left(model, " \t").size()).append(trim_left(content_));
  }

  void insert(size_t position, std::string line) {
    lines_.insert(lines_.begin() + static_cast<ptrdiff_t>(position), std::move(line));
  }

  // Unless the line at `beside` is it already.
  void insert_once(size_t position, size_t beside, size_t indent_like) {
    std::string line = indented_like(indent_like);
    if (beside < lines_.size()) {
      const std::string_view present = without_end(lines_[beside]);
      if (present == without_end(content_) || present == trim_right(line)) return;
    }
    insert(position, std::move(line));
  }

  void change_match(bool is_deletion) {
    const bool is_placed = !args_["before"].is_none() || !args_["after"].is_none();
    const Positions found = find(args_.flag("match") || is_placed ? "match" : "content");
    if (found.empty()) return;
    if (is_deletion) {
      std::erase(lines_, std::string(lines_[found[0]]));
    } else {
      lines_[found[0]] = indented_like(found[0]);
    }
  }

  void insert_at_edge() {
    if (args_["location"] == "end") {
      lines_.push_back(lines_.empty() ? content_ : indented_like(lines_.size() - 1));
    } else if (args_["location"] == "start") {
      insert(0, lines_.empty() ? content_ + "\n" : with_end_of(lines_[0], content_));
    } else {
      refuse("location", "'location' must be start or end, not {}", repr(args_["location"]));
    }
  }

  void insert_beside(const Positions& before, const Positions& after) {
    if (before.empty() && after.empty()) {
      if (!lines_.empty() && (args_.flag("before") || args_.flag("after")))
        refuse("", "Neither before or after was found in file");
      refuse("mode", R"(On insert either "location" or "before/after" conditions are required.)");
    }
    if (before.empty()) return insert_once(only(after, "after") + 1, after[0] + 1, after[0]);
    const size_t next = only(before, "before");
    if (!after.empty()) only(after, "after");
    insert_once(next, next - 1, next);
  }

  void ensure(const Positions& before, const Positions& after) {
    if (before.empty() && after.empty()) {
      refuse("mode", "Wrong conditions? Unable to ensure line without knowing where to put it before and/or after.");
    }
    if (before.empty()) return insert_once(only(after, "after") + 1, after[0] + 1, after[0]);
    if (after.empty())
      return insert_once(only(before, "before"), before[0] - 1, (before[0] + lines_.size() - 1) % lines_.size());
    const size_t previous = only(after, "after"), next = only(before, "before");
    if (std::any_of(lines_.begin(), lines_.end(), [&](const std::string& line) { return trim_left(line) == content_; }))
      return;
    if (next == previous + 1) {
      insert(next, indented_like(previous));
    } else if (next == previous + 2) {
      lines_[previous + 1] = indented_like(previous);
    } else {
      refuse("before", R"(Found more than one line between boundaries "before" and "after".)");
    }
  }

  static std::string with_end_of(std::string_view model, std::string_view line) {
    const std::string_view end = model.ends_with("\r\n") ? "\r\n" : model.ends_with('\r') ? "\r" : "\n";
    return std::string(trim_right(line)).append(end);
  }

  // A new line ends as its neighbour does.
  std::string joined() {
    for (size_t i = 0; i + 1 < lines_.size(); ++i) {
      if (!has_end(lines_[i])) lines_[i] = with_end_of(lines_[i > 0 ? i - 1 : 1], lines_[i]);
    }
    return join(lines_, "");
  }

  const Context& context_;
  const Args& args_;
  const bool is_utf8_;
  Strings lines_;
  std::string content_;
};

}  // namespace

std::string edit_line(const Context& context, const Args& args, std::string_view text) {
  if (args["mode"].is_none()) refuse("mode", "Mode was not defined. How to process the file?");
  const std::string mode = ascii_lower(args.text("mode"));
  if (mode != "ensure" && mode != "replace" && mode != "delete" && mode != "insert")
    refuse("mode", R"(Unknown mode: "{}")", mode);
  if (mode != "delete" && args["content"].is_none())
    refuse("content", "Content can only be empty if mode is ['delete']");
  return LineEditor(context, args, text).run(mode);
}

std::optional<std::string> line_backup_suffix(const Args& args) {
  return args.flag("backup") ? std::optional(format_time(Clock::now(), ".%Y-%m-%d-%H-%M-%S")) : std::nullopt;
}

}  // namespace brine::file
