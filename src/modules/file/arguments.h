// Reading the arguments that file functions and states share.
#pragma once

#include "modules/arguments.h"

namespace brine::file {

// Args::reject, with a format.
template <typename... Values>
[[noreturn]] void refuse(std::string_view parameter, fmt::format_string<Values...> format, Values&&... values) {
  Args::reject(parameter, fmt::vformat(format, fmt::make_format_args(values...)));
}

// With ~ expanded.
std::string path_argument(const Args& args, std::string_view parameter = "path");
// Also rejects a relative one, with the message given; {} in it stands for the path.
std::string absolute_path_argument(const Args& args, std::string_view parameter,
                                   std::string_view message = "File path must be absolute.");

// Nullopt for None, False and the empty string, which Salt takes alike.
std::optional<std::string> text_if_set(const Args& args, std::string_view parameter);

}  // namespace brine::file
