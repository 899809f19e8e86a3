#include "ssh/login.h"

#include <sys/mman.h>
#include <sys/un.h>

#include <cstdio>

#include "base/digest.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/words.h"
#include "net/message.h"

namespace brine::ssh {
namespace {

constexpr const char* kSecretsVariable = "BRINE_SSH_SECRETS";
constexpr int kSecondsToKeepConnections = 60;

// Its input is the key. A last line that lacks its newline is ended first.
constexpr std::string_view kAddKey =
    R"(umask 077; read -r key; cd && mkdir -p .ssh && cd .ssh && touch authorized_keys && { grep -qxF -e "$key" authorized_keys || )"
    R"sh({ { [ -z "$(tail -c 1 authorized_keys)" ] || echo; echo "$key"; } >> authorized_keys; }; })sh";

std::string key_of(const Target& target) {
  return target["priv"] == "agent-forwarding" ? "" : path::expand_user(target.text("priv"));
}

Strings set(std::string_view name, const Value& value) { return {"-o", fmt::format("{}={}", name, value)}; }
std::string quoted_path(const std::string& path) { return '"' + replace_all(path, "%", "%%") + '"'; }

Strings host_key_options(const Dict& options) {
  const bool forgets = options.get("no_host_keys").truthy();
  const Value file = forgets ? "/dev/null" : options.get("known_hosts_file");
  return words_if(forgets || options.get("ignore_host_keys").truthy(), set("StrictHostKeyChecking", "no")) +
         words_if(file.truthy(), set("UserKnownHostsFile", quoted_path(str(file))));
}

// Of two values for one of ssh's options, the first counts.
Strings options_for(const Dict& options, const Target& target) {
  Strings words = set("KbdInteractiveAuthentication", "no") + set("GSSAPIAuthentication", "no") +
                  set("PasswordAuthentication", target["passwd"].truthy() ? "yes" : "no") +
                  set("ConnectTimeout", target["timeout"]) + host_key_options(options) +
                  words_if(target["identities_only"].truthy(), set("IdentitiesOnly", "yes"));
  if (target["keepalive"].truthy())
    words += set("ServerAliveInterval", target["keepalive_interval"]) +
             set("ServerAliveCountMax", target["keepalive_count_max"]);
  for (const auto& [option, value] : {std::pair{"-p", target.text("port")},
                                      {"-l", target.text("user")},
                                      {"-i", key_of(target)},
                                      {"-F", target.text("config_file")}})
    words += words_if(!value.empty(), {option, value});
  for (const std::string& forward : comma_list(target["remote_port_forwards"])) words += {"-R", forward};
  for (const std::string& option : to_strings(target["ssh_options"])) words += {"-o", option};
  return words;
}

// A handshake takes longer than most jobs, so the connection stays for the next. Its socket is named for all that went
// into it, so that one which was made without checking the host's key never serves a call that wants it checked.
Strings reuse_options(const Dict& options, const Target& target, const Strings& argv) {
  constexpr size_t kSuffixOfSsh = 17;
  const Value seconds = options.get("ssh_control_persist", kSecondsToKeepConnections);
  const std::string folder = path::join(str(options.at("cachedir")), "ssh");
  const std::string name =
      hex_digest("sha256", shell::join(argv + Strings{target.id, target.text("host")})).substr(0, 16);
  const std::string socket = path::join(folder, name);
  if (!seconds.truthy() || target["remote_port_forwards"].truthy() ||
      socket.size() + kSuffixOfSsh >= sizeof(sockaddr_un::sun_path))
    return {};
  host::make_directories(path::dirname(folder));
  host::make_directories(folder, 0700);
  const struct stat info = host::lstat_of(folder).value();
  if (info.st_uid != geteuid() || (info.st_mode & (S_IRWXG | S_IRWXO)) != 0) return {};
  return set("ControlMaster", "auto") + set("ControlPath", quoted_path(socket)) + set("ControlPersist", seconds);
}

}  // namespace

Login::Login(const Dict& options, const Target& target) : host_(target.text("host")), key_(key_of(target)) {
  if (target["winrm"].truthy()) fail(Fault::Unsupported, "Brine does not support 'winrm'");
  base_.argv = Strings{"ssh", "-e", "none"} + options_for(options, target);
  base_.argv += reuse_options(options, target, base_.argv);
  if (!target["passwd"].truthy() && !target["priv_passwd"].truthy()) {
    base_.argv += set("BatchMode", "yes");
    return;
  }
  // In memory, where only this user can read them, and neither among the arguments nor in the environment.
  secrets_ = host::Descriptor(host::check(memfd_create("secrets", MFD_CLOEXEC), "memfd_create"));
  host::write_fully(secrets_, net::pack(List{target.text("passwd"), target.text("priv_passwd")}), "secrets");
  base_.argv += set("NumberOfPasswordPrompts", 1);
  base_.env = {{"SSH_ASKPASS", host::read_link("/proc/self/exe")},
               {"SSH_ASKPASS_REQUIRE", "force"},
               {kSecretsVariable, fmt::format("/proc/{}/fd/{}", getpid(), secrets_.get())}};
}

host::Command Login::command(const std::string& line, bool on_terminal) const {
  host::Command command = base_;
  command.argv += {on_terminal ? "-tt" : "-T", "--", host_, line};
  return command;
}

host::Finished Login::run(const std::string& line, std::optional<std::string> input) const {
  host::Command ssh = command(line);
  ssh.input = std::move(input);
  return host::run(ssh);
}

host::Finished Login::deploy_key() const {
  if (key_.empty()) fail(Fault::Config, "There is no key to deploy, as 'priv' names none");
  return run(shell::join({"/bin/sh", "-c", std::string(kAddKey)}),
             fmt::format("{}\n", trim(host::read_file(key_ + ".pub"))));
}

void make_key(const Target& target) {
  const std::string key = key_of(target);
  if (!key.ends_with("/ssh/salt-ssh.rsa") || host::exists(key)) return;
  host::make_directories(path::dirname(key), 0700);
  const host::Finished done = host::run({{"ssh-keygen", "-q", "-t", "rsa", "-N", "", "-f", key}});
  if (done.status != 0) fail(Fault::Config, "Cannot make the key {}: {}", key, trim(done.err));
}

// Any other question, such as whether to trust a host's key, is declined.
std::optional<int> answer_prompt(std::string_view prompt) {
  const char* const file = std::getenv(kSecretsVariable);
  if (!file) return std::nullopt;
  const bool wants_passphrase = prompt.starts_with("Enter passphrase");
  const std::optional<std::string> packed = host::try_read_file(file);
  if (!packed || (!wants_passphrase && !trim(prompt).ends_with("'s password:"))) return 1;
  const std::string secret = str(net::unpack(*packed).as_list().at(wants_passphrase ? 1 : 0));
  return std::puts(secret.c_str()) < 0 ? 1 : 0;
}

}  // namespace brine::ssh
