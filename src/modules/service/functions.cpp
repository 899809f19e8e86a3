// The service execution module.
#include "func/registry.h"
#include "modules/service/manager.h"
#include "modules/tool.h"

namespace brine {
namespace service {
namespace {

// systemd is installed but not running, as in a container or a chroot.
bool is_offline() { return !is_booted_with_systemd() && host::which("systemctl"); }

std::optional<std::string> without_systemd(Context&) {
  if (is_booted_with_systemd() || is_offline()) return std::nullopt;
  return "only available on systems with systemd";
}

std::string root_of(const Args& args) { return args.given("root") ? args.optional_text("root").value_or("") : ""; }

std::unique_ptr<Manager> manager(Context& context, const Args& args) {
  const std::string root = root_of(args);
  if (is_booted_with_systemd() || !root.empty()) return systemd(context, root);
  // On these, Salt takes a systemd that is not running to mean that init scripts are in charge.
  const Value os = context.grain("os");
  const bool prefers_scripts = os == "Debian" || os == "Raspbian" || os == "Devuan";
  return !prefers_scripts && is_offline() ? systemd(context, root) : init_scripts(context);
}

Value is_available(Context& context, const Args& args) {
  return manager(context, args)->is_available(args.text("name"));
}
Value is_enabled(Context& context, const Args& args) { return manager(context, args)->is_enabled(args.text("name")); }

Value status(Context& context, const Args& args) {
  const std::unique_ptr<Manager> services = manager(context, args);
  const std::string name = args.text("name"), signature = args.optional_text("sig").value_or("");
  if (!is_glob(name)) return services->is_running(name, signature);
  Dict statuses;
  for (const std::string& match : services->list(Selection::All)) {
    if (glob_match(name, match) && !match.ends_with('@')) statuses.set(match, services->is_running(match, signature));
  }
  return statuses;
}

template <Selection kSelection>
Value list(Context& context, const Args& args) {
  return Value::list_of(manager(context, args)->list(kSelection));
}

Verdict perform(Context& context, const Args& args, const std::string& action) {
  const std::string name = args.text("name");
  for (const bool runtime : {false, true}) {
    const char* option = runtime ? "unmask_runtime" : "unmask";
    if (args.given(option) && args.flag(option)) set_masked(context, name, false, runtime, root_of(args));
  }
  // A minion cannot wait for its own restart.
  const bool is_own = name == "salt-minion" || name == "salt-minion.service" || name == "brine-minion" ||
                      name == "brine-minion.service";
  return manager(context, args)->perform(action, name, args["no_block"].is_none() ? !is_own : !args.flag("no_block"));
}

Value perform_or_explain(Context& context, const Args& args, const std::string& action) {
  const Verdict verdict = perform(context, args, action);
  if (!verdict.succeeded && !verdict.complaint.empty()) fail(Fault::Command, "{}", verdict.complaint);
  return verdict.succeeded;
}

template <bool kMasked>
Value mask(Context& context, const Args& args) {
  set_masked(context, args.text("name"), kMasked, args.flag("runtime"), root_of(args));
  return true;
}

Value reload_daemon(Context& context, const Args&) {
  reload_systemd(context);
  return true;
}

Value programs(Context& context, const Args& /*args*/) {
  Dict found;
  for (const std::string& name : systemd(context, "")->list(Selection::All)) {
    const Value start = name.ends_with('@') ? Value() : unit_properties(name).get("ExecStart");
    if (start.is_dict()) found.set(name, start.as_dict().get("path"));
  }
  return found;
}

Value first_boot(Context& context, const Args& args) {
  Strings argv{"systemd-firstboot"};
  for (const auto& [name, value] : args.keywords()) {
    const std::string option = name == "locale_message" ? "locale-messages" : replace_all(str(name), "_", "-");
    if (value.truthy()) argv.push_back(fmt::format("--{}={}", option, value));
  }
  if (const host::Finished done = run_tool(context, {argv}); done.status != 0)
    fail(Fault::Command, "systemd-firstboot error: {}", done.err);
  return true;
}

constexpr Param kName{"name", "The service."};
constexpr Param kRoot{"root=None", "Work on the systemd in this root folder."};
constexpr Param kRunningRoot{"root=None", "systemctl shows only the running system's units.", Support::NoEffect};
constexpr Param kNoBlock{"no_block=False", "On systemd, do not wait for it."};
constexpr Param kNoBlockForMinion{
    "no_block=None", "On systemd, do not wait for it. By default only the minion's own service is not waited for."};
constexpr Param kUnmask{"unmask=False", "Unmask it first."};
constexpr Param kUnmaskRuntime{"unmask_runtime=False", "Remove a runtime mask first."};
constexpr Param kOthers{"**kwargs", "Options of other init systems."};
constexpr std::initializer_list<Param> kMaskParams = {
    kName, {"runtime=False", "The mask that lasts until the next boot."}, kRoot};

constexpr FunctionDef kFunctions[] = {
    {"service.available", "Whether a service exists.", {kName}, is_available},
    {"service.missing",
     "Whether a service does not exist.",
     {kName},
     [](Context& context, const Args& args) -> Value { return is_available(context, args).is_false(); }},
    {"service.status",
     "Whether a service is running. A glob gives a dict.",
     {kName, {"sig=None", "With init scripts, look for a process that matches this pattern instead."}},
     status},
    {"service.enabled", "Whether a service starts at boot.", {kName, kRoot, kOthers}, is_enabled},
    {"service.disabled",
     "Whether a service does not start at boot.",
     {kName, kRoot},
     [](Context& context, const Args& args) -> Value { return is_enabled(context, args).is_false(); }},
    {"service.get_all", "Every service.", {kRoot}, list<Selection::All>},
    {"service.get_enabled", "The services that start at boot.", {kRoot}, list<Selection::Enabled>},
    {"service.get_disabled", "The services that could start at boot and do not.", {kRoot}, list<Selection::Disabled>},
    {"service.get_static", "The units that cannot be enabled or disabled.", {kRoot}, list<Selection::Static>},
    {"service.get_running", "The services that are running.", {}, list<Selection::Running>},
    {"service.start",
     "Start a service.",
     {kName, kNoBlock, kUnmask, kUnmaskRuntime},
     [](Context& context, const Args& args) { return perform_or_explain(context, args, "start"); }},
    {"service.stop",
     "Stop a service.",
     {kName, kNoBlockForMinion},
     [](Context& context, const Args& args) -> Value { return perform(context, args, "stop").succeeded; }},
    {"service.restart",
     "Restart a service.",
     {kName, kNoBlockForMinion, kUnmask, kUnmaskRuntime},
     [](Context& context, const Args& args) { return perform_or_explain(context, args, "restart"); }},
    {"service.reload",
     "Have a service read its configuration again.",
     {kName, kNoBlock, kUnmask, kUnmaskRuntime},
     [](Context& context, const Args& args) { return perform_or_explain(context, args, "reload"); }},
    {"service.force_reload",
     "Reload a service, or restart it if it cannot reload.",
     {kName, {"no_block=True", "On systemd, do not wait for it."}, kUnmask, kUnmaskRuntime},
     [](Context& context, const Args& args) { return perform_or_explain(context, args, "force-reload"); }},
    {"service.enable",
     "Have a service start at boot.",
     {kName, kNoBlock, kUnmask, kUnmaskRuntime, kRoot, kOthers},
     [](Context& context, const Args& args) { return perform_or_explain(context, args, "enable"); }},
    {"service.disable",
     "Keep a service from starting at boot.",
     {kName, kNoBlock, kRoot, kOthers},
     [](Context& context, const Args& args) -> Value { return perform(context, args, "disable").succeeded; }},
    {"service.masked",
     "Whether a unit is masked.",
     kMaskParams,
     [](Context&, const Args& args) -> Value {
       return is_masked(args.text("name"), args.flag("runtime"), root_of(args));
     },
     {},
     without_systemd},
    {"service.mask", "Keep a unit from being started at all.", kMaskParams, mask<true>, {}, without_systemd},
    {"service.unmask", "Let a masked unit be started again.", kMaskParams, mask<false>, {}, without_systemd},
    {"service.systemctl_reload", "Have systemd read its unit files again.", {}, reload_daemon, {}, without_systemd},
    {"service.show",
     "A unit's properties.",
     {kName, kRunningRoot},
     [](Context&, const Args& args) -> Value { return unit_properties(args.text("name")); },
     {},
     without_systemd},
    {"service.execs", "The program of each service.", {kRunningRoot}, programs, {}, without_systemd},
    {"service.firstboot",
     "Give a new system its first settings, with systemd-firstboot.",
     {{"locale=None", "The locale."},
      {"locale_message=None", "That for messages."},
      {"keymap=None", "The keyboard's layout."},
      {"timezone=None", "The time zone."},
      {"hostname=None", "The host name."},
      {"machine_id=None", "The machine id."},
      kRoot},
     first_boot,
     {},
     without_systemd},
    {"service.offline",
     "Whether systemd is installed but not running.",
     {},
     [](Context&, const Args&) -> Value { return is_offline(); },
     {},
     without_systemd},
};

}  // namespace
}  // namespace service

void add_service_functions(Registry& registry) { registry.add(service::kFunctions); }

}  // namespace brine
