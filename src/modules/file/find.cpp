#include <algorithm>
#include <cmath>
#include <ctime>

#include "base/regex.h"
#include "base/shell.h"
#include "base/utf8.h"
#include "func/registry.h"
#include "host/path.h"
#include "host/process.h"
#include "host/tree.h"
#include "modules/file/arguments.h"
#include "modules/file/metadata.h"
#include "value/order.h"

namespace brine::file {
namespace {

using Test = std::function<bool(const std::string& path, const struct stat& info)>;

char type_letter(mode_t mode) { return "?pc?d?b?f?l?s???"[(mode & S_IFMT) >> 12]; }

Strings words_of(const Value& value) {
  const std::string text = replace_all(str(value), ",", " ");
  const Views words = split_words(text);
  return {words.begin(), words.end()};
}

Test name_test(std::string_view pattern, bool is_glob, bool ignore_case) {
  if (is_glob) {
    const auto fold = [=](std::string_view text) { return ignore_case ? ascii_lower(text) : std::string(text); };
    return [fold, glob = fold(pattern)](const std::string& path, const auto&) {
      return glob_match(glob, fold(path::basename(path)));
    };
  }
  return [regex = Regex(pattern, ignore_case ? Regex::kIgnoreCase : 0U)](const std::string& path, const auto&) {
    return regex.match(utf8::replace_invalid(path::basename(path))).has_value();
  };
}

Test type_test(const Value& types) {
  const std::string letters = join(words_of(types), "");
  if (!trim(letters, "bcdflps").empty()) refuse("type", R"(invalid file type "{}")", types);
  return [=](const auto&, const struct stat& info) { return letters.contains(type_letter(info.st_mode)); };
}

Test account_test(const Context& context, const Value& names, bool is_user) {
  std::vector<id_t> ids;
  for (const std::string& name : words_of(names)) {
    const std::optional<id_t> id =
        (is_user ? find_uid : find_gid)(context, is_digits(name) ? Value(parse_int(name)) : Value(name));
    if (!id) refuse(is_user ? "owner" : "group", R"(no such {} "{}")", is_user ? "user" : "group", name);
    ids.push_back(*id);
  }
  return [=](const auto&, const struct stat& info) {
    return std::count(ids.begin(), ids.end(), is_user ? info.st_uid : info.st_gid) > 0;
  };
}

// "+10m" is at least, "-10m" at most, and "10m" within one unit above.
Test size_test(const std::string& text) {
  const std::string lower = ascii_lower(text);
  const auto match = Regex(R"(\s*([-+]?)(\d+\.?\d*)\s*([bkmgt]?)\s*)").full_match(lower);
  if (!match) refuse("size", R"(invalid size: "{}")", text);
  const double unit = std::pow(1024, std::string_view("bkmgt").find(match->group(3)));
  const double size = std::floor(*parse_float(match->group(2)) * unit);
  const double least = match->group(1) == "-" ? 0 : size;
  const double most = match->group(1) == "+" ? HUGE_VAL : match->group(1) == "-" ? size : size + unit - 1;
  return [=](const auto&, const struct stat& info) {
    return least <= static_cast<double>(info.st_size) && static_cast<double>(info.st_size) <= most;
  };
}

// "1w3d" is at least that old, and "-1w3d" at most.
Test age_test(const std::string& text) {
  const std::string lower = ascii_lower(text);
  if (!Regex(R"(\s*[-+]?(\d+\.?\d*\s*[wdhms]\s*)+)").full_match(lower))
    refuse("mtime", "invalid time interval: '{}'", text);
  double age = 0;
  Regex(R"((\d+\.?\d*)\s*([wdhms]))").for_each(lower, [&](const Regex::Match& part) {
    constexpr double kSeconds[] = {604800, 86400, 3600, 60, 1};
    age += *parse_float(part.group(1)) * kSeconds[std::string_view("wdhms").find(part.group(2))];
    return true;
  });
  const bool at_most = contains(text, "-");
  return [=, now = std::time(nullptr)](const auto&, const struct stat& info) {
    const double actual = std::difftime(now, info.st_mtime);
    return at_most ? actual <= age : actual >= age;
  };
}

std::vector<Test> tests_from(const Context& context, const Args& args) {
  std::vector<Test> tests;
  for (const std::string_view key : {"name", "iname", "regex", "iregex"}) {
    if (args.given(key)) tests.push_back(name_test(args.text(key), key.ends_with("name"), key.starts_with('i')));
  }
  if (args.given("type")) tests.push_back(type_test(args["type"]));
  if (args.given("owner")) tests.push_back(account_test(context, args["owner"], true));
  if (args.given("group")) tests.push_back(account_test(context, args["group"], false));
  if (args.given("size")) tests.push_back(size_test(args.text("size")));
  if (args.given("mtime")) tests.push_back(age_test(args.text("mtime")));
  if (args.given("grep")) {
    tests.emplace_back(
        [regex = Regex(args.text("grep"), 0, Regex::Subject::Bytes)](const std::string& path, const struct stat& info) {
          return S_ISREG(info.st_mode) && regex.search(host::try_read_file(path).value_or(""));
        });
  }
  return tests;
}

Value describe(const std::string& path, const struct stat& info, const Strings& fields) {
  List row;
  for (const std::string& field : fields) {
    if (field == "path") row.emplace_back(path);
    if (field == "name") row.emplace_back(path::basename(path));
    if (field == "size") row.emplace_back(info.st_size);
    if (field == "type") row.emplace_back(std::string(1, type_letter(info.st_mode)));
    if (field == "mode") row.emplace_back(info.st_mode & ACCESSPERMS);
    if (field == "mtime") row.emplace_back(info.st_mtime);
    if (field == "user") row.push_back(user_name(info.st_uid));
    if (field == "group") row.push_back(group_name(info.st_gid));
    if (field == "md5") row.emplace_back(S_ISREG(info.st_mode) ? host::file_digest(path, "md5") : "");
  }
  return row.size() == 1 ? row[0] : Value(row);
}

// The path is filled in after the command is split, so that it stays one word whatever it holds.
Value execute(const std::string& command, const std::string& path) {
  Strings argv = shell::split(command);
  for (std::string& word : argv) word = replace_all(word, "{}", path);
  return fmt::format("{}:\n{}\n", replace_all(command, "{}", path), host::run({.argv = argv}).out);
}

Value find(Context& context, const Args& args) {
  const std::vector<Test> tests = tests_from(context, args);
  const bool bare_delete = std::count(args.rest().begin(), args.rest().end(), Value("delete")) > 0;
  const std::string deletable = bare_delete ? "f" : text_if_set(args, "delete").value_or("");
  const bool prints = args.flag("print") || (deletable.empty() && !args.flag("exec"));
  const Strings fields = args.flag("print") ? words_of(args["print"]) : Strings{"path"};
  const int64_t least_depth = args.integer("mindepth");
  List results;
  const auto consider = [&](const host::TreeEntry& entry) {
    if (entry.depth < least_depth) return;
    const struct stat info = entry.is_link() ? require_stat(entry.path, true) : entry.info;
    if (!std::all_of(tests.begin(), tests.end(), [&](const Test& test) { return test(entry.path, info); })) return;
    if (prints) results.push_back(describe(entry.path, info, fields));
    if (args.flag("exec") && !args.flag("test")) results.push_back(execute(args.text("exec"), entry.path));
    if (contains(deletable, "a") || deletable.contains(type_letter(info.st_mode))) {
      if (!args.flag("test")) host::remove_all(entry.path);
      results.emplace_back(entry.path);
    }
  };
  for (const std::string& root : host::glob(path_argument(args))) {
    consider({root, require_stat(root, false), 0});
    host::walk(root, consider,
               {.most_depth = args["maxdepth"].is_none() ? std::nullopt : std::optional(args.integer("maxdepth"))});
  }
  return sorted(std::move(results));
}

constexpr FunctionDef kFunctions[] = {
    {"file.find",
     "List, describe or delete the paths that pass every test given.",
     {{"path", "Where to start. It may be a glob."},
      {"*args", "`delete` stands for delete=f."},
      {"name=None", "A glob for the name."},
      {"iname=None", "The same, in any case."},
      {"regex=None", "A regular expression for the name."},
      {"iregex=None", "The same, in any case."},
      {"type=None", "Any of the letters b, c, d, f, l, p and s."},
      {"owner=None", "Users, by name or number."},
      {"group=None", "Groups, by name or number."},
      {"size=None", "Such as 10m, +10m for at least, or -10m for at most."},
      {"mtime=None", "An age such as 1w3d for at least, or -6h for at most."},
      {"grep=None", "A regular expression for the contents."},
      {"mindepth=0", "Skip the levels above this one."},
      {"maxdepth=None", "Go no deeper."},
      {"print=None", "What to return: path, name, size, type, mode, mtime, user, group or md5."},
      {"delete=None", "Delete those of these types; `a` is all."},
      {"exec=None", "A command to run on each, with {} for the path."},
      {"test=False", "Delete and run nothing."}},
     find},
};

}  // namespace

void add_find_function(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::file
