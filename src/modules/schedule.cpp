// The schedule module.
#include "modules/schedule.h"

#include <algorithm>

#include "base/log.h"
#include "codec/yaml.h"
#include "config/config_files.h"
#include "fleet/job_format.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/daemon.h"
#include "schedule/rules.h"
#include "value/order.h"

namespace brine {
namespace {

// The key of a job that a parameter sets. Empty for those that are about the call.
std::string_view key_for(const Param& param) {
  const std::string_view name = partition(param.spec, "=").before;
  return name == "persist" || name == "offline" ? "" : name.starts_with("job_") ? name.substr(4) : name;
}

// As it is listed: without Salt's notes, and with `enabled`.
Dict plain_job(const Dict& entry) {
  Dict job;
  for (const auto& [key, value] : entry) {
    const auto sets_key = [&, &name = key](const Param& param) { return name == key_for(param); };
    if (!value.is_none() && (key == "name" || std::ranges::any_of(kScheduledJobParams, sets_key))) job.set(key, value);
  }
  job.ensure("enabled", true);
  return job;
}

bool is_job(const Value& name, const Value& entry) { return !schedule::is_setting(name) && entry.is_dict(); }

bool is_own_job(const Value& name, const Value& entry) { return is_job(name, entry) && !str(name).starts_with("__"); }

bool option_of(const Args& args, std::string_view name, bool usual = false) {
  return args.keywords().get(name, usual).truthy();
}

// One call that changes the schedule. It answers in Salt's form, also when it fails.
class Edit : public LiveOption {
 public:
  Edit(Context& context, const Args& args)
      : LiveOption(context, "schedule", option_of(args, "offline")),
        is_test(option_of(args, "test")),
        persists_(option_of(args, "persist", true)) {}

  // Fails unless it is there, and can be changed.
  Dict own_job(const std::string& name) const {
    if (is_job(name, own().get(name))) return deep_copy(own().at(name)).as_dict();
    job(name);
    fail(Fault::Command, "Job {} is in the pillar, and can only be changed there.", name);
  }

  Dict job(const std::string& name) const {
    const Value entry = deep_copy(own().contains(name) ? own().at(name) : from_pillar().get(name));
    if (!is_job(name, entry)) fail(Fault::Command, "Job {} does not exist.", name);
    return entry.as_dict();
  }

  void put(const std::string& name, const Value& entry) {
    if (!is_test) set(name, entry, persists_);
  }

  Value report(std::string preview, std::string done, Dict changes = {}) const {
    return Dict{
        {"comment", is_test ? preview : done}, {"result", true}, {"changes", is_test ? Dict() : std::move(changes)}};
  }

  const bool is_test;

 private:
  bool persists_;
};

template <Value (*kChange)(Context&, const Args&, Edit&)>
Value editing(Context& context, const Args& args) {
  try {
    Edit edit(context, args);
    return kChange(context, args, edit);
  } catch (const Error& error) {
    return Dict{{"comment", error.message()}, {"result", false}, {"changes", Dict()}};
  }
}

Dict whens_of(const Context& context) {
  return Dict::deferred([&context] {
    Dict whens = entries_in(context.grain("whens"), "whens");
    whens.update(entries_in(context.pillar.as_dict().get("whens"), "whens"));
    return whens;
  });
}

// The job that the arguments describe. Fails if it could not run.
Dict described_job(const Context& context, const Args& args, const Value& usual_function = {}) {
  const std::string name = args.text("name");
  if (name.empty()) fail(Fault::Invocation, "Job name is required.");
  if (schedule::is_setting(name))
    fail(Fault::Invocation, "'{}' is a setting of the schedule, and cannot name a job.", name);
  Dict job{{"function", usual_function}, {"name", name}};
  for (const Param& param : kScheduledJobParams) {
    const Value& value = args[partition(param.spec, "=").before];
    if (!value.is_none() && !key_for(param).empty()) job.set(key_for(param), value);
  }
  for (const auto& [key, value] : user_keywords(args.extra())) {
    if (key != "test") log::warning("{} has no use for the argument {}", args.function(), repr(key));
  }
  if (!job.get("args", List()).is_list())
    fail(Fault::Invocation, "job_args is not a list. please correct and try again.");
  if (!job.get("kwargs", Dict()).is_dict())
    fail(Fault::Invocation, "job_kwargs is not a dict. please correct and try again.");
  const schedule::Rules checked(job, whens_of(context));
  return job;
}

Dict saved_jobs(const std::string& file) {
  return host::exists(file) ? entries_in(read_config_file(file).get("schedule"), "schedule") : Dict();
}

Value list(Context& context, const Args& args) {
  const LiveOption schedule(context, "schedule", args.flag("offline"));
  const Dict entries = args["where"] == "opts"     ? schedule.own()
                       : args["where"] == "pillar" ? schedule.from_pillar()
                                                   : schedule.all();
  Dict listed;
  for (const auto& [name, entry] : entries) {
    if (!is_job(name, entry)) {
      listed.set(name, entry);
    } else if ((args.flag("show_all") || is_own_job(name, entry)) &&
               (args.flag("show_disabled") || entry.as_dict().get("enabled", true).truthy())) {
      listed.ensure(name, plain_job(entry.as_dict())).as_dict().ensure("name", name);
    }
  }
  if (!args.flag("return_yaml")) return listed;
  const Dict saved = saved_jobs(saved_option_path(context.opts.as_dict(), "schedule"));
  for (const auto& [name, entry] : listed) {
    if (is_job(name, entry)) entry.as_dict().set("saved", saved.contains(name));
  }
  return yaml::dump(Dict{{"schedule", listed}}, {.sort_ordered = true});
}

Value is_enabled(Context& context, const Args& args) {
  const Value listed = context.call("schedule.list", {}, {{"return_yaml", false}});
  return args.flag("name") ? listed.as_dict().get(args["name"], Dict()) : listed.as_dict().get("enabled", true);
}

Value build(Context& context, const Args& args) {
  try {
    return described_job(context, args);
  } catch (const Error& error) {
    return Dict{{"comment", error.message()}, {"result", false}};
  }
}

Value add(Context& context, const Args& args, Edit& edit) {
  const std::string name = args.text("name");
  if (is_job(name, edit.all().get(name))) fail(Fault::Command, "Job {} already exists in schedule.", name);
  edit.put(name, described_job(context, args));
  return edit.report(fmt::format("Job: {} would be added to schedule.", name),
                     fmt::format("Added job: {} to schedule.", name), {{name, "added"}});
}

Value modify(Context& context, const Args& args, Edit& edit) {
  const std::string name = args.text("name");
  if (!edit.all().contains(name)) fail(Fault::Command, "Job {} does not exist in schedule.", name);
  Dict old = plain_job(edit.job(name));
  old.ensure("name", name);
  const Dict wanted = described_job(context, args, old.get("function"));
  Dict with_defaults{{"maxrunning", 1}, {"jid_include", true}};
  with_defaults.update(old);
  if (Value(with_defaults) == Value(wanted))
    return Dict{{"comment", fmt::format("Job {} in correct state", name)}, {"result", true}, {"changes", Dict()}};
  edit.own_job(name);
  edit.put(name, wanted);
  Value report = edit.report(fmt::format("Job: {} would be modified in schedule.", name),
                             fmt::format("Modified job: {} in schedule.", name));
  report.as_dict().set("changes", Dict{{name, Dict{{"old", old}, {"new", wanted}}}});
  return report;
}

Value remove(Context& /*context*/, const Args& args, Edit& edit) {
  const std::string name = args.text("name");
  edit.own_job(name);
  edit.put(name, {});
  return edit.report(fmt::format("Job: {} would be deleted from schedule.", name),
                     fmt::format("Deleted Job {} from schedule.", name), {{name, "removed"}});
}

Value purge(Context& /*context*/, const Args& /*args*/, Edit& edit) {
  List comments;
  Dict changes;
  for (const auto& [name, entry] : edit.all()) {
    if (!is_own_job(name, entry)) continue;
    if (!edit.own().contains(name)) {
      comments.emplace_back(fmt::format("Failed to delete job {} from schedule.", name));
    } else if (edit.is_test) {
      comments.emplace_back(fmt::format("Job: {} would be deleted from schedule.", name));
    } else {
      edit.put(str(name), {});
      comments.emplace_back(fmt::format("Deleted job: {} from schedule.", name));
      changes.set(name, "removed");
    }
  }
  return Dict{{"comment", comments}, {"changes", changes}, {"result", true}};
}

template <bool kIsOn>
Value switch_job(Context& /*context*/, const Args& args, Edit& edit) {
  const std::string name = args.text("name"), word = kIsOn ? "enabled" : "disabled";
  Dict job = edit.own_job(name);
  job.set("enabled", kIsOn);
  edit.put(name, job);
  return edit.report(fmt::format("Job: {} would be {} in schedule.", name, word),
                     fmt::format("{} Job {} in schedule.", kIsOn ? "Enabled" : "Disabled", name), {{name, word}});
}

template <bool kIsOn>
Value switch_all(Context& /*context*/, const Args& /*args*/, Edit& edit) {
  const std::string word = kIsOn ? "enabled" : "disabled";
  edit.put("enabled", kIsOn);
  return edit.report(fmt::format("Schedule would be {}.", word),
                     fmt::format("{} schedule on minion.", kIsOn ? "Enabled" : "Disabled"), {{"schedule", word}});
}

Value answer(std::string_view comment) { return Dict{{"comment", comment}, {"result", true}}; }

Value save(Context& /*context*/, const Args& /*args*/, Edit& edit) {
  if (edit.is_test) return answer("Schedule would be saved.");
  edit.save();
  return answer("Schedule (non-pillar items) saved.");
}

Value reload(Context& context, const Args& /*args*/, Edit& edit) {
  edit.daemon();
  List comments;
  context.call("saltutil.refresh_pillar");
  if (context.pillar.as_dict().contains("schedule")) comments.emplace_back("Reloaded schedule from pillar on minion.");
  const std::string file = path::dirname(saved_option_path(context.opts.as_dict(), "schedule")) + "/schedule.conf";
  for (const auto& [name, entry] : saved_jobs(file)) edit.set(name, entry, /*persists=*/false);
  if (host::exists(file)) comments.emplace_back("Reloaded schedule on minion from schedule.conf.");
  return Dict{{"comment", comments}, {"result", true}};
}

Value run_job(Context& /*context*/, const Args& args, Edit& edit) {
  const std::string name = args.text("name");
  if (!edit.job(name).get("enabled", true).truthy() && !args.flag("force"))
    return answer(fmt::format("Job {} is disabled.", name));
  edit.daemon().ask("run_scheduled", {{"name", name}});
  return answer(fmt::format("Scheduling Job {} on minion.", name));
}

// With `new_time` it postpones a run, and without it skips one.
Value shift(Context& /*context*/, const Args& args, Edit& edit) {
  const std::string name = args.text("name"), format = args.text("time_fmt");
  const bool postpones = args.given("new_time");
  Dict job = edit.own_job(name);
  const auto note = [&](std::string_view key, const std::string& time) {
    schedule::Times::of_format(time, format);
    job.ensure(key, List()).as_list().emplace_back(Dict{{"time", time}, {"time_fmt", format}});
  };
  note("skip_explicit", args.text("current_time"));
  if (postpones) note("run_explicit", args.text("new_time"));
  if (edit.is_test)
    return answer(fmt::format("Job: {} would be {} in schedule.", name, postpones ? "postponed" : "skipped"));
  edit.set(name, job, /*persists=*/false);
  return answer(fmt::format("{} Job {} in schedule.", postpones ? "Postponed" : "Added Skip", name));
}

template <bool kMoves>
Value hand_over(Context& context, const Args& args, Edit& edit) {
  const std::string name = args.text("name");
  const Dict job = plain_job(kMoves ? edit.own_job(name) : edit.job(name));
  if (edit.is_test) return answer(fmt::format("Job: {} would be {} from schedule.", name, kMoves ? "moved" : "copied"));
  Dict keywords;
  for (const auto& [key, value] : job) keywords.set(key == "args" || key == "kwargs" ? "job_" + str(key) : key, value);
  keywords.set("name", name);
  const Value returns =
      context.call("publish.publish", {args["target"], "schedule.add", fleet::job_arguments({{}, keywords})});
  if (!returns.truthy()) fail(Fault::Command, "no servers answered the published schedule.add command");
  List refusers;
  for (const auto& [minion, returned] : returns.as_dict()) {
    if (!returned.is_dict() || !returned.as_dict().get("result").truthy()) refusers.push_back(minion);
  }
  if (!refusers.empty())
    return Dict{{"comment", "the following minions return False"}, {"result", false}, {"minions", refusers}};
  if (kMoves) edit.put(name, {});
  return Dict{{"comment", kMoves ? fmt::format("Moved Job {} from schedule.", name)
                                 : fmt::format("Copied Job {} from schedule to minion(s).", name)},
              {"result", true},
              {"minions", returns.as_dict().keys()}};
}

Dict status_of(LiveOption& schedule, const Args& args, const Value& format) {
  return schedule.daemon().ask("schedule_status", {{"name", args.text("name")}, {"format", format}}).as_dict();
}

Value next_fire_time(Context& /*context*/, const Args& args, Edit& edit) {
  return Dict{{"result", true},
              {"next_fire_time", status_of(edit, args, schedule::kTimeFormat).get("_next_fire_time")}};
}

Value job_status(Context& /*context*/, const Args& args, Edit& edit) {
  Value entry = edit.all().get(args.text("name"));
  if (!entry.is_dict()) return Dict();
  entry.as_dict().ensure("name", args["name"]);
  entry.as_dict().update(status_of(edit, args, args.text("time_fmt")));
  return entry;
}

constexpr Param kName = {"name", "The job."};
constexpr Param kKeywords = {"**kwargs", "Other keywords have no effect."};
constexpr Param kTest = {"test=False", "Only say what would be done."};
constexpr Param kTarget = {"target", "A glob for the minions. The master's `peer` must allow `schedule.add`."};
constexpr Param kCurrentTime = {"current_time", "The time of the run, as schedule.show_next_fire_time gives it."};
constexpr Param kTimeFormat = {"time_fmt='%Y-%m-%dT%H:%M:%S'", "The format of times."};
constexpr Param kEditParams[] = {kKeywords, kTest, kPersist, kOffline};

constexpr FunctionDef kFunctions[] = {
    {"schedule.list",
     "The minion's schedule.",
     {{"show_all=False", "With the jobs whose names start with two underscores, which are Salt's and never run."},
      {"show_disabled=True", "With those that are disabled."},
      {"where=None", "Only those in the `opts` or in the `pillar`."},
      {"return_yaml=True", "As text, which also says whether each is `saved`."},
      {"offline=False", "From the config, and not from the running daemon."}},
     list},
    {"schedule.is_enabled", "A job, or whether the schedule is enabled.", {{"name=None", "The job."}}, is_enabled},
    {"schedule.build_schedule_item",
     "The job that the keywords describe.",
     {kName, kKeywords},
     build,
     kScheduledJobParams},
    {"schedule.add", "Add a job.", {kName, kKeywords, kTest}, editing<add>, kScheduledJobParams},
    {"schedule.modify",
     "Replace a job. Of what is not given, only its function is kept.",
     {kName, kKeywords, kTest},
     editing<modify>,
     kScheduledJobParams},
    {"schedule.delete", "Remove a job.", {kName}, editing<remove>, kEditParams},
    {"schedule.purge", "Remove every job that is not the pillar's.", {}, editing<purge>, kEditParams},
    {"schedule.enable_job", "Let a job run.", {kName}, editing<switch_job<true>>, kEditParams},
    {"schedule.disable_job", "Keep a job from running.", {kName}, editing<switch_job<false>>, kEditParams},
    {"schedule.enable", "Let the schedule run.", {}, editing<switch_all<true>>, kEditParams},
    {"schedule.disable", "Keep every job from running.", {}, editing<switch_all<false>>, kEditParams},
    {"schedule.save", "Write the schedule to minion.d/_schedule.conf.", {kKeywords, kTest}, editing<save>},
    {"schedule.reload", "Read the pillar's jobs again, and those in minion.d/schedule.conf.", {}, editing<reload>},
    {"schedule.run_job", "Start a job now.", {kName, {"force=False", "Even if it is disabled."}}, editing<run_job>},
    {"schedule.skip_job",
     "Leave out one run of a job.",
     {kName, kCurrentTime, kKeywords, kTimeFormat, kTest},
     editing<shift>},
    {"schedule.postpone_job",
     "Put one run of a job off.",
     {kName, kCurrentTime, {"new_time", "When to run it instead."}, kKeywords, kTimeFormat, kTest},
     editing<shift>},
    {"schedule.copy", "Add a job to other minions.", {kName, kTarget, kKeywords, kTest}, editing<hand_over<false>>},
    {"schedule.move",
     "Add a job to other minions, and remove it here if all of them took it.",
     {kName, kTarget, kKeywords, kTest},
     editing<hand_over<true>>},
    {"schedule.show_next_fire_time",
     "When a job is next due, before its splay.",
     {kName, kKeywords},
     editing<next_fire_time>},
    {"schedule.job_status",
     "A job, with when it ran last and will run next, and why it was skipped or cannot run.",
     {kName, kTimeFormat},
     editing<job_status>},
};

}  // namespace

void add_schedule_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
