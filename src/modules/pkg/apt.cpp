#include "modules/pkg/apt.h"

#include <algorithm>
#include <cstdlib>

#include "base/log.h"
#include "base/time.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/file/fetch.h"
#include "modules/pkg/dpkg.h"
#include "modules/tool.h"
#include "value/nested.h"

namespace brine::apt {
namespace {

constexpr std::pair<const char*, const char*> kQuietFrontEnds[] = {{"DEBIAN_FRONTEND", "noninteractive"},
                                                                   {"APT_LISTBUGS_FRONTEND", "none"},
                                                                   {"APT_LISTCHANGES_FRONTEND", "none"},
                                                                   {"UCF_FORCE_CONFFOLD", "1"}};

void add_site_variables(const Context& context, std::map<std::string, std::string>& variables) {
  for (const Value& settings : {context.pillar, context.opts}) {
    for (const char* path : {"system-environment:modules:aptpkg:_", "system-environment:modules:pkg:_"}) {
      const Value found = traverse(settings, path).value_or(Dict());
      for (const auto& [name, value] : found.as_dict()) variables.emplace(str(name), str(value));
    }
  }
}

Dict versions_where(Context& context, bool (dpkg::Package::*holds)() const) {
  Dict versions;
  for (const auto& [name, package] : dpkg::packages(context)) {
    if ((package.*holds)()) versions.set(name, package.version);
  }
  return versions;
}

}  // namespace

std::optional<std::string> unavailable(Context& context) {
  if (context.grain("os_family") != "Debian") return "The pkg module could not be loaded: unsupported OS family";
  // Salt exports these as it loads the module, and trees that also run apt-get through cmd.run rely on that.
  if (context.state) {
    for (const auto& [name, value] : kQuietFrontEnds) setenv(name, value, 0);
  }
  return std::nullopt;
}

host::Finished run(Context& context, host::Command command) {
  constexpr int kMostSecondsToWait = 1800;
  add_site_variables(context, command.env);
  command.env.insert(std::begin(kQuietFrontEnds), std::end(kQuietFrontEnds));
  command.argv = in_own_scope(context, std::move(command.argv));
  for (int waited = 0, pause = 1;; waited += pause, pause = std::min(pause * 2, 15)) {
    host::Finished done = ask_tool(command);
    const bool is_locked = contains(done.err, "Could not get lock") || contains(done.err, "locked by another process");
    if (done.status == 0 || !is_locked || waited >= kMostSecondsToWait) {
      if (done.timed_out) done.err = fmt::format("Timed out after {} seconds", *command.timeout_seconds);
      log::trace("stdout: {}", done.out);
      return done;
    }
    log::warning("Waiting for another program to release the package manager's lock");
    sleep_seconds(pause);
  }
}

Dict installed_versions(Context& context) { return versions_where(context, &dpkg::Package::is_installed); }
Dict leftover_versions(Context& context) { return versions_where(context, &dpkg::Package::has_leftovers); }

Dict candidates(Context& context, const Strings& names, const Value& release) {
  Dict found;
  if (names.empty()) return found;
  Strings argv = {"apt-cache", "-q", "policy"};
  if (release.truthy()) argv.insert(argv.end(), {"-o", fmt::format("APT::Default-Release={}", release)});
  argv.emplace_back("--");
  argv.insert(argv.end(), names.begin(), names.end());
  const host::Finished done = ask_tool({.argv = argv, .env = {{"LC_ALL", "C"}}});
  if (done.status != 0) fail(Fault::Command, "{}", done.err);
  std::string_view name;
  for (const std::string_view line : split_lines(done.out)) {
    if (!line.starts_with(' ') && line.ends_with(':')) name = line.substr(0, line.size() - 1);
    const Partition field = partition(trim(line), ": ");
    if (field.before == "Candidate" && field.after != "(none)") found.set(name, field.after);
  }
  Dict by_given_name;
  for (const std::string& given : names) {
    if (const Value* version = found.find(context.call("pkg.normalize_name", {given})))
      by_given_name.set(given, *version);
  }
  return by_given_name;
}

Dict available_versions(const Strings& names) {
  Strings argv = names.empty() ? Strings{"apt-cache", "dump"} : Strings{"apt-cache", "show", "--"};
  argv.insert(argv.end(), names.begin(), names.end());
  const host::Finished done = ask_tool({argv});
  Dict versions;
  std::string_view name;
  for (const std::string_view line : split_lines(done.out)) {
    const Partition field = partition(names.empty() ? trim(line) : line, ": ");
    if (field.before == "Package") name = field.after;
    if (field.before == "Version") versions.ensure(name, List()).as_list().emplace_back(field.after);
  }
  return versions;
}

void refresh_if_asked(Context& context, const Args& args) {
  if (means_true(args["refresh"])) context.call("pkg.refresh_db", {args["cache_valid_time"]});
}

PackageFile inspect(Context& context, const std::string& source, const std::string& saltenv, bool verify_ssl) {
  if (!contains(source, "://") && !path::is_absolute(source)) {
    Args::reject("sources", fmt::format("Path {} is either not absolute or an invalid protocol", source));
  }
  const std::optional<std::string> path = file::fetch(context, source, saltenv, {.verify_ssl = verify_ssl});
  if (!path) fail_for("sources", fmt::format("Unable to cache {}: file not found", source));
  const host::Finished done =
      ask_tool({{"dpkg-deb", "--showformat=${Package} ${Version} ${Architecture}", "--show", "--", *path}});
  const Views fields = split_words(done.out);
  if (done.status != 0 || fields.size() != 3) {
    fail_for("sources", fmt::format("Error getting info for {}: {}", source, done.err));
  }
  const Value name = context.call("pkg.normalize_name", {fmt::format("{}:{}", fields[0], fields[2])});
  return {*path, str(name), std::string(fields[1]), std::string(fields[2])};
}

void select(Context& context, const Strings& names, std::string_view selection) {
  if (names.empty()) return;
  std::string lines;
  for (const std::string& name : names) {
    if (name.find_first_of(kWhitespace) != std::string::npos)
      fail(Fault::Invocation, "'{}' is not a package name", name);
    lines += fmt::format("{} {}\n", name, selection);
  }
  const host::Finished done = run(context, {.argv = {"dpkg", "--set-selections"}, .input = lines});
  if (done.status != 0) fail(Fault::Command, "Failed to select {} for {}: {}", join(names, ", "), selection, done.err);
}

}  // namespace brine::apt
