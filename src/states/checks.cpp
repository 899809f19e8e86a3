// The loop and status states, which change nothing but wait for or test a condition.
#include "base/time.h"
#include "func/registry.h"
#include "value/nested.h"
#include "value/operators.h"
#include "value/order.h"

namespace brine {
namespace {

struct Polling {
  int64_t attempts = 0;
  bool succeeded = false;
};

// Calls the function until its answer will do or the time is up, and at least once.
Polling poll(Context& context, const Args& args, const Value& positional, const Value& keywords,
             const std::function<bool(const Value&)>& will_do) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(args.number("timeout"));
  for (Polling polling;;) {
    ++polling.attempts;
    // What was read of the machine before the pause may no longer hold.
    ++context.changes_made();
    polling.succeeded =
        will_do(context.call(args.text("name"), listify(positional), keywords.truthy() ? keywords.as_dict() : Dict()));
    if (polling.succeeded) return polling;
    sleep_seconds(args.number("period"));
    if (std::chrono::steady_clock::now() >= deadline) return polling;
  }
}

void check_times(const Args& args) {
  args.number("period");
  args.number("timeout");
}

Plan plan_until(Context& context, const Args& args) {
  if (!context.has_function(args.text("name"))) return failed("Cannot find module {}", args["name"]).blame("name");
  if (args["condition"].is_none()) return failed("An exit condition must be specified").blame("condition");
  check_times(args);
  const auto is_met = [&](const Value& answer) {
    const Dict variables = {{"m_ret", answer},
                            {"m_args", args["m_args"]},
                            {"m_kwargs", args["m_kwargs"]},
                            {"condition", args.text("condition")}};
    const SourceRef program = make_source("loop.until", "def run():\n    return {'met': bool(eval(condition))}\n");
    return context.renderer.render_data(context, "py", program, variables, context.saltenv())
        .as_dict()
        .get("met")
        .truthy();
  };
  return {would("The execution module {} will be run", args["name"]), [&context, &args, is_met] {
            return poll(context, args, args["m_args"], args["m_kwargs"], is_met).succeeded
                       ? ok("Condition {} was met", args["condition"])
                       : failed("Timed out while waiting for condition {}", args["condition"]);
          }};
}

using Comparison = std::function<bool(const Value&, const Value&)>;

Comparison comparison_named(Context& context, const std::string& name) {
  constexpr std::pair<std::string_view, bool (*)(const Value&, const Value&)> kOperators[] = {
      {"eq", [](const Value& left, const Value& right) { return left == right; }},
      {"ne", [](const Value& left, const Value& right) { return left != right; }},
      {"is_", [](const Value& left, const Value& right) { return left.is_same(right); }},
      {"is_not", [](const Value& left, const Value& right) { return !left.is_same(right); }},
      {"lt", op::less_than},
      {"le", op::at_most},
      {"gt", op::greater_than},
      {"ge", op::at_least},
      {"contains", [](const Value& left, const Value& right) { return op::is_in(right, left); }},
      {"data.subdict_match", [](const Value& left, const Value& right) { return subdict_match(left, str(right)); }},
  };
  for (const auto& [known, compare] : kOperators) {
    if (name == known) return compare;
  }
  if (!contains(name, ".") || !context.has_function(name)) {
    Args::reject("compare_operator", fmt::format("Invalid operator \"{}\" supplied.", name));
  }
  return [&context, name](const Value& left, const Value& right) { return context.call(name, {left, right}).truthy(); };
}

Plan plan_until_expected(Context& context, const Args& args) {
  const Comparison compare = comparison_named(context, args.text("compare_operator"));
  check_times(args);
  return {would(R"(Would have waited for "{}" to produce "{}".)", args["name"], args["expected"]),
          [&context, &args, compare] {
            if (!context.has_function(args.text("name"))) {
              return failed("Module.function \"{}\" is unavailable.", args["name"]).blame("name");
            }
            if (args.flag("init_wait")) sleep_seconds(args.number("init_wait"));
            const auto [attempts, succeeded] =
                poll(context, args, args["args"], args["kwargs"],
                     [&](const Value& answer) { return compare(answer, args["expected"]); });
            return succeeded ? ok("Call provided the expected results in {} attempts", attempts)
                             : failed("Call did not produce the expected result after {} attempts", attempts);
          }};
}

Outcome with_data(Outcome outcome, const Value& data) {
  outcome.extra.set("data", data);
  return outcome;
}

Plan plan_load(Context& context, const Args& args) {
  const Value load = context.call("status.loadavg").as_dict().get(args["name"]);
  if (load.is_none()) return failed("Requested load average {} not available ", args["name"]).blame("name");
  const bool has_minimum = args.flag("minimum"), has_maximum = args.flag("maximum");
  if (has_minimum && has_maximum && args.number("minimum") >= args.number("maximum")) {
    return failed("Min must be less than max").blame("minimum");
  }
  if (has_minimum && load.as_float() < args.number("minimum")) {
    return with_data(failed("Load avg is below minimum of {} at {}", args["minimum"], load), load);
  }
  if (has_maximum && load.as_float() > args.number("maximum")) {
    return with_data(failed("Load avg above maximum of {} at {}", args["maximum"], load), load);
  }
  return with_data(ok("Load avg in acceptable range"), load);
}

Plan plan_process(Context& context, const Args& args) {
  const Value pids = context.call("status.pid", {args["name"]});
  if (!pids.truthy()) return with_data(failed("Process signature \"{}\" not found ", args["name"]), Dict());
  return with_data(ok("Process signature \"{}\" was found ", args["name"]), pids);
}

constexpr Param kFunction{"name", "The execution function."};
constexpr Param kPeriod{"period=1", "The seconds between calls."};
constexpr Param kTimeout{"timeout=60", "The seconds after which to fail."};

constexpr StateDef kStates[] = {
    {"loop.until",
     "Call a function until a condition holds. This needs Python.",
     {kFunction,
      {"m_args=None", "Its arguments."},
      {"m_kwargs=None", "Its keywords."},
      {"condition=None", "A Python expression, in which m_ret is what the function returned."},
      kPeriod,
      kTimeout},
     plan_until},
    {"loop.until_no_eval",
     "Call a function until it returns what is expected.",
     {kFunction,
      {"expected", "What to compare its answer with."},
      {"compare_operator='eq'",
       "eq, ne, lt, le, gt, ge, is_, is_not, contains, data.subdict_match or an execution function."},
      kTimeout,
      kPeriod,
      {"init_wait=0", "The seconds before the first call."},
      {"args=None", "Its arguments."},
      {"kwargs=None", "Its keywords."}},
     plan_until_expected},
    {"status.loadavg",
     "Fail unless a load average is within limits.",
     {{"name", "1-min, 5-min or 15-min."}, {"maximum=None", "The upper limit."}, {"minimum=None", "The lower limit."}},
     plan_load},
    {"status.process",
     "Fail unless a process is running.",
     {{"name", "A regular expression for its command line."}},
     plan_process},
};

}  // namespace

void add_check_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
