// The command-line options that Salt would pass to tar or unzip. Any that is not honoured is refused by name.
#pragma once

#include "func/context.h"
#include "func/params.h"
#include "modules/archive/extract.h"

namespace brine::archives {

ExtractOptions parse_tar_options(std::string_view text);
ExtractOptions parse_unzip_options(std::string_view text);

inline constexpr Param kExcludes{"excludes=None", "Names or globs to leave out."};
inline constexpr Param kRunas{"runas=None", "Do it as this user."};
inline constexpr Param kTemplate{"template=None", "Render the paths with this engine first."};

// These follow the arguments `runas`, `template` and `trim_output`. A count of zero is no limit.
std::optional<host::User> runner_of(const Args& args);
std::string rendered(Context& context, const Args& args, const std::string& text);
size_t most_names_of(const Args& args);

}  // namespace brine::archives
