// What an unquoted YAML 1.1 scalar means.
#pragma once

#include "value/value.h"

namespace brine::yaml {

// Nullopt if it is just text.
std::optional<Value> resolve_plain(std::string_view text);

// Whether the value of a key is likely to be text that YAML has damaged: 1.10, 7_1, 0123, 2222:22 or NO.
bool loses_spelling(std::string_view text, const Value& resolved, std::string_view key);

// Whether text must be quoted for any YAML 1.1 reader to see a string in it.
bool needs_quotes(std::string_view text);

}  // namespace brine::yaml
