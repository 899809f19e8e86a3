// The functions that read, search and edit a file's contents.
#include <fcntl.h>

#include <algorithm>

#include "base/regex.h"
#include "base/shell.h"
#include "base/utf8.h"
#include "func/registry.h"
#include "modules/file/arguments.h"
#include "modules/file/body.h"
#include "modules/file/edits.h"
#include "value/order.h"

namespace brine::file {
namespace {

Value finish(const Edit& edit, const Args& args) {
  if (!args.flag("dry_run")) edit.commit(text_if_set(args, "backup"));
  return args.flag("show_changes") ? Value(edit.diff()) : Value(edit.changes());
}

bool is_excused(const Args& args) { return args.flag("ignore_if_missing") && !host::exists(path_argument(args)); }

Value search_with(const Args& args, unsigned flags, std::optional<std::string> encoding) {
  const Edit file = Edit::open(path_argument(args), std::move(encoding));
  return Regex(args.text("pattern"), flags, file.encoding ? Regex::Subject::Text : Regex::Subject::Bytes)
      .search(file.before)
      .has_value();
}

Value replace(Context& context, const Args& args) {
  if (is_excused(args)) return false;
  if (!args.flag("search_only")) return finish(replace_edit(context, args, path_argument(args)), args);
  if (args.flag("append_if_not_found") || args.flag("prepend_if_not_found")) {
    refuse("search_only", "search_only cannot be used with append/prepend_if_not_found");
  }
  return search_with(args, regex_flags(args["flags"]), text_if_set(args, "encoding"));
}

Value search(Context&, const Args& args) {
  if (is_excused(args)) return false;
  return search_with(args, regex_flags(args["flags"]) | (args.flag("multiline") ? Regex::kMultiline : 0U),
                     std::nullopt);
}

Value line(Context& context, const Args& args) {
  const std::string path = path_argument(args);
  if (!host::is_file(path) && args.flag("quiet")) return false;
  if (!host::is_file(path)) fail(Fault::Command, R"(File "{}" does not exists or is not a file.)", path);
  Edit edit = Edit::open(path);
  edit.after = edit_line(context, args, edit.before);
  if (!context.option("test").truthy()) edit.commit(line_backup_suffix(args));
  return edit.changes() && args.flag("show_changes") ? Value(edit.diff()) : Value(edit.changes());
}

// The difference shows only the lines that change.
Value change_comments(const Args& args, bool comment_out) {
  Edit edit = Edit::open(path_argument(args));
  edit.after = edit_comments(edit.before, args.text("regex"), args.text("char"), comment_out);
  if (!edit.changes()) return false;
  edit.commit(text_if_set(args, "backup"));
  const Views before = lines_with_ends(edit.before), after = lines_with_ends(edit.after);
  Views old_lines, new_lines;
  for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
    if (before[i] == after[i]) continue;
    old_lines.push_back(before[i]);
    new_lines.push_back(after[i]);
  }
  return join(diff_lines(old_lines, new_lines), "");
}

enum class Place { End, Start, Whole };

template <Place kPlace>
Value write_lines(Context&, const Args& args) {
  const std::string path = path_argument(args);
  const List lines = args.given("args") ? listify(args["args"]) : args.rest();
  std::string text;
  for (const Value& item : lines) text.append(str(item)).append("\n");
  if (kPlace == Place::End) {
    const std::optional<struct stat> info = host::stat_of(path);
    const std::string last = host::read_part(path, info && info->st_size > 0 ? info->st_size - 1 : 0, 1);
    host::append_to_file(path, (last.empty() || last == "\n" ? "" : "\n") + text);
  } else {
    host::write_file(path, kPlace == Place::Start && host::exists(path) ? text + host::read_file(path) : text);
  }
  return fmt::format(R"({} {} lines to "{}")", kPlace == Place::Start ? "Prepended" : "Wrote", lines.size(), path);
}

Value read(Context&, const Args& args) {
  const std::string path = path_argument(args);
  const std::string contents = host::read_file(path);
  if (args.flag("binary")) return Value::bytes(contents);
  if (!utf8::is_valid(contents)) fail(Fault::Value, "{} is not UTF-8; read it with binary=True", path);
  return contents;
}

Value seek_write(Context&, const Args& args) {
  const std::string path = path_argument(args), data = args.text("data");
  const host::Descriptor file = host::open_file(path, O_WRONLY);
  if (::lseek(file.get(), args.integer("offset"), SEEK_SET) < 0) fail_errno(path);
  host::write_fully(file, data, path);
  host::check(::fsync(file.get()), path);
  return data.size();
}

template <typename Test>
Value holds(const Args& args, Test test) {
  const std::optional<std::string> contents = host::try_read_file(path_argument(args));
  return contents && test(*contents);
}

Value contains_regex(Context&, const Args& args) {
  return holds(args, [&](std::string_view text) {
    const Regex regex(args.text("regex"), 0, utf8::is_valid(text) ? Regex::Subject::Text : Regex::Subject::Bytes);
    const std::string stripped = args.text("lchar");
    const Views lines = lines_with_ends(text);
    return std::any_of(lines.begin(), lines.end(),
                       [&](std::string_view each) { return regex.search(trim_left(each, stripped)).has_value(); });
  });
}

Value run_all(Context& context, const Strings& argv) {
  return context.call("cmd.run_all", {Value::list_of(argv)}, {{"python_shell", false}});
}

std::string for_sed(const Args& args, std::string_view parameter, bool escape_all) {
  std::string escaped;
  for (const char c : args.text(parameter)) {
    if (c == '/' || (escape_all && contains("^.[$()|*+?{", {&c, 1}))) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string sed_address(const Args& args, bool escape_all) {
  return args.flag("limit") ? fmt::format("/{}/ ", for_sed(args, "limit", escape_all)) : "";
}

Value sed(Context& context, const Args& args) {
  const std::string path = path_argument(args);
  if (!host::exists(path)) return false;
  const bool all = args.flag("escape_all");
  Strings argv = shell::split(args.text("options"));
  argv.insert(argv.begin(), {"sed", "-i" + text_if_set(args, "backup").value_or("")});
  argv.insert(argv.end(), {fmt::format("{}{}s/{}/{}/{}", sed_address(args, all), args.flag("negate_match") ? "!" : "",
                                       for_sed(args, "before", all), for_sed(args, "after", all), args["flags"]),
                           "--", path});
  return run_all(context, argv);
}

Value sed_contains(Context& context, const Args& args) {
  const std::string script =
      fmt::format("{}s/{}/$/p{}", sed_address(args, false), for_sed(args, "text", false), args["flags"]);
  const std::string path = path_argument(args);
  return host::exists(path) &&
         run_all(context, {"sed", "-n", "-r", "-e", script, "--", path}).as_dict().get("stdout").truthy();
}

Value psed(Context&, const Args& args) {
  const std::string letters = args.text("flags");
  List flags;
  for (const char letter : replace_all(letters, "g", "")) flags.emplace_back(std::string(1, letter));
  const std::string pattern = args.flag("escape_all") ? Regex::escape(args.text("before")) : args.text("before");
  Edit edit = Edit::open(path_argument(args), "utf-8");
  const std::optional<Regex::Match> limit = Regex(args.text("limit")).search(edit.before);
  const size_t start = limit ? limit->end : edit.before.size();
  edit.after = edit.before.substr(0, start);
  if (limit) {
    edit.after += Regex(pattern, regex_flags(flags))
                      .substitute(edit.before.substr(start), args.text("after"), contains(letters, "g") ? 0 : 1)
                      .text;
  }
  edit.commit(text_if_set(args, "backup"));
  return {};
}

Value grep(Context& context, const Args& args) {
  Strings argv{"grep"};
  for (const Value& option : args.rest()) {
    const Strings words = shell::split(str(option));
    if (words.size() > 1) refuse("", "Pass each of grep's arguments separately, not as one string: {}", option);
    argv.insert(argv.end(), words.begin(), words.end());
  }
  Strings paths = host::glob(path_argument(args));
  if (paths.empty()) paths.push_back(path_argument(args));
  argv.insert(argv.end(), {"-e", args.text("pattern"), "--"});
  argv.insert(argv.end(), paths.begin(), paths.end());
  return run_all(context, argv);
}

constexpr Param kPath{"path", "The file."};
constexpr Param kDryRun{"dry_run=False", "Change nothing."};
constexpr Param kReturnDiff{"show_changes=True", "Return the difference, instead of whether there is one."};
constexpr Param kWriteParams[] = {kPath,
                                  {"*args", "The lines."},
                                  {"**kwargs", "Other keywords have no effect.", Support::NoEffect},
                                  {"args=None", "The lines, where they would be taken for keywords."}};
constexpr Param kCommentParams[] = {kPath, kCommentRegex, kCommentMark, kBackupSuffix};
constexpr Param kSedLimit{"limit=''", "Only on lines that match this."};
constexpr Param kOffset{"offset", "Where to start, in bytes."};

constexpr FunctionDef kFunctions[] = {
    {"file.replace",
     "Replace the matches of a regular expression.",
     {kPath,
      kPattern,
      kReplacement,
      kCount,
      kRegexFlags,
      kBufferSize,
      kAppendIfNotFound,
      kPrependIfNotFound,
      kNotFoundContent,
      kBackupSuffix,
      kDryRun,
      {"search_only=False", "Only say whether it matches."},
      kReturnDiff,
      kIgnoreIfMissing,
      {"preserve_inode=True", "Hard links are always kept.", Support::NoEffect},
      kBackslashLiteral,
      kEncoding},
     replace},
    {"file.search",
     "Whether a regular expression matches in a file.",
     {kPath, kPattern, kRegexFlags, kBufferSize, kIgnoreIfMissing, {"multiline=False", "Add MULTILINE to the flags."}},
     search},
    {"file.blockreplace",
     "Replace the text between two markers.",
     {kPath,
      kMarkerStart,
      kMarkerEnd,
      kBlockContent,
      kAppendIfNotFound,
      kPrependIfNotFound,
      kBackupSuffix,
      kDryRun,
      kReturnDiff,
      {"append_newline=False", "Add a newline to the block. None adds one if it has none."},
      kInsertBefore,
      kInsertAfter},
     [](Context&, const Args& args) {
       return finish(block_edit(args, path_argument(args), args.text("content")), args);
     }},
    {"file.line", "Insert, replace or delete one line.", {kPath}, line, kLineParams},
    {"file.comment",
     "Comment out the lines that match.",
     {},
     [](Context&, const Args& args) { return change_comments(args, true); },
     kCommentParams},
    {"file.uncomment",
     "Uncomment the lines that match.",
     {},
     [](Context&, const Args& args) { return change_comments(args, false); },
     kCommentParams},
    {"file.comment_line",
     "Comment out or uncomment the lines that match.",
     {kPath, kCommentRegex, kCommentMark, {"cmnt=True", "False to uncomment."}, kBackupSuffix},
     [](Context&, const Args& args) { return change_comments(args, args.flag("cmnt")); }},
    {"file.append", "Add lines to the end of a file.", {}, write_lines<Place::End>, kWriteParams},
    {"file.prepend", "Add lines to the start of a file.", {}, write_lines<Place::Start>, kWriteParams},
    {"file.write", "Replace a file's contents with some lines.", {}, write_lines<Place::Whole>, kWriteParams},
    {"file.read", "A file's contents.", {kPath, {"binary=False", "Return bytes."}}, read},
    {"file.seek_read",
     "Some bytes from within a file.",
     {kPath, {"size", "How many."}, kOffset},
     [](Context&, const Args& args) {
       return Value::bytes(host::read_part(path_argument(args), args.integer("offset"), args.integer("size")));
     }},
    {"file.seek_write", "Overwrite some bytes within a file.", {kPath, {"data", "The bytes."}, kOffset}, seek_write},
    {"file.truncate",
     "Cut or pad a file to a length.",
     {kPath, {"length", "In bytes."}},
     [](Context&, const Args& args) {
       const std::string path = path_argument(args);
       host::check(::ftruncate(host::open_file(path, O_WRONLY | O_NONBLOCK).get(), args.integer("length")), path);
       return Value();
     }},
    {"file.contains",
     "Whether a file holds some text.",
     {kPath, {"text", "The text."}},
     [](Context&, const Args& args) {
       return holds(args, [&](std::string_view text) { return contains(text, trim(args.text("text"))); });
     }},
    {"file.contains_regex",
     "Whether any line of a file matches a regular expression.",
     {kPath, {"regex", "The expression."}, {"lchar=''", "Characters to strip from the start of each line first."}},
     contains_regex},
    {"file.contains_glob",
     "Whether a file's contents match a glob.",
     {kPath, {"glob_expr", "The glob."}},
     [](Context&, const Args& args) {
       return holds(args, [&](std::string_view text) { return glob_match(args.text("glob_expr"), text); });
     }},
    {"file.grep",
     "Run grep.",
     {{"path", "A file or a glob."}, {"pattern", "The pattern."}, {"*opts", "grep's options."}},
     grep},
    {"file.sed",
     "Run a substitution with sed.",
     {kPath,
      {"before", "The pattern."},
      {"after", "The replacement."},
      kSedLimit,
      kBackupSuffix,
      {"options='-r -e'", "sed's options."},
      {"flags='g'", "The substitution's flags."},
      {"escape_all=False", "Take the pattern as plain text."},
      {"negate_match=False", "Only on lines that do not match `limit`."}},
     sed},
    {"file.sed_contains",
     "Whether sed finds a pattern.",
     {kPath, {"text", "The pattern."}, kSedLimit, {"flags='g'", "The substitution's flags."}},
     sed_contains},
    {"file.psed",
     "Run a substitution in Python's dialect. file.replace does more.",
     {kPath,
      {"before", "The pattern."},
      {"after", "The replacement."},
      {"limit=''", "Change only what follows the first match of this pattern."},
      kBackupSuffix,
      {"flags='gMS'", "g for every match, and the letters of Python's flags."},
      {"escape_all=False", "Take the pattern as plain text."},
      {"multi=False", "The pattern can always span lines.", Support::NoEffect}},
     psed},
    {"file.patch",
     "Run patch on a file or folder.",
     {{"originalfile", "What to patch."}, {"patchfile", "The patch."}, {"options=''", "patch's options."}, kDryRun},
     [](Context& context, const Args& args) {
       const Strings options =
           args["options"].is_sequence() ? to_strings(args["options"]) : shell::split(args.text("options"));
       return run_patch(context, args.text("originalfile"), args.text("patchfile"), options, args.flag("dry_run"));
     }},
};

}  // namespace

void add_edit_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::file
