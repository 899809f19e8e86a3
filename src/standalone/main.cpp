// The agent: one job, on a machine that brine-ssh or docker.call has sent it to. Its master is its standard input and
// output, and it starts in the folder where it is kept. See agent/visit.h.
#include <fcntl.h>
#include <sys/mman.h>

#include <csignal>
#include <ctime>

#include "agent/channel.h"
#include "agent/testimony.h"
#include "base/log_control.h"
#include "base/secrets.h"
#include "config/config_files.h"
#include "config/options.h"
#include "engine/run_lock.h"
#include "fleet/answers.h"
#include "fleet/file_requests.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"
#include "minion/job.h"
#include "minion/process.h"
#include "minion/remote_job.h"
#include "python/interpreter.h"
#include "standalone/standalone.h"

namespace brine::standalone {
namespace {

constexpr std::time_t kSecondsToKeepOthers = std::time_t{7} * 24 * 3600;

// Parallel states are processes that share the one channel, so they take turns. A lock of this kind is not inherited.
class Turn {
 public:
  explicit Turn(const host::Descriptor& file) : file_(file) { TEMP_FAILURE_RETRY(lockf(file_.get(), F_LOCK, 0)); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { TEMP_FAILURE_RETRY(lockf(file_.get(), F_ULOCK, 0)); }

 private:
  const host::Descriptor& file_;
};

class Line {
 public:
  // The standard descriptors are put out of the way of the site's code, and of the programs that it runs.
  Line()
      : channel_(spare_copy(STDIN_FILENO), spare_copy(STDOUT_FILENO)),
        lock_(host::check(memfd_create("turns", MFD_CLOEXEC), "memfd_create")) {
    const host::Descriptor null = host::open_file("/dev/null", O_RDWR);
    for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.get(), number);
    channel_.write(agent::kReady);
  }

  Dict receive_job() { return net::unpack(channel_.receive().body).as_dict(); }

  void tell(const net::Message& message) {
    const Turn turn(lock_);
    channel_.send(message);
  }

  Value ask(const net::Message& request) {
    const Turn turn(lock_);
    try {
      channel_.send(request);
      return fleet::open_answer(channel_.receive());
    } catch (const net::BrokenConnection& error) {
      fail(Fault::Command, "The master is out of reach: {}", error.message());
    }
  }

 private:
  static host::Descriptor spare_copy(int number) {
    return host::Descriptor(host::check(fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "fcntl"));
  }

  agent::Channel channel_;
  host::Descriptor lock_;
};

class Sender : public Master {
 public:
  Sender(Line& line, Dict answers) : line_(line), answers_(std::move(answers)) {}

  Value ask(std::string_view operation, Dict fields, const Value& data) override {
    if (const Value* known = answers_.find(operation)) return deep_copy(*known);
    fields.set("op", operation);
    net::Message request{std::move(fields), net::pack(data)};
    Value answer = line_.ask(request);
    if (!fleet::is_file_request(request) || answer != agent::kWantsTestimony) return answer;
    request.body = net::pack(witness_.testimony(grains));
    return line_.ask(request);
  }

  Value grains = Dict();

 private:
  agent::Witness witness_;
  Line& line_;
  Dict answers_;
};

bool is_own_group(gid_t gid) {
  const std::optional<host::Group> group = host::group_with_id(gid);
  const std::optional<host::User> user = host::user_with_id(geteuid());
  return gid == 0 || (group && user && group->name == user->name && group->members.empty());
}

// Whoever can rename a folder on the way here could put other files in the place of those that were fetched.
void check_folders_above(std::string folder) {
  while (folder != "/") {
    folder = path::dirname(folder);
    const struct stat info = host::stat_of(folder).value();
    const bool is_shared =
        (info.st_mode & S_IWOTH) != 0 || ((info.st_mode & S_IWGRP) != 0 && !is_own_group(info.st_gid));
    if ((info.st_uid != 0 && info.st_uid != geteuid()) || (is_shared && (info.st_mode & S_ISVTX) == 0))
      fail(Fault::Config, "Other users can change {}, so the agent cannot be kept below it", folder);
  }
}

// On its first run. Then it also clears away the other versions, except those that another master may still be using.
void finish_installing(Line& line, const std::string& home) {
  const std::string package = python::package_folder(), staging = fmt::format("{}.{}", package, getpid());
  if (host::exists(package)) return;
  const Value files = line.ask({{{"op", "python_package"}}});
  for (const auto& [name, contents] : files.as_dict()) {
    const std::string file = path::join(staging, str(name));
    host::make_directories(path::dirname(file));
    host::write_file(file, contents.as_str());
  }
  if (rename(staging.c_str(), package.c_str()) != 0) host::remove_all(staging);
  for (const std::string& program : host::glob(path::join(home, "*/bin/brine"))) {
    const std::optional<struct stat> info = host::stat_of(program);
    if (info && std::time(nullptr) - info->st_mtime > kSecondsToKeepOthers)
      host::remove_all(path::dirname(path::dirname(program)));
  }
}

// As in salt-ssh, the config of a minion that is installed here has no say.
Dict options_for(const Dict& job, const std::string& home) {
  Dict given{{"log_level_logfile", "quiet"}};
  given.update(job.at("options").as_dict());
  given.update({{"root_dir", path::join(home, "running_data")}, {"__cli", "salt-ssh"}});
  Dict options = load_minion_config(path::join(home, "minion"), given, {});
  start_logging(options);
  refuse_unsupported_options(options);
  return options;
}

Result perform(Line& line, const Dict& job, const std::string& home) {
  check_folders_above(home);
  finish_installing(line, home);
  const char* const own_folder = std::getenv("HOME");
  if (!own_folder || chdir(own_folder) != 0) host::check(chdir("/"), "/");
  if (!job.get("umask").is_none()) umask(job.at("umask").as_int());
  auto sender = std::make_unique<Sender>(line, job.get("answers", Dict()).as_dict());
  Value& grains = sender->grains;
  // Never freed, as the process ends with it.
  static Job& work = *new Job(options_for(job, home), std::move(sender));
  grains = work.context().grains;
  work.context().memo.get<CurrentJob>().id = str(job.at("jid"));
  Result result = run_calls(work.context(), job, {});
  work.finish();
  return result;
}

net::Message return_of(const Result& result) {
  return {{{"op", "return"}, {"retcode", result.retcode}, {"out", result.outputter}},
          net::pack(result.is_unmask_asked ? result.unmasked : result.returned)};
}

void run() {
  std::signal(SIGPIPE, SIG_IGN);
  keep_to_own_name_services();
  const std::string home = path::absolute(".");
  Line line;
  const log::Diversion to_master([&](log::Level level, std::string_view text) {
    try {
      line.tell({{{"op", "log"}, {"level", static_cast<int>(level)}}, for_output(text)});
      return true;
    } catch (const net::BrokenConnection&) {
      return false;
    }
  });
  const Dict job = line.receive_job();
  net::Message returned;
  try {
    returned = return_of(perform(line, job, home));
  } catch (const Error& error) {
    returned = return_of({for_output("ERROR: " + error.describe()), 1});
  }
  if (job.get("wipe").truthy()) host::remove_all(home);
  line.tell(returned);
}

}  // namespace
}  // namespace brine::standalone

int main() {
  try {
    brine::standalone::run();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
