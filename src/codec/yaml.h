// YAML in Salt's dialect: YAML 1.1, with ordered mappings, no duplicate keys, no octal and no dates.
#pragma once

#include "base/source.h"
#include "value/value.h"

namespace brine::yaml {

enum class Mappings {
  Plain,
  Ordered,      // See Dict::is_ordered.
  LastKeyWins,  // Plain, and a key may be repeated.
  Aggregating,  // Salt's yamlex: ordered, with repeated keys and the tags !aggregate and !reset.
};

// Fails with Fault::Render. The second form adds the place in the user's file.
Value load(std::string_view text);
Value load(const Rendered& rendered, Mappings mappings = Mappings::Plain);

// For other programs' files, in which 0644 is 420.
Value load_with_octal(std::string_view text);

// A word from a command line, as Salt reads it: scalars and flow collections are YAML, anything else stays text.
Value load_argument(std::string_view word);

enum class Flow { Never, Always, ForLeaves };  // PyYAML's default_flow_style: False, True and None.

struct DumpOptions {
  Flow flow = Flow::Never;
  bool sort_keys = true;
  bool sort_ordered = false;  // Whether `sort_keys` also covers ordered dicts.
  bool allow_unicode = true;
  bool explicit_start = false;
  bool explicit_end = false;
  bool canonical = false;
  char scalar_style = '\0';  // PyYAML's default_style: one of ' " | > or none.
  int indent = 2;
  int width = 80;
  std::string line_break = "\n";

  // Takes PyYAML's keyword arguments, and fails by name on any other.
  void set(const Dict& keywords);
};

// As PyYAML's safe_dump on libyaml, final newline included.
std::string dump(const Value& value, const DumpOptions& options = {});

}  // namespace brine::yaml
