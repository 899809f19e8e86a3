// The sysctl execution module: kernel parameters, as they are now and as they will be after a boot.
#include <fcntl.h>

#include <cerrno>
#include <cstring>

#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/one_line.h"
#include "modules/tool.h"

namespace brine {
namespace {

constexpr std::string_view kNewFileHeading = "#\n# Kernel sysctl configuration\n#\n";

// As in sysctl.d(5): if the first separator is a dot, a slash stands for a dot, as in net.ipv4.conf.eth0/10.forwarding.
std::string kernel_path(const std::string& name) {
  std::string relative = name;
  if (name.find('.') < name.find('/')) {
    for (char& letter : relative) {
      if (letter == '.' || letter == '/') letter = letter == '.' ? '/' : '.';
    }
  }
  if (name.empty() || contains(name, "=") || contains("/" + relative + "/", "/../")) {
    Args::reject("name", fmt::format("'{}' is not the name of a kernel parameter", name));
  }
  return "/proc/sys/" + relative;
}

// The name and value on a line of a config file, unless it is a comment.
std::optional<std::pair<std::string_view, std::string_view>> setting_on(std::string_view line) {
  const auto [name, value, found] = partition(trim(line), "=");
  if (!found || name.starts_with('#') || name.starts_with(';')) return std::nullopt;
  return std::pair(trim(name), trim(value));
}

std::string default_config() { return is_booted_with_systemd() ? "/etc/sysctl.d/99-salt.conf" : "/etc/sysctl.conf"; }

Value show(Context&, const Args& args) {
  std::optional<std::string> text;
  if (args.flag("config_file")) {
    if (!host::exists(args.text("config_file"))) return List();
    text = host::try_read_file(args.text("config_file"));
  } else {
    text = ask_tool({{"sysctl", "-a"}}).out;
  }
  if (!text) return {};
  Dict settings;
  for (const std::string_view line : split_lines(*text)) {
    if (const auto setting = setting_on(line)) settings.set(setting->first, setting->second);
  }
  return settings;
}

Value get(Context& context, const Args& args) {
  const std::string file = kernel_path(one_line(args, "name"));
  if (const std::optional<std::string> value = host::try_read_file(file)) return trim_right(*value);
  // Templates ask for parameters that a kernel may lack, and expect sysctl's complaint rather than a failure.
  const std::string reason = std::strerror(errno);
  context.retcode() = 1;
  return fmt::format("sysctl: cannot {} {}: {}", host::exists(file) ? "read" : "stat", file, reason);
}

void set_in_kernel(Context& context, const std::string& name, const std::string& value) {
  const std::string file = kernel_path(name);
  if (!host::is_file(file)) fail(Fault::Command, "sysctl {} does not exist", name);
  ++context.changes_made();
  try {
    host::write_fully(host::open_file(file, O_WRONLY), value + "\n", file);
  } catch (const Error& error) {
    fail(Fault::Command, "sysctl -w failed: {}", error.message());
  }
}

Value assign(Context& context, const Args& args) {
  const std::string name = one_line(args, "name");
  const std::string value = one_line(args, "value");
  set_in_kernel(context, name, value);
  return Dict{{name, value}};
}

// Every line for the name is corrected, since the last one wins at boot.
std::string with_setting(std::string_view config, const std::string& name, const std::string& value) {
  const std::string wanted = fmt::format("{} = {}\n", name, value);
  std::string edited;
  bool found = false;
  for (const std::string_view line : split_lines(config, true)) {
    const auto setting = setting_on(line);
    const bool is_ours = setting && setting->first == name;
    found |= is_ours;
    edited += is_ours && split_words(setting->second) != split_words(value) ? wanted : line;
  }
  if (found) return edited;
  if (!edited.empty() && !edited.ends_with('\n')) edited += '\n';
  return edited + wanted;
}

Value persist(Context& context, const Args& args) {
  const std::string name = one_line(args, "name");
  const std::string value = one_line(args, "value");
  const std::optional<std::string> running = host::try_read_file(kernel_path(name));
  const std::string config = path::absolute(args.optional_text("config").value_or(default_config()));
  const std::string before = host::exists(config) ? host::read_file(config) : std::string(kNewFileHeading);
  const std::string after = with_setting(before, name, value);
  if (after == before && running && split_words(*running) == split_words(value)) return "Already set";
  // The file comes first: a parameter whose kernel module is not loaded yet still takes effect at the next boot.
  if (after != before) {
    host::make_directories(path::dirname(config));
    host::write_file(config, after);
  }
  set_in_kernel(context, name, value);
  return "Updated";
}

constexpr Param kName{"name", "The parameter, such as net.ipv4.ip_forward."};
constexpr Param kValue{"value", "Its value."};

constexpr FunctionDef kFunctions[] = {
    {"sysctl.default_config",
     "The file in which settings are kept unless another is named.",
     {},
     [](Context&, const Args&) { return Value(default_config()); }},
    {"sysctl.show",
     "Every kernel parameter with its value.",
     {{"config_file=False", "List the settings in this file instead."}},
     show},
    {"sysctl.get", "The running kernel's value of a parameter.", {kName}, get},
    {"sysctl.assign", "Set a kernel parameter until the next boot.", {kName, kValue}, assign},
    {"sysctl.persist",
     "Set a kernel parameter now and in a config file. Returns 'Updated' or 'Already set'.",
     {kName, kValue, {"config=None", "The file. By default, that of `sysctl.default_config`."}},
     persist},
};

}  // namespace

void add_sysctl_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
