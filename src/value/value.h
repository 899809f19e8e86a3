// Value: a 16-byte handle with Python's semantics, in which all of a user's data travels.
#pragma once

#include <fmt/core.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace brine {

class Value;
class Dict;
class Object;
using List = std::vector<Value>;

enum class Kind : uint8_t { None, Bool, Int, Float, Str, Bytes, Tuple, List, Dict, Object };

// How deep repr, comparison, copying and the codecs go. A list can contain itself.
inline constexpr int kMostNesting = 500;

namespace detail {

struct Cell {
  uint32_t references = 1;
  bool is_aggregate = false;
};

// Followed in memory by its bytes and a NUL.
struct TextCell : Cell {
  enum class Ascii : uint8_t { Unknown, Yes, No };
  mutable Ascii ascii = Ascii::Unknown;
  bool markup = false;
  mutable size_t hash = 0;
  size_t size = 0;

  std::string_view view() const { return {reinterpret_cast<const char*>(this + 1), size}; }
};

}  // namespace detail

// Copying a Value aliases its list or dict, as assignment does in Python, so a const Value still lets its
// container change. Counts are not atomic: a Value belongs to one thread.
class Value {
 public:
  Value() = default;
  Value(std::nullptr_t) {}
  template <std::same_as<bool> Bool>
  Value(Bool flag) : kind_(Kind::Bool), data_{.integer = flag} {}
  template <std::integral Int>
    requires(!std::same_as<Int, bool> && !std::same_as<Int, char>)
  Value(Int number) : kind_(Kind::Int), data_{.integer = static_cast<int64_t>(number)} {}
  Value(double number) : kind_(Kind::Float), data_{.real = number} {}
  Value(std::string_view text) : Value(Kind::Str, text) {}
  Value(const char* text) : Value(std::string_view(text)) {}
  Value(const std::string& text) : Value(std::string_view(text)) {}
  Value(List items);
  Value(Dict entries);
  template <typename T>
  Value(const std::optional<T>& maybe) : Value(maybe ? Value(*maybe) : Value()) {}

  static Value bytes(std::string_view data) { return {Kind::Bytes, data}; }
  // Jinja's Markup: a Str like any other, except that it is not escaped again for HTML.
  static Value markup(std::string_view text);
  static Value tuple(List items);
  template <typename Range>
  static Value list_of(const Range& items) {
    return List(items.begin(), items.end());
  }
  template <std::derived_from<Object> T, typename... Args>
  static Value make(Args&&... args) {
    return {Kind::Object, new T(std::forward<Args>(args)...)};
  }

  Value(const Value& other) : kind_(other.kind_), data_(other.data_) {
    if (has_cell()) ++data_.cell->references;
  }
  Value(Value&& other) noexcept : kind_(std::exchange(other.kind_, Kind::None)), data_(other.data_) {}
  Value& operator=(Value other) noexcept {
    std::swap(kind_, other.kind_);
    std::swap(data_, other.data_);
    return *this;
  }
  ~Value() {
    if (has_cell() && --data_.cell->references == 0) destroy();
  }

  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::None; }
  bool is_bool() const { return kind_ == Kind::Bool; }
  bool is_int() const { return kind_ == Kind::Int; }
  bool is_float() const { return kind_ == Kind::Float; }
  bool is_str() const { return kind_ == Kind::Str; }
  bool is_markup() const { return is_str() && text_cell().markup; }
  bool is_bytes() const { return kind_ == Kind::Bytes; }
  bool is_tuple() const { return kind_ == Kind::Tuple; }
  bool is_list() const { return kind_ == Kind::List; }
  bool is_dict() const { return kind_ == Kind::Dict; }
  bool is_object() const { return kind_ == Kind::Object; }
  bool is_number() const { return is_bool() || is_int() || is_float(); }
  bool is_sequence() const { return is_list() || is_tuple(); }
  // Python's `is True` and `is False`.
  bool is_true() const { return is_bool() && data_.integer; }
  bool is_false() const { return is_bool() && !data_.integer; }

  // These fail with Fault::Type on another kind. None of them converts text.
  int64_t as_int() const {  // Int or Bool.
    if (!is_int() && !is_bool()) wrong_kind("int");
    return data_.integer;
  }
  double as_float() const { return is_float() ? data_.real : static_cast<double>(as_int()); }
  std::string_view as_str() const {  // Str or Bytes. Valid while any copy of this Value lives.
    if (!is_str() && !is_bytes()) wrong_kind("str");
    return text_cell().view();
  }
  List& as_list() const;  // List or Tuple.
  Dict& as_dict() const;
  Object& as_object() const;
  // Null unless this is an Object of that class.
  template <std::derived_from<Object> T>
  T* as() const {
    return is_object() ? dynamic_cast<T*>(&as_object()) : nullptr;
  }

  bool truthy() const;
  // Whether a Str can be indexed by byte.
  bool is_ascii() const;
  std::string_view type_name() const;
  // Whether a list or dict was tagged !aggregate in yamlex, so that merging adds to it instead of replacing it.
  bool is_aggregate() const { return has_cell() && data_.cell->is_aggregate; }
  const Value& mark_aggregate() const {
    if (is_list() || is_dict()) data_.cell->is_aggregate = true;
    return *this;
  }
  // Python's `is`.
  bool is_same(const Value& other) const { return kind_ == other.kind_ && data_.integer == other.data_.integer; }
  // Fails with Fault::Type for a list or dict.
  size_t hash() const;

  // Python's ==, by which 1, 1.0 and True are equal. Friends, so that comparing two strings never finds them.
  friend bool operator==(const Value& left, const Value& right);
  template <std::convertible_to<std::string_view> Text>
  friend bool operator==(const Value& left, const Text& right) {
    return left.is_str() && left.as_str() == std::string_view(right);
  }

 private:
  friend class Object;
  Value(Kind kind, std::string_view text);
  Value(Kind kind, detail::Cell* cell) : kind_(kind), data_{.cell = cell} {}

  bool has_cell() const { return kind_ >= Kind::Str; }
  const detail::TextCell& text_cell() const { return *static_cast<const detail::TextCell*>(data_.cell); }
  void destroy();
  [[noreturn]] void wrong_kind(std::string_view wanted) const;

  Kind kind_ = Kind::None;
  union {
    int64_t integer;
    double real;
    detail::Cell* cell;
  } data_{};
};

// Python's str() and repr().
std::string str(const Value& value);
std::string repr(const Value& value);
void append_str(std::string& out, const Value& value);

// Copies every list, tuple and dict inside. Strings and objects stay shared.
Value deep_copy(const Value& value);

// Keys in insertion order. Adding or erasing one invalidates iterators and pointers.
class Dict {
 public:
  struct Entry {
    Value key, value;
  };

  // Lets text be looked up without making a Value of it.
  class Key {
   public:
    Key(const Value& value) : value_(&value) {}
    template <std::convertible_to<std::string_view> Text>
    Key(const Text& text) : text_(text) {}

   private:
    friend class Dict;
    const Value* value_ = nullptr;
    std::string_view text_;
  };

  // Computes entries on first use, so that grains and pillar are plain dicts to everyone who reads them.
  class Supplier {
   public:
    virtual ~Supplier() = default;
    // The value of a key that the dict does not hold yet, if it has one.
    virtual std::optional<Value> one(const Value& key) = 0;
    // Every entry. Those that the dict holds by then keep their values.
    virtual Dict all() = 0;
  };

  Dict() = default;
  Dict(std::initializer_list<Entry> entries);
  explicit Dict(std::shared_ptr<Supplier> supplier) : supplier_(std::move(supplier)) {}
  // A dict that is computed whole when anything first looks into it.
  static Dict deferred(std::function<Dict()> compute);

  // Null if absent. A lookup in a dict with a Supplier may add to it, and so invalidate earlier pointers.
  Value* find(Key key) const;
  bool contains(Key key) const { return find(key) != nullptr; }
  Value get(Key key, const Value& fallback = {}) const;
  // Fails with Fault::Key if absent.
  Value at(Key key) const;

  void set(Value key, Value value);
  // Python's setdefault.
  Value& ensure(Value key, Value initial);
  void update(const Dict& other);
  // Removes the key and returns its value.
  std::optional<Value> take(Key key);
  void erase(Key key) { take(key); }
  void clear() { *this = Dict(); }
  void reserve(size_t count) { entries_.reserve(count); }

  size_t size() const { return entries().size(); }
  bool empty() const { return entries().empty(); }
  List keys() const;
  // Whether Salt would hold an OrderedDict here, as it does for what an SLS or pillar file renders to. YAML is
  // written with the keys of such a dict in their own order, and with those of any other sorted.
  bool is_ordered() const { return ordered_; }
  void set_ordered(bool ordered) { ordered_ = ordered; }
  // Values may be assigned through these; keys may not.
  Entry* begin() const { return entries().data(); }
  Entry* end() const { return begin() + entries_.size(); }

 private:
  std::vector<Entry>& entries() const {
    if (supplier_) supply_all();
    return entries_;
  }
  void supply_all() const;
  Entry* find_held(Key key) const;
  Entry& append(Value key, Value value) const;
  void index_entry(size_t position) const;
  void rebuild_index() const;

  mutable std::vector<Entry> entries_;
  mutable std::vector<uint32_t> index_;  // Open addressing, holding position + 1. Empty for small dicts.
  mutable std::shared_ptr<Supplier> supplier_;
  mutable uint64_t text_keys_ = 0;  // A Bloom filter. Most lookups are for an argument that was not given.
  bool ordered_ = false;
};

// The arguments of a call, before they are matched to parameters.
struct CallArgs {
  List positional;
  Dict keywords;
};

// Everything that is not plain data: sets, dates, macros, Jinja's undefined, and so on.
// By default an operation fails with Python's message for a type that lacks it.
class Object : public detail::Cell {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  virtual std::string_view type_name() const = 0;
  virtual std::string repr() const;
  virtual std::string str() const { return repr(); }
  virtual bool truthy() const { return true; }
  virtual bool equals(const Value& other) const;
  virtual size_t hash() const;
  // Called before an error about its type. Jinja's undefined fails here, with a better message.
  virtual void check_defined() const {}

  // Nullopt if there is no such attribute or item.
  virtual std::optional<Value> attribute(std::string_view name);
  virtual std::optional<Value> item(const Value& key);
  virtual Value call(CallArgs args);
  // What iterating gives, or nullopt if it is not iterable.
  virtual std::optional<List> elements() const { return std::nullopt; }
  virtual bool contains(const Value& element) const;
  // The plain data that stands for it in YAML and JSON.
  virtual Value to_data() const;

 protected:
  Value self();
};

}  // namespace brine

// "{}" formats a Value as str() does.
template <>
struct fmt::formatter<brine::Value> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static auto format(const brine::Value& value, format_context& context) {
    return fmt::format_to(context.out(), "{}", brine::str(value));
  }
};
