// Python's operators. Each fails as Python does, and with Fault::Overflow where an integer would pass 64 bits.
#pragma once

#include "value/value.h"

namespace brine::op {

Value add(const Value& left, const Value& right);
Value subtract(const Value& left, const Value& right);
Value multiply(const Value& left, const Value& right);
Value divide(const Value& left, const Value& right);
Value floor_divide(const Value& left, const Value& right);
// On text, this is %-formatting.
Value modulo(const Value& left, const Value& right);
Value power(const Value& left, const Value& right);
Value negate(const Value& operand);
Value plus(const Value& operand);

bool less_than(const Value& left, const Value& right);
bool at_most(const Value& left, const Value& right);
bool greater_than(const Value& left, const Value& right);
bool at_least(const Value& left, const Value& right);
// `element in container`
bool is_in(const Value& element, const Value& container);

size_t length(const Value& value);
// `container[key]`, or nullopt where that raises a TypeError or LookupError.
std::optional<Value> subscript(const Value& container, const Value& key);
// `sequence[start:stop:step]`, where each may be None.
Value slice(const Value& sequence, const Value& start, const Value& stop, const Value& step);
// A start or stop of a slice as a position from 0 to `size`.
size_t clamp_index(const Value& index, size_t size, size_t if_none);

}  // namespace brine::op
