#include "roots/file_roots.h"

#include <algorithm>

#include "base/error.h"
#include "roots/git/fetch.h"
#include "roots/local_roots.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr size_t kMostViews = 4;

}  // namespace

FileRoots::FileRoots(const Dict& options, const Strings& backends, git::Pins& pins) {
  for (const std::string& name : backends) {
    if (name == "roots") {
      backends_.push_back(std::make_unique<LocalRoots>(options, "file_roots"));
    } else if (git::is_backend(name)) {
      backends_.push_back(
          std::make_unique<git::Backend>(git::read_remotes(options, git::Role::Files, options.get("gitfs_remotes")),
                                         pins, git::fetches_for_each_job(options)));
    } else {
      fail(Fault::Unsupported, "Brine does not support '{}' in the 'fileserver_backend' option", name);
    }
  }
}

Strings FileRoots::environments() {
  Strings all;
  std::set<std::string> seen;
  for (const auto& backend : backends_) {
    for (std::string& name : backend->environments()) {
      if (seen.insert(name).second) all.push_back(std::move(name));
    }
  }
  return all;
}

std::optional<std::string> FileRoots::find(std::string_view saltenv, std::string_view path) {
  for (const auto& backend : backends_) {
    if (std::optional<std::string> found = backend->find(saltenv, path)) return found;
  }
  return std::nullopt;
}

SourceRef FileRoots::read(std::string_view saltenv, std::string_view path) {
  for (const auto& backend : backends_) {
    if (SourceRef found = backend->read(saltenv, path)) return found;
  }
  return nullptr;
}

FileServer::Listing FileRoots::list(std::string_view saltenv, std::string_view folder) {
  Listing all;
  for (const auto& backend : backends_) {
    Listing more = backend->list(saltenv, folder);
    // A link is hidden by an earlier backend's file.
    std::erase_if(more.symlinks, [&](const auto& link) { return std::ranges::binary_search(all.files, link.first); });
    all.symlinks.merge(more.symlinks);
    for (const auto part : {&Listing::files, &Listing::directories, &Listing::empty_directories})
      std::ranges::move(more.*part, std::back_inserter(all.*part));
    tidy(all);
  }
  return all;
}

std::optional<std::string> FileRoots::git_version(std::string_view saltenv, std::string_view path) {
  for (const auto& backend : backends_) {
    auto* const trees = dynamic_cast<git::Trees*>(backend.get());
    if (std::optional<std::string> version = trees ? trees->version(saltenv, path) : std::nullopt) return version;
    if (!trees && backend->find(saltenv, path)) break;
  }
  return std::nullopt;
}

std::shared_ptr<FileServer> open_file_roots(const Dict& options, git::Pins& pins) {
  const Strings backends = to_strings(options.get("fileserver_backend"));
  if (backends.empty() || backends == Strings{"roots"}) return std::make_shared<LocalRoots>(options, "file_roots");
  return std::make_shared<FileRoots>(options, backends, pins);
}

ServedRoots::ServedRoots(const Dict& options)
    : options_(options), remotes_(git::configured_remotes(options, git::Role::Files)) {}

bool ServedRoots::is_ready() const {
  return std::ranges::none_of(remotes_, [](const git::Remote& remote) { return git::current_state(remote).empty(); });
}

std::string ServedRoots::revision() const {
  Strings states;
  for (const git::Remote& remote : remotes_) states.push_back(git::required_state(remote));
  return join(states, ".");
}

FileServer& ServedRoots::files_at(const std::string& revision) {
  if (const auto known = views_.find(revision); known != views_.end()) return *known->second->files;
  const Views states = revision.empty() ? Views() : split(revision, ".");
  if (states.size() != remotes_.size())
    fail(Fault::Command, "The master's gitfs_remotes have changed since this job began");
  auto view = std::make_unique<View>();
  for (size_t i = 0; i < states.size(); ++i) view->pins.set(remotes_[i], std::string(states[i]));
  view->files = open_file_roots(options_, view->pins);
  if (views_.size() >= kMostViews) views_.clear();
  return *(views_[revision] = std::move(view))->files;
}

}  // namespace brine
