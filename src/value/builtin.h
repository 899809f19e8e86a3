// Python's methods and Jinja's filters as constant records. Templates call these in their inner loops, so unlike
// func/params.h, declarations are parsed by the compiler and binding allocates nothing.
//
//   Value center(Text value, int64_t width);
//   constexpr Method kMethods[] = {{"center(value, width=80)", use<center>}, {"size(value)", [](List& value) {...}}};
#pragma once

#include <array>
#include <span>

#include "value/value.h"

namespace brine {

// A view of a call's arguments. The last values are those of the keywords.
struct Arguments {
  std::span<const Value> values;
  std::span<const Value> names;

  std::span<const Value> positional() const { return values.first(values.size() - names.size()); }
  const Value& keyword(size_t index) const { return values.last(names.size())[index]; }
  CallArgs copy() const;
};

// Holds arguments that are put together at run time.
class ArgumentList {
 public:
  ArgumentList() = default;
  explicit ArgumentList(CallArgs call);

  void add(Value positional) { values_.insert(values_.end() - std::ssize(names_), std::move(positional)); }
  void add(Value name, Value value);
  void add_all(Arguments more);
  Arguments view() const { return {values_, names_}; }

 private:
  List values_, names_;
};

// "name(first, second=DEFAULT, *args, **kwargs)". See parse_literal for defaults.
class Prototype {
 public:
  static constexpr size_t kMostParameters = 8;

  consteval Prototype(const char* declaration) : text_(declaration), name_size_(text_.find('(')) {
    for (size_t at = name_size_ + 1; at + 1 < text_.size();) {
      const size_t end = std::min(text_.find(", ", at), text_.size() - 1);
      const std::string_view spec = text_.substr(at, end - at);
      if (spec.starts_with('*')) {
        (spec.starts_with("**") ? takes_extra_ : takes_rest_) = true;
      } else {
        const size_t equals = std::min(spec.find('='), spec.size());
        parameters_.at(count_++) = {uint8_t(at), uint8_t(equals), uint8_t(spec.size())};
      }
      at = end + 2;
    }
  }

  constexpr std::string_view name() const { return text_.substr(0, name_size_); }

 private:
  friend class Call;
  struct Parameter {
    uint8_t begin, name_size, size;
    bool has_default() const { return size != name_size; }
  };

  std::string_view name_of(size_t position) const;
  size_t position_of(std::string_view parameter) const;
  Value default_of(size_t position) const;

  std::string_view text_;
  size_t name_size_;
  std::array<Parameter, kMostParameters> parameters_{};
  uint8_t count_ = 0;
  bool takes_rest_ = false;
  bool takes_extra_ = false;
};

// Arguments matched to a prototype by Python's rules. Fails with Fault::Type.
class Call {
 public:
  Call(const Prototype& prototype, Arguments arguments);

  Value operator[](size_t position) const {
    return bound_[position] ? *bound_[position] : prototype_.default_of(position);
  }
  bool given(size_t position) const { return bound_[position] != nullptr; }
  std::span<const Value> rest() const;  // *args
  Dict extra() const;                   // **kwargs

 private:
  const Prototype& prototype_;
  Arguments arguments_;
  std::array<const Value*, Prototype::kMostParameters> bound_{};
};

// As a parameter, it takes anything and holds its str().
struct Text {
  Text(Value any) : value(any.is_str() ? std::move(any) : Value(str(any))) {}
  operator std::string_view() const { return view(); }
  std::string_view view() const { return value.as_str(); }

  Value value;
};

namespace detail {

// A parameter's type says how its argument is converted. A last parameter may take the Call itself.
template <typename Parameter>
class Passed {
 public:
  Passed(const Call& call, size_t position) : value_(call[position]) {}

  Parameter get() const {
    using Type = std::remove_cvref_t<Parameter>;
    if constexpr (std::same_as<Type, bool>) return value_.truthy();
    if constexpr (std::same_as<Type, int64_t>) return value_.as_int();
    if constexpr (std::same_as<Type, double>) return value_.as_float();
    if constexpr (std::same_as<Type, std::string_view>) return value_.as_str();
    if constexpr (std::same_as<Type, List>) return value_.as_list();
    if constexpr (std::same_as<Type, Dict>) return value_.as_dict();
    if constexpr (std::same_as<Type, Value>) return value_;
  }

 private:
  Value value_;
};

template <>
class Passed<const Text&> {
 public:
  Passed(const Call& call, size_t position) : text_(call[position]) {}
  const Text& get() const { return text_; }

 private:
  Text text_;
};

template <std::derived_from<Call> CallType>
class Passed<const CallType&> {
 public:
  Passed(const CallType& call, size_t /*position*/) : call_(call) {}
  const CallType& get() const { return call_; }

 private:
  const CallType& call_;
};

template <typename CallType, typename Result, typename... Parameters>
Value invoke(Result (*function)(Parameters...), const CallType& call) {
  return [&]<size_t... kPositions>(std::index_sequence<kPositions...>) -> Value {
    if constexpr (std::is_void_v<Result>) {
      function(Passed<Parameters>(call, kPositions).get()...);
      return {};
    } else {
      return function(Passed<Parameters>(call, kPositions).get()...);
    }
  }(std::index_sequence_for<Parameters...>());
}

template <auto kFunction>
struct Use {
  constexpr auto operator+() const { return kFunction; }
};

}  // namespace detail

// Stands for a named function in a record.
template <auto kFunction>
inline constexpr detail::Use<kFunction> use;

template <std::derived_from<Call> CallType>
struct Builtin {
  // `Function` is use<...> or a lambda without captures.
  template <typename Function>
  consteval Builtin(Prototype declaration, Function /*function*/) : prototype(declaration), run(run_as<Function>) {}

  Prototype prototype;
  Value (*run)(const CallType&);

 private:
  template <typename Function>
  static Value run_as(const CallType& call) {
    return detail::invoke(+Function(), call);
  }
};

}  // namespace brine
