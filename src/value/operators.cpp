#include "value/operators.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "value/big_int.h"
#include "value/format.h"
#include "value/number.h"
#include "value/order.h"
#include "value/set.h"
#include "value/text.h"

namespace brine::op {
namespace {

bool is_integer(const Value& value) { return value.is_int() || value.is_bool(); }
bool is_text(const Value& value) { return value.is_str() || value.is_bytes(); }
bool are_integers(const Value& left, const Value& right) { return is_integer(left) && is_integer(right); }
bool are_numbers(const Value& left, const Value& right) { return left.is_number() && right.is_number(); }

void check_operand(const Value& operand) {
  if (operand.is_object()) operand.as_object().check_defined();
  if (operand.as<BigInt>()) fail_overflow();
}

[[noreturn]] void unsupported(std::string_view symbol, const Value& left, const Value& right) {
  check_operand(left);
  check_operand(right);
  if (symbol == "+" && (left.is_str() || left.is_sequence())) {
    fail(Fault::Type, "can only concatenate {0} (not \"{1}\") to {0}", left.type_name(), right.type_name());
  }
  fail(Fault::Type, "unsupported operand type(s) for {}: '{}' and '{}'", symbol, left.type_name(), right.type_name());
}

Value sequence_like(const Value& model, List items) {
  return model.is_tuple() ? Value::tuple(std::move(items)) : Value(std::move(items));
}

int64_t checked_product(int64_t left, int64_t right) {
  int64_t product = 0;
  if (__builtin_mul_overflow(left, right, &product)) fail_overflow();
  return product;
}

Value repeat(const Value& sequence, int64_t count) {
  if (is_text(sequence)) return text::like(sequence, text::repeat(sequence.as_str(), count));
  const List& once = sequence.as_list();
  if (count > 0) text::check_size(count, once.size() * sizeof(Value));
  List items;
  for (; count > 0 && !once.empty(); --count) items.insert(items.end(), once.begin(), once.end());
  return sequence_like(sequence, std::move(items));
}

void check_division(std::string_view symbol, const Value& left, const Value& right, std::string_view if_zero) {
  if (!are_numbers(left, right)) unsupported(symbol, left, right);
  if (!right.truthy()) fail(Fault::ZeroDivision, "{}", if_zero);
}

// It takes the sign of the divisor.
double float_remainder(double left, double right) {
  const double remainder = std::fmod(left, right);
  if (remainder == 0) return std::copysign(0.0, right);
  return (remainder < 0) != (right < 0) ? remainder + right : remainder;
}

// Whether `low` comes before `high`, or may equal it. `symbol` is the operator as the user wrote it.
bool is_ordered(const Value& low, const Value& high, std::string_view symbol) {
  const bool or_equal = symbol.ends_with('=');
  if (low.is_int() && high.is_int()) return or_equal ? low.as_int() <= high.as_int() : low.as_int() < high.as_int();
  if (const Set *part = low.as<Set>(), *whole = high.as<Set>(); part && whole) {
    return part->is_subset_of(*whole) && (or_equal || part->size() < whole->size());
  }
  if (!are_numbers(low, high) && (low.kind() != high.kind() || !(is_text(low) || low.is_sequence()))) {
    if (low.as<BigInt>() || high.as<BigInt>()) fail_overflow();
    symbol.starts_with('<') ? fail_unordered(symbol, low, high) : fail_unordered(symbol, high, low);
  }
  return less(low, high) || (or_equal && low == high);
}

int64_t slice_index(const Value& index) {
  check_operand(index);
  if (!is_integer(index)) fail(Fault::Type, "slice indices must be integers or None or have an __index__ method");
  return index.as_int();
}

List take_every(const List& items, const Value& start, const Value& stop, int64_t step) {
  const int64_t size = std::ssize(items), lowest = step > 0 ? 0 : -1, highest = size + lowest;
  const auto bound = [&](const Value& index, int64_t if_none) {
    if (index.is_none()) return if_none;
    const int64_t position = slice_index(index);
    return std::clamp(position < 0 ? position + size : position, lowest, highest);
  };
  step = std::clamp(step, -size - 1, size + 1);
  const int64_t end = bound(stop, step > 0 ? highest : lowest);
  List taken;
  for (int64_t at = bound(start, step > 0 ? lowest : highest); step > 0 ? at < end : at > end; at += step) {
    taken.push_back(items[at]);
  }
  return taken;
}

}  // namespace

Value add(const Value& left, const Value& right) {
  if (are_integers(left, right)) {
    int64_t sum = 0;
    if (__builtin_add_overflow(left.as_int(), right.as_int(), &sum)) fail_overflow();
    return sum;
  }
  if (are_numbers(left, right)) return left.as_float() + right.as_float();
  if (left.kind() != right.kind() || !(is_text(left) || left.is_sequence())) unsupported("+", left, right);
  if (left.is_markup() != right.is_markup()) return add(text::escape_html(left), text::escape_html(right));
  if (is_text(left)) {
    text::check_size(left.as_str().size() + right.as_str().size());
    return text::like(left, std::string(left.as_str()).append(right.as_str()));
  }
  text::check_size(left.as_list().size() + right.as_list().size(), sizeof(Value));
  List items = left.as_list();
  items.insert(items.end(), right.as_list().begin(), right.as_list().end());
  return sequence_like(left, std::move(items));
}

Value subtract(const Value& left, const Value& right) {
  if (are_integers(left, right)) {
    int64_t difference = 0;
    if (__builtin_sub_overflow(left.as_int(), right.as_int(), &difference)) fail_overflow();
    return difference;
  }
  if (are_numbers(left, right)) return left.as_float() - right.as_float();
  // dict.keys() gives a list here, and Python can subtract from what it gives.
  const auto is_collection = [](const Value& value) { return value.is_list() || value.as<Set>(); };
  if (!is_collection(left) || !is_collection(right)) unsupported("-", left, right);
  return Set::difference(left, right);
}

Value multiply(const Value& left, const Value& right) {
  if (are_integers(left, right)) return checked_product(left.as_int(), right.as_int());
  if (are_numbers(left, right)) return left.as_float() * right.as_float();
  const bool is_left_repeated = is_text(left) || left.is_sequence();
  const Value &sequence = is_left_repeated ? left : right, &count = is_left_repeated ? right : left;
  if (!is_text(sequence) && !sequence.is_sequence()) unsupported("*", left, right);
  check_operand(count);
  if (!is_integer(count)) fail(Fault::Type, "can't multiply sequence by non-int of type '{}'", count.type_name());
  return repeat(sequence, count.as_int());
}

Value divide(const Value& left, const Value& right) {
  check_division("/", left, right, are_integers(left, right) ? "division by zero" : "float division by zero");
  return left.as_float() / right.as_float();
}

Value floor_divide(const Value& left, const Value& right) {
  check_division("//", left, right, "integer division or modulo by zero");
  if (!are_integers(left, right)) {
    const double dividend = left.as_float(), divisor = right.as_float();
    return std::round((dividend - float_remainder(dividend, divisor)) / divisor);
  }
  const int64_t dividend = left.as_int(), divisor = right.as_int();
  if (divisor == -1) return negate(left);
  return dividend / divisor - (dividend % divisor != 0 && (dividend < 0) != (divisor < 0) ? 1 : 0);
}

Value modulo(const Value& left, const Value& right) {
  if (is_text(left)) return percent_format(left, right);
  check_division("%", left, right, "integer modulo by zero");
  if (!are_integers(left, right)) return float_remainder(left.as_float(), right.as_float());
  const int64_t divisor = right.as_int(), remainder = divisor == -1 ? 0 : left.as_int() % divisor;
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

Value power(const Value& left, const Value& right) {
  if (!are_numbers(left, right)) unsupported("** or pow()", left, right);
  if (are_integers(left, right) && right.as_int() >= 0) {
    int64_t result = 1, base = left.as_int();
    for (int64_t exponent = right.as_int(); exponent != 0; exponent >>= 1) {
      if (exponent & 1) result = checked_product(result, base);
      if (exponent > 1) base = checked_product(base, base);
    }
    return result;
  }
  const double base = left.as_float(), exponent = right.as_float(), result = std::pow(base, exponent);
  if (base == 0 && exponent < 0) fail(Fault::ZeroDivision, "0.0 cannot be raised to a negative power");
  if (!std::isfinite(result) && std::isfinite(base) && std::isfinite(exponent)) {
    fail(Fault::Overflow, "{} ** {} is out of range or not a real number", left, right);
  }
  return result;
}

Value negate(const Value& operand) {
  check_operand(operand);
  if (!operand.is_number()) fail(Fault::Type, "bad operand type for unary -: '{}'", operand.type_name());
  return operand.is_float() ? Value(-operand.as_float()) : subtract(0, operand);
}

Value plus(const Value& operand) {
  check_operand(operand);
  if (!operand.is_number()) fail(Fault::Type, "bad operand type for unary +: '{}'", operand.type_name());
  return operand.is_float() ? operand : Value(operand.as_int());
}

bool less_than(const Value& left, const Value& right) { return is_ordered(left, right, "<"); }
bool at_most(const Value& left, const Value& right) { return is_ordered(left, right, "<="); }
bool greater_than(const Value& left, const Value& right) { return is_ordered(right, left, ">"); }
bool at_least(const Value& left, const Value& right) { return is_ordered(right, left, ">="); }

bool is_in(const Value& element, const Value& container) {
  if (container.is_dict()) return container.as_dict().contains(element);
  if (container.is_sequence()) return std::ranges::contains(container.as_list(), element);
  if (container.is_object()) return container.as_object().contains(element);
  if (container.is_bytes() && element.is_int()) return is_in(element, iterate(container));
  if (!is_text(container)) fail(Fault::Type, "argument of type '{}' is not iterable", container.type_name());
  if (element.kind() != container.kind()) {
    check_operand(element);
    fail(Fault::Type, "'in <string>' requires string as left operand, not {}", element.type_name());
  }
  return contains(container.as_str(), element.as_str());
}

size_t length(const Value& value) {
  if (is_text(value)) return text::length(value);
  if (value.is_sequence()) return value.as_list().size();
  if (value.is_dict()) return value.as_dict().size();
  const std::optional<List> elements = value.is_object() ? value.as_object().elements() : std::nullopt;
  if (!elements) fail(Fault::Type, "object of type '{}' has no len()", value.type_name());
  return elements->size();
}

std::optional<Value> subscript(const Value& container, const Value& key) {
  if (container.is_dict()) {
    const Value* found = key.is_list() || key.is_dict() ? nullptr : container.as_dict().find(key);
    return found ? std::optional(*found) : std::nullopt;
  }
  if (container.is_object()) return container.as_object().item(key);
  if (!is_integer(key) || !(is_text(container) || container.is_sequence())) return std::nullopt;
  const auto size = static_cast<int64_t>(length(container));
  const int64_t index = key.as_int() < 0 ? key.as_int() + size : key.as_int();
  if (index < 0 || index >= size) return std::nullopt;
  if (container.is_sequence()) return container.as_list()[index];
  if (container.is_bytes()) return Value(static_cast<uint8_t>(container.as_str()[index]));
  return slice(container, index, index + 1, {});
}

size_t clamp_index(const Value& index, size_t size, size_t if_none) {
  if (index.is_none()) return if_none;
  const int64_t position = slice_index(index), end = static_cast<int64_t>(size);
  return std::clamp<int64_t>(position < 0 ? position + end : position, 0, end);
}

Value slice(const Value& sequence, const Value& start, const Value& stop, const Value& step) {
  check_operand(sequence);
  const int64_t stride = step.is_none() ? 1 : slice_index(step);
  if (stride == 0) fail(Fault::Value, "slice step cannot be zero");
  if (sequence.is_sequence()) return sequence_like(sequence, take_every(sequence.as_list(), start, stop, stride));
  if (!is_text(sequence)) fail(Fault::Type, "'{}' object is not subscriptable", sequence.type_name());
  if (stride == 1) {
    const size_t size = text::length(sequence);
    const size_t begin = text::offset_of(sequence, clamp_index(start, size, 0));
    const size_t end = text::offset_of(sequence, clamp_index(stop, size, size));
    return text::like(sequence, sequence.as_str().substr(begin, std::max(begin, end) - begin));
  }
  std::string joined;
  for (const Value& item : take_every(iterate(sequence), start, stop, stride)) {
    item.is_int() ? joined += static_cast<char>(item.as_int()) : joined += item.as_str();
  }
  return text::like(sequence, joined);
}

}  // namespace brine::op
