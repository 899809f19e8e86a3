// The systems that configure a machine's network at boot, behind one interface.
#pragma once

#include <sys/types.h>

#include <set>

#include "base/strings.h"
#include "func/context.h"

namespace brine::netconfig {

// The keywords of a network state. Each reader rejects a value that is not of its kind, or that has several lines.
class Settings {
 public:
  Settings(std::string name, const Dict& keywords);

  // `keys` are alternatives, with spaces between them. The first that was given counts.
  bool has(std::string_view keys) const { return !value(keys).is_none(); }
  Value value(std::string_view keys) const;
  std::optional<std::string> text(std::string_view keys) const;
  // Fails if it was not given.
  std::string required(std::string_view keys) const;
  std::optional<bool> flag(std::string_view keys) const;
  std::optional<std::string> integer(std::string_view keys) const;
  std::optional<std::string> one_of(std::string_view keys, std::string_view choices) const;
  std::optional<std::string> hardware_address(std::string_view keys) const;
  // The items of a list, or the words of a text.
  Strings words(std::string_view keys) const;
  // Each an address of that IP version, perhaps with a prefix length.
  Strings addresses(std::string_view keys, int version) const;
  // All of the interface's addresses of one version, each with its prefix length.
  Strings networks(int version) const;

  [[noreturn]] void reject(std::string_view keys, std::string_view expected) const;
  // Those that no reader has asked for.
  Strings unread() const;

  std::string interface;

 private:
  Dict keywords_;
  mutable std::set<std::string, std::less<>> read_;
};

struct Route {
  std::string name, address, netmask, gateway, metric;

  bool is_ipv6() const { return contains(address, ":") || contains(gateway, ":"); }
  // As the user spelt it, for `ip route`.
  std::string destination() const { return netmask.empty() ? address : address + "/" + netmask; }
  // With a prefix length.
  std::string network() const;
};

std::vector<Route> routes_in(const Settings& settings);

// From 0 for balance-rr to 6 for balance-alb.
int bond_mode(const Settings& settings);
// Those of the options that only some modes have, in the kernel's words.
Dict bond_mode_options(const Settings& settings);
// autoneg, duplex, speed and the offloads, in ethtool's words.
Dict link_options(const Settings& settings);

struct Vlan {
  std::string id, parent;
};
// From the settings, or else from a name such as eth0.100.
Vlan vlan_in(const Settings& settings);

struct File {
  std::string path, text;
  std::optional<mode_t> mode;
};

// A configuration that is not written yet.
struct Draft {
  std::string shown;  // What the matching reader would give afterwards.
  std::vector<File> files;
  Strings packages;      // Needed for it to work.
  Dict kernel_settings;  // For sysctl.
  std::string obstacle;  // Why it cannot be written yet, though it can be previewed.
};

// The readers give an empty text for what is not configured.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  virtual std::string_view interface_types() const = 0;
  virtual std::string interface(const std::string& name) const = 0;
  virtual Draft draft_interface(const Context& context, const std::string& type, bool enabled,
                                const Settings& settings) const = 0;
  virtual std::string routes(const std::string& name) const = 0;
  virtual Draft draft_routes(const Settings& settings) const = 0;
  // By default, only the machine's name.
  virtual std::string system() const;
  virtual Draft draft_system(const Settings& settings) const;
  // A text as the ip functions return it.
  virtual Views lines(std::string_view text) const { return split_lines(text, true); }

  // These fail with Fault::Command. The first returns what the program printed.
  virtual std::string switch_interface(Context& context, const std::string& name, bool up) const;
  virtual void reload(Context& context) const = 0;
};

std::unique_ptr<Backend> ifupdown(const Context& context);
std::unique_ptr<Backend> ifcfg();
std::unique_ptr<Backend> netplan();
std::unique_ptr<Backend> network_manager();

// With ifupdown, the options of a bond are also given to the kernel's module.
std::string bond_module_file(const std::string& name);
Draft draft_bond_module(const Context& context, const Settings& settings);

}  // namespace brine::netconfig
