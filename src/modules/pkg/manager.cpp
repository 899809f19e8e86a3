#include "modules/pkg/manager.h"

#include <algorithm>
#include <cstdlib>

#include "base/log.h"
#include "base/time.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/file/fetch.h"
#include "modules/pkg/rpm.h"
#include "modules/tool.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine::pkg {
namespace {

constexpr std::pair<const char*, const char*> kQuietFrontEnds[] = {{"DEBIAN_FRONTEND", "noninteractive"},
                                                                   {"APT_LISTBUGS_FRONTEND", "none"},
                                                                   {"APT_LISTCHANGES_FRONTEND", "none"},
                                                                   {"UCF_FORCE_CONFFOLD", "1"}};

constexpr std::pair<std::string_view, const Manager& (*)()> kByFamily[] = {{"Debian", apt_manager},
                                                                           {"RedHat", dnf_manager},
                                                                           {"Suse", zypper_manager},
                                                                           {"Arch", pacman_manager},
                                                                           {"Alpine", apk_manager}};

void add_site_variables(const Context& context, std::string_view provider,
                        std::map<std::string, std::string>& variables) {
  for (const Value& settings : {context.pillar, context.opts}) {
    for (const std::string_view module : {provider, std::string_view("pkg")}) {
      const Value found = traverse(settings, fmt::format("system-environment:modules:{}:_", module)).value_or(Dict());
      for (const auto& [name, value] : found.as_dict()) variables.emplace(str(name), str(value));
    }
  }
}

const std::string* current_root = nullptr;

std::string stamp_of(const Strings& files) {
  std::string stamp;
  for (const std::string& file : files) {
    if (const std::optional<struct stat> info = host::stat_of(file); info && info->st_size > 0)
      stamp += fmt::format("{} {} {}.{};", info->st_ino, info->st_size, info->st_mtim.tv_sec, info->st_mtim.tv_nsec);
  }
  return stamp;
}

}  // namespace

RootScope::RootScope(const Context& context, const Args& args) : outer_(current_root) {
  Value folder = setting(args, "root");
  const Value state = context.state ? context.state->low().get("state") : Value();
  if (folder.is_none() && (state == "pkg" || state == "pkgrepo")) folder = context.state->low().get("root");
  if (!folder.truthy() || folder == "/") return;
  if (!manager(context).has(kRpm))
    Args::reject("root", fmt::format("'root' is not for {}", manager(context).provider()));
  if (!path::is_absolute(str(folder))) Args::reject("root", "'root' must be an absolute path");
  folder_ = path::normalize(str(folder));
  current_root = &folder_;
}

RootScope::~RootScope() { current_root = outer_; }

std::string below_root(std::string_view path) { return fmt::format("{}{}", current_root ? *current_root : "", path); }

Strings root_option(std::string option) { return current_root ? Strings{std::move(option), *current_root} : Strings(); }

Dict Manager::candidates(Context& context, const Args& args, const Strings& names) const {
  return newest_of(offers(context, args, names));
}

Dict Manager::newest_of(const Offers& all) const {
  Dict newest;
  for (const Offer& offer : all) {
    const Value* other = newest.find(offer.name);
    if (!other || compare(offer.version, other->as_str()) > 0) newest.set(offer.name, offer.version);
  }
  return newest;
}

std::string Manager::normalize(Context& context, std::string_view name) const {
  const Partition parts = split_architecture(name);
  return std::string(parts.found && is_native(context, parts.after) ? parts.before : name);
}

void Manager::sort_oldest_first(Strings& versions) const {
  std::ranges::stable_sort(
      versions, [&](const std::string& left, const std::string& right) { return compare(left, right) == -1; });
  versions.erase(std::unique(versions.begin(), versions.end()), versions.end());
}

host::Finished Manager::run(Context& context, host::Command command) const {
  constexpr int kMostSecondsToWait = 1800;
  add_site_variables(context, provider(), command.env);
  if (has(kApt)) command.env.insert(std::begin(kQuietFrontEnds), std::end(kQuietFrontEnds));
  command.argv = in_own_scope(context, std::move(command.argv));
  ++context.changes_made();
  for (int waited = 0, pause = 1;; waited += pause, pause = std::min(pause * 2, 15)) {
    host::Finished done = ask_tool(command);
    if (done.status == 0 || !is_locked(done) || waited >= kMostSecondsToWait) {
      if (done.timed_out) done.err = fmt::format("Timed out after {} seconds", *command.timeout_seconds);
      log::trace("stdout: {}", done.out);
      return done;
    }
    log::warning("Waiting for another program to release the package manager's lock");
    sleep_seconds(pause);
  }
}

host::Finished Manager::must_run(Context& context, const Args& args, Strings argv) const {
  host::Command command{.argv = std::move(argv), .env = variables_in(setting(args, "env"))};
  if (const Value limit = setting(args, "timeout"); limit.truthy()) command.timeout_seconds = parse_float(str(limit));
  host::Finished done = run(context, std::move(command));
  if (!has_succeeded(done)) fail(Fault::Command, "{}", done.err.empty() ? done.out : done.err);
  return done;
}

const CachingManager::Installed& CachingManager::database(Context& context) const {
  struct Copy {
    std::optional<uint64_t> as_of;
    std::string stamp;
    Installed packages;
  };
  Copy& copy = context.memo.get<std::map<std::string, Copy>>()[below_root("/")];
  if (copy.as_of == context.changes_made()) return copy.packages;
  if (std::string stamp = stamp_of(database_files()); stamp.empty() || stamp != copy.stamp) {
    copy.packages = read_database(context);
    for (auto& [name, versions] : copy.packages) sort_oldest_first(versions);
    copy.stamp = std::move(stamp);
  }
  copy.as_of = context.changes_made();
  return copy.packages;
}

Dict CachingManager::installed(Context& context) const {
  Dict all;
  for (const auto& [name, versions] : database(context)) all.set(name, Value::list_of(versions));
  return all;
}

Strings CachingManager::versions_of(Context& context, const std::string& name) const {
  const Installed& packages = database(context);
  const auto found = packages.find(name);
  return found == packages.end() ? Strings() : found->second;
}

const Manager* find_manager(const Context& context) {
  const Value family = context.grain("os_family");
  for (const auto& [name, its_manager] : kByFamily) {
    if (family == name) return &its_manager();
  }
  return nullptr;
}

std::optional<std::string> unavailable_without(Context& context, unsigned any_of) {
  const Manager* found = find_manager(context);
  if (!found) return "The pkg module could not be loaded: unsupported OS family";
  if (!found->has(any_of)) return fmt::format("{} has no such function", found->provider());
  // Salt exports these as it loads the module, and trees that also run apt-get through cmd.run rely on that.
  if (context.state && found->has(kApt)) {
    for (const auto& [name, value] : kQuietFrontEnds) setenv(name, value, 0);
  }
  return std::nullopt;
}

Value chosen_repository(const Args& args) {
  return setting(args, setting(args, "fromrepo").truthy() ? "fromrepo" : "repo");
}

void refresh_if_asked(Context& context, const Args& args) {
  if (means_true(args["refresh"])) context.call("pkg.refresh_db", {}, repository_options(args));
}

PackageFile inspect_source(Context& context, const std::string& source, const std::string& saltenv, bool verify_ssl) {
  if (!contains(source, "://") && !path::is_absolute(source))
    Args::reject("sources", fmt::format("Path {} is either not absolute or an invalid protocol", source));
  const std::optional<std::string> path = file::fetch(context, source, saltenv, {.verify_ssl = verify_ssl});
  if (!path) fail_for("sources", fmt::format("Unable to cache {}: file not found", source));
  try {
    return manager(context).inspect(context, *path);
  } catch (const Error& error) {
    fail_for("sources", fmt::format("Error getting info for {}: {}", source, error.message()));
  }
}

Dict installed_versions(Context& context) {
  Dict listing = manager(context).installed(context);
  for (auto& [name, versions] : listing)
    versions = versions.as_list().size() == 1 ? versions.as_list()[0] : join(to_strings(versions), ",");
  return listing;
}

Dict installed_with(Context& context, const Value& attributes) {
  return attributes.truthy() && manager(context).has(kRpm) ? rpm::packages_with(attributes)
                                                           : installed_versions(context);
}

List records_in(std::string_view output, std::span<const std::pair<const char*, const char*>> keys_and_fields) {
  const Views values = split(output, "\x01");
  List records;
  for (size_t i = 0; i + 1 < values.size(); ++i) {
    const size_t column = i % keys_and_fields.size();
    if (column == 0) records.emplace_back(Dict());
    const std::string_view value = trim(values[i]);
    if (!value.empty() && value != "(none)") records.back().as_dict().set(keys_and_fields[column].first, value);
  }
  return records;
}

std::string iso_time(int64_t seconds) {
  return format_time(Clock::from_time_t(seconds), "%Y-%m-%dT%H:%M:%S", Zone::Utc);
}

Dict downloaded_versions(Context& context) {
  Dict by_name;
  for (const PackageFile& file : manager(context).downloads(context)) {
    const std::optional<struct stat> info = host::stat_of(file.path);
    if (!info) continue;
    by_name.ensure(file.name, Dict())
        .as_dict()
        .set(file.version, Dict{{"path", file.path},
                                {"size", info->st_size},
                                {"creation_date_time_t", info->st_ctime},
                                {"creation_date_time", iso_time(info->st_ctime)}});
  }
  return by_name;
}

}  // namespace brine::pkg
