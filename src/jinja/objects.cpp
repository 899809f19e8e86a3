#include "jinja/objects.h"

#include <algorithm>

#include "base/log.h"

namespace brine::jinja {
namespace {

class OwnedFunction final : public Callable {
 public:
  OwnedFunction(Value owner, std::function<Value(Arguments)> body) : owner_(std::move(owner)), body_(std::move(body)) {}

  std::string_view type_name() const override { return "builtin_function_or_method"; }
  Value invoke(Arguments arguments, Frame* /*caller*/) override { return body_(arguments); }

 private:
  Value owner_;
  std::function<Value(Arguments)> body_;
};

std::optional<Value> member_of(const Dict& members, std::string_view name) {
  const Value* found = members.find(name);
  return found ? std::optional(*found) : std::nullopt;
}

}  // namespace

Value make_function(Value owner, std::function<Value(Arguments)> body) {
  return Value::make<OwnedFunction>(std::move(owner), std::move(body));
}

std::string Undefined::message() const {
  const auto& [cause, subject, owner_type] = reason_;
  if (cause == Cause::Other) return brine::str(subject);
  if (cause == Cause::Variable) return fmt::format("'{}' is undefined", subject);
  const std::string owner = owner_type == "NoneType" ? "None" : fmt::format("{} object", owner_type);
  if (!subject.is_str()) return fmt::format("{} has no element {}", owner, brine::repr(subject));
  return fmt::format("'{}' has no attribute {}", owner, brine::repr(subject));
}

void Undefined::check_defined() const { throw UndefinedUse(message(), origin_.locate()); }

void Undefined::check_strict() const {
  if (is_strict_) check_defined();
}

// Salt prints this word for one inside a list, and trees that never read it there must go on working.
std::string Undefined::repr() const {
  if (is_strict_) {
    log::warning("Jinja variable {}; it is written as Undefined\n{}", message(), describe({origin_.locate()}));
  }
  return "Undefined";
}

std::string Undefined::str() const {
  check_strict();
  return "";
}

bool Undefined::truthy() const {
  check_strict();
  return false;
}

bool Undefined::equals(const Value& other) const {
  check_strict();
  return is_undefined(other) && !other.truthy();
}

size_t Undefined::hash() const {
  check_strict();
  return 0;
}

std::optional<List> Undefined::elements() const {
  check_strict();
  return List();
}

Value Undefined::to_data() const {
  check_strict();
  return {};
}

std::optional<Value> Undefined::attribute(std::string_view /*name*/) {
  throw UndefinedUse(message(), origin_.locate());
}
std::optional<Value> Undefined::item(const Value& /*key*/) { return attribute(""); }
Value Undefined::call(CallArgs /*args*/) { return attribute(""); }

Value Generator::of(List items) {
  return from([&](List& out) { out = std::move(items); });
}

Value Generator::from(const std::function<void(List&)>& produce) {
  Value made = Value::make<Generator>();
  auto& generator = static_cast<Generator&>(made.as_object());
  try {
    produce(generator.items_);
  } catch (const Error&) {
    generator.error_ = std::current_exception();
  }
  return made;
}

std::optional<Value> Generator::next() const {
  if (taken_ < std::ssize(items_)) return items_[taken_++];
  if (error_) std::rethrow_exception(error_);
  return std::nullopt;
}

std::optional<List> Generator::elements() const {
  if (error_) std::rethrow_exception(error_);
  return List(items_.begin() + std::exchange(taken_, std::ssize(items_)), items_.end());
}

bool Generator::contains(const Value& element) const {
  while (const std::optional<Value> item = next()) {
    if (*item == element) return true;
  }
  return false;
}

bool is_iterable(const Value& value) {
  if (!value.is_object()) return value.kind() >= Kind::Str;
  return value.as<Generator>() || value.as_object().elements();
}

Value Machinery::to_data() const { fail(Fault::Type, "Object of type {} is not serializable", type_name()); }

std::optional<Value> Namespace::attribute(std::string_view name) { return member_of(members, name); }
std::optional<Value> Module::attribute(std::string_view key) { return member_of(exports, key); }

Loop::Loop(Feed feed, Recurse recurse, int64_t depth)
    : items_(std::move(feed.items)), source_(std::move(feed.source)), recurse_(std::move(recurse)), depth_(depth) {}

bool Loop::has_item(size_t index) {
  List& items = items_.as_list();
  while (index >= items.size() && source_) {
    Source running = std::exchange(source_, nullptr);  // So that a condition which reads `loop` cannot re-enter.
    std::optional<Value> item = running();
    if (!item) break;
    items.push_back(std::move(*item));
    source_ = std::move(running);
  }
  return index < items.size();
}

size_t Loop::length() {
  has_item(SIZE_MAX);
  return items_.as_list().size();
}

std::optional<Value> Loop::advance() {
  return has_item(taken_) ? std::optional(items_.as_list()[taken_++]) : std::nullopt;
}

void Loop::finish() {
  source_ = nullptr;
  recurse_ = nullptr;
}

Value Loop::cycle(Arguments choices) const {
  if (choices.values.empty()) fail(Fault::Type, "no items for cycling given");
  return choices.values[(taken_ - 1) % choices.values.size()];
}

bool Loop::changed(Arguments values) {
  if (last_seen_ && std::ranges::equal(*last_seen_, values.values)) return false;
  last_seen_.emplace(values.values.begin(), values.values.end());
  return true;
}

std::optional<Value> Loop::attribute(std::string_view name) {
  if (name == "index") return taken_;
  if (name == "index0") return taken_ - 1;
  if (name == "first") return taken_ == 1;
  if (name == "last") return !has_item(taken_);
  if (name == "length") return length();
  if (name == "revindex") return length() - taken_ + 1;
  if (name == "revindex0") return length() - taken_;
  if (name == "depth") return depth_ + 1;
  if (name == "depth0") return depth_;
  if (name == "previtem" && taken_ > 1 && has_item(taken_ - 2)) return items_.as_list()[taken_ - 2];
  if (name == "nextitem" && has_item(taken_)) return items_.as_list()[taken_];
  if (name == "cycle") return make_function(self(), [this](Arguments choices) { return cycle(choices); });
  if (name == "changed") return make_function(self(), [this](Arguments values) { return Value(changed(values)); });
  return std::nullopt;
}

Value Loop::invoke(Arguments arguments, Frame* /*caller*/) {
  if (!recurse_) fail(Fault::Type, "The loop must have the 'recursive' marker to be called recursively.");
  static constexpr Prototype kPrototype("loop(iterable)");
  return recurse_(Call(kPrototype, arguments)[0]);
}

}  // namespace brine::jinja
