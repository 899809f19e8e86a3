#include "agent/visit.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>

#include "agent/channel.h"
#include "base/log.h"
#include "base/regex.h"
#include "base/shell.h"
#include "fleet/answers.h"
#include "host/files.h"

namespace brine::agent {
namespace {

// What a login may print before the agent starts.
constexpr size_t kMostPreamble = 1 << 20;
constexpr std::string_view kPasswordPrompt = "<brine:password>";

// For any POSIX shell. It becomes one line, and has no exclamation mark, as it may pass through csh on its way.
// The folder is checked after entering it, so that it cannot be swapped in between. The agent checks those above it.
constexpr std::string_view kBootstrap = R"sh(
quit() { echo "$*"; exit 1; };
if [ -t 0 ]; then stty raw -echo; fi;
uid=$(id -u);
if [ -n "$below" ]; then home=$below/brine-ssh-$uid;
elif [ "$uid" = 0 ]; then home=/var/cache/brine-ssh;
else home=$HOME/.cache/brine-ssh; fi;
[ -d "$home" ] || { [ -z "$needs_folder" ] && (umask 022; mkdir -p -m 700 "$home"); } || [ -d "$home" ] || exit 1;
[ -L "$home" ] && quit "$home must not be a link";
cd -P "$home" && [ -O . ] && case $(ls -ld .) in drwx--[-S]---*) ;; *) false;; esac ||
  quit "$home must be a folder that only its user can enter";
program=$hash/bin/brine;
[ -x "$program" ] || {
  printf "<%s:send %s>" brine "$(uname -m)";
  read -r size && mkdir -p "$hash/bin" && head -c "$size" > "$program.$$" && [ $(wc -c < "$program.$$") -eq "$size" ] &&
    chmod 700 "$program.$$" && mv -f "$program.$$" "$program" || { rm -f "$program.$$"; quit "cannot write to $home"; };
};
exec "./$program"
)sh";

Strings words_for(const Payload& payload, const Route& route) {
  std::string script = fmt::format("exec 2>&1; hash={}; below={}; needs_folder={};", payload.hash(),
                                   shell::quote(route.folder), route.needs_folder ? "1" : "");
  if (!route.search_path.empty()) script += fmt::format(R"( export PATH="{}";)", route.search_path);
  for (const std::string_view line : split_lines(trim(kBootstrap))) script.append(" ").append(trim(line));
  if (!route.sudo) return {"/bin/sh", "-c", script};
  Strings words = {"/bin/sh", "-c", R"(exec "$@" 2>&1)", "sh", "sudo", "-H"};
  if (!route.sudo->user.empty()) words.push_back("--user=" + route.sudo->user);
  const Strings asking =
      route.sudo->password.empty() ? Strings{"-n"} : Strings{"-S", "-p", std::string(kPasswordPrompt)};
  words.insert(words.end(), asking.begin(), asking.end());
  words.insert(words.end(), {"--", "/bin/sh", "-c", script});
  return words;
}

std::vector<char*> pointers_to(Strings& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// A program whose input and output are a channel. What it says on its standard error is kept for its end.
class Conversation {
 public:
  explicit Conversation(host::Command command)
      : errors_(host::check(memfd_create("errors", MFD_CLOEXEC), "memfd_create")) {
    auto [ours, theirs] = host::socket_pair(SOCK_STREAM);
    command.env.merge(host::environment());
    Strings variables;
    for (const auto& [name, value] : command.env) variables.push_back(fmt::format("{}={}", name, value));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors_.get(), STDERR_FILENO);
    errno = posix_spawnp(&pid_, command.argv.at(0).c_str(), &actions, nullptr, pointers_to(command.argv).data(),
                         pointers_to(variables).data());
    posix_spawn_file_actions_destroy(&actions);
    if (errno != 0) fail_errno(command.argv[0]);
    channel.emplace(std::move(ours));
  }
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  ~Conversation() {
    if (channel) hang_up();
  }

  host::Finished finish() {
    host::Finished done{.pid = pid_, .out = std::move(channel->unread)};
    done.status = hang_up();
    lseek(errors_.get(), 0, SEEK_SET);
    done.err.resize(kMostPreamble);
    done.err.resize(host::read_fully(errors_, done.err.data(), done.err.size(), "standard error"));
    return done;
  }

  std::optional<Channel> channel;

 private:
  int hang_up() {
    channel.reset();
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

  host::Descriptor errors_;
  pid_t pid_ = 0;
};

// Gives the shell what it asks for, until the agent has started.
void start_agent(Channel& channel, const Payload& payload, const Route& route) {
  const Regex cue(R"(<brine:(ready|password|send ([\w-]*))>)", 0, Regex::Subject::Bytes);
  for (bool has_given_password = false;;) {
    const std::optional<Regex::Match> found = cue.search(channel.unread);
    if (!found) {
      if (channel.unread.size() > kMostPreamble) throw net::BrokenConnection("the target's shell talks without end");
      channel.read_more();
      continue;
    }
    const std::string asked(found->group(0)), machine(found->group(2));
    channel.unread.erase(0, found->end);
    if (asked == kReady) return;
    if (asked != kPasswordPrompt) {
      const std::string program = payload.program_for(machine);
      channel.write(fmt::format("{}\n", program.size()));
      channel.write(program);
    } else if (!route.sudo || std::exchange(has_given_password, true)) {
      fail(Fault::Command, "sudo did not accept the password");
    } else {
      channel.write(route.sudo->password + '\n');
    }
  }
}

Returned serve(Channel& channel, const Payload& payload, const Value& minion, const Answerer& answer) {
  for (;;) {
    const net::Message request = channel.receive();
    if (request.is("return"))
      return {net::unpack(request.body), static_cast<int>(request.integer("retcode")), request.text("out")};
    if (request.is("log")) {
      const auto level = static_cast<log::Level>(
          std::clamp<int64_t>(request.integer("level"), 0, static_cast<int>(log::Level::Critical)));
      log::write(level, fmt::format("{}: {}", minion, without_controls(request.body)));
      continue;
    }
    net::Message reply;
    try {
      reply = fleet::answer_with(request.is("python_package") ? payload.python_package() : answer(request));
    } catch (const Error& error) {
      reply = fleet::refusal(error.message());
    }
    channel.send(reply);
  }
}

}  // namespace

std::string without_controls(std::string_view text) {
  return Regex(R"([\x00-\x08\x0b-\x1f\x7f])", 0, Regex::Subject::Bytes).substitute(text, "?").text;
}

Returned visit(const Payload& payload, const Route& route, const Dict& job, const Answerer& answer) {
  Conversation shell(route.command(words_for(payload, route)));
  bool has_begun = false;
  try {
    start_agent(*shell.channel, payload, route);
    has_begun = true;
    shell.channel->send({{{"op", "job"}}, net::pack(job)});
    return serve(*shell.channel, payload, job.at("options").as_dict().at("id"), answer);
  } catch (const net::BrokenConnection& error) {
    throw NoReturn(has_begun ? "The job gave no return: " + error.message() : "The agent did not start", shell.finish(),
                   has_begun);
  }
}

}  // namespace brine::agent
