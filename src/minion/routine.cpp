#include "minion/routine.h"

#include "base/log_control.h"
#include "modules/daemon.h"

namespace brine {

Routine::Routine(Dict& options, std::function<void(Dict job)> start,
                 std::function<int64_t(const std::string&)> count_running)
    : options_(options), scheduler_(std::move(start), std::move(count_running)) {
  for (const std::string_view option : {"schedule", "beacons"})
    options.set(option, entries_in(options.get(option), option));
}

Dict Routine::entries(std::string_view option) const {
  Dict all = entries_in(from_pillar_.get(option), option);
  all.update(options_.at(option).as_dict());
  return all;
}

void Routine::start_schedule() {
  is_scheduling_ = true;
  update_schedule();
}

void Routine::update_schedule() {
  if (!is_scheduling_) return;
  scheduler_.assign(entries("schedule"), entries_in(from_pillar_.get("whens"), "whens"),
                    options_.get("schedule_returner", from_pillar_.get("schedule_returner")));
}

void Routine::update_beacons(bool reload) {
  const Dict beacons = entries("beacons");
  if (options_.get("master_type") != "disable") return sentry_.assign(beacons, reload);
  if (!beacons.empty()) log::warn_once("The beacons do not run, as there is no master for their events");
}

void Routine::set_entry(const net::Message& request) {
  const std::string option = request.text("option");
  const Value name = request.head.get("name"), entry = request.head.get("entry");
  Dict own = options_.at(option).as_dict();
  entry.is_none() ? own.erase(name) : own.set(name, entry);
  if (request.head.get("persists").truthy()) save_option(options_, option, own);
  options_.set(option, std::move(own));
  option == "schedule" ? update_schedule() : update_beacons(/*reload=*/false);
}

std::optional<Value> Routine::obey(const net::Message& request) {
  if (request.is("pillar_settings")) {
    // A pillar with errors may lack some of them.
    if (!request.head.get("is_partial").truthy()) from_pillar_ = net::unpack(request.body).as_dict();
    update_schedule();
    update_beacons(request.head.get("reload").truthy());
  } else if (request.is("entries")) {
    const std::string option = request.text("option");
    return Dict{{"own", options_.at(option)}, {"pillar", from_pillar_.get(option, Dict())}};
  } else if (request.is("set_entry")) {
    set_entry(request);
  } else if (request.is("save_entries")) {
    save_option(options_, request.text("option"), options_.at(request.text("option")).as_dict());
  } else if (request.is("run_scheduled")) {
    if (!is_scheduling_) fail(Fault::Command, "The schedule starts when the minion has reached its master.");
    scheduler_.run(request.text("name"));
  } else if (request.is("schedule_status")) {
    return scheduler_.status(request.text("name"), request.text("format"));
  } else {
    return std::nullopt;
  }
  return true;
}

}  // namespace brine
