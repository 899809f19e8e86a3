#include "states/pkg/common.h"

#include "modules/arguments.h"
#include "value/order.h"

namespace brine::pkg {

Strings names_of(const Targets& targets) {
  Strings names;
  for (const Target& target : targets) names.push_back(target.name);
  return names;
}

Strings sorted_names(const Dict& packages) { return to_strings(sorted(packages.keys())); }

Strings versions_installed(Context& context, const std::string& name) {
  const Value versions = context.call("pkg.version", {name}, {{"versions_as_list", true}});
  if (!versions.is_dict()) return to_strings(versions);
  Strings of_all_matches;
  for (const Dict::Entry& match : versions.as_dict()) {
    for (std::string& version : to_strings(match.value)) of_all_matches.push_back(std::move(version));
  }
  return of_all_matches;
}

Dict held_packages(Context& context) {
  Dict held;
  const Value selections = context.call("pkg.get_selections", {}, {{"state", "hold"}});
  for (const Value& name : listify(selections.as_dict().get("hold"))) held.set(name, true);
  return held;
}

bool wants_refresh(Context& context, const Args& args) {
  auto& status = context.memo.get<RefreshStatus>();
  if (!std::exchange(status.run_has_begun, true)) status.is_due = true;
  return means_true(args["refresh"]) || (status.is_due && !args["refresh"].is_false());
}

Dict newer_versions(Context& context, const Args& args, const Strings& names, bool refresh) {
  if (names.empty()) return {};
  const Value versions = context.call(
      "pkg.latest_version", List(names.begin(), names.end()),
      {{"refresh", refresh}, {"fromrepo", args["fromrepo"]}, {"cache_valid_time", args["cache_valid_time"]}});
  return versions.is_dict() ? versions.as_dict() : Dict{{names[0], versions}};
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
