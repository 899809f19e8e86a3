#include "codec/yaml_scalar.h"

#include <algorithm>
#include <cmath>

#include "base/one_of.h"
#include "base/regex.h"
#include "base/strings.h"
#include "value/big_int.h"

namespace brine::yaml {
namespace {

constexpr std::string_view kDecimal = "0123456789_";

bool consists_of(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

bool is_decimal_run(std::string_view text) { return is_digits(text.substr(0, 1)) && consists_of(text, kDecimal); }

std::string without_underscores(std::string_view text) {
  std::string digits(text);
  std::erase(digits, '_');
  return digits;
}

std::optional<Value> integer_in_base(std::string_view sign, std::string_view text, int base) {
  const std::string digits = without_underscores(text);
  if (digits.empty()) return base == 10 ? std::optional(Value(0)) : std::nullopt;
  const std::string signed_digits = (sign == "-" ? "-" : "") + digits;
  if (const auto number = parse_int(signed_digits, base)) return Value(*number);
  return base == 10 ? std::optional(Value::make<BigInt>(signed_digits)) : std::nullopt;
}

// "190:20:30" is a number in base 60.
std::optional<double> sexagesimal(std::string_view text) {
  const Views fields = split(text, ":");
  if (!is_decimal_run(fields[0])) return std::nullopt;
  double total = parse_float(without_underscores(fields[0])).value_or(0);
  for (size_t i = 1; i < fields.size(); ++i) {
    if (!is_digits(fields[i]) || fields[i].size() > 2 || *parse_int(fields[i]) > 59) return std::nullopt;
    total = total * 60 + static_cast<double>(*parse_int(fields[i]));
  }
  return total;
}

std::optional<Value> resolve_integer(std::string_view sign, std::string_view text) {
  if (text.starts_with("0b") && consists_of(text.substr(2), "01_")) return integer_in_base(sign, text.substr(2), 2);
  if (text.starts_with("0x") && consists_of(text.substr(2), "0123456789abcdefABCDEF_")) {
    return integer_in_base(sign, text.substr(2), 16);
  }
  if (text.starts_with('0')) {
    if (!consists_of(text, "01234567_")) return std::nullopt;
    // Salt drops the zeros so that `mode: 0644` is 644, but overlooks numbers with a sign.
    return sign.empty() ? integer_in_base(sign, trim_left(text, "0"), 10) : integer_in_base(sign, text, 8);
  }
  if (is_decimal_run(text)) return integer_in_base(sign, text, 10);
  const std::optional<double> total = contains(text, ":") ? sexagesimal(text) : std::nullopt;
  if (!total || *total > 0x1p53) return std::nullopt;
  return Value(static_cast<int64_t>(sign == "-" ? -*total : *total));
}

std::optional<Value> resolve_float(std::string_view sign, std::string_view text) {
  const double direction = sign == "-" ? -1 : 1;
  if (is_one_of(text, {".inf", ".Inf", ".INF"})) return Value(direction * INFINITY);
  if (sign.empty() && is_one_of(text, {".nan", ".NaN", ".NAN"})) return Value(std::nan(""));
  const Partition parts = partition(text, ".");
  const std::string_view fraction = parts.after.substr(0, parts.after.find_first_not_of(kDecimal));
  const std::string_view exponent = parts.after.substr(fraction.size());
  if (contains(parts.before, ":")) {
    const std::optional<double> whole = exponent.empty() ? sexagesimal(parts.before) : std::nullopt;
    if (!whole) return std::nullopt;
    return Value(direction * (*whole + *parse_float("0." + without_underscores(fraction))));
  }
  const bool has_digits =
      parts.before.empty() ? sign.empty() && is_decimal_run(fraction) : is_decimal_run(parts.before);
  const bool exponent_fits =
      exponent.empty() || (is_one_of(exponent.substr(0, 2), {"e+", "e-", "E+", "E-"}) && is_digits(exponent.substr(2)));
  const std::optional<double> number =
      has_digits && exponent_fits ? parse_float(without_underscores(text)) : std::nullopt;
  return number ? std::optional(Value(direction * *number)) : std::nullopt;
}

bool is_timestamp(std::string_view text) {
  constexpr std::string_view kPattern =
      R"(\d{4}-\d\d-\d\d|\d{4}-\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)";
  return text.size() >= 10 && text[4] == '-' && is_digits(text.substr(0, 4)) && Regex(kPattern).full_match(text);
}

}  // namespace

std::optional<Value> resolve_plain(std::string_view text) {
  if (text.empty()) return Value();
  const char first = text.front();
  if ((first >= '0' && first <= '9') || first == '-' || first == '+' || first == '.') {
    const std::string_view sign = text.substr(0, first == '-' || first == '+' ? 1 : 0);
    text.remove_prefix(sign.size());
    return contains(text, ".") ? resolve_float(sign, text) : resolve_integer(sign, text);
  }
  if (text.size() > 5 || !contains("~nNtTyYoOfF", text.substr(0, 1))) return std::nullopt;
  if (is_one_of(text, {"~", "null", "Null", "NULL"})) return Value();
  if (is_one_of(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"})) return Value(true);
  if (is_one_of(text, {"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"})) return Value(false);
  return std::nullopt;
}

bool loses_spelling(std::string_view text, const Value& resolved, std::string_view key) {
  if (resolved.is_bool()) return is_one_of(text, {"YES", "NO", "ON", "OFF"});
  if (!resolved.is_number() || !consists_of(text, "0123456789_:.") || text.starts_with('.') || text == str(resolved))
    return false;
  // Permissions are meant to lose their zero, and so is a minute.
  const bool is_padded = is_digits(text) && (text.size() <= 2 || Regex("(?i)mode|mask|perm").search(key));
  // States read these arguments as they were written.
  return !is_padded && !is_one_of(key, {"contents", "content", "text", "repl", "source_hash"});
}

bool needs_quotes(std::string_view text) {
  return text == "<<" || text == "=" || resolve_plain(text) || is_timestamp(text);
}

}  // namespace brine::yaml
