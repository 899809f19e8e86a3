#include "minion/process.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/log.h"
#include "base/secrets.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"

namespace brine {
namespace {

log::Level level_of(const Value& name) {
  const std::optional<log::Level> level = log::parse_level(str(name));
  if (!level) fail(Fault::Config, "invalid log level: {}", repr(name));
  return *level;
}

}  // namespace

void start_logging(const Dict& options) {
  masks_secrets() = options.get("mask_secrets", true).truthy();
  const auto text = [&](std::string_view key) { return str(options.get(key)); };
  log::set_console({level_of(options.get("log_level")), text("log_fmt_console"), text("log_datefmt")});
  // -l debug can show secrets, so it does not carry over to the file unless that is asked for.
  const Value file_level = options.get("log_level_logfile");
  log::set_file({file_level.is_none() ? log::Level::Warning : level_of(file_level), text("log_fmt_logfile"),
                 text("log_datefmt_logfile")},
                text("log_file"));
}

void become_user(Dict& options) {
  const std::string name = str(options.get("user"));
  if (name == "root" && geteuid() == 0) return;
  const std::optional<host::User> user = name == "root" ? host::user_with_id(geteuid()) : host::user_named(name);
  if (!user) fail(Fault::Config, "User not found: \"{}\"", name);
  options.set("user", user->name);
  if (user->uid == geteuid()) return;
  if (initgroups(name.c_str(), user->gid) != 0 || setgid(user->gid) != 0 || setuid(user->uid) != 0) {
    fail(Fault::Config, "Salt configured to run as user \"{}\" but unable to switch.", name);
  }
  setenv("HOME", user->home.c_str(), 1);
  setenv("SHELL", user->shell.c_str(), 1);
  for (const char* variable : {"USER", "LOGNAME"}) setenv(variable, name.c_str(), 1);
}

void give_log_to_user(const Dict& options, const std::string& log) {
  const std::optional<host::User> user = geteuid() == 0 ? host::user_named(str(options.at("user"))) : std::nullopt;
  if (!user || user->uid == 0 || !path::is_absolute(log)) return;
  host::make_directories(path::dirname(log), 0755);
  host::check(fchown(host::open_file(log, O_WRONLY | O_CREAT | O_NOFOLLOW, 0640).get(), user->uid, user->gid), log);
}

pid_t run_in_child(const std::function<void()>& work) {
  if (const pid_t child = host::check(fork(), "fork")) return child;
  for (const int number : {SIGTERM, SIGINT, SIGCHLD}) std::signal(number, SIG_DFL);
  setsid();
  close_range(STDERR_FILENO + 1, ~0U, 0);
  try {
    work();
  } catch (const std::exception& error) {
    log::error("{}", error.what());
  }
  std::fflush(nullptr);
  _exit(0);
}

std::vector<pid_t> reap_children() {
  std::vector<pid_t> ended;
  for (pid_t child = 0; (child = waitpid(-1, nullptr, WNOHANG)) > 0;) ended.push_back(child);
  return ended;
}

}  // namespace brine
