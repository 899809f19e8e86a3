// The command-line options that Salt would pass to tar or unzip. Any that is not honoured is refused by name.
#pragma once

#include "modules/archive/extract.h"

namespace brine::archives {

ExtractOptions parse_tar_options(std::string_view text);
ExtractOptions parse_unzip_options(std::string_view text);

}  // namespace brine::archives
