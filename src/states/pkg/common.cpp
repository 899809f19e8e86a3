#include "states/pkg/common.h"

#include <algorithm>

#include "host/forecast.h"
#include "modules/arguments.h"
#include "value/order.h"

namespace brine::pkg {
namespace {

Strings versions_on_machine(Context& context, const std::string& name) {
  const Value versions = context.call("pkg.version", {name}, {{"versions_as_list", true}});
  if (!versions.is_dict()) return to_strings(versions);
  Strings of_all_matches;
  for (const Dict::Entry& match : versions.as_dict()) {
    for (std::string& version : to_strings(match.value)) of_all_matches.push_back(std::move(version));
  }
  return of_all_matches;
}

}  // namespace

Targets wanted_targets(Context& context, const Args& args) {
  Targets targets = named_targets(context, args);
  if (args.flag("resolve_capabilities") && context.has_function("pkg.resolve_capabilities"))
    targets =
        parse_pkgs(context.call("pkg.resolve_capabilities", {as_items(targets)}, {{"resolve_capabilities", true}}));
  return normalized(context, std::move(targets));
}

List as_items(const Targets& targets) {
  List items;
  for (const Target& target : targets) {
    const std::string& detail = target.source.empty() ? target.version : target.source;
    items.emplace_back(Dict{{target.name, detail.empty() ? Value() : detail}});
  }
  return items;
}

Strings names_of(const Targets& targets) {
  Strings names;
  for (const Target& target : targets) names.push_back(target.name);
  return names;
}

Strings sorted_names(const Dict& packages) { return to_strings(sorted(packages.keys())); }

Strings versions_installed(Context& context, const std::string& name) {
  const Value* foreseen = host::foreseen(host::Subject::Package, name);
  return foreseen ? to_strings(*foreseen) : versions_on_machine(context, name);
}

void foresee_versions(const Dict& versions) {
  for (const auto& [name, version] : versions) host::foresee(host::Subject::Package, str(name), List{version});
}

Dict held_packages(Context& context) {
  Dict held;
  Value names;
  if (context.has_function("pkg.list_holds")) {
    names = context.call("pkg.list_holds", {}, {{"full", false}});
  } else if (context.has_function("pkg.get_selections")) {
    names = context.call("pkg.get_selections", {}, {{"state", "hold"}}).as_dict().get("hold");
  }
  for (const Value& name : listify(names)) held.set(name, true);
  return held;
}

bool wants_refresh(Context& context, const Args& args) {
  auto& status = context.memo.get<RefreshStatus>();
  if (!std::exchange(status.run_has_begun, true)) status.is_due = true;
  return means_true(args["refresh"]) || (status.is_due && !args["refresh"].is_false());
}

Dict newer_versions(Context& context, const Strings& names, Dict options, bool refresh) {
  if (names.empty()) return {};
  options.set("refresh", refresh);
  const Value versions = context.call("pkg.latest_version", List(names.begin(), names.end()), std::move(options));
  Dict newer = versions.is_dict() ? versions.as_dict() : Dict{{names[0], versions}};
  for (const std::string& name : names) {
    const Value* foreseen = host::foreseen(host::Subject::Package, name);
    if (!foreseen) continue;
    const Strings present = versions_on_machine(context, name);
    const std::string newest = newer.get(name).truthy() ? str(newer.get(name)) : present.empty() ? "" : present.back();
    newer.set(name, std::ranges::count(to_strings(*foreseen), newest) > 0 ? "" : newest);
  }
  return newer;
}

Outcome change_packages(Context& context, std::string_view function, Dict keywords) {
  const Value before = context.call("pkg.list_pkgs");
  try {
    const Value changes = context.call(function, {}, std::move(keywords));
    return {.result = true, .changes = changes.is_dict() ? changes : Dict()};
  } catch (const Error& error) {
    return failed("{}", error.message())
        .with_changes(changes_between(before.as_dict(), context.call("pkg.list_pkgs").as_dict()))
        .blame(error.argument());
  }
}

}  // namespace brine::pkg
