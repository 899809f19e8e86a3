// How a container or network differs from its definition, allowing for what a daemon fills in and respells.
#include <algorithm>

#include "base/regex.h"
#include "modules/arguments.h"
#include "modules/change.h"
#include "modules/docker/settings.h"
#include "value/operators.h"
#include "value/order.h"

namespace brine::docker {
namespace {

using enum Default;

// Without what is empty, which the API may as well leave out.
Value pruned(const Value& value) {
  if (value.is_sequence()) {
    List items = value.as_list();
    for (Value& item : items) item = pruned(item);
    return items;
  }
  if (!value.is_dict()) return value;
  Dict kept;
  for (const auto& [key, entry] : sorted_by_key(value.as_dict())) {
    if (const Value inner = pruned(entry); inner.truthy()) kept.set(key, inner);
  }
  return kept;
}

// Ways in which daemons spell the same thing.
struct Spelling {
  std::string_view key, pattern, replacement;
};
constexpr Spelling kSpellings[] = {
    {"Binds", R"([:,](rw|rprivate|rbind|nosuid|nodev)(?=,|$))", ""},
    {"CapAdd", "(?i)^CAP_", ""},
    {"CapDrop", "(?i)^CAP_", ""},
    {"Devices", "'CgroupPermissions': 'rwm', ", ""},
    {"Ulimits", "RLIMIT_", ""},
    {"Links", R"(^/([^:]*):/.*/)", R"(\1:)"},
    {"Links", R"(^([^:]*):\1$)", R"(\1)"},
    {"NetworkMode", "^(default|bridge)$", ""},
    {"Driver", "^(default|bridge)$", ""},
    {"Options", R"(^com\.docker\.network\.enable_ipv[46]=.*)", ""},
    {"RestartPolicy", "^Name=no$|^MaximumRetryCount=0$", ""},
    {"Tmpfs", R"([=,](rw|rprivate|nosuid|nodev|tmpcopyup)?(?=,|$))", ""},
    {"WorkingDir", "/+$", ""},
};

// A setting as a set of facts, in a form that can be compared.
Strings facts_of(std::string_view key, const Value& value) {
  Strings facts;
  if (!value.truthy()) return facts;
  if (key == "Cmd" || key == "Entrypoint" || key == "Dns") return {repr(listify(value))};
  for (const auto& [name, entry] : entries(value)) {
    const Value inner = pruned(entry);
    if (key != "LogConfig" || name != "Config") facts.push_back(fmt::format("{}={}", name, inner));
    for (const auto& [option, setting] : key == "LogConfig" ? entries(inner) : Dict())
      facts.push_back(fmt::format("{}={}", option, setting));
  }
  if (!value.is_dict()) facts = to_strings(pruned(value));
  for (std::string& fact : facts) {
    if (key.starts_with("Cap") || key == "Ulimits") fact = ascii_upper(fact);
    for (const Spelling& spelling : kSpellings) {
      if (spelling.key == key) fact = Regex(spelling.pattern).substitute(fact, spelling.replacement).text;
    }
  }
  std::erase_if(facts, [](const std::string& fact) { return fact.empty() || fact == "Name="; });
  std::ranges::sort(facts);
  return facts;
}

bool is_same(std::string_view key, const Value& current, const Value& wanted) {
  return facts_of(key, current) == facts_of(key, wanted);
}

// What the daemon makes of a setting and the image's own.
Value with_image(const Setting& setting, const Value& wanted, const Value& image) {
  Value given = field(wanted, setting.path);
  const Value inherited = field(image, setting.path);
  if (setting.key() == "Env") {
    Dict variables = pairs_of(inherited, "=");
    variables.update(pairs_of(given, "="));
    List lines;
    for (const auto& [name, text] : variables) {
      if (!text.is_none()) lines.emplace_back(fmt::format("{}={}", name, text));
    }
    return lines;
  }
  if (setting.key() == "Cmd" && field(wanted, "Config:Entrypoint").truthy()) return given;
  if (!inherited.is_dict()) return given.truthy() || given.is_list() ? given : inherited;
  Dict both = inherited.as_dict();
  both.update(entries(given));
  return both;
}

// Takes out what a daemon adds unasked, or what another setting already tells.
Value without_noise(std::string_view key, const Value& value, const Value& container, const Value& expected) {
  Dict rest = key == "Env" ? pairs_of(value, "=") : entries(value);
  if (key == "Env") {
    for (const std::string_view name : {"PATH", "HOME", "HOSTNAME", "TERM", "container"}) {
      if (!pairs_of(expected, "=").contains(name)) rest.erase(name);
    }

  } else if (key == "Labels") {
    rest.erase(kGivenLabel);
  } else if (key == "ExposedPorts") {
    for (const auto& [port, hosts] : entries(field(container, "HostConfig:PortBindings"))) {
      if (hosts.truthy()) rest.erase(port);
    }
  } else if (key == "Volumes") {
    for (const std::string& bind : to_strings(field(container, "HostConfig:Binds")))
      rest.erase(partition(partition(bind, ":").after, ":").before);
  } else if (key != "PortBindings") {
    return value;
  }
  for (const auto& [name, entry] : Dict(rest)) {
    if (entry.is_none()) rest.erase(name);
  }
  return rest;
}

bool has_pools(const List& current, const List& wanted) {
  const auto is_plain = [](const Value& pool) {
    return !field(pool, "IPRange").truthy() && !field(pool, "AuxiliaryAddresses").truthy();
  };
  const auto is_ipv6 = [](const Value& pool) { return contains(str(field(pool, "Subnet")), ":"); };
  // The daemon chooses a gateway that is not given, and a subnet of a family that is not.
  const auto matches = [&](const Value& pool, const Value& asked) {
    Dict chosen = pool.as_dict();
    if (!field(asked, "Gateway").truthy()) chosen.erase("Gateway");
    return pruned(chosen) == pruned(asked);
  };
  const auto is_accounted_for = [&](const Value& pool) {
    return std::ranges::any_of(wanted, [&](const Value& asked) { return matches(pool, asked); }) ||
           (is_plain(pool) && std::ranges::count(wanted, is_ipv6(pool), is_ipv6) == 0);
  };
  const auto exists = [&](const Value& asked) {
    return std::ranges::any_of(current, [&](const Value& pool) { return matches(pool, asked); });
  };
  return std::ranges::all_of(current, is_accounted_for) && std::ranges::all_of(wanted, exists);
}

}  // namespace

Dict container_differences(const Value& container, const Value& wanted, const Value& image) {
  const Strings marked = comma_list(entries(field(container, "Config:Labels")).get(kGivenLabel));
  Dict differences;
  const auto note = [&](std::string_view section, const Value& key, const Value& before, const Value& after) {
    differences.ensure(section, Dict()).as_dict().set(key, old_and_new(before, after));
  };
  Dict raw = entries(field(wanted, "HostConfig"));
  for (const Setting& setting : container_settings()) {
    const std::string_view key = setting.key();
    const Value current = field(container, setting.path);
    const Value expected =
        setting.otherwise == Image ? with_image(setting, wanted, image) : field(wanted, setting.path);
    const Strings held = facts_of(key, without_noise(key, current, container, expected));
    const Strings asked = facts_of(key, without_noise(key, expected, wanted, expected));
    // A daemon may add to such a setting, or drop one that the kernel lacks.
    const bool differs = setting.otherwise != Daemon ? held != asked
                         : expected.is_none()        ? std::ranges::count(marked, key) > 0
                         : current.is_none()         ? std::ranges::count(marked, key) == 0
                                                     : !std::ranges::includes(held, asked);
    if (differs) note(setting.section(), key, current, expected);
    raw.erase(key);
  }
  for (const auto& [key, value] : raw) {
    const Value current = entries(field(container, "HostConfig")).get(key);
    if (!is_same(str(key), current, value)) note("HostConfig", key, current, value);
  }
  return differences;
}

Dict network_differences(const Value& network, const Value& wanted) {
  Dict differences;
  for (const Setting& setting : network_settings()) {
    const std::string_view key = setting.key(), path = trim_left(setting.path, ":");
    const Value current = field(network, path), asked = field(wanted, path);
    // The daemon may choose these itself.
    const bool is_free = asked.is_none() && (setting.otherwise == Daemon || !setting.section().empty());
    if (key == "CheckDuplicate" || key == "IPAM" || is_free || is_same(key, current, asked)) continue;
    (setting.section().empty() ? differences : differences.ensure("IPAM", Dict()).as_dict())
        .set(key, old_and_new(current, asked));
  }
  const List pools = listify(field(network, "IPAM:Config")), asked = listify(field(wanted, "IPAM:Config"));
  if (!has_pools(pools, asked))
    differences.ensure("IPAM", Dict()).as_dict().set("Config", old_and_new(pruned(pools), pruned(asked)));
  return differences;
}

Dict endpoint_differences(const Value& container, const Value& endpoint, const Value& wanted) {
  Dict differences;
  for (const std::string_view key : {"Aliases", "Links", "IPAMConfig"}) {
    Value current = deep_copy(field(endpoint, key));
    const Value asked = field(wanted, key);
    if (key == "Aliases" && current.is_list()) {
      const List automatic = {short_id(field(container, "Id")), field(container, "Config:Hostname")};
      std::erase_if(current.as_list(), [&](const Value& alias) {
        return op::is_in(alias, automatic) && !op::is_in(alias, listify(asked));
      });
    }
    if (!is_same(key, pruned(current), asked))
      differences.set(key, old_and_new(current.truthy() ? current : Value(), asked));
  }
  if (endpoint.is_none() != wanted.is_none() && !differences.contains("IPAMConfig")) {
    const auto describe = [](const Value& side) { return side.is_none() ? "not connected" : "automatic"; };
    differences.set("IPConfiguration", old_and_new(describe(endpoint), describe(wanted)));
  }
  return differences;
}

}  // namespace brine::docker
