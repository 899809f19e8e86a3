#include "value/value.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/utf8.h"
#include "value/depth.h"

namespace brine {
namespace {

struct ListCell : detail::Cell {
  explicit ListCell(List initial) : items(std::move(initial)) {}
  List items;
};

struct DictCell : detail::Cell {
  explicit DictCell(Dict initial) : entries(std::move(initial)) {}
  Dict entries;
};

void delete_cell(Kind kind, detail::Cell* cell) {
  switch (kind) {
    case Kind::Dict: delete static_cast<DictCell*>(cell); break;
    case Kind::Object: delete static_cast<Object*>(cell); break;
    default: delete static_cast<ListCell*>(cell);
  }
}

detail::TextCell* new_cell(std::string_view text) {
  auto* cell = new (::operator new(sizeof(detail::TextCell) + text.size() + 1)) detail::TextCell;
  cell->size = text.size();
  *std::ranges::copy(text, reinterpret_cast<char*>(cell + 1)).out = '\0';
  return cell;
}

constexpr size_t kMostShared = 16;

// Most short texts are keys that come again and again. Sharing the latest saves their memory, and keeps them in the
// processor's cache for lookups.
detail::TextCell* shared_cell(std::string_view text) {
  constexpr size_t kSlotBits = 11;
  thread_local std::array<detail::TextCell*, 1 << kSlotBits> latest{};
  uint32_t mixed = text.size();
  for (const unsigned char byte : text) mixed = mixed * 31 + byte;
  detail::TextCell*& cell = latest[mixed * 0x9E3779B1U >> (32 - kSlotBits)];
  if (!cell || cell->view() != text) {
    if (cell && --cell->references == 0) ::operator delete(cell);
    cell = new_cell(text);
  }
  ++cell->references;
  return cell;
}

// The integer that a float equals, if there is one.
std::optional<int64_t> exact_integer(double number) {
  if (std::trunc(number) != number || number < -0x1p63 || number >= 0x1p63) return std::nullopt;
  return static_cast<int64_t>(number);
}

bool numbers_equal(const Value& left, const Value& right) {
  if (left.is_float() && right.is_float()) return left.as_float() == right.as_float();
  if (left.is_float()) return exact_integer(left.as_float()) == right.as_int();
  if (right.is_float()) return exact_integer(right.as_float()) == left.as_int();
  return left.as_int() == right.as_int();
}

bool equal(const Value& left, const Value& right, int depth) {
  if (left.is_object() || right.is_object()) {
    const DepthGuard guard;
    return left.is_object() ? left.as_object().equals(right) : right.as_object().equals(left);
  }
  if (left.is_number() && right.is_number()) return numbers_equal(left, right);
  if (left.kind() != right.kind()) return false;
  if (left.is_none() || left.is_same(right)) return true;
  if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded in comparison");
  if (left.is_sequence()) {
    return std::ranges::equal(left.as_list(), right.as_list(),
                              [&](const Value& a, const Value& b) { return equal(a, b, depth + 1); });
  }
  if (!left.is_dict()) return left.as_str() == right.as_str();
  return left.as_dict().size() == right.as_dict().size() &&
         std::ranges::all_of(left.as_dict(), [&](const Dict::Entry& entry) {
           const Value* other = right.as_dict().find(entry.key);
           return other && equal(entry.value, *other, depth + 1);
         });
}

Value copy(const Value& value, int depth) {
  if (!value.is_dict() && !value.is_sequence()) return value;
  if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded while copying");
  if (value.is_dict()) {
    Dict entries = value.as_dict();
    for (Dict::Entry& entry : entries) entry.value = copy(entry.value, depth + 1);
    return value.is_aggregate() ? Value(std::move(entries)).mark_aggregate() : std::move(entries);
  }
  List items = value.as_list();
  for (Value& item : items) item = copy(item, depth + 1);
  if (value.is_aggregate()) return Value(std::move(items)).mark_aggregate();
  return value.is_tuple() ? Value::tuple(std::move(items)) : Value(std::move(items));
}

}  // namespace

Value::Value(List items) : Value(Kind::List, new ListCell(std::move(items))) {}
Value::Value(Dict entries) : Value(Kind::Dict, new DictCell(std::move(entries))) {}
Value Value::tuple(List items) { return {Kind::Tuple, new ListCell(std::move(items))}; }

Value::Value(Kind kind, std::string_view text) : kind_(kind) {
  data_.cell = kind == Kind::Str && text.size() <= kMostShared ? shared_cell(text) : new_cell(text);
}

Value Value::markup(std::string_view text) {
  detail::TextCell* cell = new_cell(text);
  cell->markup = true;
  return {Kind::Str, cell};
}

void Value::destroy() {
  if (is_str() || is_bytes()) return ::operator delete(data_.cell);
  // A template can nest containers without limit, so what lies too deep waits for the outermost call.
  thread_local int depth = 0;
  thread_local std::vector<std::pair<Kind, detail::Cell*>>* waiting = nullptr;
  if (depth == kMostNesting) {
    if (!waiting) waiting = new std::vector<std::pair<Kind, detail::Cell*>>;
    return waiting->push_back({kind_, data_.cell});
  }
  ++depth;
  delete_cell(kind_, data_.cell);
  while (depth == 1 && waiting && !waiting->empty()) {
    const auto [kind, cell] = waiting->back();
    waiting->pop_back();
    delete_cell(kind, cell);
  }
  if (--depth == 0 && waiting) delete std::exchange(waiting, nullptr);
}

void Value::wrong_kind(std::string_view wanted) const {
  if (is_object()) as_object().check_defined();
  fail(Fault::Type, "expected {}, not {}", wanted, type_name());
}

List& Value::as_list() const {
  if (!is_sequence()) wrong_kind("list");
  return static_cast<ListCell*>(data_.cell)->items;
}

Dict& Value::as_dict() const {
  if (!is_dict()) wrong_kind("dict");
  return static_cast<DictCell*>(data_.cell)->entries;
}

Object& Value::as_object() const {
  if (!is_object()) wrong_kind("object");
  return *static_cast<Object*>(data_.cell);
}

bool Value::truthy() const {
  switch (kind_) {
    case Kind::None: return false;
    case Kind::Bool:
    case Kind::Int: return data_.integer != 0;
    case Kind::Float: return data_.real != 0;
    case Kind::Str:
    case Kind::Bytes: return text_cell().size != 0;
    case Kind::Tuple:
    case Kind::List: return !as_list().empty();
    case Kind::Dict: return !as_dict().empty();
    case Kind::Object: return as_object().truthy();
  }
  return false;
}

bool Value::is_ascii() const {
  using Ascii = detail::TextCell::Ascii;
  const std::string_view text = as_str();
  Ascii& known = text_cell().ascii;
  if (known == Ascii::Unknown) known = utf8::is_ascii(text) ? Ascii::Yes : Ascii::No;
  return known == Ascii::Yes;
}

std::string_view Value::type_name() const {
  constexpr std::string_view kNames[] = {"NoneType", "bool", "int", "float", "str", "bytes", "tuple", "list", "dict"};
  return is_object() ? as_object().type_name() : kNames[static_cast<size_t>(kind_)];
}

size_t Value::hash() const {
  constexpr size_t kSpread = 0x9E3779B97F4A7C15;
  switch (kind_) {
    case Kind::None: return kSpread;
    case Kind::Bool:
    case Kind::Int: return (static_cast<size_t>(data_.integer) * kSpread) >> 16;
    case Kind::Float: {
      const std::optional<int64_t> whole = exact_integer(data_.real);
      return whole ? Value(*whole).hash() : std::hash<double>()(data_.real);
    }
    case Kind::Str:
    case Kind::Bytes: {
      size_t& known = text_cell().hash;
      if (known == 0) known = std::hash<std::string_view>()(text_cell().view());
      return known;
    }
    case Kind::Tuple: {
      const DepthGuard guard;
      size_t combined = 0;
      for (const Value& item : as_list()) combined = combined * 1000003 + item.hash();
      return combined;
    }
    case Kind::Object: return as_object().hash();
    default: fail(Fault::Type, "unhashable type: '{}'", type_name());
  }
}

bool operator==(const Value& left, const Value& right) { return equal(left, right, 0); }

Value deep_copy(const Value& value) { return copy(value, 0); }

std::string Object::repr() const { return fmt::format("<{} object>", type_name()); }
bool Object::equals(const Value& other) const { return other.is_object() && &other.as_object() == this; }
size_t Object::hash() const { return std::hash<const Object*>()(this) >> 4; }
std::optional<Value> Object::attribute(std::string_view /*name*/) { return std::nullopt; }
std::optional<Value> Object::item(const Value& /*key*/) { return std::nullopt; }

// NOLINTNEXTLINE(performance-unnecessary-value-param): overrides consume the arguments.
Value Object::call(CallArgs /*args*/) { fail(Fault::Type, "'{}' object is not callable", type_name()); }

bool Object::contains(const Value& element) const {
  const std::optional<List> all = elements();
  if (!all) fail(Fault::Type, "argument of type '{}' is not iterable", type_name());
  return std::ranges::contains(*all, element);
}

Value Object::to_data() const {
  std::optional<List> all = elements();
  return all ? Value(std::move(*all)) : Value(str());
}

Value Object::self() {
  ++references;
  return {Kind::Object, this};
}

}  // namespace brine
