#include "python/marshal.h"

#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "value/big_int.h"
#include "value/set.h"

namespace brine::python {
namespace {

static_assert(std::endian::native == std::endian::little, "marshal is little-endian");

constexpr int kDigitBits = 15;
constexpr unsigned kDigitMask = (1U << kDigitBits) - 1;

template <typename Number>
void put(std::string& out, Number number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put_count(std::string& out, char code, size_t count) {
  if (count > INT32_MAX) fail(Fault::Overflow, "a value of over 2 GiB cannot be passed to Python");
  put(out += code, static_cast<int32_t>(count));
}

// Digits are in base 2^15, the lowest first.
void put_long(std::string& out, std::string_view decimal) {
  std::vector<uint16_t> digits;
  for (const char c : decimal.substr(decimal.starts_with('-'))) {
    unsigned carry = c - '0';
    for (uint16_t& digit : digits) {
      carry += digit * 10U;
      digit = carry & kDigitMask;
      carry >>= kDigitBits;
    }
    if (carry != 0) digits.push_back(carry);
  }
  put(out += 'l', static_cast<int32_t>(digits.size()) * (decimal.starts_with('-') ? -1 : 1));
  for (const uint16_t digit : digits) put(out, digit);
}

class Writer {
 public:
  explicit Writer(std::string& out) : out_(out) {}

  void write(const Value& value, int depth) {
    if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded in a value for Python");
    switch (value.kind()) {
      case Kind::None: out_ += 'N'; break;
      case Kind::Bool: out_ += value.is_true() ? 'T' : 'F'; break;
      case Kind::Int:
        std::in_range<int32_t>(value.as_int()) ? put(out_ += 'i', static_cast<int32_t>(value.as_int()))
                                               : put_long(out_, repr(value));
        break;
      case Kind::Float: put(out_ += 'g', value.as_float()); break;
      case Kind::Str:
      case Kind::Bytes:
        put_count(out_, value.is_str() && (value.is_ascii() || utf8::is_valid(value.as_str())) ? 'u' : 's',
                  value.as_str().size());
        out_ += value.as_str();
        break;
      case Kind::Tuple:
      case Kind::List: write_items(value.is_list() ? '[' : '(', value.as_list(), depth); break;
      case Kind::Dict: write_dict(value.as_dict(), depth); break;
      case Kind::Object: write_object(value, depth);
    }
  }

  bool has_marks() const { return has_marks_; }

 private:
  void write_mark() {
    out_ += '.';
    has_marks_ = true;
  }

  void write_items(char code, const List& items, int depth) {
    put_count(out_, code, items.size());
    for (const Value& item : items) write(item, depth + 1);
  }

  void write_dict(const Dict& entries, int depth) {
    out_ += '{';
    if (entries.size() > 1 && entries.is_ordered()) {
      write_mark();
      write({}, depth);
    }
    for (const auto& [key, item] : entries) {
      write(key, depth + 1);
      write(item, depth + 1);
    }
    out_ += '0';
  }

  void write_object(const Value& value, int depth) {
    if (value.as<BigInt>()) return put_long(out_, repr(value));
    if (const Set* set = value.as<Set>()) return write_items('<', *set->elements(), depth);
    const Handle* handle = value.as<Handle>();
    if (!handle || !handle->number()) return write(value.as_object().to_data(), depth + 1);
    put_count(out_, '(', 2);
    write_mark();
    write(handle->number(), depth);
  }

  std::string& out_;
  bool has_marks_ = false;
};

class Reader {
 public:
  Reader(std::string_view bytes, const std::function<Value(const List&)>& make_handle)
      : rest_(bytes), make_handle_(make_handle) {}

  Value read(int depth) {
    if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded in a value from Python");
    switch (const char code = get<char>()) {
      case 'N': return {};
      case 'T': return true;
      case 'F': return false;
      case 'i': return get<int32_t>();
      case 'l': return read_long();
      case 'g': return get<double>();
      case 'u': return take(get<uint32_t>());
      case 's': return Value::bytes(take(get<uint32_t>()));
      case '[': return read_items(get<uint32_t>(), depth);
      case '(': {
        const auto count = get<uint32_t>();
        return count > 0 && skip('.') ? make_handle_(read_items(count - 1, depth))
                                      : Value::tuple(read_items(count, depth));
      }
      case '<':
      case '>': return Value::make<Set>(read_items(get<uint32_t>(), depth));
      case '{': {
        Dict entries;
        entries.set_ordered(skip('.') && skip('N'));
        while (!skip('0')) {
          Value key = read(depth + 1);
          entries.set(std::move(key), read(depth + 1));
        }
        return entries;
      }
      default: fail(Fault::Value, "Python sent a value of a type that Brine lacks (marshal code '{}')", code);
    }
  }

 private:
  std::string_view take(size_t size) {
    if (size > rest_.size()) fail(Fault::Value, "Python sent a truncated value");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  template <typename Number>
  Number get() {
    Number number{};
    const std::string_view bytes = take(sizeof number);
    bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
    return number;
  }

  bool skip(char code) { return rest_.starts_with(code) && !take(1).empty(); }

  List read_items(size_t count, int depth) {
    List items;
    items.reserve(std::min(count, rest_.size()));
    while (items.size() < count) items.push_back(read(depth + 1));
    return items;
  }

  Value read_long() {
    const auto signed_count = get<int32_t>();
    std::vector<uint16_t> digits(std::min<size_t>(std::abs(signed_count), rest_.size()));
    for (uint16_t& digit : digits) digit = get<uint16_t>();
    std::string reversed;
    while (!digits.empty()) {
      unsigned remainder = 0;
      for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
        remainder = remainder << kDigitBits | *digit;
        *digit = remainder / 10;
        remainder %= 10;
      }
      reversed += static_cast<char>('0' + remainder);
      if (digits.back() == 0) digits.pop_back();
    }
    const std::string decimal = (signed_count < 0 ? "-" : "") + std::string(reversed.rbegin(), reversed.rend());
    const std::optional<int64_t> small = parse_int(decimal);
    return small ? Value(*small) : Value::make<BigInt>(decimal);
  }

  std::string_view rest_;
  const std::function<Value(const List&)>& make_handle_;
};

}  // namespace

bool append_marshalled(std::string& out, const Value& value) {
  Writer writer(out);
  writer.write(value, 0);
  return writer.has_marks();
}

Value unmarshal(std::string_view bytes, const std::function<Value(const List&)>& make_handle) {
  return Reader(bytes, make_handle).read(0);
}

}  // namespace brine::python
