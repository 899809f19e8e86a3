// What the user, group and shadow functions share.
#pragma once

#include "func/registry.h"
#include "host/accounts.h"

namespace brine::accounts {

inline constexpr Param kRoot{"root=None", "Work on the files in this root folder."};
inline constexpr Param kLocal{"local=False", "Use libuser's tools, which see only local accounts."};
inline constexpr Param kRefresh{"refresh=False", "Nothing is cached.", Support::NoEffect};

inline host::Root root_of(const Args& args) { return args.optional_text("root"); }

// Asks the name service, or else the files below a root.
template <typename Entry>
std::optional<Entry> find_entry(const std::string& name, const host::Root& root,
                                std::optional<Entry> (*ask)(const std::string&),
                                std::vector<Entry> (*read_all)(const host::Root&)) {
  if (!root) return ask(name);
  for (Entry& entry : read_all(root)) {
    if (entry.name == name) return std::move(entry);
  }
  return std::nullopt;
}

// A command of the shadow suite, such as {"usermod", "-s", shell}, completed for `root` and `name`.
inline Strings command_on(const Args& args, Strings argv) {
  if (const host::Root root = root_of(args)) argv.insert(argv.begin() + 1, {"--root", *root});
  argv.insert(argv.end(), {"--", args.text("name")});
  return argv;
}

}  // namespace brine::accounts
