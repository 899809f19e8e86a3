// The machines that brine-ssh knows, and how to log in to each.
#pragma once

#include "base/strings.h"
#include "func/context.h"

namespace brine::ssh {

struct Target {
  std::string id;
  Dict settings;  // The roster's, over `roster_defaults`, over the options that start with ssh_.

  Value operator[](std::string_view key) const { return settings.get(key); }
  std::string text(std::string_view key) const { return settings.get(key).truthy() ? str(settings.get(key)) : ""; }
};
using Targets = std::vector<Target>;

class Roster {
 public:
  // Reads those that the option `roster` lists.
  explicit Roster(Context& context);

  // Whether select() knows that type of target.
  static bool can_match(std::string_view type);
  Targets select(const Value& expression, std::string_view type) const;
  // For "[user@]host" on a command line, where no id matches: the entries with that host, or else a new one if the
  // name resolves. The option `ssh_update_roster` adds that to the flat roster.
  Targets select_host(std::string_view login) const;

  // The host of each id, by the file that it is in.
  const Dict& hosts() const { return hosts_; }

 private:
  void add(const std::string& file, const Value& entries);
  Target target_for(const Value& id, const Dict& entry) const;
  std::string flat_file() const;

  Context& context_;
  Dict entries_, hosts_;
};

}  // namespace brine::ssh
