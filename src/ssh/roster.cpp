#include "ssh/roster.h"

#include <algorithm>

#include "base/regex.h"
#include "base/shell.h"
#include "codec/yaml.h"
#include "host/files.h"
#include "host/network.h"
#include "host/path.h"
#include "host/source_file.h"
#include "modules/arguments.h"
#include "modules/sdb.h"
#include "modules/settings_file.h"
#include "target/match.h"
#include "value/nested.h"

namespace brine::ssh {
namespace {

// Each is also an option, with ssh_ in front.
Dict defaults_in(const Dict& options) {
  const std::string home_key = path::expand_user("~/.ssh/id_rsa");
  const bool uses_home_key = options.get("ssh_use_home_key").truthy() && host::is_file(home_key);
  Dict defaults{{"user", "root"},
                {"port", 22},
                {"passwd", {}},
                {"priv", uses_home_key ? home_key : path::join(str(options.at("pki_dir")), "ssh/salt-ssh.rsa")},
                {"priv_passwd", {}},
                {"timeout", 60},
                {"keepalive", true},
                {"keepalive_interval", 60},
                {"keepalive_count_max", 3},
                {"sudo", false},
                {"sudo_user", {}},
                {"identities_only", false},
                {"remote_port_forwards", {}}};
  for (auto& [key, value] : defaults) value = options.get(fmt::format("ssh_{}", key), value);
  defaults.set("ssh_options", options.get("ssh_options"));
  return defaults;
}

// The hosts that an ssh config names outright. As in ssh, the first value that applies to one counts.
Dict hosts_in_ssh_config(const std::string& file) {
  const Dict fields{{"user", "user"}, {"port", "port"}, {"identityfile", "priv"}};
  const std::string text = host::read_file(file);
  std::vector<std::pair<Strings, Dict>> blocks = {{{"*"}, {}}};
  Dict hosts;
  Regex(R"(^[ \t]*(\w+)[ \t=]+([^#\r\n]+))", Regex::kMultiline).for_each(text, [&](const Regex::Match& line) {
    const std::string keyword = ascii_lower(line.group(1));
    if (keyword == "host" || keyword == "match")
      blocks.emplace_back(keyword == "host" ? shell::split(line.group(2)) : Strings(), Dict());
    if (fields.contains(keyword)) blocks.back().second.ensure(fields.at(keyword), trim(line.group(2), " \t\""));
    return true;
  });
  for (const auto& [patterns, settings] : blocks) {
    for (const std::string& name : patterns) {
      if (!is_glob(name) && !name.starts_with('!')) hosts.ensure(name, Dict{{"host", name}, {"config_file", file}});
    }
  }
  for (const Dict::Entry& entry : hosts) {
    const auto names = [&](const std::string& pattern) { return glob_match(pattern, entry.key.as_str()); };
    const auto excludes = [&](const std::string& pattern) {
      return pattern.starts_with('!') && names(pattern.substr(1));
    };
    for (const auto& [patterns, settings] : blocks) {
      if (std::ranges::none_of(patterns, names) || std::ranges::any_of(patterns, excludes)) continue;
      for (const auto& [key, value] : settings) entry.value.as_dict().ensure(key, value);
    }
  }
  return hosts;
}

}  // namespace

Roster::Roster(Context& context) : context_(context) {
  const Dict& options = context.opts.as_dict();
  for (const std::string& kind : comma_list(options.get("roster", "flat"))) {
    if (kind == "sshconfig") {
      const std::string file = path::expand_user(str(options.get("ssh_config_file", "~/.ssh/config")));
      add(file, hosts_in_ssh_config(file));
    } else if (kind != "flat") {
      fail(Fault::Unsupported, "Brine does not support the '{}' roster", kind);
    } else if (const std::string file = flat_file(); host::exists(file) || options.get("roster_file").truthy()) {
      add(file,
          context.renderer.render_data(context, str(options.at("renderer")), host::read_source(file), {}, "base"));
    }
  }
}

std::string Roster::flat_file() const {
  const Value chosen = context_.option("roster_file");
  return chosen.truthy() ? str(chosen) : path::join(path::dirname(str(context_.option("conf_file"))), "roster");
}

void Roster::add(const std::string& file, const Value& entries) {
  if (!entries.truthy()) return;
  if (!entries.is_dict()) fail(Fault::Config, "The roster {} must be a mapping, not {}", file, entries.type_name());
  for (const auto& [id, given] : entries.as_dict()) {
    if (!given.is_dict() && !given.is_str())
      fail(Fault::Config, "'{}' in the roster {} must have a host or a mapping, not {}", id, file, given.type_name());
    const Dict entry = given.is_str() ? Dict{{"host", given}} : given.as_dict();
    entries_.set(str(id), entry);
    hosts_.ensure(file, Dict()).as_dict().set(str(id), entry.get("host", id));
  }
}

Target Roster::target_for(const Value& id, const Dict& entry) const {
  Target target{str(id), defaults_in(context_.opts.as_dict())};
  if (const Value shared = context_.option("roster_defaults"); shared.truthy())
    target.settings.update(shared.as_dict());
  target.settings.update(entry);
  target.settings.ensure("host", id);
  for (auto& [key, value] : target.settings) value = resolve_sdb(context_, value);
  return target;
}

bool Roster::can_match(std::string_view type) {
  return type == "glob" || type == "pcre" || type == "list" || type == "nodegroup";
}

Targets Roster::select(const Value& expression, std::string_view type) const {
  if (type == "nodegroup") {
    const Value groups = context_.option("ssh_list_nodegroups");
    return select(Value::list_of(comma_list(groups.truthy() ? groups.as_dict().get(expression) : Value())), "list");
  }
  Targets found;
  for (const auto& [id, entry] : entries_) {
    if (target::matches({str(id)}, type, expression)) found.push_back(target_for(id, entry.as_dict()));
  }
  return found;
}

Targets Roster::select_host(std::string_view login) const {
  const size_t at = login.rfind('@');
  const std::string name(at == std::string_view::npos ? login : login.substr(at + 1));
  const Dict user = at == std::string_view::npos ? Dict() : Dict{{"user", login.substr(0, at)}};
  Targets found;
  for (const auto& [id, entry] : entries_) {
    if (id == name || entry.as_dict().get("host") == name)
      found.push_back(target_for(id, merge(entry.as_dict(), user, "overwrite")));
  }
  if (!found.empty() || is_glob(name) || host::resolve(name).empty()) return found;
  found.push_back(target_for(name, user));
  if (context_.option("ssh_update_roster").truthy()) {
    std::string text = read_settings(flat_file());
    append_line(text, trim(yaml::dump(Dict{{name, Dict{{"host", name}, {"user", found[0]["user"]}}}})));
    write_settings(flat_file(), text);
  }
  return found;
}

}  // namespace brine::ssh
