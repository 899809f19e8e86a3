#include "engine/guards.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "engine/slots.h"
#include "host/files.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

struct Ruling {
  bool skips;
  std::string comment;
};

bool command_succeeds(Context& context, const Value& command, Dict options) {
  options.ensure("shell", context.grain("shell"));
  options.set("ignore_retcode", true);
  options.set("python_shell", true);
  return context.call("cmd.retcode", List(1, command), std::move(options)) == Value(0);
}

// A guard's command runs as the state's own would.
Dict command_options(const Dict& low) {
  const Strings excluded = to_strings(low.get("cmd_opts_exclude"));
  Dict options;
  for (const std::string_view key : {"cwd", "runas", "env", "prepend_path", "timeout", "success_retcodes", "shell"}) {
    if (!low.get(key).is_none() && !std::ranges::count(excluded, key)) options.set(key, low.get(key));
  }
  return options;
}

bool function_succeeds(Context& context, Dict call) {
  const std::string function = str(*call.take("fun"));
  const Value path = call.take("get_return");
  List args = listify(call.take("args"));
  for (Value& argument : args) argument = fill_slots(context, argument);
  for (auto& [key, argument] : call) argument = fill_slots(context, argument);
  context.retcode() = 0;
  const Value result = context.call(function, std::move(args), std::move(call));
  return std::exchange(context.retcode(), 0) == 0 && (path.truthy() ? Value(traverse(result, path)) : result).truthy();
}

// onlyif lets the state run if all of its conditions hold, and unless if one does not.
Ruling check_conditions(Context& context, const Dict& low, std::string_view guard) {
  const bool is_unless = guard == "unless";
  bool all_hold = true;
  for (const Value& condition : listify(low.get(guard))) {
    if (condition.is_dict() && condition.as_dict().contains("fun")) {
      all_hold = function_succeeds(context, condition.as_dict());
    } else if (!condition.is_str()) {
      log::warning("The {} of '{}' is neither a command nor a function, so the state runs regardless: {}", guard,
                   low.get("__id__"), repr(condition));
      return {false,
              is_unless ? "unless condition is false, bad type passed" : "onlyif execution failed, bad type passed"};
    } else {
      try {
        all_hold = command_succeeds(context, condition, command_options(low));
      } catch (const Error& error) {
        // Its user or folder may not exist yet. Either guard then holds the state back.
        if (error.fault() != Fault::Command) throw;
        log::warning("The {} of '{}' could not run: {}", guard, low.get("__id__"), error.message());
        all_hold = is_unless;
      }
    }
    if (!all_hold) break;
  }
  return {all_hold == is_unless, fmt::format("{} condition is {}", guard, all_hold)};
}

Ruling check_creates(const Value& paths) {
  if (!std::ranges::all_of(to_strings(paths), host::exists)) return {false, "Creates files not found"};
  return {true, paths.is_list() ? "All files in creates exist" : fmt::format("{} exists", paths)};
}

}  // namespace

std::optional<Outcome> check_guards(Context& context, const Dict& low) {
  bool skips = false;
  Strings comments;
  for (const std::string_view guard : {"onlyif", "unless", "creates"}) {
    const Value* given = low.find(guard);
    if (!given || given->is_none() || (given->is_list() && !given->truthy())) continue;
    try {
      Ruling ruling = guard == "creates" ? check_creates(*given) : check_conditions(context, low, guard);
      skips = skips || ruling.skips;
      comments.push_back(std::move(ruling.comment));
    } catch (Error& error) {
      error.blame(guard);
      throw;
    }
  }
  if (!skips) return std::nullopt;
  return Outcome{.result = true, .comment = join(comments, "\n"), .extra = {{"skip_watch", true}}};
}

void apply_check_cmd(Context& context, const Value& commands, Outcome& outcome) {
  outcome.result = std::ranges::all_of(listify(commands),
                                       [&](const Value& command) { return command_succeeds(context, command, {}); });
  outcome.comment =
      *outcome.result ? "check_cmd determined the state succeeded" : "check_cmd determined the state failed";
}

}  // namespace brine
