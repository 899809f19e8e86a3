// The service states.
#include "base/time.h"
#include "engine/state_call.h"
#include "func/registry.h"
#include "modules/arguments.h"

namespace brine {
namespace {

// One state's service, reached through the service functions.
class Service {
 public:
  Service(Context& context, const Args& args) : context_(context), args_(args), name_(args.text("name")) {}

  const std::string& name() const { return name_; }
  const Args& args() const { return args_; }
  bool is_offline() const {
    return context_.has_function("service.offline") && context_.call("service.offline").truthy();
  }
  bool is_available() const { return context_.call("service.available", {name_}).truthy(); }
  bool is_running() const { return context_.call("service.status", {name_, args_["sig"]}).truthy(); }
  bool is_enabled() const { return context_.call("service.enabled", {name_}).truthy(); }
  bool can(std::string_view action) const { return context_.has_function(fmt::format("service.{}", action)); }

  // Passes on those of the state's options that the function takes.
  bool perform(std::string_view action) const {
    const std::string function = fmt::format("service.{}", action);
    const Registered<FunctionDef>* found = context_.registry.function(context_, function);
    Dict options;
    for (const char* option : {"no_block", "unmask", "unmask_runtime"}) {
      if (args_.given(option) && found && found->signature().position_of(option)) options.set(option, args_[option]);
    }
    return context_.call(function, {name_}, options).truthy();
  }

  void let_settle() const {
    if (args_.flag("init_delay")) sleep_seconds(args_.number("init_delay"));
  }

 private:
  Context& context_;
  const Args& args_;
  std::string name_;
};

// An init system's complaint is the state's comment.
Plan::Action explaining_failure(Plan::Action action) {
  return [action = std::move(action)] {
    try {
      return action();
    } catch (const Error& error) {
      if (error.fault() != Fault::Command) throw;
      return failed("{}", error.message());
    }
  };
}

Outcome not_available(const Service& service, bool result) {
  return Outcome{result, fmt::format("The named service {} is not available", service.name())}.blame(result ? ""
                                                                                                            : "name");
}

// An earlier state of a dry run may be the one that would install it.
Plan plan_for_missing(const Service& service, std::string_view would_be, bool result) {
  return {
      would("Service {} not present; if created in this state run, it would have been {}", service.name(), would_be),
      [outcome = not_available(service, result)] { return outcome; }};
}

std::string_view boot_word(bool enable) { return enable ? "enabled" : "disabled"; }

// Sets start-at-boot, and words that into `outcome`. `running` is unset if the state neither started nor stopped it.
Outcome switch_boot(const Service& service, bool enable, std::optional<bool> running, Outcome outcome) {
  const std::string_view condition = !running ? "is in the desired state" : *running ? "is running" : "is dead";
  if (service.is_enabled() == enable) {
    outcome.comment = fmt::format("Service {} is already {}, and {}", service.name(), boot_word(enable), condition);
    return outcome;
  }
  std::string complaint;
  try {
    if (service.perform(enable ? "enable" : "disable")) {
      outcome.comment = fmt::format("Service {} has been {}, and {}", service.name(), boot_word(enable), condition);
      if (service.is_enabled() == enable) outcome.changes.as_dict().set(service.name(), true);
      return outcome;
    }
  } catch (const Error& error) {
    complaint = ". Additional information follows:\n\n" + error.message();
  }
  const std::string_view aside = !running    ? "but the service was already running"
                                 : !*running ? "and the service is dead"
                                 : enable    ? "but the service is running"
                                             : "and is running";
  return failed("Failed when setting service {} to {}start at boot, {}{}", service.name(), enable ? "" : "not ", aside,
                complaint)
      .with_changes(outcome.changes);
}

Plan plan_boot_switch(const Service& service, bool enable) {
  return {would("Service {} set to be {}", service.name(), boot_word(enable)),
          [service, enable] { return switch_boot(service, enable, std::nullopt, ok("")); }};
}

Plan plan_boot(Context& context, const Args& args, bool enable) {
  const Service service(context, args);
  if (!service.is_available())
    return enable ? plan_for_missing(service, "enabled", false) : not_available(service, true);
  if (service.is_enabled() != enable) return plan_boot_switch(service, enable);
  return ok("Service {} is already {}, and is in the desired state", service.name(), boot_word(enable));
}

std::optional<bool> wanted_at_boot(const Args& args) {
  if (args["enable"].is_none()) return std::nullopt;
  return means_true(args["enable"]);
}

Outcome start_or_stop(const Service& service, bool start) {
  const bool accepted = service.perform(start ? "start" : "stop");
  if (accepted) service.let_settle();
  const bool running = accepted ? service.is_running() : !start;
  Outcome outcome = running != start ? failed("Service {} failed to {}", service.name(), start ? "start" : "die")
                    : start          ? ok("Started service {}", service.name()).with_change(service.name(), true)
                                     : ok("Service {} was killed", service.name()).with_change(service.name(), false);
  if (const std::optional<bool> enable = wanted_at_boot(service.args())) {
    outcome = switch_boot(service, *enable, running, std::move(outcome));
  }
  if (start && accepted && service.args().flag("init_delay")) {
    outcome.comment = fmt::format("{}\nDelayed return for {} seconds", outcome.comment, service.args()["init_delay"]);
  }
  return outcome;
}

Plan plan_mask(Context& context, const std::string& name, bool runtime, bool mask) {
  if (!context.has_function("service.masked")) return failed("Service masking not available on this minion");
  const std::string kind = runtime ? "runtime masked" : "masked";
  const std::string goal = mask ? kind : runtime ? "runtime unmasked" : "unmasked";
  const auto is_settled = [=, &context] { return context.call("service.masked", {name, runtime}).truthy() == mask; };
  if (is_settled()) return ok("Service {} {} already {}", name, mask ? "is" : "was", goal);
  const Value changes = Dict{{kind, Dict{{"old", !mask}, {"new", mask}}}};
  return {would("Service {} would be {}", name, goal).with_changes(changes), explaining_failure([=, &context] {
            context.call(mask ? "service.mask" : "service.unmask", {name, runtime});
            if (!is_settled()) return failed("Failed to {} service {}", mask ? "mask" : "unmask", name);
            return ok("Service {} was {}", name, goal).with_changes(changes);
          })};
}

// Its changes do not stand for the restart that a `watch` asks for.
Plan still_needs_handler(const Plan& plan) {
  return {plan.preview(), [plan] {
            Outcome outcome = plan.apply();
            outcome.extra.set("force_mod_watch", true);
            return outcome;
          }};
}

Plan plan_activity(const Service& service, bool run) {
  if (service.is_running() != run) {
    return {would("Service {} is set to {}", service.name(), run ? "start" : "be killed"),
            explaining_failure([service, run] { return start_or_stop(service, run); })};
  }
  const std::optional<bool> enable = wanted_at_boot(service.args());
  if (enable && service.is_enabled() != *enable) return still_needs_handler(plan_boot_switch(service, *enable));
  return ok("The service {} is already {}", service.name(), run ? "running" : "dead");
}

// Unmasks first, and adds what that has to say to the comment.
Plan after_unmasking(const Plan& unmask, const Plan& main) {
  const auto combine = [](const Outcome& first, Outcome outcome) {
    outcome.comment = fmt::format("{}\n{}", outcome.comment, first.comment);
    if (outcome.result == true) outcome.result = first.result;
    return outcome;
  };
  if (unmask.is_settled() && main.is_settled()) return combine(unmask.preview(), main.preview());
  return {combine(unmask.preview(), main.preview()), [=] {
            const Outcome first = unmask.apply();
            return combine(first, main.apply());
          }};
}

Plan plan_running_or_dead(Context& context, const Args& args, bool run) {
  const Service service(context, args);
  if (args.given("enabled")) {
    return failed(R"(Service {} uses non-existent option "enabled".  Perhaps "enable" option was intended?)",
                  service.name())
        .blame("enabled");
  }
  if (service.is_offline()) return ok("Running in OFFLINE mode. Nothing to do");
  if (!service.is_available()) return plan_for_missing(service, run ? "started" : "stopped", !run);
  Plan plan = plan_activity(service, run);
  if (!run || !args.flag("unmask") || !service.can("masked")) return plan;
  return after_unmasking(plan_mask(context, service.name(), args.flag("unmask_runtime"), false), plan);
}

struct Reaction {
  std::string_view function, verb, participle;
};

Plan plan_reaction(const Service& service, Reaction reaction) {
  return {would("Service is set to be {}", reaction.participle), explaining_failure([service, reaction] {
            // A service that died may have left things behind that only stopping it clears.
            if (reaction.function == "start") service.perform("stop");
            const bool done = service.perform(reaction.function);
            service.let_settle();
            Outcome outcome =
                done ? ok("Service {}", reaction.participle) : failed("Failed to {} the service", reaction.verb);
            if (!done && reaction.function == "start") outcome.extra.set(kOwesNoHandler, true);
            return std::move(outcome).with_change(service.name(), done);
          })};
}

Plan plan_restart(Context& context, const Args& args) {
  const Service service(context, args);
  if (!service.is_running()) return plan_reaction(service, {"start", "start", "started"});
  if (args.flag("reload") && args.flag("force"))
    return plan_reaction(service, {"force_reload", "forcefully reload", "forcefully reloaded"});
  if (args.flag("reload")) return plan_reaction(service, {"reload", "reload", "reloaded"});
  if (args.flag("full_restart") && service.can("full_restart"))
    return plan_reaction(service, {"full_restart", "fully restart", "fully restarted"});
  return plan_reaction(service, {"restart", "restart", "restarted"});
}

Plan plan_stop(Context& context, const Args& args) {
  const Service service(context, args);
  if (!service.is_running()) return ok("Service is already stopped");
  return plan_reaction(service, {"stop", "stop", "stopped"});
}

Plan refuse_watch(Context& context, const Args&) {
  return failed("Unable to trigger watch for service.{}", context.state->low().get("fun")).blame("watch");
}

constexpr Param kName{"name", "The service."};
constexpr Param kRuntime{"runtime=False", "The mask that lasts until the next boot."};
constexpr Param kOptions[] = {{"no_block=False", "On systemd, do not wait for it."},
                              {"unmask=False", "On systemd, unmask it first."},
                              {"unmask_runtime=False", "On systemd, remove a runtime mask first."},
                              {"skip_verify=False", "Has no meaning for Linux services.", Support::NoEffect},
                              {"timeout=None", "Windows only.", Support::NoEffect}};
constexpr std::initializer_list<Param> kActivityParams = {
    kName,
    {"enable=None", "Also switch start-at-boot on or off."},
    {"sig=None", "With init scripts, it counts as running if a process matches this pattern."},
    {"init_delay=None", "Seconds to wait after starting or stopping it."},
    {"reload=False", "On a watched change, reload instead of restarting."},
    {"force=False", "With `reload`, restart it if it cannot reload."},
    {"full_restart=False", "On a watched change, use service.full_restart if the provider has it."},
    {"enabled=None", "A common slip for `enable`, so it fails."}};

constexpr StateDef kStates[] = {
    {"service.running", "Start a service if it is stopped, and restart it when a watched state has changed.",
     kActivityParams, [](Context& context, const Args& args) { return plan_running_or_dead(context, args, true); },
     plan_restart, kOptions},
    {"service.dead", "Stop a service if it is running.", kActivityParams,
     [](Context& context, const Args& args) { return plan_running_or_dead(context, args, false); }, plan_stop,
     kOptions},
    {"service.enabled",
     "Have a service start at boot.",
     {kName},
     [](Context& context, const Args& args) { return plan_boot(context, args, true); },
     refuse_watch,
     kOptions},
    {"service.disabled",
     "Keep a service from starting at boot.",
     {kName},
     [](Context& context, const Args& args) { return plan_boot(context, args, false); },
     refuse_watch,
     kOptions},
    {"service.masked",
     "Keep a systemd unit from being started at all.",
     {kName, kRuntime},
     [](Context& context, const Args& args) {
       return plan_mask(context, args.text("name"), args.flag("runtime"), true);
     },
     refuse_watch},
    {"service.unmasked",
     "Let a masked systemd unit be started again.",
     {kName, kRuntime},
     [](Context& context, const Args& args) {
       return plan_mask(context, args.text("name"), args.flag("runtime"), false);
     },
     refuse_watch},
};

}  // namespace

void add_service_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
