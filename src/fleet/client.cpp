#include "fleet/client.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>
#include <set>

#include "base/digest.h"
#include "base/log.h"
#include "base/time.h"
#include "fleet/answers.h"
#include "host/path.h"
#include "net/sockets.h"
#include "net/watcher.h"
#include "value/masking.h"
#include "value/order.h"

namespace brine::fleet {
namespace {

// How long a master may take to restart, and then its minions to find it again.
constexpr double kRestartSeconds = 20;

volatile std::sig_atomic_t interrupted = 0;

std::string explain(Outcome::Status status, const std::string& job_id) {
  if (status == Outcome::Status::Offline)
    return "Minion did not return. [Not connected]\nIt is offline, so the job was not sent to it.";
  return fmt::format("Minion did not return. {} To look for its return later, run:\n\nbrine-run jobs.lookup_jid {}",
                     status == Outcome::Status::Running
                         ? "[Still running]\nThe job is still running."
                         : "[No response]\nContact was lost after the job was sent, so it may yet run or finish.",
                     job_id);
}

}  // namespace

std::string master_socket_path(const Dict& options) { return path::join(str(options.at("sock_dir")), "master.sock"); }

std::string login_socket_path(const Dict& options) { return path::join(str(options.at("sock_dir")), "login.sock"); }

std::string minion_socket_path(const Dict& options) {
  const Value identity =
      List{options.get("id"), options.get("pki_dir"), options.get("master"), options.get("master_port")};
  return path::join(str(options.at("sock_dir")),
                    fmt::format("minion-{}.sock", hex_digest("sha256", repr(identity)).substr(0, 12)));
}

Value read_return(std::string_view packed) {
  try {
    return net::unpack(packed);
  } catch (const Error& error) {
    return "The minion's return cannot be read: " + error.message();
  }
}

Client::Client(const Dict& options, double timeout) : Client("master", master_socket_path(options), timeout) {}

Client::Client(std::string_view daemon, std::string socket_path, double timeout)
    : daemon_(daemon), path_(std::move(socket_path)), timeout_(timeout) {
  connect();
}

std::optional<Client> Client::to_minion(const Dict& options) {
  try {
    return Client("minion", minion_socket_path(options));
  } catch (const Error&) {
    return std::nullopt;
  }
}

Client Client::as_guest(const Dict& options, double timeout, std::string token) {
  if (!options.get("external_auth").truthy() && !options.get("rest_cherrypy").truthy())
    throw Denied("Permission denied: the master's 'external_auth' option is not set");
  Client client("master", login_socket_path(options), timeout);
  client.token_ = std::move(token);
  return client;
}

Dict Client::log_in(const Dict& credentials) {
  Dict fields{{"token_expire", credentials.get("token_expire")}};
  for (const std::string_view key : {"eauth", "username", "password"}) fields.set(key, str(credentials.get(key, "")));
  Dict login = ask("login", std::move(fields)).as_dict();
  token_ = str(login.at("token"));
  return login;
}

void Client::catch_interrupts() {
  std::signal(SIGINT, [](int) { interrupted = 1; });
}
bool Client::is_interrupted() { return interrupted; }

void Client::connect() {
  host::Descriptor socket = net::connect_to(path_);
  if (!socket && errno == EACCES && daemon_ == "master")
    fail(Fault::Command, "Permission denied: only root, the master's user and those in publisher_acl may use {}",
         path_);
  if (!socket) fail(Fault::Command, "The {} is not running: {}: {}", daemon_, path_, std::strerror(errno));
  stream_.emplace(std::move(socket));
}

Value Client::ask(std::string_view operation, Dict fields, const Value& data, double most_seconds) {
  fields.set("op", operation);
  if (!token_.empty()) fields.set("token", token_);
  stream_->send({std::move(fields), data.is_none() ? "" : net::pack(data)});
  while (const std::optional<net::Message> message = stream_->wait(most_seconds)) {
    if (message->is("answer")) return open_answer(*message);
    take(*message);
  }
  throw Unanswered(fmt::format("The {} did not answer", daemon_));
}

Publication Client::publish(const Dict& job, Mode mode) {
  const Value answer =
      ask(mode == Mode::Preview ? "preview" : "publish", {{"job", job}, {"watch", mode == Mode::SendAndAwait}});
  const Dict& fields = answer.as_dict();
  Publication publication{str(fields.get("jid", "")), to_strings(fields.at("minions")),
                          to_strings(fields.at("offline"))};
  if (const Strings undecided = to_strings(fields.at("undecided"));
      !undecided.empty() && !std::exchange(has_left_out_, true)) {
    log::error("Left out, as the master lacks the grains or the pillar that the target asks about: {}",
               join(undecided, " "));
  }
  if (mode != Mode::SendAndAwait) return publication;
  for (const std::string& minion : publication.minions) {
    awaited_[{publication.job_id, minion}] = net::now() + timeout_;
  }
  for (const std::string& minion : publication.offline) give_up({publication.job_id, minion}, Outcome::Status::Offline);
  next_deadline_ = 0;
  return publication;
}

void Client::take(const net::Message& news) {
  const auto awaited = awaited_.find({news.text("jid"), news.text("id")});
  if (awaited == awaited_.end()) return;
  if (news.is("started")) {
    awaited->second.reset();
  } else if (news.is("progress")) {
    if (on_progress) on_progress(news);
  } else if (news.is("gone")) {
    awaited->second = net::now() + timeout_;
    next_deadline_ = 0;
  } else {
    learn_all_secrets(known_secrets(), news.head.get("secrets"));
    outcomes_.push_back({news.text("jid"), news.text("id"), Outcome::Status::Returned, read_return(news.body),
                         news.integer("retcode"), news.head.get("out")});

    awaited_.erase(awaited);
  }
}

void Client::give_up(const Awaited& awaited, Outcome::Status status) {
  outcomes_.push_back({awaited.first, awaited.second, status, explain(status, awaited.first), 1});
  awaited_.erase(Awaited(awaited));
}

bool Client::reconnect(const std::function<void()>& resume) {
  for (const double end = net::now() + kRestartSeconds; net::now() < end && !interrupted; sleep_seconds(0.1)) {
    try {
      connect();
      resume();
      return true;
    } catch (const Denied&) {
      return false;
    } catch (const Error&) {
      continue;
    }
  }
  return false;
}

// The jobs go on without the master, and it learns of their returns when it is back.
void Client::watch_again() {
  std::set<std::string> job_ids;
  for (auto& [awaited, deadline] : awaited_) {
    job_ids.insert(awaited.first);
    deadline = net::now() + std::max(timeout_, kRestartSeconds);
  }
  for (const std::string& job_id : job_ids) ask("watch", {{"jid", job_id}});
}

std::optional<Outcome> Client::next_outcome(double most_seconds) {
  for (const double end = net::now() + most_seconds; outcomes_.empty();) {
    if (awaited_.empty() || net::now() >= end) return std::nullopt;
    try {
      // What has arrived counts, however late it is read.
      if (const auto news = stream_->wait(interrupted ? 0 : std::min(next_deadline_, end) - net::now())) {
        take(*news);
        continue;
      }
    } catch (const net::BrokenConnection&) {
      const bool is_back = reconnect([&] { watch_again(); });
      while (!is_back && !awaited_.empty()) give_up(awaited_.begin()->first, Outcome::Status::Lost);
    }
    next_deadline_ = INFINITY;
    for (const auto& [awaited, deadline] : std::map(awaited_)) {
      if (interrupted || (deadline && *deadline <= net::now())) {
        give_up(awaited, deadline ? Outcome::Status::Lost : Outcome::Status::Running);
      } else if (deadline) {
        next_deadline_ = std::min(next_deadline_, *deadline);
      }
    }
  }
  std::optional<Outcome> outcome = std::move(outcomes_.front());
  outcomes_.pop_front();
  return outcome;
}

std::vector<Outcome> Client::run(const Dict& job) {
  publish(job, Mode::SendAndAwait);
  std::vector<Outcome> all;
  while (std::optional<Outcome> outcome = next_outcome()) all.push_back(std::move(*outcome));
  std::ranges::sort(all, {}, &Outcome::minion);
  return all;
}

std::optional<std::pair<std::string, Value>> Client::next_event(double most_seconds) {
  for (const double end = net::now() + most_seconds; net::now() < end;) {
    std::optional<net::Message> event;
    try {
      event = stream_->wait(end - net::now());
    } catch (const net::BrokenConnection&) {
      log::warning("The {} has gone away. Events are missed until it is back", daemon_);
      if (!reconnect([&] { ask("subscribe"); })) throw;
    }
    if (!event) continue;
    if (event->is("answer")) open_answer(*event);  // The token has ended.
    const Value data = event->head.at("data");
    if (!event->body.empty()) data.as_dict().set("return", read_return(event->body));
    return std::pair(event->text("tag"), data);
  }
  return std::nullopt;
}

}  // namespace brine::fleet
