// The cmd states.
#include "base/shell.h"
#include "codec/json.h"
#include "func/registry.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/cmd/params.h"
#include "value/order.h"

namespace brine {
namespace cmd {
namespace {

bool is_stateful(const Args& args) {
  return args["stateful"].is_true() || (args["stateful"].is_list() && args.flag("stateful"));
}

// The command that `stateful: [test_name: ...]` gives for dry runs.
std::optional<std::string> dry_run_command(const Args& args) {
  if (!args["stateful"].is_list() || !args.flag("stateful")) return std::nullopt;
  const Value& first = args["stateful"].as_list()[0];
  if (!first.is_dict() || !first.as_dict().get("test_name").truthy()) return std::nullopt;
  return str(first.as_dict().get("test_name"));
}

std::optional<Value> parse_json(std::string_view text) {
  try {
    return json::load(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Dict> parse_assignments(std::string_view line) {
  Strings words;
  try {
    words = shell::split(line);
  } catch (const Error&) {
    return std::nullopt;
  }
  Dict values;
  for (const std::string& word : words) {
    const Partition parts = partition(word, "=");
    if (!parts.found) return std::nullopt;
    values.set(parts.before, parts.after);
  }
  return values;
}

// A stateful command says for itself whether it changed anything: in JSON, or in name=value pairs on its last line.
Outcome as_reported_by_command(const Outcome& raw) {
  const Dict& run = raw.changes.as_dict();
  Outcome outcome{.result = raw.result};
  const std::string out = str(run.get("stdout", ""));
  if (out.empty()) {
    outcome.comment = run.get("stderr", "");
    return outcome;
  }
  const std::optional<Value> document = parse_json(out);
  if (document && !document->is_dict()) return failed("script JSON output must be a JSON object (e.g., {{}})!");
  const size_t last_break = trim_right(out).rfind('\n');
  std::optional<Dict> report = document ? document->as_dict() : parse_assignments(out.substr(last_break + 1));
  if (!report) {
    return failed("Failed parsing script output! Stdout must be JSON or a line of name=value pairs.").with_changes(run);
  }
  outcome.comment = report->take("comment").value_or("");
  const std::string changed = ascii_lower(str(report->get("changed", "no")));
  if (changed == "no" || changed == "false" || changed == "0") return outcome;
  if (changed != "yes" && changed != "true" && changed != "1") {
    return failed("Failed parsing boolean value: {}", report->get("changed")).with_changes(run);
  }
  for (const auto& [key, value] : run) report->ensure(key, value);
  report->set("stdout", document || last_break == std::string::npos ? "" : out.substr(0, last_break));
  outcome.changes = std::move(*report);
  return outcome;
}

using Runner = Outcome (*)(Context&, const Args&, const std::string& name);

Outcome run_checked(Context& context, const Args& args, const std::string& name, Runner runner) {
  if (args.flag("cwd") && !host::is_directory(args.text("cwd"))) {
    return failed("Desired working directory \"{}\" is not available", args["cwd"]).blame("cwd");
  }
  try {
    const Outcome outcome = runner(context, args, name);
    return is_stateful(args) && outcome.argument.empty() ? as_reported_by_command(outcome) : outcome;
  } catch (const Error& error) {
    return failed("{}", error.describe()).blame(error.argument());
  }
}

Plan plan_command(Context& context, const Args& args, Outcome announcement, Runner runner) {
  if (const Value& env = args["env"]; !env.is_none() && !env.is_sequence() && !env.is_dict()) {
    return failed("Invalidly-formatted 'env' parameter. See documentation.").blame("env");
  }
  const auto apply = [&context, &args, runner] { return run_checked(context, args, args.text("name"), runner); };
  const std::optional<std::string> probe = dry_run_command(args);
  if (!probe) return {is_stateful(args) ? Outcome() : std::move(announcement), apply};
  const auto preview = [&context, &args, runner, probe] {
    Outcome outcome = run_checked(context, args, *probe, runner);
    if (outcome.result == true && outcome.changes.truthy()) outcome.result = std::nullopt;
    outcome.extra.set("name", *probe);
    return outcome;
  };
  return {preview, apply};
}

Dict options_of(Context& context, const Args& args) {
  Dict options = given_keywords(args, kOptions);
  options.set("python_shell", true);
  if (!args.flag("shell")) options.set("shell", context.grain("shell"));
  return options;
}

Outcome run_line(Context& context, const Args& args, const std::string& name) {
  Dict options = options_of(context, args);
  options.set("cmd", name);
  if (args.flag("root")) options.update({{"root", args["root"]}, {"binds", args["binds"]}});
  const Value result = context.call(args.flag("root") ? "cmd.run_chroot" : "cmd.run_all", {}, options);
  Dict& run = result.as_dict();
  if (args.flag("ignore_timeout") && run.get("retcode") == Value(1) &&
      contains(str(run.get("stdout")), "Timed out after")) {
    run.set("retcode", 0);
  }
  return {!run.get("retcode").truthy(), fmt::format("Command \"{}\" run", name), result};
}

Outcome run_script(Context& context, const Args& args, const std::string& name) {
  Dict variables;
  for (const char* parameter : {"defaults", "context"}) {
    if (args.flag(parameter)) variables.update(args[parameter].as_dict());
  }
  Dict options = user_keywords(args.extra());
  options.update(options_of(context, args));
  const std::string_view words_in_name = partition(trim(name), " ").after;
  options.update({{"context", variables},
                  {"saltenv", context.saltenv()},
                  {"args", args.flag("args") ? args["args"] : words_in_name}});
  const std::string source = args.optional_text("source").value_or(std::string(partition(trim(name), " ").before));
  const Value result = context.call("cmd.script", {source}, options);
  if (result.as_dict().get("cache_error").truthy()) {
    return failed("Unable to cache script {} from saltenv '{}'", source, context.saltenv())
        .with_changes(result)
        .blame(args.flag("source") ? "source" : "name");
  }
  return {!result.as_dict().get("retcode").truthy(), fmt::format("Command '{}' run", name), result};
}

Plan plan_run(Context& context, const Args& args) {
  const std::string name = args.text("name");
  return plan_command(context, args, would("Command \"{}\" would have been executed", name).with_change("cmd", name),
                      run_line);
}

Plan plan_script(Context& context, const Args& args) {
  for (const char* parameter : {"context", "defaults"}) {
    if (args.flag(parameter) && !args[parameter].is_dict()) {
      return failed("Invalidly-formatted '{}' parameter. Must be formed as a dict.", parameter).blame(parameter);
    }
  }
  return plan_command(context, args, would("Command '{}' would have been executed", args["name"]), run_script);
}

Plan plan_call(Context&, const Args& args) {
  if (!args["func"].is_object()) return failed("'func' must be a Python function").blame("func");
  return {would("Function {} would have been called", args["name"]), [&args] {
            const Value returned = args["func"].as_object().call(
                {listify(args["args"]), args.flag("kws") ? args["kws"].as_dict() : Dict()});
            if (!returned.is_dict())
              return Outcome{returned.is_none() || returned.truthy(), returned.is_str() ? returned : "",
                             Dict{{"retval", returned}}};
            Dict report = returned.as_dict();
            const Value result = report.take("result").value_or(false);
            return Outcome{result.is_none() ? std::nullopt : std::optional(result.truthy()),
                           report.take("comment").value_or(""), report.take("changes").value_or(Dict()), report};
          }};
}

Plan plan_nothing(Context&, const Args&) { return ok(""); }

constexpr Param kStateful{"stateful=False",
                          "The command reports its own changes, as JSON or as `changed=yes comment=...` on its last "
                          "line. A list with `test_name` gives a command for dry runs."};

constexpr std::initializer_list<Param> kRunParams = {
    {"name", "The command line, which the shell runs."},
    kCwd,
    {"root=None", "Run it in this root folder."},
    kBinds,
    kStateful,
    {"ignore_timeout=False", "Count a command that ran out of time as a success."}};

constexpr std::initializer_list<Param> kScriptParams = {
    {"name", "The script's URL, unless `source` gives it. Words after the first are its arguments."},
    {"source=None", "The script: a salt://, http(s):// or ftp:// URL, or a path."},
    {"args=None", "Its arguments, as a list or a line that is split as a shell would."},
    kStateful,
    {"defaults=None", "Variables for the template."},
    {"context=None", "Variables for the template that override `defaults`."},
    {"**kwargs", "Further variables for the template."}};

constexpr std::string_view kForCommands = "A function has no output.";
constexpr std::initializer_list<Param> kCallParams = {{"name", "A name for it."},
                                                      {"func", "The function, from an SLS that is written in Python."},
                                                      {"args=None", "Its arguments."},
                                                      {"kws=None", "Its keywords."},
                                                      {"stateful=False", kForCommands, Support::NoEffect},
                                                      {"use_vt=False", kForCommands, Support::NoEffect},
                                                      {"output_loglevel='debug'", kForCommands, Support::NoEffect},
                                                      {"hide_output=False", kForCommands, Support::NoEffect}};

constexpr StateDef kStates[] = {
    {"cmd.call", "Call a Python function. If it returns a dict, that is the state's result.", kCallParams, plan_call,
     plan_call},
    {"cmd.wait_call", "Call a Python function only when a watched state has changed.", kCallParams, plan_nothing,
     plan_call},
    {"cmd.run", "Run a command.", kRunParams, plan_run, plan_run, kOptions},
    {"cmd.wait", "Run a command only when a watched state has changed.", kRunParams, plan_nothing, plan_run, kOptions},
    {"cmd.watch", "The same as cmd.wait.", kRunParams, plan_nothing, plan_run, kOptions},
    {"cmd.script", "Fetch a script and run it.", kScriptParams, plan_script, plan_script, kOptions},
    {"cmd.wait_script", "Fetch and run a script only when a watched state has changed.", kScriptParams, plan_nothing,
     plan_script, kOptions},
};

}  // namespace
}  // namespace cmd

void add_cmd_states(Registry& registry) { registry.add(cmd::kStates); }

}  // namespace brine
