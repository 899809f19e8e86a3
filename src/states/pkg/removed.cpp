// pkg.removed and pkg.purged
#include <algorithm>

#include "base/log.h"
#include "host/forecast.h"
#include "modules/arguments.h"
#include "states/pkg/common.h"

namespace brine::pkg {
namespace {

enum class Removal { Remove, Purge };

struct Survey {
  Strings present, absent;  // Both sorted.
  bool compared_versions = false;
};

Survey survey(Context& context, const Args& args, const Targets& targets, Removal removal) {
  const Value leftovers = removal == Removal::Purge ? context.call("pkg.list_pkgs", {}, {{"removed", true}}) : Dict();
  const VersionRules rules = VersionRules::from(args["ignore_epoch"]);
  Survey found;
  for (const Target& target : targets) {
    // Salt does not expand a glob here, so a tree that has one has never removed anything by it.
    if (is_glob(target.name)) log::warning("'{}' is taken as a package's name, not as a pattern", target.name);
    const Strings installed = is_glob(target.name) ? Strings() : versions_installed(context, target.name);
    found.compared_versions |= !installed.empty() && !target.version.empty();
    const Value* foreseen = removal == Removal::Purge ? host::foreseen(host::Subject::Package, target.name) : nullptr;
    const bool is_present = (foreseen ? *foreseen == Value(List()) : leftovers.as_dict().contains(target.name)) ||
                            std::any_of(installed.begin(), installed.end(), [&](const std::string& version) {
                              return meets(context, version, target.version, rules);
                            });
    (is_present ? found.present : found.absent).push_back(target.name);
  }
  std::sort(found.present.begin(), found.present.end());
  std::sort(found.absent.begin(), found.absent.end());
  return found;
}

Plan plan_removal(Context& context, const Args& args, Removal removal) {
  const std::string verb = removal == Removal::Purge ? "purge" : "remove";
  const Targets targets = normalized(context, named_targets(context, args));
  const Survey before = survey(context, args, targets, removal);
  if (before.present.empty()) {
    if (removal == Removal::Purge) return ok("None of the targeted packages are installed or partially installed");
    return ok("All specified packages{} are already absent",
              before.compared_versions ? " (matching specified versions)" : "");
  }
  const std::string names = join(before.present, ", ");
  Dict predicted;
  for (const std::string& name : before.present) {
    predicted.set(name, Dict{{"new", verb + "d"}, {"old", ""}});
    // One that is only removed has no version, but leaves something to purge.
    host::foresee(host::Subject::Package, name, removal == Removal::Purge ? Value() : Value(List()));
  }
  return {would("The following packages will be {}d: {}.", verb, names).with_changes(predicted), [=, &context, &args] {
            Dict keywords = given_keywords(args, kInstallOptions);
            Targets present = targets;
            std::erase_if(present,
                          [&](const Target& target) { return std::ranges::count(before.present, target.name) == 0; });
            keywords.update({{"pkgs", as_items(present)}, {"ignore_epoch", args["ignore_epoch"]}});
            Outcome outcome = change_packages(context, "pkg." + verb, std::move(keywords));
            if (outcome.result == false) return outcome;
            if (const Strings left = survey(context, args, targets, removal).present; !left.empty()) {
              return failed("The following packages failed to {}: {}.", verb, join(left, ", "))
                  .with_changes(outcome.changes);
            }
            if (before.absent.empty()) return ok("All targeted packages were {}d.", verb).with_changes(outcome.changes);
            return ok("The following packages were not installed: {} The following packages were {}d: {}.",
                      join(before.absent, ", "), verb, names)
                .with_changes(outcome.changes);
          }};
}

}  // namespace

Plan plan_removed(Context& context, const Args& args) { return plan_removal(context, args, Removal::Remove); }
Plan plan_purged(Context& context, const Args& args) { return plan_removal(context, args, Removal::Purge); }

}  // namespace brine::pkg
