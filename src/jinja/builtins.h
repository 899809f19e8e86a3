// The filters, tests and global functions that templates can name.
#pragma once

#include "func/stand_in.h"
#include "value/builtin.h"

namespace brine {
struct Context;
class Regex;
}  // namespace brine

namespace brine::jinja {

class Frame;

// A call from a template, which also knows where it was made.
class TemplateCall : public Call {
 public:
  TemplateCall(const Prototype& prototype, Arguments arguments, Frame& caller)
      : Call(prototype, arguments), frame(caller) {}

  Context& context() const;
  bool autoescape() const;
  // An undefined value, whose use fails with this message.
  Value undefined(std::string_view message) const;

  Frame& frame;
};

// A filter's or a test's first argument is its subject.
using Filter = Builtin<TemplateCall>;

Value apply_with_stand_in(const Filter& filter, Arguments arguments, Frame& caller);

inline Value apply(const Filter& filter, Arguments arguments, Frame& caller) {
  if (StandIn::active) return apply_with_stand_in(filter, arguments, caller);
  return filter.run(TemplateCall(filter.prototype, arguments, caller));
}

// Null if there is none of that name.
const Filter* find_filter(std::string_view name);
const Filter* find_test(std::string_view name);
const Filter* find_global(std::string_view name);
// For a name that is only checked when it runs. Fails with Fault::TemplateRuntime.
const Filter& require_builtin(const Value& name, bool is_test);

// With the two flags that Salt's filters and tests take.
Regex compile_pattern(std::string_view pattern, bool ignore_case, bool multiline);
// The `to_num` filter: an integer, else a float, else the text itself.
Value to_number(const Value& value);

std::span<const Filter> text_filters();
std::span<const Filter> html_filters();
std::span<const Filter> number_filters();
std::span<const Filter> sequence_filters();
std::span<const Filter> collection_filters();
std::span<const Filter> serializer_filters();
std::span<const Filter> network_filters();
std::span<const Filter> system_filters();
std::span<const Filter> tests();
std::span<const Filter> globals();

}  // namespace brine::jinja
