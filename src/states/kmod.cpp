// The kmod states.
#include "modules/kmod.h"

#include <algorithm>

#include "func/registry.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine {
namespace {

// The lines of a comment, each about one module or several.
class Report {
 public:
  // "Kernel module a is <condition>"
  void describe(const Strings& modules, std::string_view condition) {
    if (modules.empty()) return;
    lines_.push_back(fmt::format("Kernel {} {} {}", counted(modules), modules.size() > 1 ? "are" : "is", condition));
  }
  // "<deed> kernel module a"
  void record(std::string_view deed, const Strings& modules) {
    if (!modules.empty()) lines_.push_back(fmt::format("{} kernel {}", deed, counted(modules)));
  }
  void add(std::string line) { lines_.push_back(std::move(line)); }
  Outcome outcome(std::optional<bool> result) const { return {.result = result, .comment = join(lines_, "\n")}; }

 private:
  static std::string counted(const Strings& modules) {
    return fmt::format("module{} {}", modules.size() > 1 ? "s" : "", join(modules, ", "));
  }

  Strings lines_;
};

struct Direction {
  std::string_view verb, deed, change;
};

Strings wanted_modules(const Args& args) {
  const std::string_view parameter = args["mods"].is_sequence() ? "mods" : "name";
  Strings modules = to_strings(args[parameter]);
  for (const std::string& module : modules) checked_operand(parameter, module);
  return modules;
}

bool lists(const Strings& names, const std::string& module) {
  return std::ranges::count(names, kmod::name_in(module)) > 0;
}

// `step` returns the modules that it changed, or an error.
Outcome change_each(const Strings& modules, const Direction& direction, Report report,
                    const std::function<Value(const std::string&)>& step) {
  Strings done, errors;
  Dict changes;
  for (const std::string& module : modules) {
    const Value changed = step(module);
    for (const Value& name : changed.is_sequence() ? changed.as_list() : List()) changes.set(name, direction.change);
    // It may have come along with an earlier one.
    if (changed.is_sequence() && changes.contains(kmod::name_in(module))) {
      done.push_back(module);
    } else {
      errors.push_back(fmt::format("Failed to {} kernel module {}{}", direction.verb, module,
                                   changed.is_sequence() ? "" : ": " + str(changed)));
    }
  }
  report.record(direction.deed, done);
  for (const std::string& error : errors) report.add(error);
  return report.outcome(errors.empty()).with_changes(changes);
}

Outcome load_all(Context& context, const Args& args, const Strings& modules, Report report) {
  const Strings available = to_strings(context.call("kmod.available"));
  Strings loadable, unavailable;
  for (const std::string& module : modules) (lists(available, module) ? loadable : unavailable).push_back(module);
  report.describe(unavailable, "unavailable");
  Outcome outcome = change_each(loadable, {"load", "Loaded", "loaded"}, report, [&](const std::string& module) {
    return context.call("kmod.load", {module, args["persist"]});
  });
  if (!unavailable.empty()) outcome.result = false;
  return outcome;
}

Plan plan_present(Context& context, const Args& args) {
  Strings running = to_strings(context.call("kmod.mod_list"));
  running += kmod::built_in();
  const Strings at_boot = args.flag("persist") ? to_strings(context.call("kmod.mod_list", {true})) : running;
  Strings present, missing;
  for (const std::string& module : wanted_modules(args)) {
    (lists(running, module) && lists(at_boot, module) ? present : missing).push_back(module);
  }
  Report report;
  report.describe(present, "already present");
  if (missing.empty()) return report.outcome(true);
  Report preview = report;
  preview.describe(missing, "set to be loaded");
  return {preview.outcome(std::nullopt),
          [&context, &args, missing, report] { return load_all(context, args, missing, report); }};
}

Plan plan_absent(Context& context, const Args& args) {
  Strings in_use = to_strings(context.call("kmod.mod_list"));
  if (args.flag("persist")) in_use += to_strings(context.call("kmod.mod_list", {true}));
  Strings unwanted = wanted_modules(args);
  std::erase_if(unwanted, [&](const std::string& module) { return !lists(in_use, module); });
  Report report;
  if (unwanted.empty()) {
    report.describe(wanted_modules(args), "already removed");
    return report.outcome(true);
  }
  report.describe(unwanted, "set to be removed");
  return {report.outcome(std::nullopt), [&context, &args, unwanted] {
            return change_each(unwanted, {"remove", "Removed", "removed"}, {}, [&](const std::string& module) {
              return context.call("kmod.remove", {module, args["persist"], args["comment"]});
            });
          }};
}

constexpr Param kName{"name", "The module. Dashes and underscores are the same."};
constexpr Param kModules{"mods=None", "A list of modules, in place of `name`."};

constexpr StateDef kStates[] = {
    {"kmod.present",
     "Load kernel modules. One that is built into the kernel counts as loaded.",
     {kName, {"persist=False", "Also load them at boot."}, kModules},
     plan_present},
    {"kmod.absent",
     "Unload kernel modules.",
     {kName,
      {"persist=False", "Also stop loading them at boot."},
      {"comment=True", "Keep their lines in the file as comments."},
      kModules},
     plan_absent},
};

}  // namespace

void add_kmod_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
