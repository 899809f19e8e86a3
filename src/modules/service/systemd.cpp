// Services as systemd units.
#include <algorithm>
#include <chrono>
#include <set>

#include "base/error.h"
#include "host/files.h"
#include "modules/service/manager.h"
#include "modules/tool.h"

namespace brine::service {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kUnitTypes[] = {".service", ".socket", ".device", ".mount", ".automount", ".swap",
                                           ".target",  ".path",   ".timer",  ".slice", ".scope"};

bool has_unit_type(std::string_view name) {
  return std::any_of(std::begin(kUnitTypes), std::end(kUnitTypes), [&](auto type) { return name.ends_with(type); });
}

std::string unit_name(const std::string& name) { return has_unit_type(name) ? name : name + ".service"; }

std::string service_name(std::string_view unit) {
  return std::string(unit.ends_with(".service") ? unit.substr(0, unit.rfind('.')) : unit);
}

Strings systemctl(const std::string& root, const Strings& words) {
  Strings argv = {"systemctl", "--no-pager", "--no-ask-password"};
  if (!root.empty()) argv.push_back("--root=" + root);
  argv.insert(argv.end(), words.begin(), words.end());
  return argv;
}

Dict show(const std::string& name, const Strings& options) {
  if (!is_booted_with_systemd()) {
    fail(Fault::Command, "Cannot run in offline mode. Failed to get information on unit '{}'", name);
  }
  Strings argv = systemctl("", options);
  argv.insert(argv.end(), {"show", "--", unit_name(name)});
  const host::Finished done = ask_tool({argv});
  if (done.status != 0) fail(Fault::Command, "Failed to get information on unit '{}': {}", name, done.err);
  Dict properties;
  for (const std::string_view line : split_lines(done.out)) {
    if (const Partition property = partition(line, "="); property.found)
      properties.set(property.before, property.after);
  }
  return properties;
}

// A state asks several things about its unit in a row, and one call of systemctl answers them all.
struct LastUnit {
  std::string name;
  Dict properties;
  uint64_t changes_made = 0;
  std::chrono::steady_clock::time_point good_until;
};

class Systemd : public Manager {
 public:
  Systemd(Context& context, std::string root) : context_(context), root_(std::move(root)) {}

  bool is_available(const std::string& name) override {
    if (is_offline()) return has_unit_file(name);
    return unit(name).get("LoadState") != "not-found" || unit(name).get("ActiveState") != "inactive";
  }

  bool is_running(const std::string& name, const std::string&) override {
    const Value state = is_offline() ? Value() : unit(name).get("ActiveState");
    return state == "active" || state == "reloading" || state == "refreshing";
  }

  bool is_enabled(const std::string& name) override {
    if (is_offline()) return ask_tool({systemctl(root_, {"is-enabled", "--", unit_name(name)})}).status == 0;
    const std::string state = str(unit(name).get("UnitFileState", ""));
    if (state == "generated" && host::is_file("/etc/init.d/" + service_name(name)))
      return starts_at_boot(service_name(name));
    // Those for which `systemctl is-enabled` succeeds.
    return state.starts_with("enabled") || state == "static" || state == "indirect" || state == "generated" ||
           state == "transient";
  }

  Strings list(Selection selection) override {
    const Strings query = selection == Selection::Running
                              ? Strings{"list-units", "--plain", "--state=running", "--full", "--no-legend"}
                              : Strings{"list-unit-files", "--full", "--no-legend"};
    const std::string table = ask_tool({systemctl(root_, query)}).out;
    std::set<std::string> names;
    for (const std::string_view line : split_lines(table)) {
      const Views columns = split_words(line);
      if (columns.size() < 2 || !has_unit_type(columns[0])) continue;
      const std::string name = service_name(columns[0]);
      std::string_view state = columns[1];
      if (state == "generated" && host::is_file("/etc/init.d/" + name))
        state = starts_at_boot(name) ? "enabled" : "disabled";
      const Selection group = state == "enabled"    ? Selection::Enabled
                              : state == "disabled" ? Selection::Disabled
                              : state == "static"   ? Selection::Static
                                                    : Selection::All;
      if (selection == Selection::All || selection == Selection::Running || selection == group) names.insert(name);
    }
    return {names.begin(), names.end()};
  }

  Verdict perform(const std::string& action, const std::string& name, bool wait) override {
    if (!is_offline() && is_stale(unit(name), name)) reload_systemd(context_);
    context_.memo.get<LastUnit>() = {};
    Strings argv = systemctl(root_, wait ? Strings() : Strings{"--no-block"});
    argv.insert(argv.end(), {action, "--", unit_name(name)});
    const host::Finished done = run_tool(context_, {in_own_scope(context_, argv)});
    return {done.status == 0, done.err};
  }

 private:
  bool is_offline() const { return !root_.empty() || !is_booted_with_systemd(); }

  bool has_unit_file(const std::string& name) const {
    const size_t at = name.find('@');
    const std::string unit = unit_name(name);
    const std::string file = at == std::string::npos ? unit : unit.substr(0, at + 1) + unit.substr(unit.rfind('.'));
    return !ask_tool({systemctl(root_, {"list-unit-files", "--no-legend", "--", file})}).out.empty();
  }

  static bool is_stale(const Dict& properties, const std::string& name) {
    return properties.get("NeedDaemonReload") == "yes" ||
           (properties.get("LoadState") == "not-found" &&
            (host::exists("/etc/systemd/system/" + unit_name(name)) || host::exists("/etc/init.d/" + name)));
  }

  const Dict& unit(const std::string& name) {
    auto& last = context_.memo.get<LastUnit>();
    const auto now = std::chrono::steady_clock::now;
    if (context_.state && last.name == name && last.changes_made == context_.changes_made() &&
        now() < last.good_until) {
      return last.properties;
    }
    const Strings wanted = {"--property=LoadState,ActiveState,UnitFileState,NeedDaemonReload"};
    Dict properties = show(name, wanted);
    // Trees count on Salt's reloading a changed unit file as soon as it looks at the unit.
    if (is_stale(properties, name) && !context_.option("test").truthy()) {
      reload_systemd(context_);
      properties = show(name, wanted);
    }
    last = {name, std::move(properties), context_.changes_made(), now() + 100ms};
    return last.properties;
  }

  Context& context_;
  std::string root_;
};

// "{ path=/bin/true ; argv[]=/bin/true }"
Dict parse_record(std::string_view text) {
  Dict fields;
  for (const std::string_view field : split(trim(text, "{} "), " ; "))
    fields.set(partition(field, "=").before, partition(field, "=").after);
  return fields;
}

}  // namespace

std::unique_ptr<Manager> systemd(Context& context, std::string root) {
  return std::make_unique<Systemd>(context, std::move(root));
}

bool is_masked(const std::string& name, bool runtime, const std::string& root) {
  const std::string link = fmt::format("{}/{}/systemd/system/{}", root, runtime ? "run" : "etc", unit_name(name));
  return host::is_symlink(link) && host::read_link(link) == "/dev/null";
}

void set_masked(Context& context, const std::string& name, bool masked, bool runtime, const std::string& root) {
  if (is_masked(name, runtime, root) == masked) return;
  context.memo.get<LastUnit>() = {};
  const char* action = masked ? "mask" : "unmask";
  Strings argv = systemctl(root, runtime ? Strings{"--runtime"} : Strings());
  argv.insert(argv.end(), {action, "--", unit_name(name)});
  const host::Finished done = run_tool(context, {argv});
  if (done.status != 0) fail(Fault::Command, "Failed to {} service '{}': {}", action, name, done.err);
}

void reload_systemd(Context& context) {
  context.memo.get<LastUnit>() = {};
  const host::Finished done = run_tool(context, {systemctl("", {"--system", "daemon-reload"})});
  if (done.status != 0) fail(Fault::Command, "Problem performing systemctl daemon-reload: {}", done.err);
}

Dict unit_properties(const std::string& name) {
  Dict properties = show(name, {});
  for (auto& [key, value] : properties) {
    if (value.as_str().starts_with('{')) {
      value = parse_record(value.as_str());
    } else if (key == "Before" || key == "After" || key == "Wants") {
      value = Value::list_of(split_words(value.as_str()));
    }
  }
  return properties;
}

}  // namespace brine::service
