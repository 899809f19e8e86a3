// States that call execution functions.
#include <algorithm>

#include "base/log.h"
#include "engine/run_lock.h"
#include "func/registry.h"
#include "modules/arguments.h"
#include "modules/ret.h"
#include "value/order.h"

namespace brine {
namespace {

bool reports_success(const Value& returned, int depth = 0) {
  if (!returned.is_dict()) return depth > 0 || !returned.is_false();
  if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded");
  const Dict& entries = returned.as_dict();
  return std::all_of(entries.begin(), entries.end(), [&](const Dict::Entry& entry) {
    if (entry.key == "result" && entry.value.is_false()) return false;
    return (entry.key != "retcode" || entry.value == Value(0)) && reports_success(entry.value, depth + 1);
  });
}

// Calls the function, and hands what it returns to the state's returner if it has one.
Value call_and_return(Context& context, const std::string& name, CallArgs call) {
  const Strings returners = comma_list(context.state->low().get("returner"));
  require_returners(context, returners);
  Value returned = context.call(name, std::move(call.positional), std::move(call.keywords));
  if (returners.empty()) return returned;
  // Salt names the value `ret` here, and returners look for `return`.
  const Dict job{{"id", context.option("id")},
                 {"fun", name},
                 {"jid", new_job_id(context.opts.as_dict())},
                 {"ret", returned},
                 {"return", returned}};
  if (!send_to_returners(context, returners, job)) fail(Fault::Command, "{} ran, and its returner failed", name);
  return returned;
}

// The older syntax: `name` is the function, and the state's other keys are its arguments.

// Keys that mean something to a state are passed with "m_" in front.
std::string key_for(std::string_view parameter) {
  const bool is_taken = parameter == "name" || parameter == "names" || parameter == "fun" || parameter == "state" ||
                        parameter == "saltenv";
  return fmt::format("{}{}", is_taken ? "m_" : "", parameter);
}

std::vector<Param> declared_params(const FunctionDef& function) {
  std::vector<Param> all = function.params;
  all.insert(all.end(), function.more_params.begin(), function.more_params.end());
  return all;
}

// The state's key for the function's *args or **kwargs.
std::string key_for_variadic(const FunctionDef& function, std::string_view stars) {
  for (const Param& param : declared_params(function)) {
    const std::string_view name = trim_left(param.spec, "*");
    if (param.spec.size() - name.size() == stars.size()) return key_for(name);
  }
  return "";
}

Outcome call_by_name(Context& context, const std::string& name, const Dict& data) {
  const Registered<FunctionDef>& function = *context.registry.function(context, name);
  const std::string rest_key = key_for_variadic(function.def, "*");
  const std::string extra_key = key_for_variadic(function.def, "**");
  const Value rest = data.get(rest_key, List()), extra = data.get(extra_key, Dict());
  if (!rest.is_list()) return failed("'{}' must be a list.", rest_key).blame(rest_key);
  if (!extra.is_dict()) return failed("'{}' must be a dict.", extra_key).blame(extra_key);

  CallArgs call{{}, extra.as_dict()};
  Strings missing;
  bool before_rest = function.signature().takes_rest();
  const std::vector<Param> params = declared_params(function.def);
  auto declared = params.begin();
  for (const Signature::Named& param : function.signature().named()) {
    before_rest = before_rest && !(declared++)->spec.starts_with('*');
    // The engine keeps some keys, such as `runas`, for itself.
    const Value* given = data.find(key_for(param.name));
    if (!given && param.name == "runas") given = context.state->low().find("runas");
    if (!given && !param.fallback && !call.keywords.contains(param.name)) {
      missing.push_back(key_for(param.name));
    } else if (before_rest) {
      call.positional.push_back(given ? *given
                                      : call.keywords.take(param.name).value_or(param.fallback.value_or(Value())));
    } else if (given) {
      call.keywords.set(param.name, *given);
    }
  }
  if (!missing.empty()) return failed("The following arguments are missing: {}", join(missing, " "));
  call.positional.insert(call.positional.end(), rest.as_list().begin(), rest.as_list().end());
  try {
    const Value returned = call_and_return(context, name, std::move(call));
    return Outcome{reports_success(returned), fmt::format("Module function {} executed", name)}.with_change("ret",
                                                                                                            returned);
  } catch (const Error& error) {
    return failed("Module function {} threw an exception. Exception: {}", name, error.message());
  }
}

Plan plan_named_function(Context& context, const std::string& name, const Dict& data) {
  if (!context.has_function(name)) return failed("Module function {} is not available", name).blame("name");
  return {would("Module function {} is set to execute", name),
          [&context, name, data] { return call_by_name(context, name, data); }};
}

// The newer syntax: each key is a function, perhaps with ":label" after it, and holds a list of its arguments.

std::string function_of(const Value& key) { return std::string(partition(key.as_str(), ":").before); }

Value call_with_list(Context& context, const std::string& name, const Value& arguments) {
  CallArgs call = call_from_list(arguments);
  Strings missing;
  const std::span<const Signature::Named> params = context.registry.function(context, name)->signature().named();
  for (const Signature::Named& param : params.subspan(std::min(call.positional.size(), params.size()))) {
    if (!param.fallback && !call.keywords.contains(param.name)) missing.emplace_back(param.name);
  }
  if (!missing.empty()) fail(Fault::Invocation, "Missing arguments: {}", join(missing, ", "));
  return call_and_return(context, name, std::move(call));
}

Outcome call_each(Context& context, const Dict& calls) {
  Strings failures, successes;
  Outcome outcome;
  for (const auto& [key, arguments] : calls) {
    const size_t failures_before = failures.size();
    try {
      const Value returned = call_with_list(context, function_of(key), arguments);
      if (reports_success(returned)) {
        successes.push_back(
            fmt::format("{}: {}", key, returned.is_dict() ? returned.as_dict().get("comment", "Success") : returned));
        outcome.changes.as_dict().set(key, returned);
      } else if (returned.is_dict()) {
        failures.push_back(
            fmt::format("'{}' failed: {}", key, returned.as_dict().get("comment", "(error message N/A)")));
      } else {
        failures.push_back(fmt::format("'{}': {}", key, returned));
      }
    } catch (const Error& error) {
      failures.push_back(fmt::format("'{}' failed: {}", key, error.message()));
      // A function that broke off, as against one that was called wrongly, ends the state.
      if (error.fault() != Fault::Invocation && error.fault() != Fault::Type) {
        outcome.argument = str(key);
        break;
      }
    }
    if (failures_before == 0 && !failures.empty()) outcome.argument = str(key);
  }
  outcome.result = failures.empty();
  failures.insert(failures.end(), successes.begin(), successes.end());
  outcome.comment = join(failures, ", ");
  outcome.extra.set("name", calls.keys());
  return outcome;
}

Plan plan_listed_functions(Context& context, const Dict& calls) {
  Strings available, missing;
  for (const Dict::Entry& call : calls) {
    (context.has_function(function_of(call.key)) ? available : missing).push_back(function_of(call.key));
  }
  const auto plural = [](const Strings& names) { return names.size() > 1 ? "s" : ""; };
  Outcome outcome = missing.empty()
                        ? would("Function{} {} to be executed.", plural(available), join(available, ", "))
                        : failed("Unavailable function{}: {}.", plural(missing), join(missing, ", ")).blame(missing[0]);
  outcome.extra.set("name", calls.keys());
  if (!missing.empty()) return outcome;
  return {std::move(outcome), [&context, calls] { return call_each(context, calls); }};
}

Plan plan_run(Context& context, const Args& args) {
  const Dict data = user_keywords(args.extra());
  const auto is_function = [](const Dict::Entry& entry) {
    return entry.key.is_str() && contains(entry.key.as_str(), ".");
  };
  if (!data.empty() && std::all_of(data.begin(), data.end(), is_function)) {
    log::debug("Using new style module.run syntax: {}", context.state->low().get("__id__"));
    return plan_listed_functions(context, data);
  }
  log::debug("Detected legacy module.run syntax: {}", context.state->low().get("__id__"));
  return plan_named_function(context, args.text("name"), data);
}

constexpr std::initializer_list<Param> kParams = {
    {"name", "In the older syntax, the function to call."},
    {"returner=None", "Send what it returns to this returner."},
    {"**kwargs",
     "Functions, each with a list of its arguments. In the older syntax, the arguments of `name`, with `m_` before "
     "`name`, `names`, `fun`, `state` and `saltenv`."}};

Plan plan_nothing(Context&, const Args&) { return ok(""); }

constexpr StateDef kStates[] = {
    {"module.run", "Call execution functions.", kParams, plan_run, plan_run},
    {"module.wait", "Call execution functions only when a watched state has changed.", kParams, plan_nothing, plan_run},
    {"module.watch", "The same as module.wait.", kParams, plan_nothing, plan_run},
};

}  // namespace

void add_module_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
