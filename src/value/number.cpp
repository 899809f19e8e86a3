#include "value/number.h"

#include <cctype>
#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "value/big_int.h"
#include "value/text.h"

namespace brine {
namespace {

// Python allows single underscores between digits.
std::optional<std::string> without_underscores(std::string_view text) {
  const auto is_digit_at = [&](size_t at) { return at < text.size() && std::isalnum(static_cast<uint8_t>(text[at])); };
  std::string kept;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '_') {
      kept += text[at];
    } else if (!is_digit_at(at - 1) || !is_digit_at(at + 1)) {
      return std::nullopt;
    }
  }
  return kept;
}

int base_of_prefix(std::string_view digits) {
  if (digits.size() < 2 || digits[0] != '0') return 10;
  const int letter = digits[1] | 0x20;
  return letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
}

}  // namespace

std::optional<Value> read_int(std::string_view text, int base) {
  if (base < 0 || base == 1 || base > 36) return std::nullopt;
  const std::string plain = ascii_lower(without_underscores(text::strip(text)).value_or(""));
  const std::string sign = plain.starts_with('-') ? "-" : "";
  std::string_view digits = std::string_view(plain).substr(plain.starts_with('-') || plain.starts_with('+') ? 1 : 0);
  if (base == 0) base = base_of_prefix(digits);
  if (base != 10 && base == base_of_prefix(digits)) digits.remove_prefix(2);
  constexpr std::string_view kDigits = "0123456789abcdefghijklmnopqrstuvwxyz";
  if (digits.empty() || digits.find_first_not_of(kDigits.substr(0, base)) != digits.npos) return std::nullopt;
  if (const auto number = parse_int(sign + std::string(digits), base)) return *number;
  if (base != 10) fail_overflow();
  return Value::make<BigInt>(sign + std::string(trim_left(digits, "0")));
}

std::optional<double> read_float(std::string_view text) {
  const std::string plain = without_underscores(text::strip(text)).value_or("");
  if (plain.empty() || plain.find_first_of("xX(") != plain.npos) return std::nullopt;  // Only C reads these.
  char* end = nullptr;
  const double number = std::strtod(plain.c_str(), &end);
  return end == plain.c_str() + plain.size() ? std::optional(number) : std::nullopt;
}

int64_t truncate(double number) {
  if (std::isnan(number)) fail(Fault::Value, "cannot convert float NaN to integer");
  if (std::isinf(number)) fail(Fault::Overflow, "cannot convert float infinity to integer");
  if (number < -0x1p63 || number >= 0x1p63) fail_overflow();
  return static_cast<int64_t>(number);
}

Value round_to(const Value& number, int64_t digits) {
  constexpr int64_t kMostDigits = 308;
  const double real = number.as_float();
  if (digits >= 0) {
    if (!number.is_float()) return number.as_int();
    // Printing rounds the exact binary value, which scaling by a power of ten would not.
    return digits > kMostDigits ? real : *read_float(fmt::format("{:.{}f}", real, digits));
  }
  const long double unit = std::pow(10.0L, -std::max(digits, -kMostDigits));
  const long double exact = number.is_float() ? static_cast<long double>(real) : number.as_int();
  const long double rounded = std::nearbyint(exact / unit) * unit;
  if (number.is_float()) return static_cast<double>(rounded);
  if (std::abs(rounded) >= 0x1p63L) fail_overflow();
  return static_cast<int64_t>(rounded);
}

void fail_overflow() { fail(Fault::Overflow, "integer overflow: Brine computes with 64-bit integers"); }

}  // namespace brine
