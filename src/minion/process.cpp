#include "minion/process.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/log_outlet.h"
#include "base/one_of.h"
#include "base/secrets.h"
#include "base/time.h"
#include "codec/json.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/daemon.h"

namespace brine {
namespace {

log::Level level_of(const Value& name) {
  const std::optional<log::Level> level = log::parse_level(str(name));
  if (!level) fail(Fault::Config, "invalid log level: {}", repr(name));
  return *level;
}

// Brine has one logger, which stands for all of Salt's. So it lets through what any of those would.
log::Level granular_floor(const Dict& levels) {
  log::Level floor = levels.contains("salt") ? log::Level::Quiet : log::Level::All;
  for (const auto& [logger, level] : levels) {
    if (logger == "salt" || str(logger).starts_with("salt.")) floor = std::min(floor, level_of(level));
  }
  return floor;
}

std::string logstash_record(const Dict& settings, log::Level level, std::string_view message) {
  utsname system{};
  uname(&system);
  const Value type = settings.get("msg_type", "logstash"), tags = List{"salt"};
  Dict record{{"@timestamp", format_time(Clock::now(), "%Y-%m-%dT%H:%M:%S.%f", Zone::Utc).substr(0, 23) + "Z"}};
  const Dict fields{{"levelname", log::name_of(level)},
                    {"logger", "brine"},
                    {"process", getpid()},
                    {"processName", program_invocation_short_name}};
  if (settings.get("version").truthy()) {
    record.update({{"@version", 1}, {"host", system.nodename}, {"message", message}, {"tags", tags}, {"type", type}});
    record.update(fields);
  } else {
    record.update({{"@fields", fields},
                   {"@message", message},
                   {"@source", fmt::format("{}://{}/logstash", type, system.nodename)},
                   {"@source_host", system.nodename},
                   {"@source_path", "logstash"},
                   {"@tags", tags},
                   {"@type", type}});
  }
  return json::dump(record);
}

void start_logstash(const Value& handler, const Value& usual_level, log::Level floor) {
  if (!handler.is_dict() || !handler.as_dict().get("host").truthy() || !handler.as_dict().get("port").truthy())
    fail(Fault::Config, "The option 'logstash_udp_handler' needs a host and a port");
  const Dict& settings = handler.as_dict();
  log::set_extra_outlet({log::Outlet::Kind::Udp, str(settings.at("host")), str(settings.at("port")),
                         std::max(level_of(settings.get("log_level", usual_level)), floor),
                         std::bind_front(logstash_record, settings)});
}

}  // namespace

void start_logging(const Dict& options) {
  masks_secrets() = options.get("mask_secrets", true).truthy();
  const auto text = [&](std::string_view key) { return str(options.get(key)); };
  const Dict granular = entries_in(options.get("log_granular_levels"), "log_granular_levels");
  const log::Level floor = granular_floor(granular), console = level_of(options.get("log_level"));
  log::set_console({std::max(console, floor), text("log_fmt_console"), text("log_datefmt")});
  // -l debug can show secrets, so it does not carry over to the file or to Logstash unless that is asked for.
  const Value file_level = options.get("log_level_logfile");
  log::set_file({std::max(file_level.is_none() ? log::Level::Warning : level_of(file_level), floor),
                 text("log_fmt_logfile"), text("log_datefmt_logfile")},
                text("log_file"));
  log::set_rotation(parse_int(text("log_rotate_max_bytes")).value_or(0),
                    parse_int(text("log_rotate_backup_count")).value_or(0));
  if (const Value handler = options.get("logstash_udp_handler"); handler.truthy())
    start_logstash(handler, console < log::Level::Info ? "info" : options.get("log_level"), floor);
  if (!is_one_of(text("__cli"), {"salt-master", "salt-minion", "salt-api"})) return;
  log::indent_on_console();
  log::resolve_outlets();
  for (const auto& [logger, level] : granular) {
    if (logger != "salt")
      log::warning("Brine has only one logger, so log_granular_levels cannot single out {}", repr(logger));
  }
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

pid_t run_in_child(const std::function<void()>& work, Apart apart) {
  if (const pid_t child = host::check(fork(), "fork")) return child;
  for (const int number : {SIGTERM, SIGINT, SIGCHLD}) std::signal(number, SIG_DFL);
  apart == Apart::Session ? setsid() : setpgid(0, 0);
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
