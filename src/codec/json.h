// JSON as Python's json module reads and writes it.
#pragma once

#include "base/source.h"
#include "value/value.h"

namespace brine::json {

// Fails with Fault::Render. The second form adds the place in the user's file.
Value load(std::string_view text);
Value load(const Rendered& rendered);

struct DumpOptions {
  std::optional<std::string> indent;  // One level of it; without, everything is on one line.
  bool sort_keys = false;
  bool ensure_ascii = false;
  std::optional<std::string> item_separator;
  std::string key_separator = ": ";

  // Takes the keyword arguments of json.dumps, and fails by name on any other.
  void set(const Dict& keywords);
};

std::string dump(const Value& value, const DumpOptions& options = {});

}  // namespace brine::json
