// The ip execution module: the network's configuration, in whichever form the machine keeps it.
#include "base/log.h"
#include "base/regex.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/ip/backend.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"

namespace brine {
namespace {

using namespace netconfig;

// The keywords that are for the states and for ip.apply_network_settings.
constexpr std::string_view kControls = "test noifupdown require_reboot apply_hostname retain_settings";

std::unique_ptr<Backend> backend_of(const Context& context) {
  if (context.grain("os_family") == "Debian")
    return host::is_directory("/etc/netplan") && host::which("netplan") ? netplan() : ifupdown(context);
  if (context.grain("os_family") != "RedHat") return nullptr;
  // While it can, NetworkManager reads ifcfg files too, and a site's are there already.
  return !host::is_directory("/etc/sysconfig/network-scripts") && host::which("nmcli") ? network_manager() : ifcfg();
}

std::optional<std::string> without_backend(Context& context) {
  if (backend_of(context)) return std::nullopt;
  return "The network can only be configured on the Debian and Red Hat families";
}

std::optional<std::string> without_ifupdown(Context& context) {
  if (!without_backend(context) && backend_of(context)->name() == "ifupdown") return std::nullopt;
  return "Only ifupdown keeps the options of a bond in a file of their own";
}

// It becomes part of file names and of scripts.
std::string interface_in(const Args& args) {
  std::string name = args.text("iface");
  if (!Regex(R"(\w[\w.:@=+-]*)").full_match(name))
    Args::reject("name", fmt::format("'{}' is not the name of an interface", name));
  return name;
}

void install(Context& context, const Draft& draft) {
  if (!draft.obstacle.empty()) fail(Fault::Command, "{}", draft.obstacle);
  for (const std::string& package : draft.packages) {
    if (!context.call("pkg.version", {package}).truthy()) context.call("pkg.install", {package});
  }
  for (const auto& [path, text, mode] : draft.files) {
    if (read_settings(path) == text) continue;
    host::make_directories(path::dirname(path));
    host::write_file(path, text, {.mode = mode});
  }
  for (const auto& [name, value] : draft.kernel_settings) {
    try {
      context.call("sysctl.persist", {name, value});
    } catch (const Error& error) {
      log::info("{} is left for the next boot: {}", name, error.message());
    }
  }
}

Value built(Context& context, const Backend& backend, const Settings& settings, const Draft& draft) {
  if (settings.flag("test") != true) install(context, draft);
  return Value::list_of(backend.lines(draft.shown));
}

// A state drafts twice, first as a test.
void warn_of_unread(const Backend& backend, const Settings& settings) {
  settings.has(kControls);
  const Strings keys = settings.flag("test") == true ? settings.unread() : Strings();
  if (!keys.empty())
    log::warning("These settings for {} have no effect here, with {}: {}", settings.interface, backend.name(),
                 join(keys, ", "));
}

Value build_interface(Context& context, const Args& args) {
  const auto backend = backend_of(context);
  const std::string type = ascii_lower(args.text("iface_type"));
  const Settings settings(type == "source" ? "source" : interface_in(args), args.extra());
  if (!is_among(type, backend->interface_types()))
    settings.reject("type", replace_all(backend->interface_types(), " ", "|"));
  const Draft draft = backend->draft_interface(context, type, args.flag("enabled"), settings);
  warn_of_unread(*backend, settings);
  return built(context, *backend, settings, draft);
}

Value build_routes(Context& context, const Args& args) {
  const auto backend = backend_of(context);
  const Settings settings(interface_in(args), args.extra());
  return built(context, *backend, settings, backend->draft_routes(settings));
}

Value build_bond(Context& context, const Args& args) {
  const Settings settings(interface_in(args), args.extra());
  return built(context, *ifupdown(context), settings, draft_bond_module(context, settings));
}

Value build_system(Context& context, const Args& args) {
  const auto backend = backend_of(context);
  const Settings settings("this machine", args.extra());
  const Draft draft = backend->draft_system(settings);
  warn_of_unread(*backend, settings);
  return built(context, *backend, settings, draft);
}

template <std::string (Backend::*kReader)(const std::string&) const>
Value read_for_interface(Context& context, const Args& args) {
  const auto backend = backend_of(context);
  return Value::list_of(backend->lines(((*backend).*kReader)(interface_in(args))));
}

// The members of a bond or team come and go with it.
template <bool kUp>
Value switch_interface(Context& context, const Args& args) {
  if (is_among(ascii_lower(str(args["iface_type"])), "slave teamport source")) return {};
  return backend_of(context)->switch_interface(context, interface_in(args), kUp);
}

Value apply_settings(Context& context, const Args& args) {
  const Settings settings("this machine", args.extra());
  if (settings.flag("test") == true) return true;
  const bool is_named = settings.flag("apply_hostname") != true ||
                        context.call("network.mod_hostname", {settings.required("hostname")}).truthy();
  if (settings.flag("require_reboot") != true) backend_of(context)->reload(context);
  return is_named;
}

constexpr Param kInterface{"iface", "The interface."};
constexpr Param kType{"iface_type=None", "Its type, as for `network.managed`."};
constexpr Param kSettings{"**settings", "As for the state. With `test`, nothing is written."};

constexpr FunctionDef kFunctions[] = {
    {"ip.get_interface",
     "The lines that configure an interface.",
     {kInterface},
     read_for_interface<&Backend::interface>,
     {},
     without_backend},
    {"ip.build_interface",
     "Write the configuration of an interface, and return its lines.",
     {kInterface, {"iface_type", kType.doc}, {"enabled", "Whether it is brought up at boot."}, kSettings},
     build_interface,
     {},
     without_backend},
    {"ip.get_routes",
     "The lines that configure an interface's routes.",
     {kInterface},
     read_for_interface<&Backend::routes>,
     {},
     without_backend},
    {"ip.build_routes",
     "Write an interface's routes, and return their lines.",
     {kInterface, kSettings},
     build_routes,
     {},
     without_backend},
    {"ip.get_bond",
     "The lines that give a bond's options to the kernel's module.",
     {kInterface},
     [](Context&, const Args& args) {
       return Value::list_of(split_lines(read_settings(bond_module_file(interface_in(args))), true));
     },
     {},
     without_ifupdown},
    {"ip.build_bond",
     "Write a bond's options for the kernel's module, and return their lines.",
     {kInterface, kSettings},
     build_bond,
     {},
     without_ifupdown},
    {"ip.get_network_settings",
     "The settings that are for the whole machine.",
     {},
     [](Context& context, const Args&) {
       const auto backend = backend_of(context);
       return Value::list_of(backend->lines(backend->system()));
     },
     {},
     without_backend},
    {"ip.build_network_settings",
     "Write the settings that are for the whole machine, and return them.",
     {kSettings},
     build_system,
     {},
     without_backend},
    {"ip.apply_network_settings",
     "Put the configuration in force.",
     {{"**settings", "`require_reboot`, `apply_hostname` and `hostname`, as for `network.system`."}},
     apply_settings,
     {},
     without_backend},
    {"ip.up", "Bring an interface up.", {kInterface, kType}, switch_interface<true>, {}, without_backend},
    {"ip.down", "Take an interface down.", {kInterface, kType}, switch_interface<false>, {}, without_backend},
};

}  // namespace

void add_ip_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
