#include "modules/file/edits.h"

#include <algorithm>

#include "base/charset.h"
#include "base/regex.h"
#include "base/utf8.h"
#include "host/process.h"
#include "modules/file/arguments.h"
#include "modules/file/body.h"

namespace brine::file {
namespace {

Regex compile(std::string_view parameter, std::string_view pattern, unsigned flags, Regex::Subject subject) {
  try {
    return Regex(pattern, flags, subject);
  } catch (const Error& error) {
    refuse(parameter, "'{}' is not a valid regular expression: {}", parameter, error.message());
  }
}

Regex::Subject subject_of(std::string_view text) {
  return utf8::is_valid(text) ? Regex::Subject::Text : Regex::Subject::Bytes;
}

bool has_whole_lines(std::string_view text, std::string_view lines) {
  for (size_t at = text.find(lines); at != std::string_view::npos; at = text.find(lines, at + 1)) {
    const std::string_view rest = text.substr(at + lines.size());
    if ((at == 0 || text[at - 1] == '\n') && (rest.empty() || rest.starts_with('\n') || rest.starts_with("\r\n")))
      return true;
  }
  return false;
}

// By the byte order mark, which then stays in the text and is written back.
std::optional<std::string> wide_encoding_of(const std::string& path) {
  const std::string head = host::is_file(path) ? host::read_part(path, 0, 4) : "";
  for (const std::string_view encoding : {"utf-32-be", "utf-32-le", "utf-16-be", "utf-16-le"}) {
    if (head.size() >= 2 && contains(head, "\xFE") && head.starts_with(charset::encode("\uFEFF", encoding)))
      return std::string(encoding);
  }
  return std::nullopt;
}

class Block {
 public:
  Block(const Args& args, std::string_view text, std::string_view content)
      : args_(args),
        start_(args.text("marker_start")),
        end_(args.text("marker_end")),
        lines_(lines_with_ends(text)),
        newline_(!lines_.empty() && lines_[0].ends_with("\r\n") ? "\r\n" : "\n"),
        body_(replace_all(replace_all(content, "\r\n", "\n"), "\n", newline_)) {
    if (start_.empty() || end_.empty())
      refuse(start_.empty() ? "marker_start" : "marker_end", "A marker cannot be empty");
    if (args["append_newline"].is_none() ? !content.ends_with('\n') : args.flag("append_newline")) body_ += newline_;
  }

  // Nullopt if the text has no block.
  std::optional<std::string> refilled() const {
    std::string out;
    bool inside = false, found = false;
    for (const std::string_view line : lines_) {
      const size_t end = inside ? line.find(end_) : std::string_view::npos;
      // The end is looked for first only if the start could not be mistaken for it.
      const bool starts = contains(line, start_) && (end == std::string_view::npos || !contains(end_, start_));
      if (starts || !inside) {
        out += line;
        inside = inside || starts;
      } else if (end != std::string_view::npos) {
        out.append(body_).append(trim_right(line.substr(end), "\r\n")).append(newline_);
        inside = false;
        found = true;
      }
    }
    if (inside) fail(Fault::Command, "Unterminated marked block. End of file reached before marker_end.");
    return found ? std::optional(std::move(out)) : std::nullopt;
  }

  std::string inserted() const {
    const auto position = lines_.begin() + static_cast<ptrdiff_t>(insertion_line());
    std::string out = join(Views(lines_.begin(), position), "");
    if (!out.empty() && !out.ends_with('\n')) out += newline_;
    return out + start_ + newline_ + body_ + std::string(trim_right(end_, "\r\n")) + newline_ +
           join(Views(position, lines_.end()), "");
  }

 private:
  size_t insertion_line() const {
    if (args_.flag("prepend_if_not_found")) return 0;
    if (args_.flag("append_if_not_found")) return lines_.size();
    for (const std::string_view parameter : {"insert_before_match", "insert_after_match"}) {
      if (!args_.flag(parameter)) continue;
      if (!args_[parameter].is_str()) fail(Fault::Command, "RegEx expected in {} parameter.", parameter);
      for (size_t i = 0; i < lines_.size(); ++i) {
        const Regex regex = compile(parameter, args_[parameter].as_str(), 0, subject_of(lines_[i]));
        if (regex.search(lines_[i])) return parameter == "insert_after_match" ? i + 1 : i;
      }
    }
    fail(Fault::Command, "Cannot edit marked block. Markers were not found in file.");
  }

  const Args& args_;
  const std::string start_, end_;
  const Views lines_;
  const std::string newline_;
  std::string body_;
};

}  // namespace

Edit replace_edit(const Context& context, const Args& args, const std::string& path) {
  const bool append = args.flag("append_if_not_found"), prepend = args.flag("prepend_if_not_found");
  if (append && prepend) refuse("prepend_if_not_found", "Only one of append and prepend_if_not_found is permitted");
  Edit edit = Edit::open(path, text_if_set(args, "encoding"));
  const Regex regex = compile("pattern", text_as_written(context, args, "pattern"), regex_flags(args["flags"]),
                              edit.encoding ? Regex::Subject::Text : Regex::Subject::Bytes);
  if (args["repl"].is_none()) refuse("repl", "'repl' is None. To remove the matches, give ''");
  const std::string replacement = text_as_written(context, args, "repl");
  if (args.integer("count") < 0) refuse("count", "'count' cannot be negative");
  Regex::Substitution result = regex.substitute(
      edit.before, args.flag("backslash_literal") ? replace_all(replacement, "\\", "\\\\") : replacement,
      args.integer("count"));
  edit.after = std::move(result.text);
  if (result.count > 0 || (!append && !prepend)) return edit;

  const std::string addition =
      args["not_found_content"].is_none() ? replacement : text_as_written(context, args, "not_found_content");
  if (has_whole_lines(edit.before, addition)) return edit;
  if (append) end_line(edit.after);
  edit.after.insert(append ? edit.after.size() : 0, addition + "\n");
  return edit;
}

Edit block_edit(const Args& args, const std::string& path, std::string_view content) {
  const std::initializer_list<std::string_view> places = {"append_if_not_found", "prepend_if_not_found",
                                                          "insert_before_match", "insert_after_match"};
  if (std::count_if(places.begin(), places.end(), [&](std::string_view place) { return args.flag(place); }) > 1) {
    refuse("",
           "Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is "
           "permitted");
  }
  Edit edit = Edit::open(path, wide_encoding_of(path));
  const Block block(args, edit.before, content);
  std::optional<std::string> refilled = block.refilled();
  edit.after = refilled ? std::move(*refilled) : block.inserted();
  return edit;
}

BarePattern::BarePattern(std::string_view regex) {
  if (const auto leading = Regex(R"(\(\?[aimsux]+\))").match(regex)) flags = leading->group(0);
  regex = trim_left(regex.substr(flags.size()), "^");
  at_line_end = regex.ends_with('$') && !regex.ends_with("\\$");
  body = regex.substr(0, regex.size() - (at_line_end ? 1 : 0));
}

std::string edit_comments(std::string_view text, std::string_view regex, std::string_view mark, bool comment_out) {
  const BarePattern bare(regex);
  const std::string lead = comment_out ? "" : Regex::escape(mark) + "\\s*";
  const Regex pattern =
      compile("regex", fmt::format("{}{}(?:{}){}", bare.flags, lead, bare.body, bare.at_line_end ? "$" : ""), 0,
              subject_of(text));
  std::string out;
  for (const std::string_view line : lines_with_ends(text)) {
    const bool is_chosen = pattern.match(line).has_value();
    out.append(is_chosen && comment_out ? mark : "").append(is_chosen && !comment_out ? trim_left(line, mark) : line);
  }
  return out;
}

Value run_patch(Context& context, const std::string& target, const std::string& patch, Strings options, bool dry_run) {
  const std::optional<std::string> program = host::which("patch");
  if (!program) fail(Fault::Command, "patch executable not found. Is the distribution's patch package installed?");
  const auto has = [&](std::string_view brief, std::string_view spelt_out) {
    return std::any_of(options.begin(), options.end(), [&](const std::string& option) {
      return option.starts_with(brief) || option.starts_with(spelt_out);
    });
  };
  if (dry_run) options.emplace_back("--dry-run");
  if (!has("-N", "--forward")) options.emplace_back("--forward");
  if (!has("-r", "--reject-file")) options.emplace_back("--reject-file=-");
  const bool is_folder = host::is_directory(target);
  if (is_folder && !has("-p", "--strip")) options.emplace_back("--strip=0");
  options.insert(options.begin(), *program);
  options.insert(options.end(), {"-i", patch, is_folder ? "-d" : "--", target});
  return context.call("cmd.run_all", {Value::list_of(options)}, {{"python_shell", false}, {"ignore_retcode", true}});
}

}  // namespace brine::file
