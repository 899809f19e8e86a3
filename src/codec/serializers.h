// Salt's serializers, by name: yaml, json, python, configparser, keyvalue, toml and msgpack.
#pragma once

#include "value/value.h"

namespace brine {

// Each function takes the keyword options of Salt's, and fails by name on any other.
struct Serializer {
  std::string_view name;
  // Text, or bytes for msgpack.
  Value (*serialize)(const Value& data, const Dict& options);
  // Null for a format that is only written.
  Value (*deserialize)(std::string_view text, const Dict& options);
};

// Null if Salt has no such serializer. Fails with Fault::Unsupported for plist and yamlex.
const Serializer* find_serializer(std::string_view name);

}  // namespace brine
