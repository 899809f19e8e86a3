// Statements, and calls of macros.
#include <algorithm>
#include <chrono>

#include "base/log.h"
#include "jinja/frame.h"
#include "jinja/session.h"
#include "value/operators.h"
#include "value/order.h"
#include "value/text.h"

namespace brine::jinja {
namespace {

Loop::Feed feed_of(const Value& iterable) {
  if (iterable.is_sequence()) return {iterable};
  if (iterable.as<Generator>()) return {.source = [iterable] { return iterable.as<Generator>()->next(); }};
  return {iterate(iterable)};
}

// As with Python's views, each value is read when the loop gets to it, so one that the body has replaced is seen.
Loop::Feed live_entries(const Value& dict, stmt::For::View view) {
  return {.source = [dict, view, keys = dict.as_dict().keys(), index = size_t{0}]() mutable -> std::optional<Value> {
    while (index < keys.size()) {
      const Value& key = keys[index++];
      const Value* value = dict.as_dict().find(key);
      if (value) return view == stmt::For::View::Items ? Value::tuple({key, *value}) : *value;
    }
    return std::nullopt;
  }};
}

}  // namespace

void Frame::enter(const Template& unit, std::shared_ptr<Instance> instance, Frame* outer, size_t slot_count) {
  unit_ = &unit;
  instance_ = std::move(instance);
  outer_ = outer;
  slots_.resize(slot_count);
  offset_ = 0;
  flow_ = Flow::Onward;
  autoescape_ = outer && outer->autoescape_;
  base_ = nullptr;
}

bool Frame::leave() {
  if (is_closed_over_) return false;
  slots_.clear();
  instance_.reset();
  return true;
}

void Frame::clear(const Scope& scope) {
  for (std::optional<Value>& slot : std::span(slots_).subspan(scope.first_slot, scope.slots.size())) slot.reset();
}

Dict Frame::visible_variables(const Scope& scope) const {
  Dict locals;
  const Frame* frame = this;
  for (const Scope* within = &scope; within; within = within->outer) {
    for (const auto& [name, slot] : within->slots) {
      if (const std::optional<Value>& value = frame->slots_[slot.as_int()]) locals.ensure(name, *value);
    }
    if (within->starts_frame) frame = frame->outer_;
  }
  Dict visible = instance_->variables;
  visible.update(locals);
  return visible;
}

void Frame::assign(const Expr& target, Value value, bool is_exported) {
  if (const auto* name = std::get_if<expr::Name>(&target.op)) {
    if (name->is_top_level) {
      instance_->variables.set(name->name, value);
      const bool is_public = is_exported && !name->name.as_str().starts_with('_');
      is_public ? instance_->exports.set(name->name, value) : instance_->exports.erase(name->name);
    }
    slots_[name->addresses.front().slot] = std::move(value);
    return;
  }
  offset_ = target.offset;
  if (const auto* member = std::get_if<expr::Attribute>(&target.op)) {
    const Value owner = evaluate(target.operands[0]);
    auto* space = owner.as<Namespace>();
    if (!space) fail(Fault::TemplateRuntime, "cannot assign attribute on non-namespace object");
    return space->members.set(member->name, std::move(value));
  }
  if (!value.is_sequence()) value = iterate(value);
  const size_t wanted = target.operands.size(), given = value.as_list().size();
  if (given > wanted) fail(Fault::Value, "too many values to unpack (expected {})", wanted);
  if (given < wanted) fail(Fault::Value, "not enough values to unpack (expected {}, got {})", wanted, given);
  for (size_t i = 0; i < wanted; ++i) assign(target.operands[i], value.as_list()[i]);
}

void Frame::execute(const Body& body) {
  for (const Stmt& statement : body) {
    offset_ = statement.offset;
    std::visit([&](const auto& op) { execute(unboxed(op)); }, statement.op);
    if (flow_ != Flow::Onward) return;
  }
}

void Frame::execute(const stmt::Data& data) {
  const Sink& sink = session_.sink;
  if (sink.muted) return;
  session_.limit_output();
  if (sink.map) sink.map->add_literal(sink.text->size(), position(), sink.inclusion);
  sink.text->append(data.text);
}

void Frame::execute(const stmt::Output& output) {
  const Sink& sink = session_.sink;
  if (sink.muted) return;
  const SourcePos tag = position();
  const Value value = evaluate(output.value);
  offset_ = output.value.offset;
  session_.limit_output();
  if (sink.map) sink.map->add_computed(sink.text->size(), tag, sink.inclusion);
  if (autoescape_ && output.may_escape && !value.as<Module>()) return print(*sink.text, text::escape_html(value));
  print(*sink.text, value);
}

void Frame::execute(const stmt::Do& effect) { evaluate(effect.value); }
void Frame::execute(const stmt::Jump& jump) { flow_ = jump.is_break ? Flow::Break : Flow::Continue; }

void Frame::execute(const stmt::Assign& statement) {
  assign(statement.target, evaluate(statement.value), statement.is_exported);
}

void Frame::execute(const stmt::If& branching) {
  for (const auto& [condition, body] : branching.branches) {
    if (holds(condition)) return execute(body);
  }
  execute(branching.otherwise);
}

void Frame::execute(const stmt::With& with) {
  clear(with.suite.scope);
  for (const stmt::Assign& binding : with.bindings) execute(binding);
  const Override escaping(autoescape_, with.autoescape ? holds(*with.autoescape) : autoescape_);
  execute(with.suite.body);
}

void Frame::execute(const stmt::Profile& profile) {
  if (!log::enabled(log::Level::Profile)) return execute(profile.body);
  const Value label = evaluate(profile.label);
  const auto start = std::chrono::steady_clock::now();
  execute(profile.body);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  log::profile("Time (in seconds) to render {} '{}': {}", profile.subject, label, taken.count());
}

void Frame::execute(const stmt::For& loop) {
  const bool is_view = loop.view != stmt::For::View::None;
  const Expr& method = is_view ? loop.iterable.operands[0] : loop.iterable;
  Value subject = evaluate(is_view ? method.operands[0] : loop.iterable);
  offset_ = loop.iterable.offset;
  if (is_view && subject.is_dict()) return run_loop(loop, live_entries(subject, loop.view), nullptr, 0);
  if (is_view) subject = call(attribute(subject, std::get<expr::Attribute>(method.op).name, nullptr), {});
  loop.is_recursive ? run_loop_level(loop, subject, 0) : run_loop(loop, feed_of(subject), nullptr, 0);
}

void Frame::run_loop_level(const stmt::For& loop, const Value& iterable, int64_t depth) {
  const auto recurse = [&](const Value& inner) {
    return session_.capture(autoescape_, [&] { run_loop_level(loop, inner, depth + 1); });
  };
  Loop::Feed feed = feed_of(iterable);
  const FrameLease level(session_, *unit_, instance_, this, loop.slot_count);
  level->traced([&] { level->run_loop(loop, std::move(feed), recurse, depth); });
}

Loop::Feed Frame::guarded(Loop::Feed feed, const stmt::For::Guard& guard) {
  return {.source = [this, &guard, feed = std::move(feed), index = size_t{0}]() mutable -> std::optional<Value> {
    while (std::optional<Value> item = feed.source ? feed.source() : op::subscript(feed.items, index++)) {
      assign(guard.target, *item);
      if (holds(guard.condition)) return item;
    }
    return std::nullopt;
  }};
}

void Frame::run_loop(const stmt::For& loop, Loop::Feed feed, Loop::Recurse recurse, int64_t depth) {
  if (loop.guard) feed = guarded(std::move(feed), *loop.guard);
  const Value variable = Value::make<Loop>(std::move(feed), std::move(recurse), depth);
  const std::unique_ptr<Loop, void (*)(Loop*)> driver(static_cast<Loop*>(&variable.as_object()),
                                                      [](Loop* ended) { ended->finish(); });
  // As in Jinja, `else` runs unless some pass reaches the end of the body.
  bool has_completed_pass = false;
  while (std::optional<Value> item = driver->advance()) {
    clear(loop.each.scope);
    slots_[loop.each.scope.first_slot] = variable;
    assign(loop.target, std::move(*item));
    execute(loop.each.body);
    const Flow flow = std::exchange(flow_, Flow::Onward);
    if (flow == Flow::Break) break;
    has_completed_pass = has_completed_pass || flow == Flow::Onward;
    offset_ = loop.iterable.offset;
  }
  if (has_completed_pass) return;
  clear(loop.otherwise.scope);
  execute(loop.otherwise.body);
}

void Frame::execute(const stmt::Include& include) {
  const SourcePos tag = position();
  const Value names = evaluate(include.names);
  offset_ = tag.offset;
  for (const Value& name : names.is_str() ? List{names} : iterate(names)) {
    const Template* unit = is_undefined(name) ? nullptr : session_.find(name, *unit_);
    if (!unit) continue;
    return session_.include(
        *unit, include.with_context ? std::optional(visible_variables(*include.scope)) : std::nullopt, tag);
  }
  if (!include.ignore_missing) session_.fail_not_found(names);
}

void Frame::execute(const stmt::FromImport& from) {
  const Value imported = evaluate(from.module);
  const Module& module = *imported.as<Module>();
  for (const auto& [name, target] : from.names) {
    offset_ = target.offset;
    const Value* found = module.exports.find(name);
    constexpr std::string_view kMissing = "the template '{}' does not export the requested name '{}'";
    assign(target, found ? *found : undefined(fmt::format(kMissing, module.name, name)), false);
  }
}

void Frame::bind(const Function& macro, Arguments arguments) {
  const List& parameters = macro.parameters;
  const std::span<const Value> positional = arguments.positional();
  const size_t matched = std::min(positional.size(), parameters.size());
  std::ranges::copy(positional.first(matched), slots_.begin());
  if (macro.varargs.is_used) {
    slots_[*macro.varargs.slot] = Value::tuple(List(positional.begin() + matched, positional.end()));
  } else if (positional.size() > matched) {
    fail(Fault::Type, "macro '{}' takes not more than {} argument(s)", macro.name, matched);
  }
  if (macro.kwargs.is_used) slots_[*macro.kwargs.slot] = Dict();
  for (size_t i = 0; i < arguments.names.size(); ++i) {
    const Value& name = arguments.names[i];
    const auto parameter = std::find(parameters.begin() + matched, parameters.end(), name);
    if (parameter != parameters.end()) {
      slots_[parameter - parameters.begin()] = arguments.keyword(i);
    } else if (macro.caller.is_used && name == "caller") {
      slots_[*macro.caller.slot] = arguments.keyword(i);
    } else if (macro.kwargs.is_used) {
      slots_[*macro.kwargs.slot]->as_dict().set(name, arguments.keyword(i));
    } else {
      fail(Fault::Type, "macro '{}' takes no keyword argument '{}'", macro.name, name);
    }
  }
}

void Frame::fill_defaults(const Function& macro) {
  const size_t required = macro.parameters.size() - macro.defaults.size();
  std::vector<size_t> defaulted;
  for (size_t i = 0; i < macro.parameters.size(); ++i) {
    if (slots_[i]) continue;
    if (i >= required && defaulted.empty() && std::holds_alternative<expr::Constant>(macro.defaults[i - required].op)) {
      slots_[i] = evaluate(macro.defaults[i - required]);
      continue;
    }
    // Also one with a default, so that in `port=port` it hides the variable outside.
    slots_[i] = undefined(fmt::format("parameter '{}' was not provided", macro.parameters[i]));
    if (i >= required) defaulted.push_back(i);
  }
  for (const size_t i : defaulted) slots_[i] = evaluate(macro.defaults[i - required]);
  if (macro.caller.is_used && !slots_[*macro.caller.slot]) slots_[*macro.caller.slot] = undefined("No caller defined");
}

Value Frame::call_macro(const Function& macro, Arguments arguments, bool autoescape) {
  const FrameLease callee(session_, *unit_, instance_, this, macro.slot_count);
  callee->autoescape_ = autoescape;
  callee->offset_ = macro.offset;
  callee->bind(macro, arguments);
  return session_.capture(false, [&] {
    callee->traced([&] {
      callee->fill_defaults(macro);
      callee->execute(macro.suite.body);
    });
  });
}

}  // namespace brine::jinja
