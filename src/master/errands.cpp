// The inside of a worker that works for the master or its users. The gate has been passed by then.
#include <fcntl.h>

#include <cmath>

#include "base/log.h"
#include "base/time.h"
#include "fleet/answers.h"
#include "host/files.h"
#include "master/gate.h"
#include "master/nursery.h"
#include "master/passwords.h"
#include "minion/runner_job.h"

namespace brine::master {
namespace {

constexpr double kRefusalSeconds = 1;

// None if it is refused. That takes a while, which slows guessing and hides the reason.
Value check_login(const Dict& options, const net::Message& request) {
  const double start = net::now();
  const std::string eauth = request.text("eauth"), user = request.text("username");
  try {
    if (const std::optional<Strings> groups = authenticate(options, eauth, user, request.text("password"))) {
      Dict login{{"name", user}, {"eauth", eauth}};
      if (!groups->empty()) login.set("groups", Value::list_of(*groups));
      if (!rules_of_login(options, login).empty()) return login;
      log::warning("The password of {} is right, but 'external_auth' grants that user nothing", user);
    }
  } catch (const Error& error) {
    log::error("Cannot check a password: {}", error.message());
  }
  sleep_seconds(std::max(start + kRefusalSeconds - net::now(), 0.0));
  return {};
}

Value perform(const Dict& options, const net::Message& request) {
  if (request.is("login")) return check_login(options, request);
  if (request.is("run")) return run_and_report(options, request.dict("job"), request.head.get("is_async").truthy());
  react(options, request);
  return true;
}

}  // namespace

void run_errand(const Dict& options) {
  try {
    net::Stream master(host::Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)));
    dup2(host::open_file("/dev/null", O_RDONLY).get(), STDIN_FILENO);
    master.send({{{"pid", getpid()}}});
    master.send(fleet::answer_with(perform(options, master.wait(INFINITY).value())));
    master.wait_until_sent();
  } catch (const net::BrokenConnection& error) {
    log::info("A worker has lost its master: {}", error.message());
  }
}

}  // namespace brine::master
