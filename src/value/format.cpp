#include "value/format.h"

#include <cmath>
#include <cstdio>

#include "base/error.h"
#include "base/utf8.h"
#include "value/big_int.h"
#include "value/number.h"
#include "value/operators.h"
#include "value/text.h"

namespace brine {
namespace {

using namespace std::string_view_literals;

// The fields of Python's format specification, into which % directives are also read.
struct Spec {
  std::string_view fill = " ";
  char align = '\0';
  char sign = '-';
  bool alternate = false;
  bool no_negative_zero = false;
  int64_t width = 0;
  char grouping = '\0';
  int64_t precision = -1;
  char type = '\0';
};

// The first character of `text` if it is in the set, which is then removed; else NUL.
char take(std::string_view& text, std::string_view set) {
  if (text.empty() || !set.contains(text.front())) return '\0';
  return std::exchange(text, text.substr(1)).front();
}

int64_t take_number(std::string_view& text) {
  int64_t number = 0;
  while (const char digit = take(text, "0123456789")) text::check_size(number = number * 10 + (digit - '0'));
  return number;
}

std::string aligned(std::string_view prefix, std::string_view body, const Spec& spec, char usual) {
  const int64_t spare = spec.width - static_cast<int64_t>(prefix.size() + utf8::length(body));
  if (spare <= 0) return std::string(prefix).append(body);
  const char align = spec.align ? spec.align : usual;
  if (align == '=') return std::string(prefix).append(text::repeat(spec.fill, spare)).append(body);
  const int64_t left = align == '>' ? spare : align == '^' ? spare / 2 : 0;
  return text::repeat(spec.fill, left).append(prefix).append(body).append(text::repeat(spec.fill, spare - left));
}

// Zeros that pad a grouped number are grouped too, up to `least_size`.
std::string grouped(std::string_view digits, char separator, size_t group_size, int64_t least_size) {
  std::string reversed;
  for (size_t count = 0; count < digits.size() || std::ssize(reversed) < least_size; ++count) {
    if (count != 0 && count % group_size == 0) reversed += separator;
    reversed += count < digits.size() ? digits[digits.size() - 1 - count] : '0';
  }
  return {reversed.rbegin(), reversed.rend()};
}

std::string signed_number(bool is_negative, std::string prefix, std::string digits, const Spec& spec) {
  if (is_negative || spec.sign != '-') prefix.insert(0, 1, is_negative ? '-' : spec.sign);
  const bool is_decimal = !"boxX"sv.contains(spec.type);
  const size_t whole = std::min(is_decimal ? digits.find_first_not_of("0123456789") : digits.npos, digits.size());
  if (spec.grouping && whole != 0) {
    const bool pads_with_zeros = spec.align == '=' && spec.fill == "0";
    const int64_t least =
        pads_with_zeros ? spec.width - static_cast<int64_t>(prefix.size() + digits.size() - whole) : 0;
    digits.replace(0, whole, grouped(digits.substr(0, whole), spec.grouping, is_decimal ? 3 : 4, least));
  }
  return aligned(prefix, digits, spec, '>');
}

std::string format_text(std::string_view text, const Spec& spec) {
  return aligned("", spec.precision < 0 ? text : text.substr(0, utf8::offset_of(text, spec.precision)), spec, '<');
}

std::string format_integer(int64_t number, const Spec& spec) {
  if (spec.type == 'c') {
    if (number < 0 || number > 0x10FFFF) fail(Fault::Overflow, "%c arg not in range(0x110000)");
    std::string character;
    utf8::append(character, number);
    return aligned("", character, spec, '>');
  }
  const bool is_decimal = !"boxX"sv.contains(spec.type);
  const uint64_t magnitude = number < 0 ? -static_cast<uint64_t>(number) : number;
  const std::string digits = is_decimal ? std::to_string(magnitude)
                                        : fmt::format(fmt::runtime(std::string{'{', ':', spec.type, '}'}), magnitude);
  return signed_number(number < 0, spec.alternate && !is_decimal ? std::string{'0', spec.type} : "",
                       text::pad(digits, spec.precision, text::Side::Left, "0"), spec);
}

std::string print_float(double magnitude, char type, int64_t precision, bool alternate) {
  const std::string directive = std::string(alternate ? "%#.*" : "%.*") + type;
  std::string digits(precision + 320, '\0');  // The largest double has 309 digits.
  digits.resize(std::snprintf(digits.data(), digits.size(), directive.c_str(), static_cast<int>(precision), magnitude));
  return digits;
}

// With a precision and no type: as 'g', but with a digit after the point, and so an exponent one place sooner.
std::string print_general(double magnitude, const Spec& spec) {
  const int64_t precision = std::max<int64_t>(spec.precision, 1);
  std::string digits = print_float(magnitude, 'g', precision, spec.alternate);
  if (!is_digits(digits)) return digits;
  if (std::ssize(digits) < precision) return digits + ".0";
  const std::string scientific = print_float(magnitude, 'e', precision - 1, true);
  const Partition parts = partition(scientific, "e");
  return fmt::format("{}e{}", trim_right(trim_right(parts.before, "0"), "."), parts.after);
}

std::string format_float(double number, const Spec& spec) {
  const double magnitude = std::abs(number);
  const int64_t precision = spec.precision < 0 ? 6 : spec.precision;
  std::string digits;
  switch (spec.type) {
    case '\0': digits = spec.precision < 0 ? repr(magnitude) : print_general(magnitude, spec); break;
    case '%': digits = print_float(magnitude * 100, 'f', precision, spec.alternate) + '%'; break;
    default: digits = print_float(magnitude, spec.type == 'n' ? 'g' : spec.type, precision, spec.alternate);
  }
  const bool is_unsigned = std::isnan(number) || (spec.no_negative_zero && trim(digits, "0.%").empty());
  return signed_number(std::signbit(number) && !is_unsigned, "", std::move(digits), spec);
}

std::string ascii_repr(const Value& value) {
  const std::string text = repr(value);
  std::string out;
  for (size_t at = 0; at < text.size();) {
    const auto c = static_cast<uint32_t>(utf8::decode(text, at));
    out += c < 0x80      ? std::string(1, static_cast<char>(c))
           : c < 0x100   ? fmt::format("\\x{:02x}", c)
           : c < 0x10000 ? fmt::format("\\u{:04x}", c)
                         : fmt::format("\\U{:08x}", c);
  }
  return out;
}

std::string converted(const Value& value, char conversion) {
  return conversion == 'r' ? repr(value) : conversion == 'a' ? ascii_repr(value) : str(value);
}

class PercentFormatter {
 public:
  PercentFormatter(const Value& format, const Value& arguments)
      : format_(format),
        rest_(format.as_str()),
        arguments_(arguments),
        unused_(arguments.is_tuple() ? std::span<const Value>(arguments.as_list()) : std::span(&arguments, 1)) {}

  Value run() {
    std::string out;
    for (size_t at = 0; (at = rest_.find('%')) != rest_.npos;) {
      out += rest_.substr(0, at);
      rest_.remove_prefix(at + 1);
      out += take(rest_, "%") ? "%" : directive();
    }
    if (arguments_.is_object()) arguments_.as_object().check_defined();
    if (!unused_.empty() && !arguments_.is_dict() && !arguments_.is_list()) {
      fail(Fault::Type, "not all arguments converted during string formatting");
    }
    return text::like(format_, out.append(rest_));
  }

 private:
  const Value& next() {
    if (unused_.empty()) fail(Fault::Type, "not enough arguments for format string");
    return std::exchange(unused_, unused_.subspan(1)).front();
  }

  Value by_key() {
    const Partition key = partition(rest_, ")");
    if (!key.found) fail(Fault::Value, "incomplete format key");
    if (!arguments_.is_dict()) fail(Fault::Type, "format requires a mapping");
    rest_ = key.after;
    return arguments_.as_dict().at(key.before);
  }

  int64_t amount() {
    const int64_t number = take(rest_, "*") ? next().as_int() : take_number(rest_);
    text::check_size(number < 0 ? -static_cast<uint64_t>(number) : number);
    return number;
  }

  std::string directive() {
    const std::optional<Value> keyed = take(rest_, "(") ? std::optional(by_key()) : std::nullopt;
    const std::string_view flags = rest_.substr(0, rest_.find_first_not_of("-+ #0"));
    rest_.remove_prefix(flags.size());
    const int64_t width = amount();
    Spec spec{.align = flags.contains('-') || width < 0 ? '<' : '>',
              .sign = flags.contains('+')   ? '+'
                      : flags.contains(' ') ? ' '
                                            : '-',
              .alternate = flags.contains('#'),
              .width = std::abs(width),
              .precision = take(rest_, ".") ? std::max<int64_t>(amount(), 0) : -1};
    take(rest_, "hlL");
    if (rest_.empty()) fail(Fault::Value, "incomplete format");
    const Value& value = keyed ? *keyed : next();
    spec.type = take(rest_, "sradiuoxXceEfFgG");
    if (!spec.type) {
      fail(Fault::Value, "unsupported format character {} ({:#x}) at index {}",
           repr(rest_.substr(0, utf8::offset_of(rest_, 1))), static_cast<uint8_t>(rest_.front()),
           format_.as_str().size() - rest_.size());
    }
    if ("sra"sv.contains(spec.type) || (spec.type == 'c' && value.is_str())) return as_text(value, spec);
    if (flags.contains('0') && spec.align == '>') {
      spec.fill = "0";
      spec.align = '=';
    }
    return as_number(value, spec);
  }

  std::string as_text(const Value& value, const Spec& spec) const {
    if (format_.is_markup() && spec.type == 's') return format_text(text::escape_html(value).as_str(), spec);
    if (spec.type == 's' && value.kind() == format_.kind()) return format_text(value.as_str(), spec);
    return format_text(converted(value, spec.type), spec);
  }

  static std::string as_number(const Value& value, const Spec& spec) {
    if (value.is_object()) value.as_object().check_defined();
    const bool is_decimal = "diu"sv.contains(spec.type);
    if (is_decimal && value.as<BigInt>()) return aligned("", str(value), spec, '>');
    if ("eEfFgG"sv.contains(spec.type)) {
      if (!value.is_number()) fail(Fault::Type, "must be real number, not {}", value.type_name());
      return format_float(value.as_float(), spec);
    }
    if (!value.is_number() || (value.is_float() && !is_decimal)) {
      fail(Fault::Type, "%{} format: {} is required, not {}", spec.type, is_decimal ? "a real number" : "an integer",
           value.type_name());
    }
    return format_integer(value.is_float() ? truncate(value.as_float()) : value.as_int(), spec);
  }

  const Value& format_;
  std::string_view rest_;
  const Value& arguments_;
  std::span<const Value> unused_;
};

Spec read_spec(std::string_view text, bool is_number) {
  const std::string_view whole = text;
  Spec spec;
  const size_t first_size = utf8::offset_of(text, 1);
  const bool has_fill = first_size < text.size() && "<>=^"sv.contains(text[first_size]);
  if (has_fill) spec.fill = std::exchange(text, text.substr(first_size)).substr(0, first_size);
  spec.align = take(text, "<>=^");
  if (const char sign = take(text, "+- ")) spec.sign = sign;
  spec.no_negative_zero = take(text, "z");
  spec.alternate = take(text, "#");
  if (!has_fill && take(text, "0")) {
    spec.fill = "0";
    if (!spec.align && is_number) spec.align = '=';
  }
  spec.width = take_number(text);
  spec.grouping = take(text, ",_");
  if (take(text, ".")) spec.precision = take_number(text);
  if (text.size() > 1) fail(Fault::Value, "Invalid format specifier '{}'", whole);
  if (!text.empty()) spec.type = text.front();
  return spec;
}

// Python's format(value, specification).
std::string format_value(const Value& value, std::string_view specification) {
  if (specification.empty()) return str(value);
  const Spec spec = read_spec(specification, value.is_number());
  const char type = spec.type || !value.is_str() ? spec.type : 's';
  if (spec.grouping && type && !(spec.grouping == '_' ? "deEfFgG%boxX"sv : "deEfFgG%"sv).contains(type))
    fail(Fault::Value, "Cannot specify '{}' with '{}'.", spec.grouping, type);
  if (value.is_str() && (!spec.type || spec.type == 's')) return format_text(value.as_str(), spec);
  if (value.is_number() && !value.is_float() && (!spec.type || "bcdnoxX"sv.contains(spec.type))) {
    if (spec.precision >= 0) fail(Fault::Value, "Precision not allowed in integer format specifier");
    return format_integer(value.as_int(), spec);
  }
  if (value.is_number() && (!spec.type || "eEfFgGn%"sv.contains(spec.type)))
    return format_float(value.as_float(), spec);
  if (value.is_str() || value.is_number()) {
    fail(Fault::Value, "Unknown format code '{}' for object of type '{}'", spec.type, value.type_name());
  }
  if (value.is_object()) value.as_object().check_defined();
  fail(Fault::Type, "unsupported format string passed to {}.__format__", value.type_name());
}

class BraceFormatter {
 public:
  BraceFormatter(std::span<const Value> positional, const Dict& keywords)
      : positional_(positional), keywords_(keywords) {}

  std::string run(std::string_view format, int depth) {
    if (depth > 2) fail(Fault::Value, "Max string recursion exceeded");
    std::string out;
    for (size_t at = 0; (at = format.find_first_of("{}")) != format.npos;) {
      out += format.substr(0, at);
      const char brace = format[at];
      format.remove_prefix(at + 1);
      if (take(format, {&brace, 1})) {
        out += brace;
      } else if (brace == '}' || format.empty()) {
        fail(Fault::Value, "Single '{}' encountered in format string", brace);
      } else {
        out += replace_field(take_field(format), depth);
      }
    }
    return out.append(format);
  }

 private:
  static std::string_view take_field(std::string_view& format) {
    int open = 1;
    for (size_t at = 0; at < format.size(); ++at) {
      open += format[at] == '{' ? 1 : format[at] == '}' ? -1 : 0;
      if (open == 0) return std::exchange(format, format.substr(at + 1)).substr(0, at);
    }
    fail(Fault::Value, "expected '}}' before end of string");
  }

  static std::string_view take_until(std::string_view& field, std::string_view stops) {
    const std::string_view taken = field.substr(0, field.find_first_of(stops));
    field.remove_prefix(taken.size());
    return taken;
  }

  Value argument(std::string_view name) {
    if (!name.empty() && !is_digits(name)) return keywords_.at(name);
    numbered_ = numbered_ || !name.empty();
    const size_t index = name.empty() ? next_index_++ : take_number(name);
    if (numbered_ && next_index_ != 0) {
      fail(Fault::Value, "cannot switch between automatic field numbering and manual field specification");
    }
    if (index >= positional_.size()) fail(Fault::Index, "tuple index out of range");
    return positional_[index];
  }

  // As in Jinja, .name and [name] each find both items and attributes.
  static Value member(const Value& owner, const Value& key) {
    std::optional<Value> found = op::subscript(owner, key);
    if (!found && owner.is_object() && key.is_str()) found = owner.as_object().attribute(key.as_str());
    if (!found) fail(Fault::Undefined, "'{} object' has no attribute {}", owner.type_name(), repr(key));
    return *found;
  }

  std::string replace_field(std::string_view field, int depth) {
    Value value = argument(take_until(field, ".[!:"));
    while (const char opener = take(field, ".[")) {
      std::string_view name = take_until(field, opener == '[' ? "]" : ".[!:");
      take(field, "]");
      value = member(value, opener == '[' && is_digits(name) ? Value(take_number(name)) : Value(name));
    }
    if (take(field, "!")) {
      const char conversion = take(field, "rsa");
      if (!conversion) fail(Fault::Value, "Unknown conversion specifier {}", field.substr(0, 1));
      value = converted(value, conversion);
    }
    if (!field.empty() && !take(field, ":")) fail(Fault::Value, "expected ':' before '{}' in format string", field);
    return format_value(value, field.empty() ? "" : run(field, depth + 1));
  }

  std::span<const Value> positional_;
  const Dict& keywords_;
  size_t next_index_ = 0;
  bool numbered_ = false;
};

}  // namespace

Value percent_format(const Value& format, const Value& arguments) { return PercentFormatter(format, arguments).run(); }

std::string brace_format(std::string_view format, std::span<const Value> positional, const Dict& keywords) {
  return BraceFormatter(positional, keywords).run(format, 0);
}

}  // namespace brine
