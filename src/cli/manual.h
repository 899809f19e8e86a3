// A program's help in other forms, from the same records as --help.
#pragma once

#include "cli/program.h"

namespace brine::cli {

// `form` is man, bash or zsh. `name` is the program as it is called.
std::string help_as(std::string_view form, std::string_view name, const Program& program,
                    std::span<const Option> options);

}  // namespace brine::cli
