// Tests of a machine, which a tree keeps in .tst files beside its states.
#include <algorithm>
#include <cmath>

#include "base/time.h"
#include "codec/json.h"
#include "func/registry.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "value/nested.h"
#include "value/number.h"
#include "value/operators.h"
#include "value/order.h"

namespace brine {
namespace {

struct Assertion {
  enum class Expects { Nothing, Item, Like };

  std::string_view name, symbol;
  Expects expects;
  bool (*holds)(const Value& expected, const Value& returned);
  std::string_view complaint;  // {0} is what was expected, and {1} what was returned.
};

using enum Assertion::Expects;

constexpr Assertion kAssertions[] = {
    {"assertEqual", "==", Like, [](const Value& a, const Value& b) { return a == b; }, "{0} is not equal to {1}"},
    {"assertNotEqual", "!=", Like, [](const Value& a, const Value& b) { return a != b; }, "{0} is equal to {1}"},
    {"assertGreater", ">", Like, op::greater_than, "{0} is not greater than {1}"},
    {"assertGreaterEqual", ">=", Like, op::at_least, "{0} is less than {1}"},
    {"assertLess", "<", Like, op::less_than, "{0} is not less than {1}"},
    {"assertLessEqual", "<=", Like, op::at_most, "{0} is greater than {1}"},
    {"assertIn", "IN", Item, op::is_in, "{0} not found in {1}"},
    {"assertNotIn", "NOT IN", Item, [](const Value& a, const Value& b) { return !op::is_in(a, b); },
     "{0} was found in {1}"},
    {"assertTrue", "True is", Nothing, [](const Value&, const Value& b) { return b.is_true(); }, "{1} not True"},
    {"assertFalse", "False is", Nothing, [](const Value&, const Value& b) { return b.is_false() || b == ""; },
     "{1} not False"},
    {"assertEmpty", "IS EMPTY", Nothing, [](const Value&, const Value& b) { return !b.truthy(); }, "{1} is not empty"},
    {"assertNotEmpty", "IS NOT EMPTY", Nothing, [](const Value&, const Value& b) { return b.truthy(); },
     "value is empty"},
};

Value either_spelling(const Dict& test, std::string_view key) {
  return test.get(key, test.get(replace_all(key, "_", "-")));
}

// Null if it is unknown, or lacks the value that it compares with.
const Assertion* assertion_in(const Dict& check, const Dict& test) {
  const Value name =
      test.get("module_and_function") == "saltcheck.state_apply" ? "assertNotEmpty" : check.get("assertion");
  const auto* found = std::ranges::find_if(kAssertions, [&](const Assertion& known) { return name == known.name; });
  return found != std::end(kAssertions) &&
                 (found->expects == Nothing || !either_spelling(check, "expected_return").is_none())
             ? found
             : nullptr;
}

Value converted_like(const Value& model, const Value& value) {
  if (model.is_str()) return str(value);
  if (model.is_bool()) return value.truthy() && value != "False";
  const std::optional<double> number = model.is_number() && value.is_str() ? read_float(value.as_str()) : std::nullopt;
  return number ? Value(*number) : value;
}

Dict judge(Context& context, const Dict& test, const Dict& check, Value returned) {
  const Assertion& assertion = *assertion_in(check, test);
  const Value section = check.get("assertion_section");
  if (section.truthy())
    returned = traverse(returned, section, str(check.get("assertion_section_delimiter", ":"))).value_or(false);
  Value expected = either_spelling(check, "expected_return");
  if (assertion.expects == Like) expected = converted_like(returned, expected);
  const Value shown = test.get("print_result", true).truthy() ? returned : "hidden";
  Dict verdict{{"status", assertion.holds(expected, returned)
                              ? "Pass"
                              : "Fail: " + fmt::format(fmt::runtime(assertion.complaint), expected, shown)}};
  if (!test.get("output_details", context.call("config.get", {"saltcheck_output_details"})).truthy()) return verdict;
  verdict.set(fmt::format("module.function [args]{}", section.truthy() ? " assertion_section" : ""),
              trim(fmt::format("{} {} {}", test.at("module_and_function"), json::dump(test.get("args")),
                               section.truthy() ? section : "")));
  verdict.set("saltcheck assertion",
              trim_left(fmt::format("{} {} {}", expected.is_none() ? "" : expected, assertion.symbol, shown)));
  return verdict;
}

Dict outcome_of(Context& context, const Dict& test) {
  const Value function = test.get("module_and_function"), several = test.get("assertions");
  const List checks = several.truthy() ? several.as_list() : List(1, test);
  if (!context.has_function(str(function)) ||
      !std::ranges::all_of(checks, [&](const Value& check) { return assertion_in(check.as_dict(), test); }))
    return {{"status", "Fail - invalid test"}};
  if (test.get("skip").truthy()) return {{"status", "Skip"}};
  Dict keywords = test.get("kwargs").truthy() ? test.at("kwargs").as_dict() : Dict();
  if (const Value pillar = either_spelling(test, "pillar_data"); pillar.truthy()) keywords.set("pillar", pillar);
  const Value returned = context.call(str(function), listify(test.get("args")), std::move(keywords));
  if (!several.truthy()) return judge(context, test, test, returned);
  Dict verdicts;
  bool have_passed = true;
  for (const Value& check : checks) {
    const Dict verdict = judge(context, test, check.as_dict(), returned);
    have_passed = have_passed && verdict.at("status") == "Pass";
    verdicts.set(fmt::format("assertion{}", verdicts.size() + 1), verdict);
  }
  verdicts.set("status", have_passed ? "Pass" : "Fail");
  return verdicts;
}

Dict run_test(Context& context, const Value& test) {
  const Clock::time_point start = Clock::now();
  Dict outcome;
  try {
    outcome = outcome_of(context, test.as_dict());
  } catch (const Error& error) {
    outcome = {{"status", "Fail: " + error.describe()}};
  }
  outcome.set("duration", round_to(std::chrono::duration<double>(Clock::now() - start).count(), 4));
  return outcome;
}

std::string saltenv_in(const Context& context, const Args& args) {
  return args.optional_text("saltenv").value_or(context.saltenv());
}

// The SLS itself, and those that it includes.
Strings parts_of(Context& context, const std::string& sls, const std::string& saltenv) {
  Dict names{{sls, true}};
  if (!op::is_in(sls, context.call("cp.list_states", {saltenv}))) return {sls};
  for (const Value& low : iterate(context.call("state.show_low_sls", {sls}, {{"saltenv", saltenv}, {"test", true}}))) {
    if (!low.is_dict()) fail(Fault::Command, "{}", low);
    names.set(low.as_dict().get("__sls__", sls), true);
  }
  return to_strings(names.keys());
}

// For a.b.c: a/b/c/TESTS/init.tst, a/b/TESTS/c.tst and a/TESTS/b/c.tst or, with `takes_all`, all in those folders.
Strings test_files(Context& context, const std::string& sls, const std::string& saltenv, bool takes_all) {
  const std::string location = str(context.call("config.get", {"saltcheck_test_location", "saltcheck-tests"}));
  Dict found;
  for (const std::string& part : parts_of(context, sls, saltenv)) {
    const std::string name = replace_all(part, ".", "/");
    const Partition top = partition(name, "/");
    const std::pair<std::string, std::string> places[] = {
        {name, "init"},
        {path::dirname(name), path::basename(name)},
        {std::string(top.before), std::string(top.found ? top.after : name)}};
    for (const auto& [parent, stem] : places) {
      const std::string folder = path::normalize(path::join(parent, location));
      for (const std::string& file : context.files->list(saltenv, folder).files) {
        if (takes_all ? file.ends_with(".tst") : file == fmt::format("{}/{}.tst", folder, stem)) found.set(file, true);
      }
    }
  }
  return to_strings(found.keys());
}

std::string as_junit(Context& context, const List& results) {
  constexpr std::string_view kReport = R"(<?xml version="1.0" ?>
<testsuites><testsuite name="test_results">
{%- for entry in results %}{% for sls, tests in entry.items() %}{% for name, test in tests.items() %}
<testcase classname="{{ sls | e }}" name="{{ name | e }}" time="{{ test.duration }}">
{%- if test.status != 'Pass' %}<{{ 'skipped' if test.status == 'Skip' else 'failure' }} message="{{ test.status | e }}"/>
{%- endif %}</testcase>{% endfor %}{% endfor %}{% endfor %}
</testsuite></testsuites>
)";
  return context.renderer.render_text(context, "jinja", make_source("<junit>", std::string(kReport)),
                                      {{"results", results}}, "base");
}

Value run_suites(Context& context, const Args& args, Strings names, bool takes_all) {
  const std::string saltenv = saltenv_in(context, args);
  std::ranges::sort(names);
  List report;
  Dict totals{{"Execution Time", 0.0}, {"Passed", 0}, {"Failed", 0}, {"Skipped", 0}, {"Missing Tests", 0}};
  const auto count = [&](std::string_view key, const Value& amount) {
    totals.set(key, round_to(op::add(totals.at(key), amount), 4));
  };
  for (const std::string& sls : names) {
    Dict tests, shown;
    for (const std::string& file : test_files(context, sls, saltenv, takes_all)) {
      if (const Value data = context.call("slsutil.renderer", {"salt://" + file}, {{"saltenv", saltenv}});
          data.truthy())
        tests.update(data.as_dict());
    }
    if (tests.empty()) count("Missing Tests", 1);
    for (const auto& [name, test] : tests) {
      const Dict outcome = run_test(context, test);
      const std::string_view kind = outcome.at("status") == "Pass"   ? "Passed"
                                    : outcome.at("status") == "Skip" ? "Skipped"
                                                                     : "Failed";
      count(kind, 1);
      count("Execution Time", outcome.at("duration"));
      if (kind == "Failed" || !args.flag("only_fails")) shown.set(name, outcome);
    }
    report.emplace_back(shown.empty() && args.flag("only_fails") ? Dict() : Dict{{sls, shown}});
  }
  context.retcode() = totals.at("Failed").truthy();
  if (args.flag("junit")) return as_junit(context, report);
  report.emplace_back(Dict{{"TEST RESULTS", totals}});
  return report;
}

Strings top_states(Context& context, const Args& args) {
  const std::string saltenv = saltenv_in(context, args);
  return to_strings(context.call("state.show_top", {}, {{"saltenv", saltenv}}).as_dict().get(saltenv));
}

Value report_coverage(Context& context, const Args& args) {
  List tested, untested;
  for (const std::string& sls : top_states(context, args))
    (test_files(context, sls, saltenv_in(context, args), false).empty() ? untested : tested).emplace_back(sls);
  context.retcode() = static_cast<int>(untested.size());
  return Dict{
      {"TEST REPORT RESULTS",
       Dict{{"Missing Tests", untested.size()}, {"States missing tests", untested}, {"States with tests", tested}}}};
}

Value run_named(Context& context, const Args& args) {
  return run_suites(context, args, comma_list(args["state"]), args.flag("check_all"));
}

constexpr Param kSaltenv = {"saltenv=None", "The environment."};
constexpr Param kReportParams[] = {{"only_fails=False", "List only the tests that failed."},
                                   {"junit=False", "Give JUnit's XML."}};
constexpr std::initializer_list<Param> kNamedParams = {
    {"state", "SLS names, separated by commas."},
    kSaltenv,
    {"check_all=False", "Run every file in their folders of tests."}};

constexpr FunctionDef kFunctions[] = {
    {"saltcheck.run_test",
     "Run one test.",
     {{"test=None", "As it would be in a .tst file."}},
     [](Context& context, const Args& args) {
       return args["test"].is_dict() ? run_test(context, args["test"]) : Value("Test argument must be a dictionary");
     }},
    {"saltcheck.run_state_tests", "Run the tests of SLS files, and of those that they include.", kNamedParams,
     run_named, kReportParams},
    {"saltcheck.run_state_tests_ssh", "The same as saltcheck.run_state_tests.", kNamedParams, run_named, kReportParams},
    {"saltcheck.run_highstate_tests",
     "Run the tests of all that the top file gives this minion.",
     {kSaltenv},
     [](Context& context, const Args& args) { return run_suites(context, args, top_states(context, args), false); },
     kReportParams},
    {"saltcheck.report_highstate_tests", "Which of those have no tests.", {kSaltenv}, report_coverage},
    {"saltcheck.state_apply",
     "Apply an SLS, to set up for other tests.",
     {{"state_name", "The SLS."}, {"**kwargs", "As for state.apply."}},
     [](Context& context, const Args& args) {
       return context.call("state.apply", {args["state_name"]}, args.extra());
     }},
};

}  // namespace

void add_saltcheck_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
