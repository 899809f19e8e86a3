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

std::unique_ptr<FleetStore> store_of(const Context& context) { return open_fleet_store(context.opts.as_dict()); }

Value describe(const Value& stored) {
  const Dict& job = stored.as_dict();
  Dict described = describe_job(str(job.at("jid")), job);
  if (job.contains("metadata")) described.set("Metadata", job.at("metadata"));
  return described;
}

Value stored_job(FleetStore& store, const std::string& job_id) {
  Value job = store.job(job_id);
  if (job.is_none()) fail(Fault::Command, "There is no job {} in the store", job_id);
  return job;
}

Dict job_with_results(FleetStore& store, const std::string& job_id) {
  Dict described = describe(stored_job(store, job_id)).as_dict(), results;
  List minions;
  for (const StoredReturn& each : store.returns(job_id)) {
    minions.emplace_back(each.minion);
    if (!each.packed) continue;
    Dict result{
        {"return", fleet::read_return(*each.packed)}, {"retcode", each.retcode}, {"success", each.retcode == 0}};
    if (each.outputter != "nested") result.set("out", each.outputter);
    results.set(each.minion, std::move(result));
  }
  described.update({{"Minions", std::move(minions)}, {"Result", std::move(results)}});
  return described;
}

Value list_job(Context& context, const Args& args) {
  Dict job{{"jid", args.text("jid")}};
  job.update(job_with_results(*store_of(context), args.text("jid")));
  return job;
}

Value lookup_jid(Context& context, const Args& args) {
  const auto store = store_of(context);
  stored_job(*store, args.text("jid"));
  Dict found;
  Value outputter;
  for (const StoredReturn& each : store->returns(args.text("jid"))) {
    if (each.packed && args.flag("returned")) found.set(each.minion, fleet::read_return(*each.packed));
    if (!each.packed && args.flag("missing")) found.set(each.minion, "Minion did not return");
    if (each.packed && each.outputter != "nested") outputter = each.outputter;
  }
  if (outputter.is_none()) return found;
  return Dict{{"outputter", outputter}, {"data", std::move(found)}};
}

Value exit_success(Context& context, const Args& args) {
  Dict succeeded;
  for (const StoredReturn& each : store_of(context)->returns(args.text("jid"))) {
    succeeded.set(each.minion, each.packed && each.retcode == 0 && fleet::read_return(*each.packed).truthy());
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
  const Value own = job.get("metadata");
  return wanted.is_none() || (own.is_dict() && std::ranges::any_of(wanted.as_dict(), [&](const Dict::Entry& entry) {
                                return own.as_dict().get(entry.key) == entry.value;
                              }));
}

Dict search(Context& context, const Value& metadata, const Value& function, const Value& target) {
  Dict found;
  for (const Value& stored : store_of(context)->jobs()) {
    const Dict& job = stored.as_dict();
    if (any_matches(function, job.get("fun")) && any_matches(target, job.get("tgt")) && has_metadata(job, metadata))
      found.set(job.at("jid"), describe(stored));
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
       search(context, args["search_metadata"], args["search_function"], args["search_target"])) {
    if (job_id.as_str() >= start && job_id.as_str().substr(0, end.size()) <= end) found.set(job_id, job);
  }
  return found;
}

Value list_jobs_filter(Context& context, const Args& args) {
  List jobs;
  for (const auto& [job_id, job] : search(context, {}, {}, {})) {
    job.as_dict().set("JID", job_id);
    if (!args.flag("filter_find_job") || job.as_dict().at("Function") != "saltutil.find_job") jobs.push_back(job);
  }
  return List(jobs.end() - std::clamp<int64_t>(args.integer("count"), 0, std::ssize(jobs)), jobs.end());
}

Value print_job(Context& context, const std::string& job_id) {
  return Dict{{job_id, job_with_results(*store_of(context), job_id)}};
}

Value last_run(Context& context, const Args& args) {
  const List job_ids = search(context, args["metadata"], args["function"], args["target"]).keys();
  return job_ids.empty() ? Value(false) : print_job(context, str(job_ids.back()));
}

Value active(Context& context, const Args& /*args*/) {
  Dict jobs;
  for (const auto& [minion, running] :
       returns_of(client_for(context).run({{"tgt", "*"}, {"fun", "saltutil.running"}}))) {
    for (const Value& job : running.is_list() ? running.as_list() : List()) {
      Dict& described = jobs.ensure(job.as_dict().at("jid"), describe(job)).as_dict();
      described.ensure("Running", List()).as_list().emplace_back(Dict{{minion, job.as_dict().get("pid")}});
    }
  }
  for (const auto& [job_id, described] : jobs) {
    List& returned = described.as_dict().ensure("Returned", List()).as_list();
    for (const StoredReturn& each : store_of(context)->returns(str(job_id))) {
      if (each.packed) returned.emplace_back(each.minion);
    }
  }
  return jobs;
}

constexpr Param kJob = {"jid", "The job."};
constexpr Param kSource = {"ext_source=None", "A returner to ask. Use the ret functions.", Support::Refused};
constexpr Param kOutputter = {"outputter=None", "Use --out.", Support::Refused};
constexpr Param kProgress = {"display_progress=False", "Fire events on the way.", Support::NoEffect};

constexpr FunctionDef kRunners[] = {
    {"jobs.active", "The jobs that are running, and where.", {kProgress}, active},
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
     [](Context& context, const Args& args) { return print_job(context, args.text("jid")); }},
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
