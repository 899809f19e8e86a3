#include "stock/subscription.h"

#include <fcntl.h>

#include "base/log.h"
#include "base/one_of.h"
#include "fleet/job_format.h"
#include "fleet/names.h"
#include "grains/grains.h"
#include "host/files.h"
#include "host/path.h"
#include "stock/zmtp.h"
#include "target/match.h"

namespace brine::stock {
namespace {

constexpr size_t kMostWaitingJobs = 1000;

MapWriter load_of_return(const net::Message& returned) {
  const int64_t retcode = returned.integer("retcode");
  MapWriter load({{"cmd", "_return"},
                  {"jid", returned.head.contains("is_unkept") ? "nocache" : returned.text("jid")},
                  {"fun", returned.head.get("fun")},
                  {"retcode", retcode},
                  {"success", retcode == 0}});
  const Value echo = returned.head.get("echo", Dict());
  for (const auto& [name, value] : echo.as_dict()) load.add(name.as_str(), value);
  if (returned.text("out") != "nested") load.add("out", returned.text("out"));
  // Salt's master has one return for both the caller and its cache, so that is the one that the caller asked for.
  return load.add_packed("return", returned.body.substr(returned.head.get("masked_size", 0).as_int()));
}

// A stock minion takes a `key=value` among the arguments for a keyword, and callers of Salt's API rely on that.
Value with_keywords(const Value& arguments) {
  List all;
  for (const Value& word : arguments.as_list()) {
    const CallArgs parsed = word.is_str() && contains(word.as_str(), "=") ? fleet::parse_arguments({word}) : CallArgs();
    all.push_back(parsed.keywords.empty() ? word : fleet::job_arguments(parsed).back());
  }
  return all;
}

Dict job_in(const Fields& load) {
  Dict job{{"tgt_type", "glob"}, {"is_from_salt", true}};
  for (const std::string_view key : {"jid", "fun", "arg", "tgt", "tgt_type", "delimiter", "ret", "user", "metadata",
                                     "master_id", "ret_config", "ret_kwargs", "module_executors", "executor_opts"}) {
    if (load.packed(key) != kPackedNone) job.set(key, load.get(key));
  }
  if (!fleet::is_job_id(str(job.get("jid")))) fail(Fault::Value, "{} is no job id", repr(job.get("jid")));
  const Value arguments = job.get("arg", List());
  if (job.at("fun").is_list()) {
    for (Value& each : arguments.as_list()) each = with_keywords(each);
  }
  job.set("arg", job.at("fun").is_list() ? arguments : with_keywords(arguments));
  if (load.has("id")) job.set("unmask", true);  // A peer's states use what is returned.
  return job;
}

}  // namespace

std::string blackout_path(const Dict& options) { return path::join(str(options.at("cachedir")), "blackout"); }

Subscription::Subscription(const Dict& options, Identity identity, const std::string& port, Handlers handlers)
    : options_(options),
      handlers_(std::move(handlers)),
      session_(options, std::move(identity)),
      requests_(zmtp_stream(handlers_.connect(port), Zmtp::Role::Requester),
                std::bind_front(&Subscription::take_reply, this), [this](const std::string& why) {
                  std::exchange(handlers_.ended, nullptr)(why, may_speak_tls(requests_.stream()));
                }) {}

void Subscription::set_patience(double seconds) {
  requests_.set_patience(patience_ = seconds);
  if (publications_) publications_->set_patience(seconds);
}

void Subscription::send(const net::Message& message) {
  if (message.is("attend")) return subscribe(message);
  if (message.is("ping")) {
    requests_.send(message);
    if (publications_) publications_->send(message);
  } else if (message.is("return")) {
    outgoing_.push_back({load_of_return(message), message.text("jid")});
    proceed();
  }
}

// One request is under way at a time.
void Subscription::proceed() {
  if (awaited_ != Awaited::Nothing || (!needs_sign_in_ && outgoing_.empty())) return;
  awaited_ = std::exchange(needs_sign_in_, false) ? Awaited::SignIn : Awaited::Answer;
  if (awaited_ == Awaited::SignIn) stale_jobs_ = sealed_jobs_.size();
  requests_.send(
      {.body = awaited_ == Awaited::SignIn ? session_.sign_in_request() : session_.seal(outgoing_.front().load)});
  deadline_.after(options_.at("request_channel_timeout").as_float());
}

void Subscription::take_reply(const net::Message& reply) {
  if (!reply.head.empty()) return proceed();
  deadline_.stop();
  const Awaited awaited = std::exchange(awaited_, Awaited::Nothing);
  if (awaited == Awaited::Nothing) throw net::BrokenConnection("the master answered twice");
  if (awaited == Awaited::SignIn) {
    take_sign_in(reply);
  } else if (session_.open(reply.body)) {
    const std::string job_id = std::move(outgoing_.front().job_id);
    outgoing_.pop_front();
    if (!job_id.empty()) handlers_.message({{{"op", "stored"}, {"jid", job_id}}});
  } else if (std::exchange(outgoing_.front().was_refused, true)) {
    throw net::BrokenConnection("the master refuses the session that it gave");
  } else {
    needs_sign_in_ = true;
  }
  proceed();
}

void Subscription::take_sign_in(const net::Message& reply) {
  const std::string old_key = is_admitted_ ? session_.fleet_key().text() : "";
  const net::Message verdict = session_.take_sign_in(reply.body);
  if (!std::exchange(is_admitted_, true)) handlers_.message(verdict);
  if (!verdict.is("accepted")) throw net::BrokenConnection(verdict.text("why"));
  if (session_.fleet_key().text() != old_key) serial_ = 0;
  open_jobs();
}

void Subscription::subscribe(const net::Message& attend) {
  const auto take = [this, names = attend.texts("start_event_grains")](const net::Message& message) {
    if (message.is("ready")) announce(names);
    if (message.head.empty()) take_publication(message);
  };
  try {
    publications_.emplace(zmtp_stream(handlers_.connect(session_.publish_port()), Zmtp::Role::Subscriber), take,
                          [this](const std::string& why) { end("on its publish_port, " + why); });
    publications_->set_patience(patience_);
  } catch (const Error& error) {
    end(error.message());
  }
}

// Only once it subscribes, as a reactor may answer with a job.
void Subscription::announce(const Strings& grain_names) {
  const Value id = options_.at("id");
  Dict event{{"cmd", "_minion_event"}, {"pretag", Value()}, {"data", fmt::format("Minion {} started", id)}};
  for (const std::string& name : grain_names)
    event.ensure("grains", Dict()).as_dict().set(name, load_grains(options_).as_dict().get(name));
  for (const std::string& tag : {std::string("minion_start"), fmt::format("salt/minion/{}/start", id)})
    outgoing_.push_back({MapWriter(event).add("tag", tag)});
  proceed();
}

// Every minion holds the key that seals a job, so only the signature shows that it is the master's.
void Subscription::require_signature(const Fields& envelope) {
  const std::string record = path::join(str(options_.at("pki_dir")), "master_signs_jobs");
  if (!envelope.has("sig")) {
    if (options_.at("sign_pub_messages").truthy()) fail(Fault::Value, "It is not signed");
    if (host::exists(record))
      fail(Fault::Value, "It is not signed. If the master no longer signs its jobs, remove {}", record);
    return;
  }
  if (!has_signed(*session_.master_key(), envelope.bytes("load"), envelope.bytes("sig"), envelope.bytes("sig_algo")))
    fail(Fault::Value, "Its signature is not the master's");
  // A full disk must not stop jobs.
  if (!host::exists(record)) host::Descriptor(creat(record.c_str(), 0644));
}

void Subscription::take_publication(const net::Message& publication) {
  try {
    const Fields envelope(publication.body);
    require_signature(envelope);
    if (sealed_jobs_.size() >= kMostWaitingJobs) fail(Fault::Value, "Too many are waiting for a key");
    sealed_jobs_.emplace_back(envelope.bytes("load"));
  } catch (const Error& error) {
    log::error("Dropped a job: {}", error.message());
  }
  if (awaited_ != Awaited::SignIn) open_jobs();
  proceed();
}

// Nothing announces a new key but a job that will not open.
void Subscription::open_jobs() {
  for (; !sealed_jobs_.empty() && is_open(); sealed_jobs_.pop_front()) {
    const std::optional<std::string> plain = session_.fleet_key().open(sealed_jobs_.front());
    if (!plain && stale_jobs_ == 0) {
      needs_sign_in_ = true;
      return;
    }
    if (stale_jobs_ > 0) --stale_jobs_;
    try {
      if (!plain) fail(Fault::Value, "It is not sealed with the master's present key");
      deliver(Fields(*plain, net::Limits().body));
    } catch (const Error& error) {
      log::error("Dropped a job: {}", error.message());
    }
  }
}

// A stock master sends each job to all. A target that needs grains or pillar is left for the job's process to match.
void Subscription::deliver(const Fields& load) {
  if (load.has("serial")) {
    const int64_t serial = load.get("serial").as_int();
    if (serial <= serial_) return log::debug("Dropped a job that has come before");
    serial_ = serial;
  }
  const std::string type = str(load.get("tgt_type", "glob"));
  const bool is_by_id = is_one_of(type, {"glob", "pcre", "list"});
  if (is_by_id && !target::matches({str(options_.at("id"))}, type, load.get("tgt"))) return;
  Dict job = job_in(load);
  job.set("may_be_for_others", !is_by_id);
  const Value blackout = net::unpack(host::try_read_file(blackout_path(options_)).value_or(""));
  handlers_.message({{{"op", "job"}, {"job", std::move(job)}, {"blackout", blackout}}});
}

}  // namespace brine::stock
