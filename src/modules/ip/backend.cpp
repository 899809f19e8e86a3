#include "modules/ip/backend.h"

#include <algorithm>

#include "base/ip.h"
#include "base/regex.h"
#include "modules/arguments.h"
#include "modules/one_line.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine::netconfig {
namespace {

constexpr const char* kHostNameFile = "/etc/hostname";

std::string host_line(std::string_view name) { return fmt::format("HOSTNAME={}\n", partition(trim(name), ".").before); }

}  // namespace

Settings::Settings(std::string name, const Dict& keywords)
    : interface(std::move(name)), keywords_(user_keywords(keywords)) {}

Value Settings::value(std::string_view keys) const {
  Value found;
  for (const std::string_view key : split_words(keys)) {
    read_.emplace(key);
    if (found.is_none()) found = keywords_.get(key);
  }
  return found;
}

std::optional<std::string> Settings::text(std::string_view keys) const {
  const Value given = value(keys);
  if (given.is_none() || given == "") return std::nullopt;
  return one_line(partition(keys, " ").before, join(to_strings(given), " "));
}

std::string Settings::required(std::string_view keys) const {
  const std::optional<std::string> given = text(keys);
  const std::string_view key = partition(keys, " ").before;
  if (!given) Args::reject(key, fmt::format("{} is a required setting for {}", key, interface));
  return *given;
}

std::optional<bool> Settings::flag(std::string_view keys) const {
  const std::optional<std::string> word = text(keys);
  if (!word) return std::nullopt;
  if (!is_among(ascii_lower(*word), "yes on true 1 no off false 0")) reject(keys, "True|False");
  return is_among(ascii_lower(*word), "yes on true 1");
}

std::optional<std::string> Settings::integer(std::string_view keys) const {
  std::optional<std::string> number = text(keys);
  if (number && !is_digits(*number)) reject(keys, "integer");
  return number;
}

std::optional<std::string> Settings::one_of(std::string_view keys, std::string_view choices) const {
  std::optional<std::string> word = text(keys);
  if (word && !is_among(*word, choices)) reject(keys, replace_all(choices, " ", "|"));
  return word;
}

std::optional<std::string> Settings::hardware_address(std::string_view keys) const {
  std::optional<std::string> address = text(keys);
  if (address == "auto" || address == "none") return std::nullopt;
  if (address && !Regex("[0-9A-Fa-f]{2}([:-][0-9A-Fa-f]{2}){5,}").full_match(*address)) reject(keys, "MAC address");
  return address;
}

Strings Settings::words(std::string_view keys) const {
  const std::string all = replace_all(text(keys).value_or(""), ",", " ");
  const Views each = split_words(all);
  return {each.begin(), each.end()};
}

Strings Settings::addresses(std::string_view keys, int version) const {
  Strings all = words(keys);
  for (const std::string& address : all) {
    const std::optional<ip::Network> parsed = ip::Network::parse(address);
    if (!parsed || parsed->address.version != version) reject(keys, fmt::format("IPv{} address", version));
  }
  return all;
}

Strings Settings::networks(int version) const {
  Strings all = addresses(version == 4 ? "ipaddr address" : "ipv6ipaddr ipv6addr ipv6address", version);
  all += addresses(version == 4 ? "ipaddrs addresses" : "ipv6ipaddrs ipv6addrs", version);
  const std::string_view mask = version == 4 ? "netmask prefix" : "ipv6netmask";
  for (std::string& address : all) {
    const auto network = ip::Network::parse(contains(address, "/") ? address : address + "/" + required(mask));
    if (!network) reject(mask, "netmask or prefix length");
    address = network->str();
  }
  return all;
}

void Settings::reject(std::string_view keys, std::string_view expected) const {
  const Views alternatives = split_words(keys);
  const auto given = std::ranges::find_if(alternatives, [&](std::string_view key) { return keywords_.contains(key); });
  const std::string_view key = given == alternatives.end() ? alternatives.front() : *given;
  Args::reject(key,
               fmt::format("Invalid option -- Interface: {}, Option: {}, Expected: [{}]", interface, key, expected));
}

Strings Settings::unread() const {
  Strings keys = to_strings(keywords_.keys());
  std::erase_if(keys, [&](const std::string& key) { return read_.contains(key); });
  return keys;
}

std::string Route::network() const {
  if (address == "default") return is_ipv6() ? "::/0" : "0.0.0.0/0";
  return ip::Network::parse(destination())->str();
}

std::vector<Route> routes_in(const Settings& settings) {
  if (!settings.value("routes").is_sequence()) settings.reject("routes", "List of routes");
  std::vector<Route> routes;
  for (const Value& item : listify(settings.value("routes"))) {
    if (!item.is_dict()) settings.reject("routes", "List of mappings");
    const Settings fields(settings.interface, item.as_dict());
    Route route{fields.text("name").value_or(""), fields.text("ipaddr destination").value_or(""),
                fields.text("netmask").value_or(""), fields.text("gateway").value_or(""),
                fields.integer("metric").value_or("")};
    if (route.address.empty()) route.address = route.name;
    if (route.netmask.empty() && is_among(route.address, "0.0.0.0 ::")) route.address = "default";
    if (route.address != "default" && !ip::Network::parse(route.destination()))
      settings.reject("routes", "ipaddr and netmask");
    if (!route.gateway.empty() && !ip::Address::parse(route.gateway)) settings.reject("routes", "address of a gateway");
    routes.push_back(std::move(route));
  }
  return routes;
}

int bond_mode(const Settings& settings) {
  constexpr std::string_view kModes = "balance-rr active-backup balance-xor broadcast 802.3ad balance-tlb balance-alb";
  const Views names = split_words(kModes);
  const std::string mode = settings.required("mode");
  for (int number = 0; number < std::ssize(names); ++number) {
    if (mode == names[number] || mode == std::to_string(number)) return number;
  }
  settings.reject("mode", replace_all(kModes, " ", "|"));
}

Dict bond_mode_options(const Settings& settings) {
  Dict options;
  if (const auto primary = settings.text("primary")) options.set("primary", *primary);
  if (bond_mode(settings) == 4) {
    const std::string rate = settings.one_of("lacp_rate", "fast 1 slow 0").value_or("0");
    options.set("lacp_rate", is_among(rate, "fast 1") ? "1" : "0");
    options.set("ad_select", settings.integer("ad_select").value_or("0"));
  }
  const auto policy =
      settings.one_of("hashing-algorithm xmit_hash_policy", "layer2 layer2+3 layer3+4 encap2+3 encap3+4 vlan+srcmac");
  if (policy) options.set("xmit_hash_policy", *policy);
  return options;
}

Dict link_options(const Settings& settings) {
  Dict options;
  const auto add_switch = [&](std::string_view key) {
    if (const auto is_on = settings.flag(key)) options.set(key, *is_on ? "on" : "off");
  };
  add_switch("autoneg");
  if (const auto duplex = settings.one_of("duplex", "full half")) options.set("duplex", *duplex);
  if (const auto speed = settings.integer("speed")) options.set("speed", *speed);
  for (const std::string_view offload : split_words("rx tx sg tso ufo gso gro lro")) add_switch(offload);
  return options;
}

Vlan vlan_in(const Settings& settings) {
  const auto parts = Regex(R"((.+)\.(\d+))").full_match(settings.interface);
  const std::string_view id = "vlan_id id", parent = "parent link vlan-raw-device vlan_raw_device phys_dev";
  return {settings.has(id) || !parts ? settings.integer(id).value_or("") : std::string(parts->group(2)),
          settings.has(parent) || !parts ? settings.required(parent) : std::string(parts->group(1))};
}

std::string Backend::system() const { return host_line(read_settings(kHostNameFile)); }

Draft Backend::draft_system(const Settings& settings) const {
  const std::optional<std::string> name = settings.text("hostname");
  Draft draft{.shown = name ? host_line(*name) : Backend::system()};
  if (draft.shown != Backend::system()) draft.files.push_back({kHostNameFile, *name + "\n"});
  return draft;
}

std::string Backend::switch_interface(Context& context, const std::string& name, bool up) const {
  return change_with_tool(context, {up ? "ifup" : "ifdown", name});
}

}  // namespace brine::netconfig
