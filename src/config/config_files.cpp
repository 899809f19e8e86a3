#include "config/config_files.h"

#include <sys/utsname.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "codec/yaml.h"
#include "config/options.h"
#include "host/files.h"
#include "host/path.h"
#include "host/source_file.h"
#include "value/nested.h"
#include "value/order.h"
#include "value/withheld.h"

namespace brine {
namespace {

constexpr int kMostIncludeDepth = 32;

// Files in one set of includes merge deeply with each other, but replace whole options of the file that names them.
Dict read_includes(const Value& patterns, const std::string& from, bool warn_if_unmatched, int depth) {
  if (depth > kMostIncludeDepth) fail(Fault::Config, "The configuration file {} includes itself", from);
  Dict merged;
  for (const std::string& pattern : to_strings(patterns)) {
    const Strings paths = host::glob(path::join(path::dirname(from), path::expand_user(pattern)));
    if (paths.empty() && warn_if_unmatched) log::warning("The include '{}' in {} matches no files", pattern, from);
    for (const std::string& path : paths) {
      Dict options = read_config_file(path);
      options.update(read_includes(options.get("include"), path, warn_if_unmatched, depth + 1));
      update_nested(merged, options, /*merge_lists=*/true);
    }
  }
  return merged;
}

std::string below_root(const Dict& options, std::string_view path) {
  const std::string root = path::absolute(str(options.get("root_dir").truthy() ? options.get("root_dir") : "/"));
  if (path::is_absolute(path) && path::is_within(path::normalize(path), root)) return std::string(path);
  return path::normalize(path::join(root, trim_left(path, "/")));
}

std::string tidy_guessed_id(const Dict& options, std::string id) {
  if (options.get("minion_id_lowercase").truthy()) id = ascii_lower(id);
  const Value domain = options.get("minion_id_remove_domain");
  if (domain.is_true()) return std::string(partition(id, ".").before);
  if (domain.is_str() && ascii_lower(id).ends_with("." + ascii_lower(domain.as_str()))) {
    id.resize(id.size() - domain.as_str().size() - 1);
  }
  return id;
}

std::string choose_id(const Dict& options, const std::function<std::string()>& guess_id) {
  const std::string id_file = below_root(options, "/etc/salt/minion_id");
  std::string id = options.get("id").is_none() ? "" : str(options.get("id"));
  if (id.empty() && options.get("minion_id_caching").truthy()) {
    const std::string saved = host::try_read_file(id_file).value_or("");
    id = trim(partition(replace_all(saved, "\xEF\xBB\xBF", ""), "\n").before);
    if (id == "localhost") id.clear();
  }
  if (id.empty()) {
    id = tidy_guessed_id(options, guess_id());
    // The master knows the minion's key by this name, so it must outlast a change of host name.
    if (options.get("__cli") == "salt-minion" && options.get("minion_id_caching").truthy() &&
        !id.starts_with("localhost")) {
      host::make_directories(path::dirname(id_file));
      host::write_file(id_file, id);
    }
  }
  const Value domain = options.get("append_domain");
  const bool is_address = id.find_first_not_of("0123456789.") == std::string::npos;
  if (domain.truthy() && !is_address && !id.ends_with(str(domain)) && !id.ends_with('.')) id += "." + str(domain);
  return id;
}

Dict expand_roots(const Dict& options, std::string_view option) {
  const Value roots = options.get(option);
  if (!roots.is_dict()) fail(Fault::Config, "'{}' must map each environment to a list of folders", option);
  Dict expanded;
  for (const auto& [environment, patterns] : roots.as_dict()) {
    List folders;
    for (const std::string& pattern : to_strings(patterns)) {
      for (const std::string& folder : is_glob(pattern) ? host::glob(pattern) : Strings{pattern}) {
        folders.emplace_back(folder);
      }
    }
    expanded.set(str(environment), std::move(folders));
  }
  return expanded;
}

void settle_paths(Dict& options) {
  if (!options.get("extension_modules").truthy()) {
    options.set("extension_modules", path::join(str(options.get("cachedir")), "extmods"));
  }
  if (const Value folder = options.get("log_dir"); folder.truthy()) {
    const std::string file = str(options.get("log_file"));
    options.set("log_file",
                path::join(str(folder), path::dirname(file) == "/var/log/salt" ? path::basename(file) : file));
  }
  const Strings per_minion = to_strings(options.get("append_minionid_config_dirs"));
  for (const std::string_view option :
       {"pki_dir", "cachedir", "sock_dir", "extension_modules", "pidfile", "log_file"}) {
    std::string path = str(options.get(option));
    if (std::ranges::contains(per_minion, option)) path = path::join(path, str(options.get("id")));
    if (!contains(path, "://")) options.set(option, below_root(options, path));
  }
  for (const std::string_view option : {"file_roots", "pillar_roots"})
    options.set(option, expand_roots(options, option));
}

// The reactor is built in, so naming it as an engine only passes its settings.
void take_reactor_engine(Dict& options) {
  const Value given = options.get("engines");
  List others;
  for (const Value& item : listify(given.truthy() ? given : Value())) {
    for (const auto& [name, settings] : item.is_dict() ? item.as_dict() : Dict{{item, {}}}) {
      if (name != "reactor") others.emplace_back(Dict{{name, settings}});
      for (const auto& [key, value] : name == "reactor" && settings.is_dict() ? settings.as_dict() : Dict())
        options.set(fmt::format("reactor_{}", key), value);
    }
  }
  options.set("engines", std::move(others));
}

Dict read_over(Dict options, const std::string& path, const Dict& overrides) {
  options.set("conf_file", path);
  if (host::exists(path)) options.update(read_config_file(path));
  const Value include = options.get("include");
  options.update(read_includes(options.get("default_include"), path, false, 0));
  options.update(read_includes(include, path, true, 0));
  options.update(overrides);
  take_reactor_engine(options);
  if (options.get("saltenv").is_none()) options.set("saltenv", options.get("environment"));
  options.set("hash_type", ascii_lower(str(options.get("hash_type"))));
  return options;
}

}  // namespace

Dict read_config_file(const std::string& path) {
  try {
    const Value data = yaml::load(Rendered::verbatim(host::read_source(path)));
    if (data.is_none()) return {};
    if (!data.is_dict()) fail(Fault::Config, "it must hold a mapping, not {}", data.type_name());
    return data.as_dict();
  } catch (const Error& error) {
    throw Error(Error(Fault::Config, fmt::format("Error parsing configuration file: {} - {}", path, error.message()))
                    .at(error.trace()));
  }
}

Dict load_minion_config(const std::string& path, const Dict& overrides, const std::function<std::string()>& guess_id) {
  Dict options = read_over(default_options(), path, overrides);
  options.set("id", choose_id(options, guess_id));
  options.set("__role", "minion");
  settle_paths(options);
  return options;
}

Dict load_master_config(const std::string& path, const Dict& overrides) {
  Dict options = read_over(default_master_options(), path, overrides);
  utsname system{};
  uname(&system);
  if (!options.get("id").truthy()) options.set("id", fmt::format("{}_master", system.nodename));
  // The older option counts in hours.
  if (options.contains("keep_jobs") && options.get("keep_jobs_seconds") == Value(86400)) {
    options.set("keep_jobs_seconds", static_cast<int64_t>(options.at("keep_jobs").as_float() * 3600));
  }
  for (const auto& [option, for_api] :
       {std::pair("user", "api_user"), {"pidfile", "api_pidfile"}, {"log_file", "api_logfile"}}) {
    if (options.get("__cli") == "salt-api" && options.contains(for_api) && !overrides.contains(option))
      options.set(option, options.at(for_api));
  }
  withhold(options, "shared_store");
  options.update({{"__role", "master"}, {"file_client", "local"}});
  settle_paths(options);
  return options;
}

}  // namespace brine
