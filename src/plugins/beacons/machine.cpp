// Beacons that watch the load, memory, disks and services.
#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/regex.h"
#include "base/time.h"
#include "host/files.h"
#include "plugins/beacons/config.h"
#include "value/order.h"

namespace brine {
namespace beacons {
namespace {

double threshold(const Value& setting) {
  const std::optional<double> percent = parse_float(trim(str(setting), "% "));
  if (!percent) fail(Fault::Config, "{} is not a percentage", repr(setting));
  return *percent;
}

double percentage(double part, double whole) { return whole > 0 ? std::round(1000 * part / whole) / 10 : 0; }

// Without those that every beacon takes.
Dict own_settings(const Args& args) {
  Dict settings = settings_in(args["config"]);
  for (const std::string_view key : {"_beacon_name", "beacon_module", "run_once"}) settings.erase(key);
  return settings;
}

Value disk_usage(Context&, const Args& args) {
  List events;
  const std::string table = host::read_file("/proc/self/mounts");
  for (const auto& [pattern, limit] : own_settings(args)) {
    for (const std::string_view line : split_lines(table)) {
      const std::string mount = replace_all(split_words(line).at(1), "\\040", " ");
      struct statvfs space{};
      if (!Regex(str(pattern)).full_match(mount) || statvfs(mount.c_str(), &space) != 0) continue;
      const auto used = static_cast<double>(space.f_blocks - space.f_bfree);
      const double usage = percentage(used, used + static_cast<double>(space.f_bavail));
      if (usage >= threshold(limit)) events.emplace_back(Dict{{"diskusage", usage}, {"mount", mount}});
    }
  }
  return events;
}

Value memory_usage(Context& context, const Args& args) {
  const Value memory = context.call("status.meminfo");
  const auto amount = [&](std::string_view name) {
    return *parse_float(str(memory.as_dict().at(name).as_dict().at("value")));
  };
  const double usage = percentage(amount("MemTotal") - amount("MemAvailable"), amount("MemTotal"));
  return usage >= threshold(settings_in(args["config"]).get("percent")) ? List(1, Dict{{"memusage", usage}}) : List();
}

Value load(Context& context, const Args& args) {
  enum class Band { Low, Normal, High };
  const Dict settings = settings_in(args["config"]);
  std::array<double, 3> now{};
  getloadavg(now.data(), now.size());
  const Dict averages{{"1m", now[0]}, {"5m", now[1]}, {"15m", now[2]}};
  auto& last = remembered<std::map<std::string, Band>>(context, settings);
  const bool on_change = settings.get("onchangeonly").truthy();
  bool emits = false;
  for (const auto& [period, range] : mapping(settings.get("averages"))) {
    const double average = averages.at(period).as_float();
    const Band band = average < threshold(range.as_list().at(0))   ? Band::Low
                      : average > threshold(range.as_list().at(1)) ? Band::High
                                                                   : Band::Normal;
    const Band before =
        last.try_emplace(str(period), settings.get("emitatstartup", true).truthy() ? Band::Normal : band).first->second;
    emits = emits || (band != Band::Normal && (!on_change || band != before));
    last[str(period)] = band;
  }
  return emits ? List(1, averages) : List();
}

Value status(Context& context, const Args& args) {
  Dict wanted = own_settings(args), data;
  for (const std::string_view name : wanted.empty() ? split_words("loadavg cpustats meminfo vmstats time") : Views())
    wanted.set(name, "all");
  for (const auto& [name, items] : wanted) {
    const Value all = context.call(fmt::format("status.{}", name));
    for (const Value& item : listify(items)) {
      if (item == "all") {
        data.set(name, all);
        break;
      }
      data.ensure(name, Dict())
          .as_dict()
          .set(item, all.is_dict() ? all.as_dict().at(item) : iterate(all).at(item.as_int()));
    }
  }
  return List(1, Dict{{"tag", format_time(Clock::now(), "%Y-%m-%dT%H:%M:%S.%f", Zone::Utc)}, {"data", data}});
}

// Reports a change once it has lasted for the delay.
class Debouncer {
 public:
  bool is_news(bool state, const Dict& options) {
    if (state_ != state && (state_ || options.get("emitatstartup", true).truthy())) changed_at_ = Clock::now();
    state_ = state;
    if (!changed_at_ ||
        std::chrono::duration<double>(Clock::now() - *changed_at_).count() < options.get("delay", 0).as_float())
      return false;
    changed_at_.reset();
    return true;
  }

 private:
  std::optional<bool> state_;
  std::optional<Clock::time_point> changed_at_;
};

Value service(Context& context, const Args& args) {
  const Dict settings = settings_in(args["config"]);
  List events;
  for (const auto& [name, given] : mapping(settings.get("services"))) {
    const Dict options = mapping(given);
    const bool is_running = context.call("service.status", {name}).truthy();
    Debouncer& history = remembered<std::map<std::string, Debouncer>>(context, settings)[str(name)];
    if (options.get("onchangeonly").truthy() && !history.is_news(is_running, options)) continue;
    if (options.get("is_running_state", is_running) != Value(is_running)) continue;
    Dict report{{"running", is_running}};
    if (options.contains("uncleanshutdown") && !is_running)
      report.set("uncleanshutdown", host::exists(str(options.at("uncleanshutdown"))));
    events.emplace_back(Dict{{name, report}, {"service_name", name}, {"tag", name}});
  }
  return events;
}

constexpr FunctionDef kBeacons[] = {
    {"diskusage.beacon", "Report the file systems that are fuller than a limit.", {kConfig}, disk_usage},
    {"memusage.beacon", "Report the use of memory, above a limit.", {kConfig}, memory_usage},
    {"load.beacon", "Report load averages that are out of range.", {kConfig}, load},
    {"status.beacon", "Report what functions of the status module return.", {kConfig}, status},
    {"service.beacon", "Report whether services are running.", {kConfig}, service},
    {"load.validate", kValidateDoc, {kConfig}, validate_settings},
    {"memusage.validate", kValidateDoc, {kConfig}, validate_settings},
    {"service.validate", kValidateDoc, {kConfig}, validate_settings},
};

}  // namespace
}  // namespace beacons

void add_machine_beacons(Registry& registry) { registry.add(beacons::kBeacons, Plugin::Beacon); }

}  // namespace brine
