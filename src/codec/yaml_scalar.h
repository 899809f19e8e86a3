// What an unquoted YAML 1.1 scalar means.
#pragma once

#include "value/value.h"

namespace brine::yaml {

// Nullopt if it is just text.
std::optional<Value> resolve_plain(std::string_view text);

// Whether text must be quoted for any YAML 1.1 reader to see a string in it.
bool needs_quotes(std::string_view text);

}  // namespace brine::yaml
