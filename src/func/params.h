// Parameters as constant data, and the arguments bound to them.
#pragma once

#include <span>

#include "base/error.h"
#include "base/strings.h"
#include "value/value.h"

namespace brine {

enum class Support {
  Honoured,
  NoEffect,  // Accepted: it only tunes Salt's internals, or applies to another operating system.
  Refused,   // Changes what Salt does and Brine lacks it, so any value but the default fails by name.
};

struct Param {
  consteval Param(std::string_view declaration, std::string_view description, Support level = Support::Honoured)
      : spec(declaration), doc(description), support(level) {}

  // For one that is reported at run time. The text must outlive it.
  static Param reported(std::string_view declaration) {
    Param param("", "");
    param.spec = declaration;
    return param;
  }

  // As in Python: "name", "mode=None", "*args" or "**kwargs". See parse_literal for defaults.
  std::string_view spec;
  std::string_view doc;
  Support support;
};

class Signature;

// One call's arguments, by parameter name. Asking for a name that the record lacks is a bug, and throws.
class Args {
 public:
  const Value& operator[](std::string_view name) const;
  // By position among the named parameters, for hot paths.
  const Value& at(size_t position) const;
  // Whether the caller passed it, even as None.
  bool given(std::string_view name) const;

  bool flag(std::string_view name) const { return (*this)[name].truthy(); }
  // A string, or the text of a number or boolean. None, a list or a dict is rejected.
  std::string text(std::string_view name) const;
  std::optional<std::string> optional_text(std::string_view name) const;
  // These take a number, or a string that spells one.
  int64_t integer(std::string_view name) const;
  double number(std::string_view name) const;

  const List& rest() const { return rest_; }    // *args
  const Dict& extra() const { return extra_; }  // **kwargs

  // The name of the function, and all that was given to it by name.
  std::string_view function() const;
  Dict keywords() const;

  // Fails with Fault::Invocation, and blames the parameter.
  [[noreturn]] static void reject(std::string_view name, std::string message);

 private:
  friend class Signature;
  explicit Args(const Signature& signature);

  const Signature* signature_;
  std::vector<std::optional<Value>> values_;
  List rest_;
  Dict extra_;
};

// A record's parameters, parsed. It must outlive the Args that it binds.
class Signature {
 public:
  struct Named {
    std::string_view name;
    std::optional<Value> fallback;  // Shared between calls, so a function must not change it.
    Support support;
  };

  Signature(std::string_view function, std::span<const Param> params, std::span<const Param> more_params = {});

  // Python's rules. Fails with Fault::Type.
  Args bind(CallArgs call) const;
  // Salt's rules for states: by name only, and keys that no parameter takes go to extra().
  // Fails with Fault::Invocation if a required one is missing.
  Args bind_by_name(const Dict& data) const;

  std::string_view function() const { return function_; }
  std::span<const Named> named() const { return named_; }
  // Without the keyword-only ones, which Salt reads from **kwargs.
  std::span<const Named> positional() const { return named().first(positional_count_); }
  std::optional<size_t> position_of(std::string_view name) const;
  bool takes_rest() const { return takes_rest_; }
  bool takes_extra() const { return takes_extra_; }

 private:
  void assign(Args& args, size_t position, Value value) const;

  std::string_view function_;
  std::vector<Named> named_;
  Dict positions_;
  size_t positional_count_ = 0;  // Parameters after *args or **kwargs are keyword-only.
  bool takes_rest_ = false;
  bool takes_extra_ = false;
};

}  // namespace brine
