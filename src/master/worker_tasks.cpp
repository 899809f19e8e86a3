// The inside of a worker: one minion's pillar, its external tops, a runner that it may call, or one of the master's
// chores.
#include <fcntl.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/regex.h"
#include "engine/run_lock.h"
#include "fleet/answers.h"
#include "fleet/job_format.h"
#include "host/files.h"
#include "host/heap.h"
#include "master/nursery.h"
#include "master/pillar_inputs.h"
#include "minion/job.h"
#include "minion/remote_job.h"
#include "net/stream.h"
#include "pillar/pillar.h"
#include "pillar/secrets.h"
#include "python/interpreter.h"
#include "roots/git/fetch.h"
#include "roots/local_roots.h"
#include "sls/top.h"
#include "value/order.h"

namespace brine::master {
namespace {

// The rest of a message may quote a line with another minion's secret in it.
std::string safe_error(const std::string& error) {
  const auto what =
      Regex(R"(Rendering [^:\n]*? failed|Failed to \w+ [^:\n]*|Specified SLS .*|No matching .*)").match(error);
  const auto where = Regex(R"(\n  at .*)").search(error);
  return fmt::format("{}. Please see master log for details.{}", what ? what->group(0) : "The pillar failed to render",
                     where ? where->group(0) : "");
}

net::Message pillar_of(Context& context, const Dict& given) {
  const Value overrides = given.get("overrides", Dict()), on_demand = given.get("on_demand", Dict());
  const Strings explained = to_strings(given.get("explain"));
  Dict pillar = explained.empty() ? compile_pillar(context, overrides.as_dict(), on_demand.as_dict())
                                  : explain_pillar(context, explained, overrides.as_dict());
  const Value errors = pillar.get("_errors", List());
  for (Value& error : errors.as_list()) {
    log::error("The pillar of {} failed: {}", context.option("id"), error);
    if (context.option("pillar_safe_render_error").truthy()) error = safe_error(str(error));
  }
  // Only those that it is being given: a shared file may have been decrypted for the sake of a few of its keys.
  Secrets decrypted;
  learn_all_secrets(decrypted, context.memo.get<Decrypted>().values);
  std::set<std::string> present;
  masked(decrypted, pillar, &present);
  if (given.get("wants_decrypted").truthy() && !present.empty()) pillar.set(kDecryptedKey, Value::list_of(present));
  net::Message answer = fleet::answer_with(pillar);
  answer.head.set("is_clean", !errors.truthy() && !overrides.truthy() && !on_demand.truthy() && explained.empty());
  answer.head.set("blackout", blackout_in(pillar));
  return answer;
}

net::Message run_runner(Context& context, const net::Message& request) {
  fleet::Call call = fleet::calls_of(request.head).at(0);
  if (!context.has_function(call.function, Plugin::Runner))
    fail(Fault::Command, "{}", context.registry.describe_missing(context, Plugin::Runner, call.function));
  return fleet::answer_with(
      invoke(context, call.function, std::move(call.args), {{"jid", job_id_of(context)}}, Plugin::Runner).unmasked);
}

// The return stays packed, as it does for every job.
net::Message run_scheduled(Context& context, const Dict& job) {
  Dict record = run_scheduled_runner(context, job);
  net::Message answer = fleet::answer_with(record.take("return").value_or(Value()));
  answer.head.set("record", std::move(record));
  return answer;
}

net::Message fetch_remotes(const Dict& options, const Dict& round) {
  git::Remotes remotes =
      git::configured_remotes(options, round.at("is_pillar").truthy() ? git::Role::Pillar : git::Role::Files);
  std::erase_if(remotes,
                [&](const git::Remote& remote) { return remote.interval() != round.at("interval").as_float(); });
  return fleet::answer_with(git::update_event(git::fetch(remotes)));
}

// An environment's name becomes part of paths, of templates and perhaps of commands on the master.
Value environment(const net::Message& request, std::string_view field) {
  if (!request.head.get(field).truthy()) return {};
  const std::string name = request.text(field);
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) || c >= 0x80 || contains("._-/+@", std::string(1, c));
  };
  if (!std::ranges::all_of(name, is_plain) || confined(name) != name || name.starts_with('-'))
    fail(Fault::Command, "{} cannot be the name of an environment", repr(name));
  return name;
}

net::Message perform(Dict options, const std::string& minion, const net::Message& request) {
  if (request.is("fetch")) return fetch_remotes(options, request.head);
  std::optional<InputWatch> watch;
  if (request.head.get("wants_inputs").truthy()) watch.emplace();
  Value given = Dict();
  if (request.is("pillar") || request.is("tops")) {
    std::ignore = nice(10);  // The loop, which serves everyone, goes first.
    given = open_request(request, minion);
    options.update({{"id", minion}, {"saltenv", environment(request, "saltenv")}});
    if (const Value pillarenv = environment(request, "pillarenv"); pillarenv.truthy())
      options.set("pillarenv", pillarenv);
  }
  // Never freed, as the process ends with it.
  static Job& job = *new Job(std::move(options), nullptr, given.as_dict().get("grains"));
  Context& context = job.context();
  net::Message answer = request.is("pillar")      ? pillar_of(context, given.as_dict())
                        : request.is("tops")      ? fleet::answer_with(external_tops(context))
                        : request.is("scheduled") ? run_scheduled(context, request.dict("job"))
                                                  : run_runner(context, request);
  answer.head.set("needed_python", python::was_needed());
  if (watch) watch->add_record_to(answer);
  job.finish();
  return answer;
}

void serve(Dict options, net::Stream& master) {
  master.send({{{"pid", getpid()}}});
  const net::Message request = master.wait(INFINITY).value();
  try {
    master.send(perform(std::move(options), request.text("minion"), request));
  } catch (const Error& error) {
    log::error("The request '{}' of {} failed: {}", request.text("op"), request.text("minion"), error.describe());
    master.send(fleet::refusal(error.message()));
  }
  master.wait_until_sent();
}

}  // namespace

void work(Dict options, bool starts_python) {
  constexpr size_t kSmallPillarBytes = 192 << 10;
  host::warm_heap(kSmallPillarBytes);
  try {
    // Out of the way of the site's code, and of the programs that it runs.
    net::Stream master(host::Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)));
    dup2(host::open_file("/dev/null", O_RDONLY).get(), STDIN_FILENO);
    if (starts_python) python::start_ahead(str(options.at("python_executable")));
    serve(std::move(options), master);
  } catch (const std::exception& error) {
    log::info("A worker gives up: {}", error.what());  // As when the master has stopped.
  }
}

}  // namespace brine::master
