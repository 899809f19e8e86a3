// The supervisord execution module.
#include "modules/supervisord.h"

#include "base/regex.h"
#include "codec/ini.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"
#include "modules/arguments.h"
#include "modules/user_tool.h"
#include "modules/words.h"

namespace brine::supervisord {
namespace {

Strings supervisorctl(const Args& args) {
  std::string program = args.flag("bin_env") ? args.text("bin_env") : "supervisorctl";
  if (args.flag("bin_env") && host::is_directory(program)) program = path::join(program, "bin/supervisorctl");
  const std::optional<std::string> found = host::which(program);
  if (!found) fail_for("bin_env", "Could not find a `supervisorctl` binary");
  return Strings{*found} + option_from(args, "conf_file", "-c");
}

std::string as_text(const ToolOutput& done) {
  const std::string& said = done.out.empty() ? done.err : done.out;
  return done.ok() || contains(said, "ERROR") ? said : "ERROR: " + said;
}

// The function supervisord.VERB runs `supervisorctl VERB`. Some verbs want a group as "name:", and others as "name".
Value control(Context& context, const Args& args) {
  const std::string verb(partition(args.function(), ".").after);
  Strings argv = supervisorctl(args) + Strings{verb};
  if (verb != "reread" && args.flag("name")) {
    const bool takes_groups = verb == "add" || verb == "remove" || verb == "update";
    argv.push_back(operand("name", Regex(R"(:\*?$)").substitute(args.text("name"), takes_groups ? "" : ":").text));
  }
  return as_text(change_with_user_tool(context, argv, {{"runas", args["user"]}}));
}

// It exits with 3 if any process is not running, which is no error here.
Value status_raw(Context& context, const Args& args) {
  return as_text(ask_user_tool(context, supervisorctl(args) + Strings{"status"} + operand_from(args, "name"),
                               {{"runas", args["user"]}, {"success_retcodes", List{3}}, {"ignore_retcode", true}}));
}

Value status(Context& context, const Args& args) {
  const Regex line(R"(^(\S+) +(STOPPED|STARTING|RUNNING|BACKOFF|STOPPING|EXITED|FATAL|UNKNOWN) *(.*))",
                   Regex::kMultiline);
  Dict processes;
  line.for_each(status_raw(context, args).as_str(), [&](const Regex::Match& match) {
    processes.set(match.group(1), Dict{{"state", match.group(2)}, {"reason", match.group(3)}});
    return true;
  });
  return processes;
}

Value status_bool(Context& context, const Args& args) {
  const Value process = status(context, args).as_dict().get(args.text("name"));
  return process.truthy() && (!args.flag("expected_state") || process.as_dict().at("state") == args["expected_state"]);
}

Value custom(Context& context, const Args& args) {
  return as_text(
      change_with_user_tool(context, supervisorctl(args) + words_in(args["command"]), {{"runas", args["user"]}}));
}

Dict sections_in(const std::string& file) {
  return ini::load(replace_all(host::read_file(file), "%", "%%"), {}).as_dict();
}

Value typed(std::string_view text) {
  if (const std::optional<int64_t> whole = parse_int(text)) return *whole;
  if (const std::optional<double> real = parse_float(text)) return *real;
  const std::string lower = ascii_lower(text);
  return lower == "true" || lower == "false" ? Value(lower == "true") : Value(text);
}

Value options(Context&, const Args& args) {
  constexpr const char* kDebianFile = "/etc/supervisor/supervisord.conf";
  const std::string file =
      args.optional_text("conf_file").value_or(host::exists(kDebianFile) ? kDebianFile : "/etc/supervisord.conf");
  Dict sections = sections_in(file);
  const std::string included = str(sections.get("include", Dict()).as_dict().get("files", ""));
  for (const std::string_view pattern : split_words(included)) {
    for (const std::string& other : host::glob(path::join(path::dirname(file), pattern)))
      sections.update(sections_in(other));
  }
  const Value program = sections.get("program:" + args.text("name"));
  if (program.is_none()) fail_for("name", fmt::format("Process '{}' not found", args["name"]));
  for (auto& [key, value] : program.as_dict()) value = typed(trim(partition(str(value), " ;").before));
  return program;
}

constexpr Param kAll{"name='all'", "A process, or a group as `name:`."};
constexpr Param kName{"name", "A process or group."};
constexpr Param kAny{"name=None", "Only this process or group."};

constexpr FunctionDef kFunctions[] = {
    {"supervisord.start",
     "Start processes. Returns what supervisorctl says, with ERROR in it if that failed.",
     {kAll},
     control,
     kControl},
    {"supervisord.stop", "Stop processes.", {kAll}, control, kControl},
    {"supervisord.restart", "Restart processes.", {kAll}, control, kControl},
    {"supervisord.reread", "Read the configuration again, without acting on it.", {}, control, kControl},
    {"supervisord.add", "Take up a process or group that has been reread.", {kName}, control, kControl},
    {"supervisord.remove", "Drop a process or group that is stopped.", {kName}, control, kControl},
    {"supervisord.update",
     "Read the configuration again, and add, remove and restart to match.",
     {kControl[0], kControl[1], kControl[2], kAny},
     control},
    {"supervisord.status", "Each process's `state` and `reason`.", {kAny}, status, kControl},
    {"supervisord.status_raw", "The same, as text.", {kAny}, status_raw, kControl},
    {"supervisord.status_bool",
     "Whether there is such a process.",
     {kName, {"expected_state=None", "Only in this state, such as RUNNING."}},
     status_bool,
     kControl},
    {"supervisord.custom",
     "Run any command of supervisorctl.",
     {{"command", "It and its arguments."}},
     custom,
     kControl},
    {"supervisord.options",
     "A program's settings in the configuration.",
     {{"name", "The program."}, kControl[1]},
     options},
};

}  // namespace

void add_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::supervisord
