#pragma once

#include "fleet/client.h"
#include "func/context.h"

namespace brine {

// Tells the minion's daemon, if it is running, what the job's pillar asks of it: beacons and a schedule.
void hand_pillar_to_daemon(Context& context, bool reloads_beacons);

// The option `schedule` or `beacons`, whose entries a job can change while the daemon runs. Without the daemon, changes
// go to the file that it will read when it starts.
class LiveOption {
 public:
  LiveOption(Context& context, std::string_view option, bool is_offline = false);

  // Its entries are shared with the options, and so must be copied before they are changed.
  const Dict& own() const { return own_; }
  Dict from_pillar() const;
  // The option's own entries take the place of the pillar's.
  Dict all() const;

  // None removes it.
  void set(const Value& name, const Value& entry, bool persists);
  // Returns the path.
  std::string save();
  // Fails with Fault::Command if it is not running.
  fleet::Client& daemon();
  bool has_daemon() const { return daemon_.has_value(); }

 private:
  Context& context_;
  std::string option_;
  std::optional<fleet::Client> daemon_;
  Dict own_, from_pillar_;
};

// Where Salt saves that option, and the saving.
std::string saved_option_path(const Dict& options, std::string_view option);
void save_option(const Dict& options, std::string_view option, const Dict& entries);
// A setting that must be a mapping, if it is set.
Dict entries_in(const Value& setting, std::string_view option);

}  // namespace brine
