#include "minion/sentry.h"

#include <poll.h>
#include <sys/prctl.h>

#include <cmath>
#include <csignal>

#include "base/log.h"
#include "engine/run_lock.h"
#include "minion/job.h"
#include "minion/process.h"
#include "modules/beacons.h"
#include "value/masking.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr double kRestartSeconds = 10;
constexpr unsigned kClosingSeconds = 10;

volatile std::sig_atomic_t is_dismissed = 0;

class Beacon {
 public:
  Beacon(Context& context, std::string name, const Value& config)
      : context_(context), name_(std::move(name)), config_(listify(config)), settings_(beacons::settings_in(config)) {
    module_ = str(settings_.get("beacon_module", name_));
    due_ = net::now() + interval();
  }

  // Fails if it cannot run at all.
  void validate() {
    beacons::validate(context_, name_, config_);
    for (const std::string_view key : {"enabled", "interval", "disable_during_state_run"})
      std::erase_if(config_, [&](const Value& item) {
        return item.is_dict() && item.as_dict().size() == 1 && item.as_dict().contains(key);
      });
    config_.emplace_back(Dict{{"_beacon_name", name_}});
  }

  void poll() {
    if (net::now() < due_) return;
    due_ = net::now() + interval();
    if (settings_.get("disable_during_state_run").truthy() && !running_jobs(context_, "state.*").empty())
      return close();
    try {
      for (const Value& event : listify(call("beacon", config_))) fire(event.as_dict());
      if (settings_.get("run_once").truthy()) due_ = INFINITY;
      last_fault_.clear();
    } catch (const Error& error) {
      if (std::exchange(last_fault_, error.describe()) == error.describe()) return;
      log::error("The beacon {} failed: {}", name_, last_fault_);
      fire({{"error", error.message()}});
    }
  }

  void close() {
    try {
      call("close", config_);
    } catch (const Error& error) {
      log::warning("The beacon {} did not close: {}", name_, error.describe());
    }
  }

 private:
  double interval() const { return parse_float(str(settings_.get("interval"))).value_or(0); }

  // None if the module lacks the function.
  Value call(std::string_view function, const List& config) {
    const std::string name = fmt::format("{}.{}", module_, function);
    return context_.has_function(name, Plugin::Beacon)
               ? context_.call(Plugin::Beacon, name, {List(1, deep_copy(config))})
               : Value();
  }

  void fire(Dict data) const {
    const std::string tag = fmt::format("{}/{}", name_, data.take("tag").value_or(""));
    try {
      context_.master->ask("beacon", {{"tag", tag}, {"data", data_for_output(data)}});
    } catch (const Error& error) {
      log::error("An event of the beacon {} is lost: {}", name_, error.message());
    }
  }

  Context& context_;
  std::string name_, module_;
  List config_;
  Dict settings_;
  double due_ = 0;
  std::string last_fault_;
};

void keep_watch(const Dict& options, const Dict& configs) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  std::signal(SIGTERM, [](int) {
    is_dismissed = 1;
    alarm(kClosingSeconds);
  });
  const std::unique_ptr<Master> link = link_to_master(options);
  Job work(options, master_for(options));
  Context context = work.context();
  context.master = link.get();
  std::vector<Beacon> beacons;
  for (const auto& [name, config] : configs) {
    try {
      if (name == "enabled" || !beacons::settings_in(config).get("enabled", true).truthy()) continue;
      Beacon beacon(context, str(name), config);
      beacon.validate();
      beacons.push_back(std::move(beacon));
    } catch (const Error& error) {
      log::error("The beacon {} cannot run: {}", name, error.describe());
    }
  }
  const auto pause = static_cast<int>(1000 * options.at("loop_interval").as_float());
  for (; !is_dismissed; ::poll(nullptr, 0, pause)) {
    ++context.changes_made();
    for (Beacon& beacon : beacons) beacon.poll();
  }
  for (Beacon& beacon : beacons) beacon.close();
  work.finish();
}

}  // namespace

void Sentry::assign(const Dict& beacons, bool reload) {
  const Dict wanted = beacons.get("enabled", true).truthy() ? beacons : Dict();
  if (!reload && Value(wanted) == Value(beacons_)) return;
  dismiss();
  beacons_ = wanted;
  starter_.after(0);
}

void Sentry::note_ended(pid_t child) {
  if (child != child_) return;
  child_ = 0;
  log::error("The beacons' process has ended. It starts again in {} seconds", kRestartSeconds);
  starter_.after(kRestartSeconds);
}

void Sentry::start() {
  if (!beacons_.empty()) child_ = run_in_child([&] { keep_watch(options_, beacons_); });
}

void Sentry::dismiss() {
  if (child_ != 0) kill(std::exchange(child_, 0), SIGTERM);
}

}  // namespace brine
