#include "api/session.h"

#include <algorithm>

#include "base/log.h"
#include "fleet/answers.h"
#include "fleet/job_format.h"
#include "fleet/rollout.h"
#include "modules/arguments.h"
#include "value/order.h"

namespace brine::api {
namespace {

using Mode = fleet::Client::Mode;

// A form gives numbers as text.
double number_in(const Dict& low, std::string_view key, const Value& usual) {
  const std::optional<double> number = parse_float(str(low.get(key).is_none() ? usual : low.at(key)));
  if (!(number >= 0 && number < 1e9))
    throw Failure(400, fmt::format("'{}' must be a number that is not negative", key));
  return *number;
}

Value shown(const fleet::Outcome& outcome, const Dict& low) {
  if (!outcome.has_returned()) return false;
  if (!means_true(low.get("full_return"))) return outcome.returned;
  Dict full{{"ret", outcome.returned}, {"retcode", outcome.retcode}, {"jid", outcome.job_id}};
  if (outcome.outputter != "nested") full.set("out", outcome.outputter);
  return full;
}

// `api_acl` lists, by user, the addresses from which each may log in.
bool may_log_in_from(const Dict& settings, const Value& user, const std::string& address) {
  if (!settings.get("api_acl").truthy()) return true;
  const Dict users = settings.at("api_acl").as_dict().get("users", Dict()).as_dict();
  const Strings allowed = to_strings(users.get(str(user), users.get("*")));
  return std::ranges::count(allowed, address) || std::ranges::count(allowed, "*");
}

}  // namespace

Session::Session(const Dict& options, const Request& request, std::string token)
    : options_(options), request_(request), token_(std::move(token)) {}

fleet::Client& Session::master() {
  try {
    return master_ ? *master_ : master_.emplace(fleet::Client::as_guest(options_, 0, token_));
  } catch (const Error& error) {
    log::error("{}", error.message());
    throw Failure(503, "Salt Master is not available.");
  }
}

Dict Session::log_in(const Dict& credentials) {
  if (!may_log_in_from(options_.at("rest_cherrypy").as_dict(), credentials.get("username"), request_.address))
    throw fleet::Denied("Could not authenticate using provided credentials");
  return master().log_in(credentials);
}

List Session::run(const Dict& low) {
  const std::string client = str(low.get("client"));
  if (!std::ranges::count(kClients, client)) throw Failure(400, fmt::format("Invalid client specified: '{}'", client));
  if (!std::ranges::count(to_strings(options_.get("netapi_enable_clients")), client)) {
    throw Failure(
        400,
        fmt::format("Client disabled: '{}'. Add to 'netapi_enable_clients' master config option to enable.", client));
  }
  return client.starts_with("local") ? run_on_minions(client, low) : List(1, run_on_master(client, low));
}

List Session::run_on_minions(std::string_view client, const Dict& low) {
  Dict job = fleet::job_in_low(low);
  fleet::Client& master = this->master();
  master.set_timeout(number_in(low, "timeout", options_.at("timeout")));
  if (client == "local_async") {
    const fleet::Publication sent = master.publish(job, Mode::Send);
    return List(1,
                sent.minions.empty() ? Dict() : Dict{{"jid", sent.job_id}, {"minions", Value::list_of(sent.minions)}});
  }
  if (client == "local_batch") {
    List returns;
    const fleet::Batches batches{low.get("batch", "10%"), number_in(low, "batch_wait", 0),
                                 means_true(low.get("failhard", options_.at("failhard")))};
    fleet::run_in_batches(
        master, job, master.publish(job, Mode::Preview).minions, batches,
        [&](const fleet::Outcome& outcome) { returns.emplace_back(Dict{{outcome.minion, shown(outcome, low)}}); });
    return returns;
  }
  if (client == "local_subset") {
    const auto count = static_cast<size_t>(number_in(low, "subset", low.get("sub", 3)));
    job = fleet::narrowed(job, fleet::random_subset(master.publish(job, Mode::Preview), count));
  }
  Dict returns;
  for (const fleet::Outcome& outcome : master.run(job)) returns.set(outcome.minion, shown(outcome, low));
  return List(1, returns);
}

Value Session::run_on_master(std::string_view client, const Dict& low) {
  if (!low.get("fun").is_str()) throw Failure(400, "A job needs a 'fun'");
  const auto [kind, suffix, is_async] = partition(client, "_");
  Value report = master().ask("run",
                              {{"client", kind},
                               {"fun", low.at("fun")},
                               {"arg", fleet::job_arguments(fleet::master_arguments_in_low(low))},
                               {"is_async", is_async}},
                              {}, number_in(low, "timeout", options_.at("rest_timeout")));
  if (is_async) return report;
  const std::string tag = fleet::tag_of_runner(report.as_dict());
  if (kind == "runner" && !means_true(low.get("full_return"))) return report.as_dict().at("return");
  if (kind == "wheel") report.as_dict().set("tag", tag);
  return Dict{{"tag", kind == "wheel" ? tag : tag + "/ret"}, {"data", std::move(report)}};
}

}  // namespace brine::api
