#include "roots/git/ssh_transport.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>
#include <cstring>

#include "host/files.h"
#include "host/socket.h"
#include "host/url.h"

namespace brine::git {
namespace {

Strings command_for(const Remote& remote) {
  const std::string& url = remote.url();
  const Url parts = Url::parse(url);
  const Partition short_form = partition(url, contains(url, "]:") ? "]:" : ":");
  std::string host = replace_all(short_form.before, "[", "");
  std::string_view path = short_form.after;
  if (!parts.scheme.empty()) {
    host = fmt::format("ssh://{}{}{}", parts.credentials, parts.credentials.empty() ? "" : "@", parts.host_and_port);
    path = parts.path.starts_with("/~") ? parts.path.substr(1) : parts.path;
  }
  if (path.starts_with('-')) fail(Fault::Command, "its path looks like an option");
  Strings words{"ssh", "-T", "-oStrictHostKeyChecking=yes", "-oPreferredAuthentications=publickey"};
  if (!remote.text("privkey").empty())
    words.insert(words.end(), {"-oIdentitiesOnly=yes", "-i", remote.text("privkey")});
  if (remote.text("passphrase").empty()) words.emplace_back("-oBatchMode=yes");
  // Servers that offer no shell expect the quotes.
  words.insert(words.end(), {"--", host, fmt::format("git-upload-pack '{}'", replace_all(path, "'", R"('\'')"))});
  return words;
}

// It reaches `ssh` through the environment, and never the disk or a command line.
void offer_passphrase(const Remote& remote) {
  const std::string helper = remote.folder() + "/askpass";
  host::write_file(helper, "#!/bin/sh\nexec printenv BRINE_PASSPHRASE\n", {.mode = 0700});
  setenv("SSH_ASKPASS", helper.c_str(), 1);
  setenv("SSH_ASKPASS_REQUIRE", "force", 1);
  setenv("BRINE_PASSPHRASE", remote.text("passphrase").c_str(), 1);
}

int note_errno() {
  libgit2().git_error_set_str(GIT_ERROR_NET, std::strerror(errno));
  return -1;
}

}  // namespace

host::Descriptor memory_file() {
  return host::Descriptor(host::check(memfd_create("report", MFD_CLOEXEC), "memfd_create"));
}

std::string contents_of(const host::Descriptor& file) {
  std::string text(4096, '\0');
  text.resize(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), 0), 0));
  return text;
}

SshTransport::SshTransport(const Remote& remote) : git_smart_subtransport{}, git_smart_subtransport_stream{} {
  Strings words = command_for(remote);
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  if (!remote.text("passphrase").empty()) offer_passphrase(remote);
  auto [ours, theirs] = host::socket_pair(SOCK_STREAM);
  socket_ = std::move(ours);
  if (host::check(fork(), "fork") != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) dup2(theirs.get(), stream);
  dup2(errors_.get(), STDERR_FILENO);
  execvp(argv[0], argv.data());
  dprintf(STDERR_FILENO, "cannot run ssh: %s", std::strerror(errno));
  _exit(1);
}

int SshTransport::open(git_transport** out, git_remote* owner) {
  using Stream = git_smart_subtransport_stream;
  subtransport = this;
  action = [](Stream** stream, git_smart_subtransport* self, const char*, git_smart_service_t) {
    *stream = static_cast<SshTransport*>(self);
    return 0;
  };
  close = [](git_smart_subtransport*) { return 0; };
  git_smart_subtransport::free = [](git_smart_subtransport*) {};
  Stream::free = [](Stream*) {};
  read = [](Stream* self, char* buffer, size_t size, size_t* count) {
    const ssize_t got = recv(static_cast<SshTransport*>(self)->socket_.get(), buffer, size, 0);
    *count = std::max<ssize_t>(got, 0);
    return got < 0 ? note_errno() : 0;
  };
  write = [](Stream* self, const char* buffer, size_t size) {
    const ssize_t sent = send(static_cast<SshTransport*>(self)->socket_.get(), buffer, size, MSG_NOSIGNAL);
    return std::cmp_equal(sent, size) ? 0 : note_errno();
  };
  definition_.param = this;
  definition_.callback = [](git_smart_subtransport** made, git_transport*, void* self) {
    *made = static_cast<SshTransport*>(self);
    return 0;
  };
  return libgit2().git_transport_smart(out, owner, &definition_);
}

std::string SshTransport::complaint() const {
  const std::string text = contents_of(errors_);
  return join(split_words(text), " ");
}

}  // namespace brine::git
