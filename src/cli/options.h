// Command-line options as data, from which parsing and --help both come.
#pragma once

#include <span>

#include "base/strings.h"
#include "value/value.h"

namespace brine::cli {

struct Option {
  std::string_view key;    // Its name in the parsed settings and in a Saltfile.
  std::string_view flags;  // Such as "-c --config-dir".
  std::string_view value;  // The placeholder for its value, or empty if it takes none.
  std::string_view help;
  bool repeats = false;  // Collects its values in a list.
};

struct CommandLine {
  Dict settings;  // True for an option without a value, else text.
  Strings words;
};

// Options may stand anywhere before "--", and may be abbreviated. Fails with Fault::Config.
CommandLine parse_command_line(std::span<const Option> options, const Strings& arguments);

std::string describe_options(std::span<const Option> options);

}  // namespace brine::cli
