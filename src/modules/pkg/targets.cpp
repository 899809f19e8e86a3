#include "modules/pkg/targets.h"

#include <algorithm>
#include <set>

#include "codec/yaml.h"
#include "modules/arguments.h"
#include "value/order.h"

namespace brine::pkg {
namespace {

constexpr std::string_view kOperatorCharacters = "<>=!";

Target target_named(std::string_view name, const Value& version) {
  const Partition pinned = partition(name, "=");  // apt's own way of giving a version.
  return {std::string(pinned.before), version.is_none() ? std::string(pinned.after) : std::string(trim(str(version)))};
}

Dict entries_of(const Value& items, std::string_view parameter) {
  return repack_dictlist(items.is_str() ? yaml::load(items.as_str()) : items, parameter);
}

bool meets_condition(Context& context, std::string_view version, std::string_view condition,
                     const VersionRules& rules) {
  const std::string_view operand = trim_left(condition, kOperatorCharacters);
  std::string_view comparison = condition.substr(0, condition.size() - operand.size());
  const std::string_view wanted = trim(operand);
  const bool is_exact = comparison.empty() || comparison == "=" || comparison == "==";
  if (is_exact && glob_match(wanted, version)) return true;
  if (is_exact) comparison = rules.allow_updates ? ">=" : "=";
  const bool is_ordering = contains(comparison, "<") || contains(comparison, ">");
  const bool ignore_epoch = rules.ignore_epoch.value_or(!is_ordering && !contains(wanted, ":"));
  const Value order = context.call("pkg.version_cmp", {version, wanted}, {{"ignore_epoch", ignore_epoch}});
  if (order.is_none()) return false;
  if (comparison == "!=") return order.as_int() != 0;
  return contains(comparison, order.as_int() < 0 ? "<" : order.as_int() > 0 ? ">" : "=");
}

}  // namespace

std::string Target::describe() const {
  return name + (version.empty() || contains(kOperatorCharacters, version.substr(0, 1)) ? "" : "=") + version;
}

Targets parse_pkgs(const Value& pkgs) {
  Targets targets;
  for (const auto& [name, version] : entries_of(pkgs, "pkgs")) targets.push_back(target_named(str(name), version));
  return targets;
}

Targets parse_sources(const Value& sources) {
  Targets targets;
  for (const auto& [name, source] : entries_of(sources, "sources")) {
    if (!source.is_str())
      Args::reject("sources", fmt::format("Invalidly formatted 'sources' parameter: {} has no source", name));
    targets.push_back({.name = str(name), .source = str(source)});
  }
  return targets;
}

Targets named_targets(const Context& context, const Args& args) {
  if (args.flag("pkgs")) return parse_pkgs(args["pkgs"]);
  Targets targets;
  for (const std::string& name : comma_list(args["name"])) {
    targets.push_back(
        target_named(name, args.flag("version") ? Value(text_as_written(context, args, "version")) : Value()));
  }
  return targets;
}

Targets normalized(Context& context, Targets targets) {
  Targets distinct;
  std::set<std::string> seen;
  for (Target& target : targets) {
    const bool may_have_architecture = target.name.find_first_of(":.") != std::string::npos;
    if (may_have_architecture && context.has_function("pkg.normalize_name"))
      target.name = str(context.call("pkg.normalize_name", {target.name}));
    if (seen.insert(target.name).second) distinct.push_back(std::move(target));
  }
  return distinct;
}

bool meets(Context& context, std::string_view version, std::string_view conditions, const VersionRules& rules) {
  if (conditions.empty()) return true;
  const Views all = split(conditions, ",");
  const VersionRules each{rules.ignore_epoch, rules.allow_updates && all.size() == 1};
  return std::all_of(all.begin(), all.end(), [&](std::string_view condition) {
    return meets_condition(context, version, trim(condition), each);
  });
}

Dict repository_options(const Args& args) {
  const Dict given = args.keywords();
  Dict options;
  for (const char* name : {"fromrepo", "cache_valid_time", "enablerepo", "disablerepo", "disableexcludes", "setopt",
                           "ignore_repo_failure"}) {
    if (given.get(name).truthy()) options.set(name, given.at(name));
  }
  return options;
}

Dict changes_between(const Dict& before, const Dict& after) {
  Dict changes;
  for (const Dict* listing : {&after, &before}) {
    for (const Dict::Entry& entry : *listing) {
      const Value old_version = before.get(entry.key, ""), new_version = after.get(entry.key, "");
      if (old_version != new_version) changes.set(entry.key, Dict{{"old", old_version}, {"new", new_version}});
    }
  }
  return changes;
}

}  // namespace brine::pkg
