// Mail aliases, in the file that the option `aliases.file` names.
#include <algorithm>

#include "base/regex.h"
#include "func/registry.h"
#include "host/file_version.h"
#include "host/files.h"
#include "modules/one_line.h"
#include "modules/tool.h"
#include "value/order.h"

namespace brine {
namespace {

// An alias with the indented lines that continue it, or else a comment or a blank line.
struct Entry {
  std::string text;
  std::string alias, target, comment;
  bool is_continued = false;

  // Salt evens out the spacing of every alias.
  std::string tidied() const {
    return target.empty() || is_continued ? text : fmt::format("{}: {}{}\n", alias, target, comment);
  }
};

std::string path_of(Context& context) { return str(context.call("config.option", {"aliases.file"})); }

std::vector<Entry> read_entries(Context& context) {
  const std::string path = path_of(context), contents = host::exists(path) ? host::read_file(path) : "";
  std::vector<Entry> entries;
  for (const std::string_view line : split_lines(contents)) {
    const std::optional<Regex::Match> parts =
        Regex(R"((?:([^\s:#][^:#]*?)\s*:|\s)\s*((?:"[^"]*"|[^#])*?)(\s+#.*)?\s*)").full_match(line);
    const bool continues =
        parts && !parts->groups[1] && !parts->group(2).empty() && !entries.empty() && !entries.back().alias.empty();
    Entry& entry = continues ? entries.back() : entries.emplace_back();
    entry.text.append(line) += '\n';
    if (continues) entry.target = trim(fmt::format("{} {}", entry.target, parts->group(2)));
    if (parts && parts->groups[1])
      entry = {entry.text, std::string(parts->group(1)), std::string(parts->group(2)), std::string(parts->group(3))};
    entry.is_continued = continues;
  }
  return entries;
}

const Dict& targets_by_alias(Context& context) {
  struct Targets : Dict {};
  return context.memo.get<host::ParsedFile<Targets>>().of(path_of(context), [&] {
    Targets targets;
    for (const Entry& entry : read_entries(context)) {
      if (!entry.alias.empty()) targets.set(entry.alias, entry.target);
    }
    return targets;
  });
}

Value list(Context& context, const Args& /*args*/) { return targets_by_alias(context); }
Value get(Context& context, const Args& args) { return targets_by_alias(context).get(args.text("alias"), ""); }

std::string target_in(const Args& args) {
  std::string target = one_line("target", trim(join(to_strings(args["target"]), ", ")));
  if (target.empty()) Args::reject("target", "target can not be an empty string");
  return target;
}

// With no target, the alias goes.
Value replace(Context& context, const Args& args, std::string target) {
  const std::string alias = one_line(args, "alias");
  if (alias.empty() || alias.find_first_of(":#") != std::string::npos)
    Args::reject("alias", "alias can not be an empty string, or hold ':' or '#'");
  if (get(context, args) == target) return true;
  std::string text;
  const auto put = [&](std::string_view comment) {
    if (!target.empty()) text += Entry{"", alias, std::exchange(target, ""), std::string(comment)}.tidied();
  };
  for (const Entry& entry : read_entries(context))
    entry.alias == alias ? put(entry.comment) : void(text += entry.tidied());
  put("");
  const std::string path = path_of(context);
  ++context.changes_made();
  host::write_file(path, text, {.mode = host::exists(path) ? std::nullopt : std::optional<mode_t>(0644)});
  if (host::which("newaliases")) run_tool(context, {{"newaliases"}});
  return true;
}

constexpr Param kAlias = {"alias", "The name."}, kTarget = {"target", "Where its mail goes: text, or a list."};

constexpr FunctionDef kFunctions[] = {
    {"aliases.list_aliases", "The targets, by alias.", {}, list, {}, nullptr, "yaml"},
    {"aliases.get_target", "An alias's target, or an empty string.", {kAlias}, get, {}, nullptr, "txt"},
    {"aliases.has_target",
     "Whether an alias has this target.",
     {kAlias, kTarget},
     [](Context& context, const Args& args) { return Value(get(context, args) == target_in(args)); },
     {},
     nullptr,
     "txt"},
    {"aliases.set_target",
     "Set an alias, and run newaliases.",
     {kAlias, kTarget},
     [](Context& context, const Args& args) { return replace(context, args, target_in(args)); },
     {},
     nullptr,
     "txt"},
    {"aliases.rm_alias",
     "Remove an alias, and run newaliases.",
     {kAlias},
     [](Context& context, const Args& args) { return replace(context, args, ""); },
     {},
     nullptr,
     "txt"},
};

}  // namespace

void add_aliases_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
