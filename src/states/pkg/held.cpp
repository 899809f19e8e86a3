// pkg.held and pkg.unheld
#include "states/pkg/common.h"

namespace brine::pkg {
namespace {

Outcome change_holds(Context& context, const Strings& to_hold, const Strings& to_release) {
  Outcome outcome = ok("");
  Strings lines;
  const auto change = [&](std::string_view function, const std::string& name) {
    Value report = context.call(function, {}, {{"pkgs", List{name}}}).as_dict().at(name);
    outcome.changes.as_dict().set(name, report);
    if (!report.as_dict().get("result").truthy()) outcome.result = false;
    return report;
  };
  for (const std::string& name : to_hold) {
    const bool done = change("pkg.hold", name).as_dict().get("result").truthy();
    lines.push_back(fmt::format("Package {} {} held", name, done ? "is now being" : "was not"));
  }
  for (const std::string& name : to_release) lines.push_back(str(change("pkg.unhold", name).as_dict().get("comment")));
  outcome.comment = join(lines, "\n");
  return outcome;
}

Plan plan_holds(Context& context, const Strings& to_hold, const Strings& to_release) {
  Strings lines;
  for (const std::string& name : to_hold) lines.push_back("The following package would be held: " + name);
  for (const std::string& name : to_release) lines.push_back("The following package would be unheld: " + name);
  if (lines.empty()) return ok("No changes made");
  return {would("{}", join(lines, "\n")), [=, &context] { return change_holds(context, to_hold, to_release); }};
}

Strings listed_names(Context& context, const Args& args) {
  return lists_no_packages(args) ? Strings() : names_of(normalized(context, named_targets(context, args)));
}

}  // namespace

Plan plan_held(Context& context, const Args& args) {
  if (!context.has_function("pkg.hold")) return failed("Hold operation is not implemented for this platform");
  if (lists_no_packages(args) && !args.flag("replace")) return ok("No packages to be held provided");
  Dict others = held_packages(context);
  Strings to_hold;
  for (const std::string& name : listed_names(context, args)) {
    if (!others.take(name)) to_hold.push_back(name);
  }
  return plan_holds(context, to_hold, args.flag("replace") ? sorted_names(others) : Strings());
}

Plan plan_unheld(Context& context, const Args& args) {
  if (lists_no_packages(args) && !args.flag("all")) return ok("No packages to be unheld provided");
  const Dict held = held_packages(context);
  Strings to_release = args.flag("all") ? sorted_names(held) : listed_names(context, args);
  std::erase_if(to_release, [&](const std::string& name) { return !held.contains(name); });
  return plan_holds(context, {}, to_release);
}

}  // namespace brine::pkg
