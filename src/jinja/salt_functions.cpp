// The `salt` variable: salt['a.b'], salt.a.b, 'a.b' in salt and salt.get('a.b').
#include <algorithm>

#include "func/registry.h"
#include "jinja/builtins.h"
#include "jinja/frame.h"
#include "jinja/session.h"
#include "value/order.h"

namespace brine::jinja {
namespace {

// A generator becomes a list. An undefined value goes in as it is, since a function may never look at it
// (a default that is not needed), and it fails on any use.
void to_plain(Value& argument) {
  if (argument.as<Generator>()) argument = iterate(argument);
  if (const auto* module = argument.as<Module>()) argument = module->str();
  if (const auto* machinery = argument.as<Machinery>()) {
    fail(Fault::Type, "a {} cannot be passed to a Salt function", machinery->type_name());
  }
}

// Tells the stand-in, if there is one, where the calls come from.
class CallerScope {
 public:
  explicit CallerScope(const Frame* frame) {
    if (StandIn::active && frame)
      scope_.emplace(StandIn::active->caller, StandIn::Caller{frame->position(), frame->session().source()});
  }

 private:
  std::optional<Override<StandIn::Caller>> scope_;
};

class SaltFunction final : public Callable {
 public:
  SaltFunction(Session& session, Value name) : session_(session), name_(std::move(name)) {}

  std::string_view type_name() const override { return "salt.loader.lazy.LoadedFunc"; }
  std::string repr() const override { return fmt::format("<LoadedFunc name='{}'>", name_); }

  Value invoke(Arguments arguments, Frame* caller) override {
    const CallerScope scope(caller);
    CallArgs call = arguments.copy();
    for (Value& argument : call.positional) to_plain(argument);
    for (Dict::Entry& keyword : call.keywords) to_plain(keyword.value);
    return session_.check().context().call(name_.as_str(), std::move(call.positional), std::move(call.keywords));
  }

 private:
  SessionLink session_;
  Value name_;
};

std::optional<Value> find_function(const SessionLink& link, const Value& name) {
  check_defined(name);
  Session& session = link.check();
  if (!name.is_str() || !session.context().has_function(name.as_str())) return std::nullopt;
  return Value::make<SaltFunction>(session, name);
}

class SaltModule final : public Machinery {
 public:
  SaltModule(Session& session, std::string_view name) : session_(session), name_(name) {}

  std::string_view type_name() const override { return "salt.loader.lazy.LoadedMod"; }
  std::optional<Value> attribute(std::string_view name) override {
    return find_function(session_, fmt::format("{}.{}", name_, name));
  }

 private:
  SessionLink session_;
  std::string name_;
};

class Salt final : public Machinery {
 public:
  explicit Salt(Session& session) : session_(session) {}

  std::string_view type_name() const override { return "salt.utils.templates.AliasedLoader"; }
  std::optional<Value> item(const Value& key) override { return find_function(session_, key); }
  bool contains(const Value& element) const override { return find_function(session_, element).has_value(); }
  std::optional<List> elements() const override { return names(); }

  std::optional<Value> attribute(std::string_view name) override {
    if (name == "get") return make_function(self(), [this](Arguments arguments) { return get(arguments); });
    if (name == "keys") return make_function(self(), [this](Arguments /*none*/) { return Value(names()); });
    if (const Value* known = modules_.find(name)) return *known;
    if (!has_module(name)) return std::nullopt;
    return modules_.ensure(name, Value::make<SaltModule>(session_.check(), name));
  }

 private:
  Value get(Arguments arguments) const {
    static constexpr Prototype kPrototype("get(key, default=None)");
    const Call call(kPrototype, arguments);
    return find_function(session_, call[0]).value_or(call[1]);
  }

  List names() const {
    Context& context = session_.check().context();
    return Value::list_of(context.registry.names(context, Plugin::Module)).as_list();
  }

  bool has_module(std::string_view module) const {
    Context& context = session_.check().context();
    return !context.registry.names(context, Plugin::Module, module).empty();
  }

  SessionLink session_;
  Dict modules_;
};

}  // namespace

Value apply_with_stand_in(const Filter& filter, Arguments arguments, Frame& caller) {
  const CallerScope scope(&caller);
  const std::string_view name = filter.prototype.name();
  const auto run = [&] { return filter.run(TemplateCall(filter.prototype, arguments, caller)); };
  if (std::ranges::count(StandIn::kFilters, name) == 0) return run();
  return StandIn::active->answer(caller.session().context(), {Plugin::Module, name, arguments.copy()}, run);
}

Value make_salt(Session& session) { return Value::make<Salt>(session); }

}  // namespace brine::jinja
