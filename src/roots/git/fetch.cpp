#include "roots/git/fetch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <ctime>
#include <deque>
#include <map>
#include <span>

#include "base/digest.h"
#include "base/inputs.h"
#include "base/log.h"
#include "base/secrets.h"
#include "host/path.h"
#include "host/tree.h"
#include "host/url.h"
#include "roots/git/library.h"
#include "roots/git/ssh_transport.h"
#include "value/order.h"

namespace brine::git {
namespace {

constexpr size_t kMostAtOnce = 6, kMostPacks = 50;
constexpr unsigned kMostSilentSeconds = 120;
constexpr time_t kRetrySeconds = 10;
// Longer than any job takes.
constexpr time_t kKeptSeconds = 86400;

std::string fault_path(const Remote& remote) { return remote.folder() + "/fault"; }

time_t age_of(const struct stat& info) { return std::time(nullptr) - info.st_mtime; }

// One fetch. It has its process to itself, and so frees nothing.
class Transfer {
 public:
  explicit Transfer(const Remote& remote) : remote_(remote), path_(remote.folder() + "/repository") {
    // It runs no hooks, so a local repository may be anyone's.
    git_.git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);
    git_.git_libgit2_opts(GIT_OPT_ENABLE_FSYNC_GITDIR, 1);
    if (const std::string bundle = remote.text("ca_bundle"); !bundle.empty())
      git_.check(git_.git_libgit2_opts(GIT_OPT_SET_SSL_CERT_LOCATIONS, bundle.c_str(), nullptr));
    remove_litter();
    git_.check(git_.git_repository_init(&repository_, path_.c_str(), /*is_bare=*/1));
  }

  // The new state: a tree and the name of a ref on each line.
  std::string run() {
    repack();
    download();
    Strings lines;
    for (const auto& [name, target] : refs()) {
      git_object *object = nullptr, *tree = nullptr;
      git_.check(git_.git_object_lookup(&object, repository_, &target, GIT_OBJECT_ANY));
      const int status = git_.git_object_peel(&tree, object, GIT_OBJECT_TREE);
      if (status == GIT_EINVALIDSPEC || status == GIT_EPEEL) continue;  // The tag of a single file.
      git_.check(status);
      lines.push_back(fmt::format("{} {}\n", git_.git_oid_tostr_s(git_.git_object_id(tree)), name));
    }
    return join(lines, "");
  }

 private:
  // What a fetch that was killed has left.
  void remove_litter() const {
    for (const host::TreeEntry& entry :
         host::is_directory(path_) ? host::list_tree(path_) : std::vector<host::TreeEntry>()) {
      if (entry.path.ends_with(".lock") || contains(entry.path, "/objects/pack/pack_git2_"))
        host::remove_all(entry.path);
    }
  }

  std::map<std::string, git_oid> refs() const {
    git_strarray names{};
    git_.check(git_.git_reference_list(&names, repository_));
    std::map<std::string, git_oid> targets;
    for (const char* name : std::span(names.strings, names.count))
      git_.check(git_.git_reference_name_to_id(&targets[name], repository_, name));
    return targets;
  }

  // Each fetch adds a pack, and every lookup searches them all.
  void repack() const {
    const Strings packs = host::glob(path_ + "/objects/pack/*.pack");
    if (packs.size() <= kMostPacks) return;
    git_packbuilder* builder = nullptr;
    git_revwalk* walk = nullptr;
    git_.check(git_.git_packbuilder_new(&builder, repository_));
    git_.check(git_.git_revwalk_new(&walk, repository_));
    git_.check(git_.git_revwalk_push_glob(walk, "refs/*"));
    git_.check(git_.git_packbuilder_insert_walk(builder, walk));
    for (const auto& [name, target] : refs())
      git_.check(git_.git_packbuilder_insert_recur(builder, &target, name.c_str()));
    git_.check(git_.git_packbuilder_write(builder, nullptr, 0, nullptr, nullptr));
    for (const std::string& pack : packs) {
      if (contains(path::basename(pack), git_.git_packbuilder_name(builder))) continue;
      for (const char* ending : {".idx", ".pack"}) host::remove_all(pack.substr(0, pack.rfind('.')) + ending);
    }
  }

  void download() {
    git_fetch_options options = GIT_FETCH_OPTIONS_INIT;
    options.prune = GIT_FETCH_PRUNE;
    options.update_fetchhead = 0;
    options.download_tags = GIT_REMOTE_DOWNLOAD_TAGS_NONE;  // They come by the refspecs, so that one can move.
    const std::string proxy = remote_.text("proxy");
    if (!proxy.empty()) options.proxy_opts = {GIT_PROXY_OPTIONS_VERSION, GIT_PROXY_SPECIFIED, proxy.c_str()};
    git_remote_callbacks& callbacks = options.callbacks;
    callbacks.payload = this;
    callbacks.credentials = give_credentials;
    callbacks.sideband_progress = [](const char*, int, void*) { return keep_waiting(); };
    callbacks.transfer_progress = [](const git_indexer_progress*, void*) { return keep_waiting(); };
    callbacks.update_tips = [](const char*, const git_oid*, const git_oid*, void*) { return keep_waiting(); };
    callbacks.certificate_check = [](git_cert*, int, const char*, void* self) {
      keep_waiting();
      return static_cast<Transfer*>(self)->remote_.setting("ssl_verify").truthy() ? int{GIT_PASSTHROUGH} : 0;
    };
    if (remote_.is_ssh()) {
      ssh_.emplace(remote_);
      callbacks.transport = [](git_transport** out, git_remote* owner, void* self) {
        return static_cast<Transfer*>(self)->ssh_.value().open(out, owner);
      };
    }
    Strings refspecs = to_strings(remote_.setting("refspecs"));
    std::vector<char*> pointers;
    for (std::string& refspec : refspecs) pointers.push_back(refspec.data());
    const git_strarray wanted{pointers.data(), pointers.size()};
    git_remote* origin = nullptr;
    git_.check(git_.git_remote_create_anonymous(&origin, repository_, remote_.url().c_str()));
    // libgit2 has no time limits of its own.
    const bool is_local = !remote_.is_ssh() && Url::parse(remote_.url()).host_and_port.empty();
    if (!is_local) alarm(static_cast<unsigned>(std::ceil(remote_.setting("connect_timeout").as_float())));
    const int status = git_.git_remote_fetch(origin, &wanted, &options, nullptr);
    alarm(0);
    if (status < 0 && ssh_ && !ssh_->complaint().empty()) fail(Fault::Command, "{}", ssh_->complaint());
    git_.check(status);
  }

  static int keep_waiting() {
    alarm(kMostSilentSeconds);
    return 0;
  }

  // Once, and not to another host that the first has redirected to.
  static int give_credentials(git_credential** out, const char* url, const char* /*user*/, unsigned /*kinds*/,
                              void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    const Remote& remote = transfer.remote_;
    const char* const fault = remote.text("password").empty() ? "it asks for a user and a password"
                              : Url::parse(url).host() != Url::parse(remote.url()).host()
                                  ? "it redirects to another host"
                              : std::exchange(transfer.has_given_password_, true) ? "it refuses the password"
                                                                                  : nullptr;
    if (!fault) {
      return transfer.git_.git_credential_userpass_plaintext_new(out, remote.text("user").c_str(),
                                                                 remote.text("password").c_str());
    }
    transfer.git_.git_error_set_str(GIT_ERROR_NET, fault);
    return GIT_EAUTH;
  }

  const Library& git_ = libgit2();
  const Remote& remote_;
  std::string path_;
  git_repository* repository_ = nullptr;
  std::optional<SshTransport> ssh_;
  bool has_given_password_ = false;
};

// A job that is under way can still read the earlier state, whose age counts from now.
void put_in_service(const Remote& remote, const std::string& state) {
  const std::string id = hex_digest("sha256", state).substr(0, 16), earlier = current_state(remote);
  if (id == earlier) return;
  const std::string states = remote.folder() + "/states/", files = remote.folder() + "/files/";
  for (const std::string& folder : {states, files}) host::make_directories(folder, 0700);
  host::write_file(states + id, state);
  host::check(fsync(host::open_file(states + id, O_RDONLY).get()), states + id);
  host::put_symlink("states/" + id, remote.folder() + "/current");
  utimensat(AT_FDCWD, (states + earlier).c_str(), nullptr, 0);
  for (const std::string& folder : {states, files}) {
    for (const host::TreeEntry& entry : host::list_tree(folder, {.most_depth = 1})) {
      if (age_of(entry.info) > kKeptSeconds) host::remove_all(entry.path);
    }
  }
}

void update(const Remote& remote, When when) {
  host::make_directories(path::dirname(path::dirname(remote.folder())));
  host::make_directories(remote.folder(), 0700);
  // The kernel drops the lock with the process, so none is ever stale.
  const host::Descriptor lock = host::open_file(remote.folder() + "/lock", O_WRONLY | O_CREAT, 0600);
  host::check(flock(lock.get(), LOCK_EX), remote.folder());
  if (when == When::IfNever && !current_state(remote).empty()) return;
  if (host::exists(freeze_path(remote))) fail(Fault::Command, "it is locked until fileserver.clear_lock is run");
  put_in_service(remote, Transfer(remote).run());
}

// The child that fetches one remote.
class Fetcher {
 public:
  Fetcher(const Remote& remote, When when) : remote_(remote), earlier_(current_state(remote)) {
    const std::optional<struct stat> fault = when == When::IfNever ? host::stat_of(fault_path(remote)) : std::nullopt;
    if (fault && age_of(*fault) < kRetrySeconds) return;
    child_ = host::check(fork(), "fork");
    if (child_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGALRM, SIG_DFL);
    std::signal(SIGPIPE, SIG_IGN);
    try {
      update(remote, when);
      _exit(0);
    } catch (const std::exception& error) {
      dprintf(report_.get(), "%s", error.what());
    }
    _exit(1);
  }

  Fetched wait() const {
    if (child_ == 0) return {.fault = host::try_read_file(fault_path(remote_)).value_or("")};
    int status = 0;
    while (waitpid(child_, &status, 0) < 0) {
      if (errno != EINTR) fail_errno("waitpid");
    }
    if (status == 0) return {.has_changed = current_state(remote_) != earlier_};
    const std::string fault = WIFEXITED(status) ? without_credentials(contents_of(report_))
                              : WTERMSIG(status) == SIGALRM
                                  ? "it has not answered in time"
                                  : fmt::format("the fetch ended with signal {}", WTERMSIG(status));
    if (!current_state(remote_).empty()) {
      log::warning("Cannot fetch the git remote {}, so its last commits stay in service: {}", remote_.title(), fault);
    } else {
      log::error("Cannot fetch the git remote {}: {}", remote_.title(), fault);
      if (host::is_directory(remote_.folder())) host::write_file(fault_path(remote_), fault);
    }
    return {.fault = fault};
  }

 private:
  // Also while other secrets are not masked.
  std::string without_credentials(std::string text) const {
    for (const std::string& url : {remote_.is_ssh() ? "" : remote_.url(), remote_.text("proxy")}) {
      if (redact_url(url) != url) text = replace_all(text, url, redact_url(url));
    }
    return known_secrets().masked(text);
  }

  const Remote& remote_;
  std::string earlier_;
  host::Descriptor report_ = memory_file();
  pid_t child_ = 0;
};

}  // namespace

std::vector<Fetched> fetch(const Remotes& remotes, When when) {
  if (!remotes.empty()) Inputs::note_unrepeatable();
  std::map<std::string, Fetched> by_folder;
  std::deque<std::pair<std::string, Fetcher>> running;
  const auto finish_one = [&] {
    by_folder[running.front().first] = running.front().second.wait();
    running.pop_front();
  };
  for (const Remote& remote : remotes) {
    if (!by_folder.try_emplace(remote.folder()).second) continue;
    if (running.size() == kMostAtOnce) finish_one();
    running.emplace_back(remote.folder(), Fetcher(remote, when));
  }
  while (!running.empty()) finish_one();
  std::vector<Fetched> results;
  for (const Remote& remote : remotes) results.push_back(by_folder.at(remote.folder()));
  return results;
}

std::string current_state(const Remote& remote) {
  const std::string link = remote.folder() + "/current";
  return host::is_symlink(link) ? path::basename(host::read_link(link)) : "";
}

std::string required_state(const Remote& remote) {
  std::string state = current_state(remote);
  if (!state.empty()) return state;
  fail(Fault::Command, "The git remote {} has never been fetched: {}", remote.title(),
       host::try_read_file(fault_path(remote)).value_or("see the log"));
}

Dict update_event(const std::vector<Fetched>& results) {
  return {{"changed", std::ranges::any_of(results, &Fetched::has_changed)}, {"backend", "gitfs"}};
}

}  // namespace brine::git
