// What brine-call does before it calls anything: its options, the config, logging and the user.
#pragma once

#include "cli/options.h"

namespace brine::cli {

// With the Saltfile's settings under those of the command line.
CommandLine read_call_command_line(const Strings& arguments);

std::string call_help(std::string_view program);

// Loads the config with the settings laid over it, starts logging, and becomes the configured user.
Dict prepare_call(const Dict& settings);

}  // namespace brine::cli
