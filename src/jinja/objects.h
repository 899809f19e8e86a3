// Values that exist only inside templates.
#pragma once

#include <exception>

#include "base/error.h"
#include "value/builtin.h"

namespace brine::jinja {

class Frame;

// Thrown when an undefined value is used. The trace says where; `origin` is where it was looked up.
struct UndefinedUse : Error {
  UndefinedUse(std::string message, Location lookup)
      : Error(Fault::Undefined, std::move(message)), origin(std::move(lookup)) {}
  Location origin;
};

// It can be passed around and tested for. If strict, any other use fails, wherever it has got to by then;
// if not, it also acts as empty text or an empty list.
class Undefined final : public Object {
 public:
  enum class Cause { Variable, Member, Other };
  // The message is only put together on failure.
  struct Reason {
    Cause cause;
    Value subject;                // The name, the key, or for Other the message.
    std::string_view owner_type;  // For Member.
  };

  Undefined(Reason reason, SourcePos origin, bool is_strict)
      : reason_(std::move(reason)), origin_(origin), is_strict_(is_strict) {}

  std::string_view type_name() const override { return is_strict_ ? "StrictUndefined" : "Undefined"; }
  void check_defined() const override;
  std::string repr() const override;
  std::string str() const override;
  bool truthy() const override;
  bool equals(const Value& other) const override;
  size_t hash() const override;
  std::optional<Value> attribute(std::string_view name) override;
  std::optional<Value> item(const Value& key) override;
  Value call(CallArgs args) override;
  std::optional<List> elements() const override;
  Value to_data() const override;

  bool is_strict() const { return is_strict_; }

 private:
  std::string message() const;
  void check_strict() const;

  Reason reason_;
  SourcePos origin_;
  bool is_strict_;
};

inline bool is_undefined(const Value& value) {
  const Object* object = value.is_object() ? &value.as_object() : nullptr;
  return object && typeid(*object) == typeid(Undefined);
}
// Fails if the value is undefined.
inline void check_defined(const Value& value) {
  if (value.is_object()) value.as_object().check_defined();
}

// What `map`, `select` and their kin give. As in Python, it is true even if empty, and each item is read only once.
// The items are computed at once, but an error waits until a reader gets as far as it.
class Generator final : public Object {
 public:
  static Value of(List items);
  static Value from(const std::function<void(List&)>& produce);

  std::optional<Value> next() const;

  std::string_view type_name() const override { return "generator"; }
  std::string repr() const override { return brine::repr(List(items_.begin() + taken_, items_.end())); }
  std::optional<List> elements() const override;
  bool contains(const Value& element) const override;

 private:
  List items_;
  mutable ptrdiff_t taken_ = 0;
  std::exception_ptr error_;
};

// Does not use up a generator.
bool is_iterable(const Value& value);

// Part of a template's machinery, which must not end up in YAML or JSON as if it were data.
class Machinery : public Object {
 public:
  Value to_data() const override;
};

class Callable : public Machinery {
 public:
  // `caller` is null if something other than a template calls.
  virtual Value invoke(Arguments arguments, Frame* caller) = 0;
  Value call(CallArgs args) final { return invoke(ArgumentList(std::move(args)).view(), nullptr); }
};

class Namespace final : public Machinery {
 public:
  explicit Namespace(Dict initial) : members(std::move(initial)) {}

  std::string_view type_name() const override { return "jinja2.utils.Namespace"; }
  std::string repr() const override { return fmt::format("<Namespace {}>", brine::repr(members)); }
  std::optional<Value> attribute(std::string_view name) override;

  Dict members;
};

// An imported template: what it set at its top level, and what it wrote.
class Module final : public Machinery {
 public:
  Module(std::string file, Rendered output, Dict names)
      : name(std::move(file)), body(std::move(output)), exports(std::move(names)) {}

  std::string_view type_name() const override { return "jinja2.environment.TemplateModule"; }
  std::string repr() const override { return fmt::format("<TemplateModule '{}'>", name); }
  std::string str() const override { return body.text; }
  std::optional<Value> attribute(std::string_view key) override;

  const std::string name;
  const Rendered body;
  const Dict exports;
};

// The `loop` variable, which also drives its loop.
class Loop final : public Callable {
 public:
  using Source = std::function<std::optional<Value>()>;
  // A list or tuple, which the body may change. The source adds to it as late as possible, as the body may affect that
  // too.
  struct Feed {
    Value items = List();
    Source source;
  };
  using Recurse = std::function<Value(const Value& iterable)>;

  Loop(Feed feed, Recurse recurse, int64_t depth);

  std::optional<Value> advance();
  // Drops the two functions, as a template can keep `loop` after its loop has ended.
  void finish();

  std::string_view type_name() const override { return "jinja2.runtime.LoopContext"; }
  std::optional<Value> attribute(std::string_view name) override;
  Value invoke(Arguments arguments, Frame* caller) override;

 private:
  bool has_item(size_t index);
  size_t length();
  Value cycle(Arguments choices) const;
  bool changed(Arguments values);

  Value items_;
  Source source_;
  Recurse recurse_;
  int64_t depth_;
  size_t taken_ = 0;
  std::optional<List> last_seen_;
};

// A function of an object, such as loop.cycle. `owner` keeps the object alive.
Value make_function(Value owner, std::function<Value(Arguments)> body);

}  // namespace brine::jinja
