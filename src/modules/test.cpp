// The test execution module.
#include "base/digest.h"
#include "base/random.h"
#include "base/time.h"
#include "base/version.h"
#include "func/registry.h"
#include "modules/arguments.h"
#include "modules/pkg/manager.h"
#include "modules/versions.h"
#include "value/order.h"

namespace brine {
namespace {

Value sleep(Context&, const Args& args) {
  sleep_seconds(args.number("length"));
  return true;
}

Value sleep_at_random(Context&, const Args& args) {
  sleep_seconds(static_cast<double>(Random().below(std::max<int64_t>(args.integer("max"), 0) + 1)));
  return true;
}

Value random_hash(Context& context, const Args& args) {
  const Value algorithm = args.flag("hash_type") ? args["hash_type"] : context.option("hash_type");
  return hex_digest(str(algorithm), std::to_string(Random().below(static_cast<uint64_t>(args.integer("size")) + 1)));
}

Value argument_types(Context&, const Args& args) {
  const auto type_of = [](const Value& value) { return fmt::format("<class '{}'>", value.type_name()); };
  List positional;
  for (const Value& value : args.rest()) positional.emplace_back(type_of(value));
  Dict keywords;
  for (const auto& [key, value] : args.extra()) keywords.set(key, type_of(value));
  return Dict{{"args", positional}, {"kwargs", keywords}};
}

Value set_retcode(Context& context, const Args& args) {
  context.retcode() = static_cast<int>(args.integer("code"));
  return true;
}

Value try_call(Context& context, const Args& args) {
  try {
    return context.call(args.text("module"), {}, user_keywords(args.extra()));
  } catch (const Error& error) {
    return args.flag("return_try_exception") ? Value(error.message()) : Value();
  }
}

Value assertion(Context&, const Args& args) {
  if (!args.flag("assertion")) fail(Fault::Command, "AssertionError");
  return {};
}

Value options_and_grains(Context& context, const Args&) {
  Dict all = context.opts.as_dict();
  all.set("grains", context.grains);
  return all;
}

// Trees compare this with the name of the Python file that would provide the module in Salt.
Value provider(Context& context, const Args& args) {
  const std::string module = args.text("module");
  if (module == "pkg") return pkg::find_manager(context) ? pkg::manager(context).provider() : "";
  if (module == "service") return context.grain("init") == "systemd" ? "systemd_service" : "debian_service";
  const Dict renamed = {{"cmd", "cmdmod"}, {"group", "groupadd"}, {"random", "mod_random"}, {"shadow", "linux_shadow"},
                        {"sys", "sysmod"}, {"user", "useradd"},   {"log", "logmod"}};
  return context.registry.names(context, Plugin::Module, module).empty() ? "" : renamed.get(module, module);
}

Value providers(Context& context, const Args& /*args*/) {
  Dict modules;
  for (const Value& module : iterate(context.call("sys.list_modules")))
    modules.set(context.call("test.provider", {module}), module);
  return modules;
}

Value timed(const std::function<Value()>& work) {
  const Clock::time_point start = Clock::now();
  const Value result = work();
  return Value::tuple({result, std::chrono::duration<double>(Clock::now() - start).count()});
}

Value fibonacci(Context&, const Args& args) {
  constexpr int64_t kLastThatFits = 92;
  const int64_t position = args.integer("num");
  if (position < 0 || position > kLastThatFits)
    Args::reject("num", fmt::format("'num' must be from 0 to {}", kLastThatFits));
  return timed([&] {
    int64_t earlier = 1, current = 0;
    for (int64_t i = 0; i < position; ++i) earlier = std::exchange(current, current + earlier);
    return current;
  });
}

Value collatz(Context&, const Args& args) {
  if (args.integer("start") < 1) Args::reject("start", "'start' must be positive");
  return timed([&] {
    List steps;
    for (int64_t number = args.integer("start"); number != 1; number = number % 2 == 0 ? number / 2 : 3 * number + 1) {
      if (number > INT64_MAX / 3 - 1) fail(Fault::Overflow, "The sequence outgrows 64 bits");
      steps.emplace_back(number);
    }
    return steps;
  });
}

Value report_versions(Context&, const Args&) { return versions_report(); }

constexpr Param kRest{"*args", "Anything."};
constexpr Param kKeywords{"**kwargs", "Anything."};
constexpr std::initializer_list<Param> kHashParams = {
    {"size=9999999999", "The highest number."}, {"hash_type=None", "The hash, if not that of the `hash_type` option."}};

constexpr FunctionDef kFunctions[] = {
    {"test.ping", "True, to show that the minion answers.", {}, [](Context&, const Args&) -> Value { return true; }},
    {"test.true", "True.", {}, [](Context&, const Args&) -> Value { return true; }},
    {"test.false", "False.", {}, [](Context&, const Args&) -> Value { return false; }},
    {"test.echo",
     "Return the argument.",
     {{"text", "Anything."}},
     [](Context&, const Args& args) { return args["text"]; }},
    {"test.outputter",
     "Return the argument, to try an outputter on it.",
     {{"data", "Anything."}},
     [](Context&, const Args& args) { return args["data"]; }},
    {"test.sleep", "Wait, then return True.", {{"length", "Seconds."}}, sleep},
    {"test.rand_sleep",
     "Wait for a random time, then return True.",
     {{"max=60", "The most seconds."}},
     sleep_at_random},
    {"test.random_hash", "The hash of a random number.", kHashParams, random_hash},
    {"test.rand_str", "The same as test.random_hash.", kHashParams, random_hash},
    {"test.version",
     "The version of Salt that Brine follows.",
     {},
     [](Context&, const Args&) -> Value { return kSaltVersion; }},
    {"test.versions_information",
     "The versions of Brine, its libraries and the system.",
     {},
     [](Context&, const Args&) -> Value { return all_versions(); }},
    {"test.versions_report", "The same, as text.", {}, report_versions},
    {"test.versions", "The same as test.versions_report.", {}, report_versions},
    {"test.providers", "The modules, by the names that test.provider gives.", {}, providers},
    {"test.fib",
     "A Fibonacci number, and the seconds that it took.",
     {{"num", "Its position, at most 92."}},
     fibonacci},
    {"test.collatz", "A Collatz sequence, and the seconds that it took.", {{"start", "Its first number."}}, collatz},
    {"test.raise_exception",
     "Fail as a Python exception would.",
     {{"name", "The exception's name."}, {"*args", "Its message."}},
     [](Context&, const Args& args) -> Value {
       fail(Fault::Command, "{}: {}", args["name"], join(to_strings(args.rest()), ", "));
     }},
    {"test.arg",
     "Return the arguments as they arrived.",
     {kRest, kKeywords},
     [](Context&, const Args& args) -> Value {
       return Dict{{"args", Value::tuple(args.rest())}, {"kwargs", args.extra()}};
     }},
    {"test.arg_clean",
     "Return the arguments, without the keywords that describe the job.",
     {kRest, kKeywords},
     [](Context&, const Args& args) -> Value {
       return Dict{{"args", Value::tuple(args.rest())}, {"kwargs", user_keywords(args.extra())}};
     }},
    {"test.arg_repr",
     "Return the arguments as Python would print them.",
     {kRest, kKeywords},
     [](Context&, const Args& args) -> Value {
       return Dict{{"args", repr(Value::tuple(args.rest()))}, {"kwargs", repr(args.extra())}};
     }},
    {"test.arg_type", "Return the types of the arguments.", {kRest, kKeywords}, argument_types},
    {"test.kwarg",
     "Return the keyword arguments.",
     {kKeywords},
     [](Context&, const Args& args) -> Value { return args.extra(); }},
    {"test.retcode", "Set the job's exit status.", {{"code=42", "The status."}}, set_retcode},
    {"test.exception",
     "Fail.",
     {{"message='Test Exception'", "The error's text."}},
     [](Context&, const Args& args) -> Value { fail(Fault::Command, "{}", args["message"]); }},
    {"test.assertion", "Fail unless the argument is true.", {{"assertion", "Anything."}}, assertion},
    {"test.cross_test",
     "Call another function.",
     {{"func", "Its name."}, {"args=None", "A list of its arguments."}},
     [](Context& context, const Args& args) { return context.call(args.text("func"), listify(args["args"])); }},
    {"test.try",
     "Call another function, and return None if it fails.",
     {{"module", "Its name."},
      {"return_try_exception=False", "Return the error instead of None."},
      {"**kwargs", "Its arguments."}},
     try_call},
    {"test.conf_test",
     "The `test.foo` option.",
     {},
     [](Context& context, const Args&) { return context.call("config.option", {"test.foo"}); }},
    {"test.get_opts", "The minion's configuration.", {}, [](Context& context, const Args&) { return context.opts; }},
    {"test.opts_pkg", "The minion's configuration, with its grains.", {}, options_and_grains},
    {"test.provider",
     "The name that Salt has for the provider of a module, or '' if there is none.",
     {{"module", "Such as `pkg`."}},
     provider},
};

}  // namespace

void add_test_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
