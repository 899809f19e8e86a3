#pragma once

#include "base/source.h"
#include "value/value.h"

namespace brine::toml {

// Keys keep the order of the text. Fails with Fault::Render. The second form adds the place in the user's file.
Value load(std::string_view text);
Value load(const Rendered& rendered);
// Laid out as Python's `toml` package does it, so that a file which Salt wrote stays as it is. Leaves out None.
std::string dump(const Value& table);

}  // namespace brine::toml
