// The cron states.
#include "func/registry.h"
#include "host/accounts.h"
#include "modules/cron/crontab.h"
#include "modules/file/backups.h"
#include "modules/file/source.h"
#include "modules/file/text_file.h"
#include "modules/one_line.h"

namespace brine {
namespace {

using cron::Change;
using cron::Crontab;

// A job or variable, and how what happens to it is reported.
struct Subject {
  Subject(const Args& args, std::string_view kind)
      : user(args.text("user")), name(one_line(args, "name")), title(fmt::format("{} {}", kind, name)) {}

  Outcome preview_setting(Change change) const {
    if (change == Change::None) return ok("{} already present", title);
    return would("{} is set to be {}", title, change == Change::Added ? "added" : "updated");
  }

  Outcome preview_removal(bool found) const {
    return found ? would("{} is set to be removed", title) : ok("{} is absent", title);
  }

  // `answer` is what a function of the cron module returned.
  Outcome report(const Value& answer) const {
    if (answer == "present" || answer == "absent") return ok("{} already {}", title, answer);
    if (answer == "new") return ok("{} added to {}'s crontab", title, user).with_change(user, name);
    if (answer == "updated") return ok("{} updated", title).with_change(user, name);
    if (answer == "removed") return ok("{} removed from {}'s crontab", title, user).with_change(user, name);
    return failed("{} for user {} failed to commit with error \n{}", title, user, answer);
  }

  std::string user, name, title;
};

Value identifier_of(const Args& args) {
  return args["identifier"].is_false() ? Value(one_line(args, "name")) : args["identifier"];
}

Plan plan_present(Context& context, const Args& args) {
  const Subject subject(args, "Cron");
  const cron::Job job = cron::whole_job_from(args, "name", identifier_of(args), !args["special"].is_none());
  return {[=] { return subject.preview_setting(Crontab::of(subject.user).set_job(job)); },
          [=, &context] {
            Dict keywords{{"user", subject.user},
                          {"cmd", job.command},
                          {"comment", job.comment},
                          {"commented", job.disabled},
                          {"identifier", job.identifier}};
            for (size_t index = 0; index < job.schedule.size(); ++index) {
              keywords.set(job.is_special() ? "special" : cron::kTimeFields[index], job.schedule[index]);
            }
            return subject.report(context.call(job.is_special() ? "cron.set_special" : "cron.set_job", {}, keywords));
          }};
}

Plan plan_absent(Context& context, const Args& args) {
  const Subject subject(args, "Cron");
  cron::Job pattern = cron::job_from(args, "name", identifier_of(args), true);
  if (args["special"].is_none()) pattern.schedule.assign(cron::kTimeFields.size(), "");
  return {[=] { return subject.preview_removal(Crontab::of(subject.user).remove_jobs(pattern)); },
          [=, &context] {
            Dict keywords{{"identifier", pattern.identifier}};
            if (pattern.is_special()) keywords.set("special", pattern.schedule.front());
            const char* function = pattern.is_special() ? "cron.rm_special" : "cron.rm_job";
            return subject.report(context.call(function, {subject.user, subject.name}, keywords));
          }};
}

Plan plan_env_present(Context& context, const Args& args) {
  const Subject subject(args, "Cron env");
  const std::string value = cron::variable_from(args).value;
  return {[=] { return subject.preview_setting(Crontab::of(subject.user).set_variable(subject.name, value)); },
          [=, &context] {
            return subject.report(context.call("cron.set_env", {subject.user, subject.name}, {{"value", value}}));
          }};
}

Plan plan_env_absent(Context& context, const Args& args) {
  const Subject subject(args, "Cron env");
  return {[=] { return subject.preview_removal(Crontab::of(subject.user).remove_variable(subject.name)); },
          [=, &context] { return subject.report(context.call("cron.rm_env", {subject.user, subject.name})); }};
}

std::string crontab_from_source(Context& context, const Args& args) {
  file::Origin origin{
      .hash = args["source_hash"], .saltenv = context.saltenv(), .hash_name = args.optional_text("source_hash_name")};
  origin.choose(context, args["name"]);
  const std::string path = file::obtain(context, origin, origin.source);
  Dict variables = args.extra();
  variables.set("user", args["user"]);
  std::optional<std::string> text = file::Template(args).render_file(context, origin, path, variables).text();
  if (!text) Args::reject("name", "A crontab must be text");
  // crontab refuses a last line that has no end.
  file::end_line(*text);
  return *text;
}

Plan plan_file(Context& context, const Args& args) {
  const std::string user = args.text("user");
  const std::string before = cron::read_crontab(user);
  if (!args.flag("replace") && !trim(before).empty()) return ok("User {} already has a crontab. No changes made", user);
  std::string after;
  try {
    after = crontab_from_source(context, args);
  } catch (const Error& error) {
    return failed("Unable to manage file: {}", error.describe()).blame("name");
  }
  if (after == before) return ok("Crontab for user {} is in the correct state", user);
  const std::string diff = file::diff_texts(before, after);
  return {would("Crontab for user {} is set to be updated", user).with_change("diff", diff), [=, &context, &args] {
            if (!host::user_named(user)) return failed("User {} does not exist", user).blame("user");
            for (const std::string folder : {"/var/spool/cron/crontabs/", "/var/spool/cron/"}) {
              if (args.flag("backup") && host::is_file(folder + user)) file::back_up(context, folder + user);
            }
            const host::Finished done = cron::write_crontab(context, user, after);
            if (done.status != 0) return failed("Unable to update user {} crontab. Error: {}", user, trim(done.err));
            return ok("Crontab for user {} was updated", user).with_change("diff", diff);
          }};
}

constexpr Param kCommand{"name", "The command."};
constexpr Param kVariable{"name", "The variable."};
constexpr Param kUser{"user='root'", "Whose crontab."};
constexpr Param kIdentifier{"identifier=False", "What the job is known by. By default, its command."};

constexpr StateDef kStates[] = {
    {.name = "cron.present",
     .doc = "Keep a job in a user's crontab.",
     .params = {kCommand,
                kUser,
                {"minute='*'", "As in crontab(5). Each of the five may also be 'random' or 'LOW:HIGH', chosen once."},
                {"hour='*'", "The hour."},
                {"daymonth='*'", "The day of the month."},
                {"month='*'", "The month."},
                {"dayweek='*'", "The day of the week."},
                {"comment=None", "Text for the lines above it."},
                {"commented=False", "Keep the job in the crontab, but disabled."},
                kIdentifier,
                {"special=None", "A word such as @reboot, in place of the five time fields."}},
     .plan = plan_present,
     .unavailable = cron::without_crontab},
    {.name = "cron.absent",
     .doc = "Remove a managed job from a user's crontab.",
     .params = {kCommand,
                kUser,
                kIdentifier,
                {"special=None", "The job's word, such as @reboot. Without it, only a timed job is removed."},
                {"**kwargs", "The other arguments of `cron.present`, which make no difference here."}},
     .plan = plan_absent,
     .unavailable = cron::without_crontab},
    {.name = "cron.file",
     .doc = "Make a file the whole of a user's crontab.",
     .params = {{"name", "Its source, as for `file.managed`."},
                {"source_hash=''", "As for `file.managed`."},
                {"source_hash_name=None", "As for `file.managed`."},
                kUser,
                {"template=None", "The engine that renders it."},
                {"context=None", "Variables for the template."},
                {"replace=True", "Also if the user has a crontab already."},
                {"defaults=None", "Variables that `context` overrides."},
                {"backup=''", "'minion' keeps a copy of the old one in the cache."},
                {"**kwargs", "Further variables for the template."}},
     .plan = plan_file,
     .unavailable = cron::without_crontab},
    {.name = "cron.env_present",
     .doc = "Set a variable in a user's crontab.",
     .params = {kVariable, {"value=None", "Its value."}, kUser},
     .plan = plan_env_present,
     .unavailable = cron::without_crontab},
    {.name = "cron.env_absent",
     .doc = "Remove a managed variable from a user's crontab.",
     .params = {kVariable, kUser},
     .plan = plan_env_absent,
     .unavailable = cron::without_crontab},
};

}  // namespace

void add_cron_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
