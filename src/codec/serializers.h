// Salt's serializers, by name: yaml, yamlex, json, python, configparser, keyvalue, toml, msgpack and plist.
#pragma once

#include "value/value.h"

namespace brine {

// Each function takes the keyword options of Salt's, and fails by name on any other.
struct Serializer {
  std::string_view name;
  // Text, or bytes for msgpack and plist.
  Value (*serialize)(const Value& data, const Dict& options);
  // Null for a format that is only written.
  Value (*deserialize)(std::string_view text, const Dict& options);
};

// Null if Salt has no such serializer.
const Serializer* find_serializer(std::string_view name);

}  // namespace brine
