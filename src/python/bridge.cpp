#include "python/bridge.h"

#include <sys/stat.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "host/process.h"
#include "python/marshal.h"

namespace brine::python {
namespace {

constexpr int kMostDepth = 400;

// The first byte of a message from Python. It can be read even if the rest cannot, so the two ends stay in step.
enum class Sent : char { Question = '?', Return = '=', Raise = '!' };

Value encode(const Error& error) {
  List trace;
  for (const Location& place : error.trace())
    trace.push_back(Value::tuple({place.path, place.line, place.column, place.line_text}));
  return Value::tuple({error.python_name(), error.message(), std::move(trace)});
}

[[noreturn]] void raise(const List& raised) {
  Trace trace;
  for (const Value& frame : raised.at(2).as_list()) {
    const List& parts = frame.as_list();
    trace.push_back({str(parts.at(0)), static_cast<size_t>(parts.at(1).as_int()),
                     static_cast<size_t>(parts.at(2).as_int()), str(parts.at(3))});
  }
  for (int fault = 0; fault <= static_cast<int>(Fault::Unsupported); ++fault) {
    Error error(static_cast<Fault>(fault), str(raised.at(1)));
    if (raised.at(0) == error.python_name()) throw Error(error.at(trace));
  }
  ForeignError error(fmt::format("{}: {}", raised.at(0), raised.at(1)));
  error.at(trace);
  throw ForeignError(error);
}

class DepthScope {
 public:
  explicit DepthScope(int& depth) : depth_(++depth) {}
  DepthScope(const DepthScope&) = delete;
  DepthScope& operator=(const DepthScope&) = delete;
  ~DepthScope() { --depth_; }

 private:
  int& depth_;
};

}  // namespace

// Something that Python returned and that is not plain data. A template can still use its attributes and methods.
class Bridge::RemoteObject : public Handle {
 public:
  RemoteObject(Bridge& bridge, const List& description)
      : bridge_(bridge), home_(bridge.interpreter_), description_(description) {}

  std::optional<int64_t> number() const override {
    const std::shared_ptr<Interpreter> home = home_.lock();
    return home && home->is_usable() ? std::optional(description_.at(0).as_int()) : std::nullopt;
  }
  std::string_view type_name() const override { return description_.at(1).as_str(); }
  std::string str() const override { return brine::str(description_.at(2)); }
  std::string repr() const override { return brine::str(description_.at(3)); }
  bool truthy() const override { return description_.at(4).truthy(); }
  bool equals(const Value& other) const override { return use("equals", {other}).has_value(); }
  size_t hash() const override { return description_.at(2).hash(); }
  Value to_data() const override { return description_.at(2); }

  std::optional<Value> attribute(std::string_view name) override { return use("attribute", {name}); }
  std::optional<Value> item(const Value& key) override { return use("item", {key}); }
  Value call(CallArgs args) override { return *use("call", {std::move(args.positional), std::move(args.keywords)}); }
  bool contains(const Value& element) const override { return use("contains", {element}).has_value(); }
  std::optional<List> elements() const override {
    const std::optional<Value> all = use("elements", {});
    return all ? std::optional(all->as_list()) : std::nullopt;
  }

 private:
  // Python answers with a list of one value, or of none.
  std::optional<Value> use(std::string_view how, List arguments) const {
    if (!number()) fail(Fault::Command, "This {} belongs to a Python process that is no longer there", type_name());
    const Value found = bridge_.request(bridge_.job_, "use", {number(), how, std::move(arguments)});
    return found.truthy() ? std::optional(found.as_list().front()) : std::nullopt;
  }

  Bridge& bridge_;
  std::weak_ptr<Interpreter> home_;
  List description_;
};

Value Bridge::request(Context& context, std::string_view operation, List arguments) {
  if (depth_ >= kMostDepth) fail(Fault::Recursion, "calls into Python are nested more than {} deep", kMostDepth);
  const DepthScope scope(depth_);
  if (!is_running()) {
    interpreter_ = start_interpreter(str(context.option("python_executable")));
    known_data_.clear();
    known_umask_.reset();
    known_environment_ = host::environment();
  }
  // Held here, as an inner call may replace it.
  const std::shared_ptr<Interpreter> python = interpreter_;
  const Value limit = context.option("python_timeout");
  if (limit.truthy() && (!limit.is_number() || limit.as_float() < 0))
    fail(Fault::Config, "`python_timeout` must be a number of seconds, not {}", repr(limit));
  double seconds_left = limit.truthy() ? limit.as_float() : INFINITY;
  send(*python, context, operation, std::move(arguments));
  while (true) {
    const std::string message = python->receive(seconds_left);
    const std::string_view body = std::string_view(message).substr(1);
    switch (static_cast<Sent>(message.front())) {
      case Sent::Return: return read(body);
      case Sent::Raise: raise(read(body).as_list());
      case Sent::Question: answer(*python, context, body);
    }
  }
}

Value Bridge::read(std::string_view bytes) {
  const Value message =
      unmarshal(bytes, [this](const List& description) { return Value::make<RemoteObject>(*this, description); });
  if (const Value& variables = message.as_list().at(0); variables.truthy()) set_variables(variables.as_dict());
  return message.as_list().at(1);
}

void Bridge::answer(Interpreter& python, Context& context, std::string_view question) {
  try {
    const Value asked = read(question);
    send(python, context, "return", server_(context, asked.as_list().at(0).as_str(), asked.as_list().at(1).as_list()));
  } catch (const Error& error) {
    if (!python.is_usable()) throw;
    send(python, context, "raise", encode(error));
  }
}

void Bridge::send(Interpreter& python, Context& context, std::string_view type, Value body) {
  // Encoding can compile the pillar, and so make calls of its own. Only then is it clear what is news.
  std::string encoded;
  const bool has_marks = append_marshalled(encoded, body);
  std::string message(Interpreter::kHeaderSize, '\0');
  append_marshalled(message, Value::tuple({news(context), type, has_marks, Value::bytes(encoded)}));
  python.send(std::move(message));
}

// None if nothing has changed. Otherwise the umask, if it is new, and the changed environment variables.
Value Bridge::news(Context& context) {
  const List data{context.opts, context.grains, context.pillar};
  const bool is_same_data = std::ranges::equal(data, known_data_, &Value::is_same);
  if (is_same_data && known_state_ == context.state && known_changes_ == context.changes_made()) return {};
  known_data_ = data;
  known_state_ = context.state;
  known_changes_ = context.changes_made();

  Dict variables;
  std::map<std::string, std::string> now = host::environment();
  for (const auto& [name, value] : known_environment_) {
    if (!now.contains(name)) variables.set(Value::bytes(name), {});
  }
  for (const auto& [name, value] : now) {
    const auto known = known_environment_.find(name);
    if (known == known_environment_.end() || known->second != value)
      variables.set(Value::bytes(name), Value::bytes(value));
  }
  known_environment_ = std::move(now);
  const mode_t mask = umask(0);
  umask(mask);
  const bool is_new_mask = std::exchange(known_umask_, mask) != mask;
  return Value::tuple({is_new_mask ? Value(mask) : Value(), std::move(variables)});
}

// What a module does to os.environ reaches the commands that Brine runs, as if the two were one process.
void Bridge::set_variables(const Dict& variables) {
  for (const auto& [key, value] : variables) {
    const std::string name(key.as_str());
    if (value.is_none()) {
      known_environment_.erase(name);
      unsetenv(name.c_str());
    } else {
      setenv(name.c_str(), (known_environment_[name] = value.as_str()).c_str(), 1);
    }
  }
}

void copy_changes(const Value& target, const Value& changed) {
  const auto keep_aliases = [](const Value* held, Value& fresh) {
    if (!held || held->kind() != fresh.kind() || !(fresh.is_dict() || fresh.is_sequence()) ||
        (fresh.is_tuple() && fresh.as_list().size() != held->as_list().size()))
      return;
    copy_changes(*held, fresh);
    fresh = *held;
  };
  if (target.is_dict()) {
    for (auto& [key, fresh] : changed.as_dict()) keep_aliases(target.as_dict().find(key), fresh);
    changed.as_dict().set_ordered(target.as_dict().is_ordered());
    target.as_dict() = changed.as_dict();
    return;
  }
  // Items may have moved, so only one that is unchanged is known to be the same.
  List& items = changed.as_list();
  for (size_t i = 0; i < std::min(items.size(), target.as_list().size()); ++i) {
    if (target.is_tuple() || target.as_list()[i] == items[i]) keep_aliases(&target.as_list()[i], items[i]);
  }
  if (target.is_list()) target.as_list() = items;
}

}  // namespace brine::python
