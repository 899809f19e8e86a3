// The at and logrotate states.
#include "func/registry.h"
#include "host/accounts.h"
#include "modules/arguments.h"
#include "modules/at.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine {
namespace {

List jobs_in(const Value& answer) { return listify(answer.as_dict().get("jobs")); }

Plan plan_job(Context& context, const Args& args) {
  const std::string job = args.text(args.flag("job") ? "job" : "name");
  // YAML reads 11:30 as a number in base 60.
  const std::string when = text_as_written(context, args, "timespec");
  if (args.flag("unique_tag")) {
    if (!args.flag("tag")) return failed("no tag provided and unique_tag is set to True").blame("unique_tag");
    if (!jobs_in(context.call("at.jobcheck", {}, {{"tag", args["tag"]}})).empty()) {
      return ok("atleast one job with tag {} exists.", args["tag"]);
    }
  }
  return {would("job {} added and will run on {}", job, when), [=, &context, &args] {
            const std::optional<std::string> user = args.optional_text("user");
            if (user && !host::user_named(*user)) return failed("user {} does not exists", *user).blame("user");
            const Value answer = context.call("at.at", {when, job}, {{"tag", args["tag"]}, {"runas", user}});
            if (const Value* error = answer.as_dict().find("error")) return failed("{}", *error).blame("timespec");
            // One that is due at once may have left the queue already.
            const List added = jobs_in(answer);
            return ok("job {} added and will run {}on {}", job, user ? "as " + *user + " " : "", when)
                .with_changes(added.empty() ? Dict() : added.front());
          }};
}

Plan plan_no_job(Context& context, const Args& args) {
  // A misspelt filter must not leave every job to be removed.
  reject_other_keywords(args);
  const bool is_by_id = args.flag("jobid");
  List ids;
  for (const Value& job : jobs_in(is_by_id ? context.call("at.atq", {args.integer("jobid")})
                                           : context.call("at.jobcheck", {}, given_keywords(args, at::kFilters)))) {
    ids.emplace_back(str(job.as_dict().get("job")));
  }
  if (ids.empty()) return is_by_id ? ok("job with id {} not present", args["jobid"]) : ok("removed 0 job(s)");
  return {would("removed {} job(s)", ids.size()), [=, &context] {
            context.call("at.atrm", ids);
            return (is_by_id ? ok("job with id {} was removed", ids[0]) : ok("removed {} job(s)", ids.size()))
                .with_change("removed", ids);
          }};
}

// As logrotate.get would report it.
Value as_read_back(const std::string& directive, const Value& value) {
  if (value.is_bool()) return value;
  const std::string text = join(to_strings(value), "\n");
  if (is_among(directive, "firstaction lastaction prerotate postrotate preremove")) {
    List lines;
    for (const std::string_view line : split_lines(text)) lines.emplace_back(trim(line));
    return lines;
  }
  return parse_int(trim(text)) ? Value(parse_int(trim(text))) : Value(join(split_words(text), " "));
}

Plan plan_directive(Context& context, const Args& args) {
  const bool is_global = args["setting"].is_none();
  const Value wanted = as_read_back(args.text(is_global ? "key" : "value"), args[is_global ? "value" : "setting"]);
  const Value held =
      context.call("logrotate.get", {args["key"], is_global ? Value() : args["value"], args["conf_file"]});
  const std::string subject = is_global ? fmt::format("command '{}'", args["key"])
                                        : fmt::format("block '{}' command '{}'", args["key"], args["value"]);
  const std::string title = ascii_upper(subject.substr(0, 1)) + subject.substr(1);
  // 0 is not False here: "rotate 0" is a setting.
  if (repr(held) == repr(wanted)) return ok("{} already has value: {}", title, wanted);
  const Dict changes = {{"old", held}, {"new", wanted}};
  return {would("{} will be set to value: {}", title, wanted).with_changes(changes), [=, &context, &args] {
            context.call("logrotate.set", {args["key"], args["value"], args["setting"], args["conf_file"]});
            return ok("Set {} value: {}", subject, wanted).with_changes(changes);
          }};
}

constexpr Param kJobParams[] = {{"name", "The command, unless `job` is given."},
                                {"timespec", "When, such as 'now + 5 minutes'."},
                                {"tag=None", "A name by which to find the job."},
                                {"user=None", "The user to run it as."},
                                {"job=None", "The command."},
                                {"unique_tag=False", "Do nothing if a job with this tag is waiting."}};

constexpr StateDef kStates[] = {
    {"at.present",
     "Schedule a command. Without `unique_tag`, each run schedules it again.",
     {},
     plan_job,
     nullptr,
     kJobParams,
     needs<"at">},
    {"at.watch",
     "Schedule a command when a watched state changes.",
     {},
     [](Context&, const Args&) -> Plan { return ok(""); },
     plan_job,
     kJobParams,
     needs<"at">},
    {"at.absent",
     "Remove the waiting jobs that fit a description. Without one, that is all of them.",
     {{"name", "Only used in the result."}, {"jobid=None", "Only the job with this id."}},
     plan_no_job,
     nullptr,
     at::kFilters,
     needs<"at">},
    {"logrotate.set",
     "Set a directive of logrotate. True is one without a value, and False removes it.",
     {{"name", "Only used in the result."},
      {"key", "A global directive, or the path of a log as its block names it."},
      {"value", "The global directive's value or, for a log, the directive."},
      {"setting=None", "For a log, the directive's value."},
      {"conf_file='/etc/logrotate.conf'", "The main file."}},
     plan_directive},
};

}  // namespace

void add_housekeeping_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
