// What every command does before its own work: its options, the config and logging.
#pragma once

#include "base/error.h"
#include "cli/options.h"

namespace brine::cli {

// Stands in place of an option's help.
inline constexpr std::string_view kNoEffect = "Accepted, and has no effect.";
inline constexpr std::string_view kLacking = "Not supported.";

inline constexpr Option kUnmaskOption{"unmask", "--unmask", "",
                                      "Print secrets. They are still masked in logs and in the job store."};

inline constexpr Option kFileRootOption{"file_root", "--file-root", "DIR",
                                        "Use DIR as a root of the base environment's states.", true};
inline constexpr Option kPillarRootOption{"pillar_root", "--pillar-root", "DIR",
                                          "Use DIR as a root of the base environment's pillar.", true};
// The `file_roots` and `pillar_roots` that those two give.
Dict root_overrides(const Dict& settings);

// Groups of options that several commands share.
std::span<const Option> output_options();
std::span<const Option> log_options();
std::span<const Option> argument_options();
std::span<const Option> target_options();
std::span<const Option> login_options();

struct Invocation;

struct Program {
  std::string_view suffix;  // What follows "brine" or "salt" in its name.
  std::string_view config;  // "minion" or "master".
  std::string_view usage;
  std::string_view summary;
  std::vector<std::span<const Option>> options;  // Of two with one flag, the first counts.
  int (*run)(const Invocation&);
};

struct Invocation : CommandLine {
  const Program& program;
  std::string name;  // As it was called.

  bool has(std::string_view key) const { return settings.get(key).truthy(); }
  double number(std::string_view key, double fallback) const;
  std::string help() const;
  // `role` is "minion" or "master".
  std::string config_path(std::string_view role) const;
  // The config, with `overrides` and the shared options laid over it. Starts logging.
  Dict load_config(Dict overrides = {}) const;
};

// The command line cannot be used.
struct UsageError : Error {
  explicit UsageError(std::string why) : Error(Fault::Config, std::move(why)) {}
};

int run_program(const Program& program, std::string_view name, const Strings& arguments);

Program api_program();
Program call_program();
Program check_program();
Program copy_program();
Program key_program();
Program master_program();
Program minion_program();
Program publish_program();
Program runner_program();
Program ssh_program();

}  // namespace brine::cli
