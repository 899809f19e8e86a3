// The cron execution module.
#include "func/registry.h"
#include "host/files.h"
#include "modules/cron/crontab.h"
#include "modules/system_tool.h"

namespace brine {
namespace {

using cron::Change;
using cron::Crontab;
using cron::Job;

Dict describe(const Job& job) {
  Dict entry;
  for (size_t index = 0; index < job.schedule.size(); ++index) {
    entry.set(job.is_special() ? "spec" : cron::kTimeFields[index], job.schedule[index]);
  }
  entry.update(
      {{"identifier", job.identifier}, {"cmd", job.command}, {"comment", job.comment}, {"commented", job.disabled}});
  return entry;
}

Value list_tab(Context&, const Args& args) {
  const Crontab table = Crontab::of(args.text("user"));
  List timed;
  List special;
  List variables;
  for (const Job& job : table.jobs) (job.is_special() ? special : timed).emplace_back(describe(job));
  for (const auto& [name, value] : table.variables) variables.emplace_back(Dict{{"name", name}, {"value", value}});
  return Dict{{"pre", Value::list_of(table.preamble)}, {"crons", timed}, {"special", special}, {"env", variables}};
}

Value get_entry(Context&, const Args& args) {
  const Crontab table = Crontab::of(args.text("user"));
  for (const Job& job : table.jobs) {
    if (args.flag("identifier") ? job.identifier == args.text("identifier") : args["cmd"] == job.command) {
      return describe(job);
    }
  }
  return false;
}

// These two return a word for what happened, or else crontab's complaint.
Value set_in_crontab(Context& context, const Args& args, const std::function<Change(Crontab&)>& edit) {
  Crontab table = Crontab::of(args.text("user"));
  const Change change = edit(table);
  if (change == Change::None) return "present";
  return table.save(context, args.text("user")).value_or(change == Change::Added ? "new" : "updated");
}

Value remove_from_crontab(Context& context, const Args& args, const std::function<bool(Crontab&)>& edit) {
  Crontab table = Crontab::of(args.text("user"));
  return edit(table) ? table.save(context, args.text("user")).value_or("removed") : "absent";
}

template <bool IsSpecial>
Value set_job(Context& context, const Args& args) {
  const Job job = cron::whole_job_from(args, "cmd", args["identifier"], IsSpecial);
  return set_in_crontab(context, args, [&](Crontab& table) { return table.set_job(job); });
}

template <bool IsSpecial>
Value remove_job(Context& context, const Args& args) {
  const Job pattern = cron::job_from(args, "cmd", args["identifier"], IsSpecial);
  return remove_from_crontab(context, args, [&](Crontab& table) { return table.remove_jobs(pattern); });
}

Value set_env(Context& context, const Args& args) {
  const cron::Variable wanted = cron::variable_from(args);
  return set_in_crontab(context, args, [&](Crontab& table) { return table.set_variable(wanted.name, wanted.value); });
}

Value remove_env(Context& context, const Args& args) {
  return remove_from_crontab(context, args, [&](Crontab& table) { return table.remove_variable(args.text("name")); });
}

Value raw_cron(Context&, const Args& args) { return cron::read_crontab(args.text("user")); }

host::Finished install_file(Context& context, const Args& args) {
  return cron::write_crontab(context, args.text("user"), host::read_file(args.text("path")));
}

constexpr Param kUser{"user", "Whose crontab."};
constexpr Param kCommand{"cmd", "The command."};
constexpr Param kVariable{"name", "The variable."};
constexpr Param kIdentifier{"identifier=None", "What the job is known by. Without one, it is known by its command."};
constexpr Param kAnnotations[] = {{"commented=False", "Keep the job in the crontab, but disabled."},
                                  {"comment=None", "Text for the lines above it."},
                                  kIdentifier};
constexpr Param kTimedPattern[] = {kUser,
                                   kCommand,
                                   {"minute=None", "Only if it has this minute."},
                                   {"hour=None", "Only if it has this hour."},
                                   {"daymonth=None", "Only if it has this day of the month."},
                                   {"month=None", "Only if it has this month."},
                                   {"dayweek=None", "Only if it has this day of the week."},
                                   kIdentifier};
constexpr Availability kNeedsCron = cron::without_crontab;

constexpr FunctionDef kFunctions[] = {
    {"cron.raw_cron", "The text of a user's crontab.", {kUser}, raw_cron, {}, kNeedsCron},
    {"cron.list_tab", "A user's own lines, then the managed jobs and variables.", {kUser}, list_tab, {}, kNeedsCron},
    {"cron.ls", "Another name for `cron.list_tab`.", {kUser}, list_tab, {}, kNeedsCron},
    {"cron.get_entry",
     "One managed job, or False.",
     {kUser, {"identifier=None", "Its identifier."}, {"cmd=None", "Its command, if no identifier is given."}},
     get_entry,
     {},
     kNeedsCron},
    {"cron.set_job",
     "Add or update a timed job. Returns 'new', 'updated', 'present' or crontab's complaint.",
     {kUser,
      {"minute", "As in crontab(5). Each of the five may also be 'random' or 'LOW:HIGH'."},
      {"hour", "The hour."},
      {"daymonth", "The day of the month."},
      {"month", "The month."},
      {"dayweek", "The day of the week."},
      kCommand},
     set_job<false>,
     kAnnotations,
     kNeedsCron},
    {"cron.set_special",
     "Add or update a job that has a word for its schedule.",
     {kUser, {"special", "The word, such as @reboot."}, kCommand},
     set_job<true>,
     kAnnotations,
     kNeedsCron},
    {"cron.rm_job",
     "Remove a timed job. Returns 'removed', 'absent' or crontab's complaint.",
     {},
     remove_job<false>,
     kTimedPattern,
     kNeedsCron},
    {"cron.rm", "Another name for `cron.rm_job`.", {}, remove_job<false>, kTimedPattern, kNeedsCron},
    {"cron.rm_special",
     "Remove a job that has a word for its schedule.",
     {kUser, kCommand, {"special=None", "Only if it has this word."}, kIdentifier},
     remove_job<true>,
     {},
     kNeedsCron},
    {"cron.set_env",
     "Set a variable in a crontab.",
     {kUser, kVariable, {"value=None", "Its value."}},
     set_env,
     {},
     kNeedsCron},
    {"cron.write_cron_file",
     "Make a file the whole of a user's crontab. Returns whether it worked.",
     {kUser, {"path", "The file."}},
     [](Context& context, const Args& args) { return Value(install_file(context, args).status == 0); },
     {},
     kNeedsCron},
    {"cron.write_cron_file_verbose",
     "The same as `cron.write_cron_file`, but returns what crontab printed.",
     {kUser, {"path", "The file."}},
     [](Context& context, const Args& args) { return Value(as_run_all(install_file(context, args))); },
     {},
     kNeedsCron},
    {"cron.rm_env", "Remove a variable from a crontab.", {kUser, kVariable}, remove_env, {}, kNeedsCron},
};

}  // namespace

void add_cron_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
