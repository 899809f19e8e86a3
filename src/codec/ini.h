// INI files as Python's configparser has them. The options are those of its constructor.
#pragma once

#include "value/value.h"

namespace brine::ini {

// A dict of sections. Each gains the keys of [DEFAULT], and %(key)s is filled in. Fails with Fault::Render.
Value load(std::string_view text, const Dict& options);
std::string dump(const Value& sections, const Dict& options);

}  // namespace brine::ini
