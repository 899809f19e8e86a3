// These read the job store themselves, so they work while the master is stopped, and a long listing does not hold it
// up.
#include <algorithm>

#include "modules/arguments.h"
#include "modules/ret.h"
#include "runners/runners.h"
#include "store/fleet_store.h"
#include "value/order.h"

namespace brine {
namespace {

// The master's store, or the returner that `ext_source` names.
class Jobs {
 public:
  Jobs(Context& context, const Value& returner)
      : context_(context),
        returner_(returner),
        store_(returner.truthy() ? nullptr : open_fleet_store(context.opts.as_dict())) {}

  // Descriptions by id, oldest first.
  Dict all() {
    if (!store_) return sorted_by_key(ask("get_jids", {}).as_dict());
    Dict described;
    for (const Value& job : store_->jobs()) described.set(job.as_dict().at("jid"), describe(job));
    return described;
  }

  bool has(const std::string& job_id) { return !store_ || !store_->job(job_id).is_none(); }

  // The description, with `Minions` and `Result`.
  Dict one(const std::string& job_id) {
    if (!has(job_id)) fail(Fault::Command, "There is no job {} in the store", job_id);
    const Value job = store_ ? store_->job(job_id) : ask("get_load", {job_id});
    Dict load = job.is_dict() ? job.as_dict() : Dict(), results = store_ ? Dict() : ask("get_jid", {job_id}).as_dict();
    List minions = store_ ? List() : listify(load.get("Minions", results.keys()));
    for (const StoredReturn& each : store_ ? store_->returns(job_id) : std::vector<StoredReturn>()) {
      minions.emplace_back(each.minion);
      if (each.packed) results.set(each.minion, result_of(each));
    }
    load.set("jid", job_id);
    Dict described = describe(load);
    described.update({{"Minions", std::move(minions)}, {"Result", std::move(results)}});
    return described;
  }

  static Dict describe(const Value& stored) {
    const Dict& job = stored.as_dict();
    Dict described = describe_job(str(job.at("jid")), job);
    if (job.contains("metadata")) described.set("Metadata", job.at("metadata"));
    return described;
  }

 private:
  Value ask(std::string_view function, List arguments) {
    return context_.call(Plugin::Returner, fmt::format("{}.{}", returner_, function), {std::move(arguments)});
  }

  static Dict result_of(const StoredReturn& stored) {
    Dict result{
        {"return", fleet::read_return(*stored.packed)}, {"retcode", stored.retcode}, {"success", stored.retcode == 0}};
    if (stored.outputter != "nested") result.set("out", stored.outputter);
    return result;
  }

  Context& context_;
  Value returner_;
  std::unique_ptr<FleetStore> store_;
};

Dict asked_job(Context& context, const Args& args) { return Jobs(context, args["ext_source"]).one(args.text("jid")); }

Value shown_with(const Value& outputter, Value data) {
  return outputter.truthy() ? Value(Dict{{"outputter", outputter}, {"data", std::move(data)}}) : data;
}

Value list_job(Context& context, const Args& args) {
  Dict job{{"jid", args.text("jid")}};
  job.update(asked_job(context, args));
  return job;
}

Value lookup_jid(Context& context, const Args& args) {
  const Dict job = asked_job(context, args);
  Dict found;
  Value outputter;
  for (const Value& minion : iterate(job.at("Minions"))) {
    const Value result = job.at("Result").as_dict().get(minion);
    if (result.is_dict() && args.flag("returned")) found.set(minion, result.as_dict().get("return"));
    if (result.is_none() && args.flag("missing")) found.set(minion, "Minion did not return");
    if (result.is_dict()) outputter = result.as_dict().get("out", outputter);
  }
  return shown_with(outputter, std::move(found));
}

Value exit_success(Context& context, const Args& args) {
  Jobs jobs(context, args["ext_source"]);
  if (!jobs.has(args.text("jid"))) return Dict();
  const Dict job = jobs.one(args.text("jid"));
  Dict succeeded;
  for (const Value& minion : iterate(job.at("Minions"))) {
    const Value result = job.at("Result").as_dict().get(minion, Dict());
    succeeded.set(minion, !result.as_dict().get("retcode").truthy() && result.as_dict().get("return").truthy());
  }
  return succeeded;
}

bool any_matches(const Value& patterns, const Value& names) {
  return patterns.is_none() || std::ranges::any_of(comma_list(patterns), [&](const std::string& pattern) {
           return std::ranges::any_of(to_strings(names),
                                      [&](const std::string& name) { return glob_match(pattern, name); });
         });
}

bool has_metadata(const Dict& job, const Value& wanted) {
  const Value own = job.get("Metadata");
  return wanted.is_none() || (own.is_dict() && std::ranges::any_of(wanted.as_dict(), [&](const Dict::Entry& entry) {
                                return own.as_dict().get(entry.key) == entry.value;
                              }));
}

Dict search(Jobs jobs, const Value& metadata, const Value& function, const Value& target) {
  Dict found;
  for (const auto& [job_id, described] : jobs.all()) {
    const Dict& job = described.as_dict();
    if (any_matches(function, job.get("Function")) && any_matches(target, job.get("Target")) &&
        has_metadata(job, metadata))
      found.set(job_id, described);
  }
  return found;
}

Value list_jobs(Context& context, const Args& args) {
  // A job id is a time, so it compares with the digits of one.
  const auto as_job_id = [&](std::string_view name) {
    const SourceRef conversion = make_source(std::string(name), "{{ time | strftime('%Y%m%d%H%M%S') }}");
    return args.flag(name) ? context.renderer.render_text(context, "jinja", conversion, {{"time", args[name]}}, "base")
                           : "";
  };
  const std::string start = as_job_id("start_time"), end = as_job_id("end_time");
  Dict found;
  for (const auto& [job_id, job] :
       search({context, args["ext_source"]}, args["search_metadata"], args["search_function"], args["search_target"])) {
    if (job_id.as_str() >= start && job_id.as_str().substr(0, end.size()) <= end) found.set(job_id, job);
  }
  return shown_with(args["outputter"], std::move(found));
}

Value list_jobs_filter(Context& context, const Args& args) {
  List jobs;
  for (const auto& [job_id, job] : search({context, args["ext_source"]}, {}, {}, {})) {
    job.as_dict().set("JID", job_id);
    if (!args.flag("filter_find_job") || job.as_dict().at("Function") != "saltutil.find_job") jobs.push_back(job);
  }
  return shown_with(args["outputter"],
                    List(jobs.end() - std::clamp<int64_t>(args.integer("count"), 0, std::ssize(jobs)), jobs.end()));
}

Value last_run(Context& context, const Args& args) {
  const List job_ids = search({context, args["ext_source"]}, args["metadata"], args["function"], args["target"]).keys();
  if (job_ids.empty()) return false;
  return shown_with(args["outputter"],
                    Dict{{job_ids.back(), Jobs(context, args["ext_source"]).one(str(job_ids.back()))}});
}

Value active(Context& context, const Args& /*args*/) {
  Dict jobs;
  for (const auto& [minion, running] :
       returns_of(client_for(context).run({{"tgt", "*"}, {"fun", "saltutil.running"}}))) {
    for (const Value& job : running.is_list() ? running.as_list() : List()) {
      Dict& described = jobs.ensure(job.as_dict().at("jid"), Jobs::describe(job)).as_dict();
      described.ensure("Running", List()).as_list().emplace_back(Dict{{minion, job.as_dict().get("pid")}});
    }
  }
  for (const auto& [job_id, described] : jobs) {
    List& returned = described.as_dict().ensure("Returned", List()).as_list();
    for (const StoredReturn& each : open_fleet_store(context.opts.as_dict())->returns(str(job_id))) {
      if (each.packed) returned.emplace_back(each.minion);
    }
  }
  return jobs;
}

constexpr Param kJob = {"jid", "The job."};
constexpr Param kSource = {"ext_source=None", "A returner to ask, instead of the master's store."};
constexpr Param kOutputter = {"outputter=None", "The outputter that shows it."};
constexpr Param kProgress = {"display_progress=False", "Fire events on the way.", Support::NoEffect};

constexpr FunctionDef kRunners[] = {
    {"jobs.active", "The jobs that are running, and where.", {kProgress}, active},
    {"jobs.master",
     "The runners that are running.",
     {},
     [](Context& context, const Args&) { return client_for(context).ask("runners"); }},
    {"jobs.lookup_jid",
     "What each minion returned for a job.",
     {kJob,
      kSource,
      {"returned=True", "List the minions that have returned."},
      {"missing=False", "List those that have not."},
      kProgress},
     lookup_jid},
    {"jobs.list_job", "A job, its targets and its returns.", {kJob, kSource, kProgress}, list_job},
    {"jobs.print_job",
     "The same, under the job's id.",
     {kJob, kSource},
     [](Context& context, const Args& args) { return Value(Dict{{args.text("jid"), asked_job(context, args)}}); }},
    {"jobs.exit_success", "Whether a job succeeded, by minion.", {kJob, kSource}, exit_success},
    {"jobs.list_jobs",
     "The stored jobs.",
     {kSource,
      kOutputter,
      {"search_metadata=None", "Only those with one of these values in their metadata."},
      {"search_function=None", "Only those whose function matches one of these globs."},
      {"search_target=None", "Likewise for the target."},
      {"start_time=None", "Only those since this time, in UTC."},
      {"end_time=None", "Only those until this time."},
      kProgress},
     list_jobs},
    {"jobs.list_jobs_filter",
     "The latest jobs.",
     {{"count", "How many."}, {"filter_find_job=True", "Leave out saltutil.find_job."}, kSource, kOutputter, kProgress},
     list_jobs_filter},
    {"jobs.last_run",
     "The latest job that matches, with its returns.",
     {kSource,
      kOutputter,
      {"metadata=None", "As in jobs.list_jobs."},
      {"function=None", "A glob."},
      {"target=None", "A glob."},
      kProgress},
     last_run},
};

}  // namespace

void add_job_runners(Registry& registry) { registry.add(kRunners, Plugin::Runner); }

}  // namespace brine
