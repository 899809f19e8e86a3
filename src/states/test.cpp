// States that only report, for testing trees and checking pillar.
#include "base/digest.h"
#include "func/registry.h"
#include "value/order.h"

namespace brine {
namespace {

Value pretended_changes() {
  return Dict{{"testing", Dict{{"old", "Unchanged"}, {"new", "Something pretended to change"}}}};
}

Plan previewed_as(Outcome preview, Outcome outcome) {
  return {std::move(preview), [outcome = std::move(outcome)] { return outcome; }};
}

Plan plan_succeed_with_changes(Context&, const Args& args) {
  return previewed_as(
      would("If we weren't testing, this would be successful with changes").with_changes(pretended_changes()),
      {true, args["comment"], pretended_changes()});
}

Plan plan_fail_without_changes(Context&, const Args& args) {
  return previewed_as(failed("If we weren't testing, this would be a failure!"), {false, args["comment"]});
}

Plan plan_fail_with_changes(Context&, const Args& args) {
  return previewed_as(
      would("If we weren't testing, this would be failed with changes").with_changes(pretended_changes()),
      {false, args["comment"], pretended_changes()});
}

[[noreturn]] void reject_option(std::string_view name, std::string_view wanted) {
  Args::reject(name, fmt::format("You have specified the state option '{}' with invalid arguments. It must be {}", name,
                                 wanted));
}

bool decide(const Args& args, std::string_view name) {
  if (args[name].is_bool()) return args.flag(name);
  if (ascii_lower(str(args[name])) != "random") reject_option(name, "either True, False, or 'Random'");
  return (random_bytes(1)[0] & 1) != 0;
}

Plan plan_configurable(Context&, const Args& args) {
  const Value changes = decide(args, "changes") ? pretended_changes() : Dict();
  Outcome outcome{decide(args, "result"), args["comment"], changes};
  if (const Value& warnings = args["warnings"]; !warnings.is_none()) {
    if (!warnings.is_str() && !warnings.is_list()) reject_option("warnings", "a string or a list of strings");
    outcome.extra.set("warnings", listify(warnings));
  }
  Outcome preview = outcome;
  preview.result = args["changes"].is_false() ? std::optional(true) : std::nullopt;
  if (args.flag("allow_test_mode_failure") && args["result"].is_false()) preview.result = false;
  if (!args.flag("comment")) preview.comment = "This is a test";
  return previewed_as(std::move(preview), std::move(outcome));
}

Plan plan_notification(Context&, const Args& args) {
  if (!args.flag("text")) Args::reject("text", "Missing required argument text.");
  return Outcome{true, args["text"]};
}

struct PillarCheck {
  std::string_view parameter, type;
  bool (*passes)(const Value&);
};

constexpr PillarCheck kPillarChecks[] = {
    {"present", "None", [](const Value&) { return true; }},
    {"boolean", "<class 'bool'>", [](const Value& value) { return value.is_bool(); }},
    {"integer", "<class 'int'>", [](const Value& value) { return value.type_name() == "int" || value.is_bool(); }},
    {"string", "(<class 'str'>,)", [](const Value& value) { return value.is_str(); }},
    {"listing", "<class 'list'>", [](const Value& value) { return value.is_list(); }},
    {"dictionary", "<class 'dict'>", [](const Value& value) { return value.is_dict(); }}};

Plan plan_check_pillar(Context& context, const Args& args) {
  Dict problems, passed;
  std::string_view at_fault;
  for (const PillarCheck& check : kPillarChecks) {
    for (const Value& key : listify(args[check.parameter])) {
      const Value value = context.call("pillar.get", {key, Value()});
      if (!value.is_none() && check.passes(value)) {
        passed.set(key, check.type);
        continue;
      }
      problems.set(key, value.is_none() ? "missing" : fmt::format("not {}", check.type));
      if (at_fault.empty()) at_fault = check.parameter;
    }
  }
  if (problems.empty() && passed.empty()) Args::reject("name", "Missing required argument text.");
  std::string comment;
  for (const auto& [key, problem] : problems) comment += fmt::format("Pillar key \"{}\" is {}.\n", key, problem);
  if (args.flag("verbose") && !passed.empty()) {
    comment += "Those keys passed the check:\n";
    for (const auto& [key, type] : passed) comment += fmt::format("- {} ({})\n", key, type);
  }
  return Outcome{problems.empty(), comment}.blame(at_fault);
}

Plan plan_watch(Context& context, const Args&) {
  List changed;
  for (const Value& chunk : context.state->changed_requisites("watch")) {
    changed.emplace_back(fmt::format("{}: {}", chunk.as_dict().get("state"), chunk.as_dict().get("__id__")));
  }
  const Dict& low = context.state->low();
  const Value changes = low.get("changes");
  return Outcome{low.get("result", true).truthy(), low.get("comment", "Watch statement fired."),
                 changes.is_dict()    ? changes
                 : changes.is_false() ? Dict()
                                      : Dict{{"Requisites with changes", changed}}};
}

constexpr Param kName{"name", "Any text."};
constexpr Param kSuccess{"comment='Success!'", "The comment to report."};
constexpr Param kFailure{"comment='Failure!'", "The comment to report."};
constexpr Param kAnything{"**kwargs", "Accepted, so that a tree can keep data here."};

constexpr StateDef kStates[] = {
    {"test.nop",
     "Succeed and change nothing.",
     {kName, kAnything},
     [](Context&, const Args&) -> Plan { return ok("Success!"); },
     plan_watch},
    {"test.succeed_without_changes",
     "Succeed and report no changes.",
     {kName, kSuccess, kAnything},
     [](Context&, const Args& args) -> Plan { return Outcome{true, args["comment"]}; },
     plan_watch},
    {"test.succeed_with_changes",
     "Succeed and report a made-up change.",
     {kName, kSuccess, kAnything},
     plan_succeed_with_changes,
     plan_watch},
    {"test.fail_without_changes",
     "Fail and report no changes.",
     {kName, kFailure, kAnything},
     plan_fail_without_changes,
     plan_watch},
    {"test.fail_with_changes",
     "Fail and report a made-up change.",
     {kName, kFailure, kAnything},
     plan_fail_with_changes,
     plan_watch},
    {"test.configurable_test_state",
     "Report whatever the arguments say.",
     {kName,
      {"changes=True", "True, False or 'Random'."},
      {"result=True", "True, False or 'Random'."},
      {"comment=''", "The comment to report."},
      {"warnings=None", "A warning to report, or a list of them."},
      {"allow_test_mode_failure=False", "Let `result: False` fail a dry run too."}},
     plan_configurable,
     plan_watch},
    {"test.show_notification",
     "Show a message.",
     {kName, {"text=None", "The message."}, kAnything},
     plan_notification,
     plan_watch},
    {"test.check_pillar",
     "Fail unless pillar has these keys, with values of these types.",
     {kName,
      {"present=None", "Keys that must have any value."},
      {"boolean=None", "Keys that must be booleans."},
      {"integer=None", "Keys that must be integers."},
      {"string=None", "Keys that must be strings."},
      {"listing=None", "Keys that must be lists."},
      {"dictionary=None", "Keys that must be dicts."},
      {"verbose=False", "List the keys that passed too."}},
     plan_check_pillar,
     plan_watch},
};

}  // namespace

void add_test_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
