// Debian's /etc/network/interfaces. Only the lines of the interface in question are touched.
#include <algorithm>

#include "base/ip.h"
#include "base/shell.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/indexed_text.h"
#include "modules/ip/backend.h"
#include "modules/one_line.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine::netconfig {
namespace {

constexpr const char* kMainFile = "/etc/network/interfaces";
constexpr const char* kFolder = "/etc/network/interfaces.d";
constexpr const char* kDefaults = "/etc/default/networking";
constexpr const char* kResolver = "/etc/resolv.conf";

enum class Form { Text, Integer, Addresses, Netmask, Hardware, Words, Commands };

// An option of a stanza, in the order that they are written. With ipv4 or ipv6 before it, a key is for that stanza.
struct Option {
  std::string_view name;
  Form form = Form::Text;
  int version = 4;        // The stanza that the key is for without such a prefix: 0 for both, and -1 for neither.
  std::string_view keys;  // By default, its name.
};
constexpr Option kOptions[] = {
    {"autoconf", Form::Integer, 6},
    {"privext", Form::Integer, 6},
    {"dhcp", Form::Integer, 6},
    {"hwaddress", Form::Hardware, 0, "hwaddr hwaddress"},
    {"vlan-raw-device", Form::Text, 0},
    {"address", Form::Addresses, 4, "ipaddr address addr"},
    {"address", Form::Addresses, 4, "ipaddrs addresses addrs"},
    {"netmask", Form::Netmask},
    {"broadcast", Form::Addresses},
    {"metric", Form::Integer},
    {"gateway", Form::Addresses},
    {"pointopoint", Form::Addresses},
    {"scope", Form::Text, 0},
    {"hostname"},
    {"media", Form::Text, 6},
    {"leasehours", Form::Integer},
    {"leasetime", Form::Integer},
    {"vendor"},
    {"client"},
    {"bootfile"},
    {"server"},
    {"mode", Form::Text, -1},
    {"endpoint", Form::Text, 0},
    {"dstaddr"},
    {"local", Form::Text, 0},
    {"ttl", Form::Integer, 0},
    {"mtu", Form::Integer, 0},
    {"provider"},
    {"unit", Form::Integer},
    {"options"},
    {"bond-master", Form::Text, 0, "master"},
    {"dns-nameservers", Form::Words, 0, "dns dns-nameservers"},
    {"dns-search", Form::Words, 0, "search dns-search"},
    {"wireless-essid", Form::Text, 0},
    {"wireless-mode", Form::Text, 0},
    {"wpa-ap-scan", Form::Integer, 0},
    {"wpa-conf", Form::Text, 0},
    {"wpa-driver", Form::Text, 0},
    {"wpa-group", Form::Text, 0},
    {"wpa-key-mgmt", Form::Text, 0},
    {"wpa-pairwise", Form::Text, 0},
    {"wpa-proto", Form::Text, 0},
    {"wpa-psk", Form::Text, 0},
    {"wpa-roam", Form::Text, 0},
    {"wpa-ssid", Form::Text, 0},
    {"accept_ra", Form::Integer, 6},
    {"preferred-lifetime", Form::Integer, 6},
    {"dad-attempts", Form::Integer, 6},
    {"dad-interval", Form::Text, 6},
    {"up", Form::Commands, 0, "up_cmds"},
    {"down", Form::Commands, 0, "down_cmds"},
    {"pre-up", Form::Commands, 0, "pre_up_cmds"},
    {"post-up", Form::Commands, 0, "post_up_cmds"},
    {"pre-down", Form::Commands, 0, "pre_down_cmds"},
    {"post-down", Form::Commands, 0, "post_down_cmds"},
};

struct Stanza {
  std::string family, method;
  std::vector<std::pair<std::string, std::string>> options;
};

// What the files say of one interface. Its text is the same however they are laid out.
struct Interface {
  std::string name;
  bool is_automatic = false, is_hotplugged = false;
  std::vector<Stanza> stanzas;

  std::string text() && {
    const auto rank = [](const std::pair<std::string, std::string>& option) {
      const auto* known = std::ranges::find(kOptions, option.first, &Option::name);
      const bool is_of_device = option.first.starts_with("bond") || option.first.starts_with("bridge");
      return std::tuple(known, is_of_device, known == std::end(kOptions) ? option.first : "");
    };
    std::string text = is_automatic ? "auto " + name + "\n" : "";
    if (is_hotplugged) text += "allow-hotplug " + name + "\n";
    std::ranges::stable_sort(stanzas, {}, &Stanza::family);
    for (Stanza& stanza : stanzas) {
      text += fmt::format("iface {} {} {}\n", name, stanza.family, stanza.method);
      std::ranges::stable_sort(stanza.options, {}, rank);
      for (const auto& [option, value] : stanza.options) text += fmt::format("    {} {}\n", option, value);
    }
    return text;
  }
};

Strings all_files() {
  Strings files = {kMainFile};
  for (const std::string& file : host::glob(path::join(kFolder, "*"))) {
    if (host::is_file(file) && !file.ends_with('~')) files.push_back(file);
  }
  return files;
}

struct Remainder {
  std::string text;
  std::optional<size_t> gap;  // Where the first stanza was.
};

bool begins_stanza(std::string_view word) {
  return word.starts_with("allow-") ||
         is_among(word, "iface auto mapping source source-directory rename no-auto-down no-scripts");
}

// Each stanza, under every word of its first line.
void index_stanzas(std::string_view file, const IndexedText::Add& add) {
  Views heading;
  size_t start = 0;
  const auto end_at = [&](size_t end) {
    for (const std::string_view word : heading) add(std::string(word), file.substr(start, end - start));
    start = end;
  };
  bool continues = false;
  for (const std::string_view line : split_lines(file, true)) {
    const Views words = split_words(line);
    if (words.empty() || words[0].starts_with('#')) continue;
    if (std::exchange(continues, trim_right(line).ends_with('\\')) || !begins_stanza(words[0])) continue;
    end_at(line.data() - file.data());
    heading = words;
  }
  end_at(file.size());
}

// Moves what a file says of the interface into it. Comments stay.
Remainder extract(std::string_view file, Interface& interface) {
  Remainder rest;
  bool is_in_ours = false, continues = false;
  for (const std::string_view line : split_lines(file, true)) {
    Views words = split_words(line);
    if (words.empty() || words[0].starts_with('#')) {
      rest.text += line;
      continue;
    }
    const bool is_keyword = !continues && begins_stanza(words[0]);
    continues = trim_right(line).ends_with('\\');
    if (is_keyword) is_in_ours = words[0] == "iface" && words.size() > 1 && words[1] == interface.name;
    if (is_in_ours && is_keyword) {
      words.resize(std::max<size_t>(words.size(), 4));
      interface.stanzas.push_back({std::string(words[2]), join(std::span(words).subspan(3), " ")});
      rest.gap = rest.gap.value_or(rest.text.size());
    } else if (is_in_ours) {
      interface.stanzas.back().options.emplace_back(words[0], trim(trim(line).substr(words[0].size())));
    } else if (is_keyword && is_among(words[0], "auto allow-auto allow-hotplug") &&
               std::erase(words, interface.name) > 0) {
      (words[0] == "allow-hotplug" ? interface.is_hotplugged : interface.is_automatic) = true;
      if (words.size() > 1) rest.text += join(words, " ") + "\n";
    } else {
      rest.text += line;
    }
  }
  return rest;
}

std::string source_lines(std::string_view file) {
  std::string lines;
  for (const std::string_view line : split_lines(file)) {
    if (const Views words = split_words(line); words.size() == 2 && words[0] == "source")
      append_line(lines, join(words, " "));
  }
  return lines;
}

Strings values_of(const Option& option, const Settings& settings, int version) {
  const Views plain = split_words(option.keys.empty() ? option.name : option.keys);
  std::string keys;
  for (const std::string_view key : plain) keys += fmt::format("ipv{}{} ", version, key);
  if (option.version == 0 || option.version == version) keys += join(plain, " ");
  if (!settings.has(keys)) return {};
  std::optional<std::string> value;
  switch (option.form) {
    case Form::Addresses: return settings.addresses(keys, version);
    case Form::Commands: {
      Strings commands = to_strings(settings.value(keys));
      for (std::string& command : commands) command = one_line(plain[0], trim(command));
      return commands;
    }
    case Form::Netmask:
      value = settings.text(keys);
      if (value && !ip::Network::parse((version == 4 ? "0.0.0.0/" : "::/") + *value))
        settings.reject(keys, "netmask or prefix length");
      break;
    case Form::Integer: value = settings.integer(keys); break;
    case Form::Hardware: value = settings.hardware_address(keys); break;
    case Form::Words: value = join(settings.words(keys), " "); break;
    case Form::Text: value = settings.text(keys);
  }
  return value && !value->empty() ? Strings{std::string(trim(*value))} : Strings();
}

Dict bond_options(const Context& context, const Settings& settings) {
  const int mode = bond_mode(settings);
  Dict options = {{"mode", std::to_string(mode)}};
  const bool probes_by_arp = (mode == 0 || mode == 2) && (settings.has("arp_ip_target") || !settings.has("miimon"));
  if (probes_by_arp) {
    settings.required("arp_ip_target");
    options.set("arp_ip_target", join(settings.addresses("arp_ip_target", 4), ","));
    options.set("arp_interval", settings.integer("arp_interval").value_or("250"));
  } else {
    for (const auto& [key, fallback] : {std::pair("miimon", "100"), {"downdelay", "200"}, {"updelay", "0"}}) {
      options.set(key, settings.integer(key).value_or(fallback));
    }
  }
  options.update(bond_mode_options(settings));
  if (const auto uses_carrier = settings.flag("use_carrier")) {
    options.set("use_carrier", *uses_carrier ? "1" : "0");
  } else if (!probes_by_arp && (mode != 1 || context.grain("os") != "Ubuntu")) {
    options.set("use_carrier", "on");
  }
  return options;
}

// The options that are about the device, whatever its addresses.
Dict device_options(const Context& context, const std::string& type, const Settings& settings) {
  Dict options;
  for (const auto& [key, value] : link_options(settings)) {
    const char* prefix = key == "autoneg" ? "ethernet" : key == "speed" || key == "duplex" ? "link" : "offload";
    options.set(fmt::format("{}-{}", prefix, key), value);
  }
  if (type == "vlan" && !settings.has("vlan-raw-device")) options.set("vlan-raw-device", vlan_in(settings).parent);
  if (type == "bond") {
    for (const auto& [key, value] : bond_options(context, settings)) options.set("bond-" + str(key), value);
    options.set("bond-slaves", settings.required("slaves"));
  }
  if (type == "bridge") {
    options.set("bridge_ports", settings.required("ports"));
    for (const std::string_view key :
         split_words("ageing bridgeprio fd gcint hello hw maxage maxwait pathcost portprio waitport")) {
      if (const auto value = settings.text(key)) options.set(fmt::format("bridge_{}", key), *value);
    }
    if (const auto is_on = settings.flag("stp")) options.set("bridge_stp", *is_on ? "on" : "off");
  }
  return options;
}

Interface wanted_interface(const Context& context, const std::string& type, bool enabled, const Settings& settings) {
  Interface interface{settings.interface, enabled, settings.flag("hotplug").value_or(false)};
  if (type == "slave") settings.required("master");
  const std::optional<std::string> methods[] = {
      type == "slave"
          ? "manual"
          : settings.one_of("ipv4proto proto", "bootp dhcp static manual loopback ppp tunnel wvdial ipv4ll"),
      settings.one_of("ipv6proto", "auto loopback static manual dhcp tunnel v4tunnel 6to4")};
  const Dict device = device_options(context, type, settings);
  for (const int version : {4, 6}) {
    const std::optional<std::string>& method = methods[version == 6];
    if (settings.flag(fmt::format("enable_ipv{}", version)) == false || !method) continue;
    Stanza stanza{version == 4 ? "inet" : "inet6", *method};
    for (const Option& option : kOptions) {
      for (std::string& value : values_of(option, settings, version))
        stanza.options.emplace_back(option.name, std::move(value));
    }
    for (const auto& [name, value] : device) stanza.options.emplace_back(str(name), str(value));
    interface.stanzas.push_back(std::move(stanza));
  }
  if (interface.stanzas.empty()) settings.reject("proto", "bootp|dhcp|static|manual|loopback|ppp");
  return interface;
}

File peer_file(const Settings& settings) {
  const std::string provider = settings.required("provider");
  if (contains(provider, "/")) settings.reject("provider", "file name");
  std::string text = fmt::format("plugin rp-pppoe.so {}\n", settings.text("pppoe_iface").value_or("eth0"));
  for (const std::string_view key : {"user", "password", "linkname", "connect"}) {
    if (const auto value = settings.text(key)) text += fmt::format("{} {}\n", key, double_quoted(*value));
  }
  for (const std::string_view key :
       split_words("noipdefault usepeerdns defaultroute hide-password noauth persist noaccomp")) {
    if (settings.flag(key).value_or(true)) append_line(text, key);
  }
  for (const auto& [key, fallback] : {std::pair("holdoff", "15"),
                                      {"maxfail", "0"},
                                      {"lcp-echo-interval", "20"},
                                      {"lcp-echo-failure", "3"},
                                      {"mtu", "1492"}}) {
    text += fmt::format("{} {}\n", key, settings.integer(key).value_or(fallback));
  }
  return {"/etc/ppp/peers/" + provider, text, 0600};
}

// run-parts passes over a name with a dot or a colon in it.
std::string route_script(const std::string& name, bool adds) {
  return fmt::format("/etc/network/if-{}.d/route-{}", adds ? "up" : "down",
                     replace_all(replace_all(name, ".", "_"), ":", "_"));
}

std::string resolver_value(std::string_view file, std::string_view keyword) {
  std::string value;
  for (const std::string_view line : split_lines(file)) {
    const Views words = split_words(line);
    if (!words.empty() && words[0] == keyword) value = join(std::span(words).subspan(1), " ");
  }
  return value;
}

// Of domain and search, the resolver obeys the later line. A new one is placed so that this is search.
std::string with_resolver_value(const std::string& file, std::string_view keyword, const std::string& value) {
  const std::string wanted = fmt::format("{} {}", keyword, value);
  const bool is_new = resolver_value(file, keyword).empty();
  std::string edited = is_new && keyword == "domain" ? wanted + "\n" : "";
  for (const std::string_view line : split_lines(file))
    append_line(edited, resolver_value(line, keyword).empty() ? line : wanted);
  if (is_new && keyword != "domain") append_line(edited, wanted);
  return edited;
}

std::string describe_system(const std::string& defaults, const std::string& host_line, const std::string& resolver) {
  std::string text =
      fmt::format("NETWORKING={}\n{}", shell_variable(defaults, "CONFIGURE_INTERFACES").value_or("yes"), host_line);
  for (const std::string_view keyword : {"domain", "search"}) {
    const std::string value = resolver_value(resolver, keyword);
    if (!value.empty()) text += fmt::format("{}={}\n", ascii_upper(keyword), value);
  }
  return text;
}

class Ifupdown : public Backend {
 public:
  explicit Ifupdown(const Context& context) : context_(context) {}

  std::string_view name() const override { return "ifupdown"; }
  std::string_view interface_types() const override { return "eth alias bond bridge slave vlan pppoe source"; }

  std::string interface(const std::string& name) const override {
    if (name == "source") return source_lines(read_settings(kMainFile));
    Interface found{name};
    for (const std::string& path : all_files()) {
      const auto file = indexed_file(context_, "interfaces " + path, path, [&] { return read_settings(path); });
      extract(join(file->pieces({name}, index_stanzas), ""), found);
    }
    return found.stanzas.empty() ? "" : std::move(found).text();
  }

  Draft draft_interface(const Context& context, const std::string& type, bool enabled,
                        const Settings& settings) const override {
    if (type == "source") return draft_source("source " + settings.required("source"));
    Draft draft{.shown = wanted_interface(context, type, enabled, settings).text()};
    const std::optional<std::string> named = settings.text("filename");
    if (draft.shown != interface(settings.interface)) {
      draft.files = placed(settings.interface, draft.shown, named ? path::join(kFolder, *named) : "");
    }
    if (type == "pppoe") draft.files.push_back(peer_file(settings));
    for (const auto& [kind, package] : {std::pair("bridge", "bridge-utils"), {"vlan", "vlan"}, {"pppoe", "ppp"}}) {
      if (type == kind) draft.packages.emplace_back(package);
    }
    return draft;
  }

  std::string routes(const std::string& name) const override {
    return read_settings(route_script(name, true)) + read_settings(route_script(name, false));
  }

  Draft draft_routes(const Settings& settings) const override {
    Draft draft;
    for (const std::string_view verb : {"add", "del"}) {
      std::string script =
          fmt::format("#!/bin/sh\n# {}\ntest \"${{IFACE}}\" = \"{}\" || exit 0\n", verb, settings.interface);
      for (const Route& route : routes_in(settings)) {
        if (!route.name.empty()) script += "# " + route.name + "\n";
        script += fmt::format("ip route {} {} {} dev {}{}\n", verb, shell::quote(route.destination()),
                              route.gateway.empty() ? "" : "via " + shell::quote(route.gateway), settings.interface,
                              route.metric.empty() ? "" : " metric " + route.metric);
      }
      draft.shown += script;
      draft.files.push_back({route_script(settings.interface, verb == "add"), script, 0755});
    }
    return draft;
  }

  std::string system() const override {
    return describe_system(read_settings(kDefaults), Backend::system(), read_settings(kResolver));
  }

  Draft draft_system(const Settings& settings) const override {
    Draft draft = Backend::draft_system(settings);
    std::string defaults = read_settings(kDefaults), resolver = read_settings(kResolver);
    if (const auto enabled = settings.flag("enabled")) {
      defaults = with_shell_variable(defaults, "CONFIGURE_INTERFACES", *enabled ? "yes" : "no");
    }
    const std::string domain(partition(settings.text("hostname").value_or(""), ".").after);
    if (!domain.empty()) resolver = with_resolver_value(resolver, "domain", domain);
    if (settings.has("search")) resolver = with_resolver_value(resolver, "search", join(settings.words("search"), " "));
    draft.files.insert(draft.files.end(), {{kDefaults, defaults}, {kResolver, resolver}});
    draft.shown = describe_system(defaults, draft.shown, resolver);
    return draft;
  }

  void reload(Context& context) const override {
    if (!context.call("service.restart", {"networking"}).truthy())
      fail(Fault::Command, "Networking could not be restarted");
  }

 private:
  static Draft draft_source(const std::string& line) {
    std::string text = read_settings(kMainFile);
    if (!contains(source_lines(text), line + "\n")) append_line(text, line);
    return {source_lines(text), {{kMainFile, text}}};
  }

  // The files with the interface's new text in `target` or, without one, where its old text was.
  static std::vector<File> placed(const std::string& name, const std::string& text, std::string target) {
    Strings paths = all_files();
    if (!target.empty() && std::ranges::count(paths, target) == 0) paths.push_back(target);
    std::vector<Remainder> rests;
    Interface old{name};
    for (const std::string& file : paths) {
      rests.push_back(extract(read_settings(file), old));
      if (target.empty() && rests.back().gap) target = file;
    }
    std::vector<File> files;
    for (size_t i = 0; i < paths.size(); ++i) {
      auto& [rest, gap] = rests[i];
      const bool is_target = paths[i] == (target.empty() ? kMainFile : target);
      if (is_target && gap) rest.insert(*gap, text);
      if (is_target && !gap) append_line(rest, trim_right(text));
      files.push_back({paths[i], rest});
    }
    return files;
  }

  const Context& context_;
};

}  // namespace

std::unique_ptr<Backend> ifupdown(const Context& context) { return std::make_unique<Ifupdown>(context); }

std::string bond_module_file(const std::string& name) { return "/etc/modprobe.d/" + name + ".conf"; }

Draft draft_bond_module(const Context& context, const Settings& settings) {
  std::string text = fmt::format("alias {0} bonding\noptions {0} ", settings.interface);
  for (const auto& [key, value] : bond_options(context, settings)) text += fmt::format("{}={} ", key, value);
  // The order of the options makes no difference, so it is no reason to restart a bond.
  const std::string held = read_settings(bond_module_file(settings.interface));
  if (std::ranges::is_permutation(split_words(held), split_words(text))) text = held;
  return {text, {{bond_module_file(settings.interface), text}}, {"ifenslave"}};
}

}  // namespace brine::netconfig
