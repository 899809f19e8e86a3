// Filters that make or take numbers and booleans.
#include <cmath>

#include "base/regex.h"
#include "jinja/builtins.h"
#include "jinja/objects.h"
#include "value/big_int.h"
#include "value/number.h"
#include "value/operators.h"
#include "value/order.h"
#include "value/set.h"
#include "value/text.h"

namespace brine::jinja {
namespace {

// Python's float(value), or nullopt where that fails.
std::optional<double> as_real(const Value& value) {
  check_defined(value);
  if (value.is_number()) return value.as_float();
  if (value.as<BigInt>()) return read_float(str(value));
  return value.is_str() || value.is_bytes() ? read_float(value.as_str()) : std::nullopt;
}

double require_real(const Value& value) {
  const std::optional<double> real = as_real(value);
  if (!real)
    fail(Fault::Value, "could not convert {} to float: {}", value.is_str() ? "string" : value.type_name(), repr(value));
  return *real;
}

Value to_int(const Value& value, const Value& fallback, int64_t base) {
  if (value.is_int() || value.as<BigInt>()) return value;
  if (value.is_str()) {
    if (std::optional<Value> whole = read_int(value.as_str(), static_cast<int>(base))) return std::move(*whole);
  }
  const std::optional<double> real = as_real(value);
  return real && std::isfinite(*real) ? truncate(*real) : fallback;
}

Value to_float(const Value& value, const Value& fallback) {
  const std::optional<double> real = as_real(value);
  return real ? *real : fallback;
}

Value absolute(const Value& number) {
  if (number.is_float()) return std::abs(number.as_float());
  return number.as_int() < 0 ? op::negate(number) : op::plus(number);
}

Value round_number(const Value& value, int64_t precision, std::string_view method) {
  if (method == "common") return round_to(value, precision);
  if (method != "ceil" && method != "floor") fail(Fault::TemplateRuntime, "method must be common, ceil or floor");
  const double scale = std::pow(10.0, precision), scaled = value.as_float() * scale;
  return (method == "ceil" ? std::ceil(scaled) : std::floor(scaled)) / scale + 0.0;  // The sum turns -0.0 into 0.0.
}

std::string file_size(const Value& value, bool binary) {
  const double bytes = require_real(value), base = binary ? 1024 : 1000;
  if (bytes == 1) return "1 Byte";
  if (bytes < base) return fmt::format("{} Bytes", truncate(bytes));
  const std::string_view prefixes = binary ? "KMGTPEZY" : "kMGTPEZY";
  size_t order = 1;
  while (order < prefixes.size() && bytes >= std::pow(base, order + 1)) ++order;
  return fmt::format("{:.1f} {}{}", bytes / std::pow(base, order), prefixes[order - 1], binary ? "iB" : "B");
}

bool to_bool(const Value& value) {
  if (value.is_str()) {
    const std::string word = ascii_lower(value.as_str());
    return word == "yes" || word == "1" || word == "true";
  }
  if (value.is_int() || value.is_bool()) return value.as_int() > 0;
  return (value.is_list() || value.is_dict() || value.as<Set>()) && value.truthy();
}

Value average(const Value& numbers) {
  if (numbers.kind() <= Kind::Bytes) return require_real(numbers);
  const List items = iterate(numbers);
  Value total = 0;
  for (const Value& item : items) total = op::add(total, item);
  return op::divide(total, items.size());
}

bool is_hex(const Value& value) {
  check_defined(value);
  return value.is_str() && Regex(R"(\s*[-+]?(0[xX]_?)?[0-9a-fA-F](_?[0-9a-fA-F])*\s*)").full_match(value.as_str());
}

// 0 for anything that is not a size.
Value human_to_bytes(const Text& size, std::string_view default_unit, bool handle_metric) {
  const std::string_view whole = text::strip(size), digits = whole.substr(0, whole.find_first_not_of("0123456789."));
  const std::string unit = ascii_lower(digits == whole ? default_unit : trim(whole.substr(digits.size())));
  Value amount = to_number(digits);
  if (amount.is_str() || !Regex("b|[kmgtpezy](i?b)?").full_match(unit)) return 0;
  const int64_t base = handle_metric && unit.size() == 2 ? 1000 : 1024;
  amount = op::multiply(amount, op::power(base, std::string_view("bkmgtpezy").find(unit.front())));
  return amount.is_float() ? truncate(amount.as_float()) : amount;
}

constexpr Filter kFilters[] = {
    {"abs(x)", use<absolute>},
    {"filesizeformat(value, binary=False)", use<file_size>},
    {"float(value, default=0.0)", use<to_float>},
    {"int(value, default=0, base=10)", use<to_int>},
    {"round(value, precision=0, method='common')", use<round_number>},

    {"avg(lst)", use<average>},
    {"human_to_bytes(size, default_unit='B', handle_metric=False)", use<human_to_bytes>},
    {"is_hex(value)", use<is_hex>},
    {"str_to_num(text)", use<to_number>},
    {"to_bool(val)", use<to_bool>},
    {"to_num(text)", use<to_number>},
};

}  // namespace

Value to_number(const Value& value) {
  if (!value.is_str()) return value.is_float() ? truncate(value.as_float()) : value.as_int();
  if (std::optional<Value> whole = read_int(value.as_str())) return std::move(*whole);
  return to_float(value, value);
}

std::span<const Filter> number_filters() { return kFilters; }

}  // namespace brine::jinja
