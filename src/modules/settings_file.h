// The small files in /etc that hold a machine's settings.
#pragma once

#include "base/strings.h"

namespace brine {

// Empty if there is no such file. One that is there but cannot be read is an error.
std::string read_settings(const std::string& path);
// Makes its folder too.
void write_settings(const std::string& path, std::string_view text);
void append_line(std::string& text, std::string_view line);

// In lines of NAME=value, as a shell reads them: the last one counts, without its quotes.
std::optional<std::string> shell_variable(std::string_view text, std::string_view name);
// Replaces every line for the name, or adds one. `value` is written as it is.
std::string with_shell_variable(std::string_view text, std::string_view name, std::string_view value);
// In double quotes, with what a shell would expand there escaped.
std::string double_quoted(std::string_view text);

}  // namespace brine
