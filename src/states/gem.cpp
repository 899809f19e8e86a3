// The gem states.
#include <algorithm>

#include "base/regex.h"
#include "func/registry.h"
#include "modules/arguments.h"
#include "modules/setting.h"
#include "value/order.h"

namespace brine {
namespace {

// As Gem::Version orders them: any letters come before any number.
using Segment = std::pair<int64_t, std::string>;

std::vector<Segment> segments_of(std::string_view version) {
  std::vector<Segment> segments;
  Regex("[0-9]+|[A-Za-z]+").for_each(version, [&](const Regex::Match& match) {
    const std::optional<int64_t> number = parse_int(match.group(0));
    segments.emplace_back(number.value_or(-1), number ? "" : match.group(0));
    return true;
  });
  return segments;
}

bool meets(std::string_view version, std::string_view condition) {
  const std::string_view operand = trim_left(condition, "<>=!~ ");
  const std::string_view comparison = trim(condition.substr(0, condition.size() - operand.size()));
  std::vector<Segment> have = segments_of(version), want = segments_of(operand);
  const auto fixed = static_cast<ptrdiff_t>(std::max<size_t>(want.size(), 2) - 1);
  const size_t size = std::max({have.size(), want.size(), size_t{1}});
  have.resize(size);
  want.resize(size);
  if (comparison == "~>") return have >= want && std::equal(want.begin(), want.begin() + fixed, have.begin());
  if (comparison == "!=") return have != want;
  return contains(comparison.empty() ? "=" : comparison, have < want ? "<" : have > want ? ">" : "=");
}

Dict where(const Args& args) {
  return {{"ruby", args["ruby"]}, {"runas", args["user"]}, {"gem_bin", setting(args, "gem_bin")}};
}

Strings installed_versions(Context& context, const Args& args) {
  Strings versions = to_strings(context.call("gem.list", {}, where(args)).as_dict().get(args["name"]));
  // Without "default: " before it, or platforms after it.
  for (std::string& version : versions) version = std::string(split_words(replace_all(version, "default: ", "")).at(0));
  return versions;
}

// Calls a function on the state's name.
Plan::Action action(Context& context, const Args& args, const char* function, const Dict& keywords,
                    const Outcome& success) {
  return [=, &context, &args]() -> Outcome {
    try {
      context.call(function, {List{args["name"]}}, keywords);
    } catch (const Error& error) {
      return failed("{}", error.message()).blame(error.argument());
    }
    return success;
  };
}

Plan plan_installed(Context& context, const Args& args) {
  const std::string wanted = args.flag("version") ? text_as_written(context, args, "version") : "";
  for (const std::string& version : installed_versions(context, args)) {
    if (!std::ranges::all_of(comma_list(wanted),
                             [&](const std::string& condition) { return meets(version, condition); }))
      continue;
    return ok("{}", wanted.find_first_of("<>") == std::string::npos ? "Gem is already installed."
                                                                    : "Installed Gem meets version requirements.");
  }
  Dict keywords = where(args);
  for (const char* parameter : {"rdoc", "ri", "pre_releases", "proxy", "source"})
    keywords.set(parameter, args[parameter]);
  keywords.set("version", wanted);
  return {would("The gem {} would have been installed", args["name"]),
          action(context, args, "gem.install", keywords,
                 ok("Gem was successfully installed").with_change(args["name"], "Installed"))};
}

Plan plan_removed(Context& context, const Args& args) {
  if (installed_versions(context, args).empty()) return ok("Gem is not installed.");
  return {would("The gem {} would have been removed", args["name"]),
          action(context, args, "gem.uninstall", where(args),
                 ok("Gem was successfully removed.").with_change(args["name"], "Removed"))};
}

// The source as gem has it, which may differ by a final slash.
std::optional<std::string> listed_source(Context& context, const Args& args) {
  for (const std::string& source : to_strings(context.call("gem.sources_list", {}, where(args)))) {
    if (trim_right(source, "/") == trim_right(args.text("name"), "/")) return source;
  }
  return std::nullopt;
}

Plan plan_sources_add(Context& context, const Args& args) {
  if (listed_source(context, args)) return ok("Gem source is already added.");
  return {would("The gem source {} would have been added.", args["name"]), [&]() -> Outcome {
            context.call("gem.sources_add", {args["name"]}, where(args));
            return ok("Gem source was successfully added.").with_change(args["name"], "Installed");
          }};
}

Plan plan_sources_remove(Context& context, const Args& args) {
  const std::optional<std::string> source = listed_source(context, args);
  if (!source) return ok("Gem source is already removed.");
  return {would("The gem source would have been removed."), [&context, &args, source]() -> Outcome {
            context.call("gem.sources_remove", {source}, where(args));
            return ok("Gem source was successfully removed.").with_change(args["name"], "Removed");
          }};
}

constexpr Param kGem{"name", "The gem."};
constexpr Param kSource{"name", "The source's URL."};
constexpr Param kRuby{"ruby=None", "The Ruby to use, if rvm or rbenv is installed. Not tried on the real thing."};
constexpr Param kUser{"user=None", "Run gem as this user."};
constexpr Param kGemBin{"gem_bin=None", "The path of gem."};

// clang-format off
constexpr StateDef kStates[] = {
    {"gem.installed", "Install a gem that is missing or at the wrong version.",
     {kGem, kRuby, kGemBin, kUser, {"version=None", "A version, or conditions such as `~> 1.2`."},
      {"rdoc=False", "Generate HTML documentation."}, {"ri=False", "Generate documentation for ri."},
      {"pre_releases=False", "Allow versions that are not final."}, {"proxy=None", "A proxy's URL."},
      {"source=None", "A further source's URL."}},
     plan_installed},
    {"gem.removed", "Remove every version of a gem.", {kGem, kRuby, kUser, kGemBin}, plan_removed},
    {"gem.sources_add", "Add a source of gems.", {kSource, kRuby, kUser}, plan_sources_add},
    {"gem.sources_remove", "Remove a source of gems.", {kSource, kRuby, kUser}, plan_sources_remove},
};
// clang-format on

}  // namespace

void add_gem_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
