// Takes connections, and gives each a process. So no client sees another's data or waits for another's job, and what
// a malformed request breaks is its own.
#include "api/server.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <map>
#include <set>

#include "api/routes.h"
#include "base/log.h"
#include "base/time.h"
#include "host/files.h"
#include "host/url.h"
#include "minion/process.h"
#include "net/connection.h"
#include "net/sockets.h"

namespace brine::api {
namespace {

// So many addresses can each have all the connections that one may.
constexpr size_t kMostFullAddresses = 5;
constexpr size_t kMostWaiting = 512;

int64_t positive(const Dict& settings, std::string_view name, int64_t usual) {
  const Value value = settings.get(name, usual);
  if (!value.is_int() || value.as_int() < 1)
    fail(Fault::Config, "'{}' in 'rest_cherrypy' must be a positive number", name);
  return value.as_int();
}

Http::Settings http_settings(const Dict& settings) {
  Http::Settings http{.most_body_bytes = static_cast<size_t>(positive(settings, "max_request_body_size", 1 << 20)),
                      .patience = static_cast<unsigned>(positive(settings, "socket_timeout", 10))};
  if (settings.get("disable_ssl").truthy()) return http;
  if (!settings.contains("ssl_crt") || !settings.contains("ssl_key"))
    fail(Fault::Config, "Options 'ssl_crt' and 'ssl_key' are required in 'rest_cherrypy' if SSL is not disabled.");
  http.certificates = host::read_file(str(settings.at("ssl_crt")));
  if (settings.contains("ssl_chain")) http.certificates += '\n' + host::read_file(str(settings.at("ssl_chain")));
  http.key = host::read_file(str(settings.at("ssl_key"))) + '\n';
  return http;
}

// In the common log format. The query is left out, as a careless client may have put its token there.
void log_access(const std::string& file, const Request& request, const Response& response) {
  try {
    host::append_to_file(file,
                         fmt::format("{} - - [{}] \"{} {} HTTP/1.1\" {} {}\n", request.address,
                                     format_time(Clock::now(), "%d/%b/%Y:%H:%M:%S %z"), percent_encode(request.method),
                                     percent_encode(request.path, "/*"), response.status, response.body.size()));
  } catch (const Error& error) {
    log::error("Cannot write the log_access_file: {}", error.message());
  }
}

class Server {
 public:
  Server(const Dict& options, const Dict& settings)
      : options_(options),
        access_log_(settings.get("log_access_file")),
        most_per_address_(positive(settings, "thread_pool", 100)),
        http_(http_settings(settings), std::bind_front(&Server::handle, this)),
        listener_(net::listen_on(net::Address{str(settings.get("host", "0.0.0.0")), str(settings.at("port"))}),
                  std::bind_front(&Server::accept, this)) {
    child_ended_.on_signal(SIGCHLD);
  }

 private:
  struct Waiting {
    std::string address;
    host::Descriptor socket;
  };

  Response handle(const Request& request) const {
    Response response = route(options_, request);
    if (access_log_.truthy()) log_access(str(access_log_), request, response);
    return response;
  }

  void accept(host::Descriptor socket) {
    if (waiting_.size() >= kMostWaiting) waiting_.pop_front();
    waiting_.push_back({net::peer_address(socket), std::move(socket)});
    start_what_fits();
  }

  void start_what_fits() {
    for (auto next = waiting_.begin();
         next != waiting_.end() && children_.size() < kMostFullAddresses * most_per_address_;) {
      if (addresses_.count(next->address) >= most_per_address_) {
        ++next;
        continue;
      }
      const Waiting client = std::move(*next);
      next = waiting_.erase(next);
      start(client);
    }
  }

  // A child keeps only the standard streams, so the socket goes to it as its input.
  void start(const Waiting& client) {
    dup2(client.socket.get(), STDIN_FILENO);
    const pid_t child = run_in_child([&] {
      prctl(PR_SET_PDEATHSIG, SIGTERM);
      std::signal(SIGPIPE, SIG_IGN);
      http_.serve(host::Descriptor(STDIN_FILENO), client.address);
    });
    dup2(nothing_.get(), STDIN_FILENO);
    children_[child] = addresses_.insert(client.address);
  }

  void collect_children() {
    for (const pid_t child : reap_children()) {
      if (const auto ended = children_.extract(child)) addresses_.erase(ended.mapped());
    }
    start_what_fits();
  }

  const Dict& options_;
  const Value access_log_;
  const size_t most_per_address_;
  const host::Descriptor nothing_ = host::open_file("/dev/null", O_RDONLY);
  Http http_;
  net::Listener listener_;
  std::list<Waiting> waiting_;
  std::multiset<std::string> addresses_;  // One for each child.
  std::map<pid_t, std::multiset<std::string>::iterator> children_;
  net::Watcher child_ended_{[this] { collect_children(); }};
};

}  // namespace

int run_api(Dict options, const std::function<void()>& when_ready) {
  const Value settings = options.get("rest_cherrypy");
  if (!settings.is_dict() || !settings.as_dict().contains("port")) {
    fail(Fault::Config, "The master's config needs a 'rest_cherrypy' with a 'port'{}",
         options.contains("rest_tornado") ? ". Brine does not support 'rest_tornado'" : "");
  }
  // The port and the key may need root. Nothing after them does.
  Server server(options, settings.as_dict());
  for (const Value& file : {options.at("log_file"), settings.as_dict().get("log_access_file")}) {
    if (file.truthy()) give_log_to_user(options, str(file));
  }
  become_user(options);
  when_ready();
  net::run_loop();
  return 0;
}

}  // namespace brine::api
