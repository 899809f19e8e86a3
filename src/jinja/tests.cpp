// What can follow `is`.
#include "base/regex.h"
#include "jinja/builtins.h"
#include "jinja/objects.h"
#include "value/big_int.h"
#include "value/operators.h"
#include "value/text.h"

namespace brine::jinja {
namespace {

bool are_equal(const Value& left, const Value& right) { return left == right; }
bool differ(const Value& left, const Value& right) { return left != right; }

template <Kind kKind>
bool has_kind(const Value& value) {
  return value.kind() == kKind;
}

bool is_sequence(const Value& value) {
  if (const auto* undefined = value.as<Undefined>()) return !undefined->is_strict();
  return value.kind() >= Kind::Str && !value.is_object();
}

bool matches(std::string_view text, std::string_view pattern, bool ignore_case, bool multiline) {
  return compile_pattern(pattern, ignore_case, multiline).match(text).has_value();
}

constexpr Filter kTests[] = {
    {"defined(value)", [](const Value& value) { return !is_undefined(value); }},
    {"undefined(value)", use<is_undefined>},
    {"none(value)", use<has_kind<Kind::None>>},
    {"boolean(value)", use<has_kind<Kind::Bool>>},
    {"true(value)", [](const Value& value) { return value.is_true(); }},
    {"false(value)", [](const Value& value) { return value.is_false(); }},
    {"integer(value)", [](const Value& value) { return value.is_int() || value.as<BigInt>(); }},
    {"float(value)", use<has_kind<Kind::Float>>},
    {"number(value)", [](const Value& value) { return value.is_number() || value.as<BigInt>(); }},
    {"string(value)", use<has_kind<Kind::Str>>},
    {"list(value)", use<has_kind<Kind::List>>},
    {"mapping(value)", use<has_kind<Kind::Dict>>},
    {"sequence(value)", use<is_sequence>},
    {"iterable(value)", use<is_iterable>},
    {"callable(value)", [](const Value& value) { return value.as<Callable>() || is_undefined(value); }},
    {"escaped(value)", [](const Value& value) { return value.is_markup(); }},
    {"filter(value)", [](const Value& name) { return name.is_str() && find_filter(name.as_str()); }},
    {"test(value)", [](const Value& name) { return name.is_str() && find_test(name.as_str()); }},

    {"odd(value)", [](const Value& value) { return op::modulo(value, 2) == Value(1); }},
    {"even(value)", [](const Value& value) { return op::modulo(value, 2) == Value(0); }},
    {"divisibleby(value, num)", [](const Value& value, const Value& by) { return op::modulo(value, by) == Value(0); }},
    {"lower(value)", [](const Text& value) { return text::is_lower(value.view()); }},
    {"upper(value)", [](const Text& value) { return text::is_upper(value.view()); }},
    {"match(txt, rgx, ignorecase=False, multiline=False)", use<matches>},

    {"sameas(value, other)", [](const Value& value, const Value& other) { return value.is_same(other); }},
    {"in(value, seq)", use<op::is_in>},
    {"==(a, b)", use<are_equal>},
    {"eq(a, b)", use<are_equal>},
    {"equalto(value, other)", use<are_equal>},
    {"!=(a, b)", use<differ>},
    {"ne(a, b)", use<differ>},
    {"<(a, b)", use<op::less_than>},
    {"lt(a, b)", use<op::less_than>},
    {"lessthan(a, b)", use<op::less_than>},
    {"<=(a, b)", use<op::at_most>},
    {"le(a, b)", use<op::at_most>},
    {">(a, b)", use<op::greater_than>},
    {"gt(a, b)", use<op::greater_than>},
    {"greaterthan(a, b)", use<op::greater_than>},
    {">=(a, b)", use<op::at_least>},
    {"ge(a, b)", use<op::at_least>},
};

}  // namespace

std::span<const Filter> tests() { return kTests; }

}  // namespace brine::jinja
