// The supervisord states.
#include "modules/supervisord.h"

#include "base/regex.h"
#include "func/registry.h"
#include "modules/arguments.h"

namespace brine::supervisord {
namespace {

// A process, or the processes of a group, as they are now.
class Service {
 public:
  Service(Context& context, const Args& args)
      : context_(context), control_(given_keywords(args, kControl)), name_(args.text("name")) {
    if (name_.ends_with(":*")) name_.pop_back();
    const Value processes = context.call("supervisord.status", {}, control_);
    for (const auto& [process, status] : processes.as_dict()) {
      if (process != name_ && !(is_group() && process.as_str().starts_with(name_))) continue;
      const Value state = status.as_dict().at("state");
      (state == "RUNNING" || state == "STARTING" ? running_ : stopped_).push_back(str(process));
      is_retrying_ |= state == "BACKOFF";
    }
  }

  const std::string& name() const { return name_; }
  bool is_group() const { return name_.ends_with(':'); }
  bool is_known() const { return !running_.empty() || !stopped_.empty(); }
  bool is_up() const { return is_known() && stopped_.empty(); }
  bool is_down() const { return running_.empty() && !is_retrying_; }
  // As in "Starting service: web".
  std::string label() const {
    return fmt::format("{}: {}", !is_known() ? "" : is_group() ? " group" : " service", name_);
  }

  Outcome preview_start(bool restarts) const {
    if (!is_known())
      return would("{} will be added and started", is_group() ? "Group '" + name_ + "'" : "Service " + name_);
    const std::string subject = is_group() ? fmt::format("All services in group '{}'", name_) : "Service " + name_;
    if (is_up())
      return restarts ? would("{} will be restarted", subject)
                      : ok("{} {} already running", subject, is_group() ? "are" : "is");
    return running_.empty() ? would("{} will be started", subject)
                            : would("The following services will be started: {}", join(stopped_, " "));
  }

  // Fails with what supervisorctl said, unless that is only that it had nothing to do.
  std::string control(std::string_view verb) const {
    const bool is_general = verb == "update" || verb == "reread";
    std::string said =
        str(context_.call(fmt::format("supervisord.{}", verb), is_general ? List() : List{name_}, control_));
    if (Regex(R"(ERROR(?!.*(already started|not running|already active)))").search(said))
      fail(Fault::Command, "{}", said);
    return said;
  }

 private:
  Context& context_;
  Dict control_;
  std::string name_;
  Strings running_, stopped_;
  bool is_retrying_ = false;
};

Outcome reporting(const Service& service, const std::function<void(Strings&)>& work, const std::string& otherwise) {
  Strings steps;
  try {
    work(steps);
  } catch (const Error& error) {
    if (error.fault() != Fault::Command) throw;
    return failed("{}", error.message());
  }
  return steps.empty() ? ok("{}", otherwise) : ok("{}", steps.back()).with_change(service.name(), join(steps, " "));
}

void bring_up(const Service& service, bool updates, bool restarts, Strings& steps) {
  bool is_fresh = false;
  if (updates) {
    const std::string group(partition(service.name(), ":").before);
    is_fresh = contains("\n" + service.control("update"), "\n" + group + ": updated");
    if (is_fresh) steps.push_back("Updated" + service.label());
  } else if (!service.is_known()) {
    service.control("reread");
    service.control("add");
    steps.push_back("Adding service: " + service.name());
  }
  if (service.is_up() && !is_fresh && !restarts) return;
  const bool is_restart = service.is_up() && !is_fresh;
  service.control(is_restart ? "restart" : "start");
  if (!is_fresh) steps.push_back((is_restart ? "Restarting" : "Starting") + service.label());
}

Plan plan_start(Context& context, const Args& args, bool restarts) {
  const Service service(context, args);
  const std::string untouched = "Not starting already running" + service.label();
  const bool updates = args.flag("update");
  if (service.is_up() && !restarts && !updates) return Plan::settled(service.preview_start(false), ok("{}", untouched));
  return {service.preview_start(restarts), [=] {
            return reporting(service, [&](Strings& steps) { bring_up(service, updates, restarts, steps); }, untouched);
          }};
}

Plan plan_dead(Context& context, const Args& args) {
  const Service service(context, args);
  if (service.is_down())
    return ok("Service {} {}", service.name(), service.is_known() ? "is not running" : "doesn't exist");
  const auto stop = [service](Strings& steps) {
    service.control("stop");
    steps.push_back("Stopping service: " + service.name());
  };
  return {would("Service {} is set to be stopped", service.name()), [=] { return reporting(service, stop, ""); }};
}

constexpr Param kName{"name", "A process, or a group as `name:`."};

constexpr StateDef kStates[] = {
    {"supervisord.running",
     "A process runs under Supervisor. It is restarted when something that it watches changes.",
     {kName,
      {"restart=False", "Restart it on each run. If given as False, a watch does not restart it either."},
      {"update=False", "First apply all changes in Supervisor's configuration."}},
     [](Context& context, const Args& args) { return plan_start(context, args, args.flag("restart")); },
     [](Context& context, const Args& args) {
       return plan_start(context, args, !args.given("restart") || args.flag("restart"));
     },
     kControl},
    {"supervisord.dead", "A process under Supervisor is stopped.", {kName}, plan_dead, plan_dead, kControl},
};

}  // namespace

void add_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::supervisord
