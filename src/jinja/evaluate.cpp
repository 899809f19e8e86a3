// Expressions.
#include <algorithm>

#include "jinja/frame.h"
#include "jinja/session.h"
#include "value/operators.h"
#include "value/order.h"
#include "value/text.h"

namespace brine::jinja {
namespace {

class Macro final : public Callable {
 public:
  Macro(const Function& function, Frame& home)
      : function_(function), home_(home), session_(home.session()), autoescape_(home.autoescape()) {}

  std::string_view type_name() const override { return "jinja2.runtime.Macro"; }
  std::string repr() const override { return fmt::format("<Macro '{}'>", function_.name); }

  std::optional<Value> attribute(std::string_view name) override {
    if (name == "name") return function_.name;
    if (name == "arguments") return Value::tuple(function_.parameters);
    if (name == "caller") return function_.caller.is_used;
    if (name == "catch_varargs") return function_.varargs.is_used;
    if (name == "catch_kwargs") return function_.kwargs.is_used;
    return std::nullopt;
  }

  Value invoke(Arguments arguments, Frame* caller) override {
    session_.check();
    Value text = home_.call_macro(function_, arguments, autoescape_);
    return caller && caller->autoescape() ? Value::markup(text.as_str()) : text;
  }

 private:
  const Function& function_;
  Frame& home_;
  SessionLink session_;
  bool autoescape_;
};

Value bound_method(const Method& method, const Value& owner) {
  return make_function(owner, [&method, owner](Arguments arguments) {
    ArgumentList all;
    all.add(owner);
    all.add_all(arguments);
    return call_method(method, all.view());
  });
}

bool is_special_name(const Value& name) { return name.as_str().starts_with("__") && name.as_str().ends_with("__"); }

}  // namespace

Value Frame::undefined(Undefined::Reason reason) const {
  return Value::make<Undefined>(std::move(reason), position(), session_.is_strict());
}

std::optional<Value> Frame::own_attribute(const Value& owner, const Value& name, const MethodFamily* methods) {
  if (const Method* method = methods ? methods->of(owner) : nullptr) return bound_method(*method, owner);
  return owner.is_object() ? owner.as_object().attribute(name.as_str()) : std::nullopt;
}

Value Frame::attribute(const Value& owner, const Value& name, const MethodFamily* methods) const {
  if (std::optional<Value> found = own_attribute(owner, name, methods)) return std::move(*found);
  if (std::optional<Value> found = op::subscript(owner, name)) return std::move(*found);
  if (is_special_name(name)) {
    return undefined(fmt::format("access to attribute '{}' of '{}' object is unsafe.", name, owner.type_name()));
  }
  return undefined({Undefined::Cause::Member, name, owner.type_name()});
}

Value Frame::item(const Value& owner, const Value& key) const {
  std::optional<Value> found = op::subscript(owner, key);
  if (!found && key.is_str()) found = own_attribute(owner, key, MethodFamily::named(key.as_str()));
  return found ? std::move(*found) : undefined({Undefined::Cause::Member, key, owner.type_name()});
}

Value Frame::call(const Value& callee, Arguments arguments) {
  if (auto* callable = callee.as<Callable>()) return callable->invoke(arguments, this);
  if (!callee.is_object()) fail(Fault::Type, "'{}' object is not callable", callee.type_name());
  return callee.as_object().call(arguments.copy());
}

Value Frame::evaluate(const Expr& expression) {
  return std::visit([&](const auto& op) { return evaluate(op, expression); }, expression.op);
}

bool Frame::holds(const Expr& condition) {
  const Value value = evaluate(condition);
  offset_ = condition.offset;
  return value.is_bool() ? value.is_true() : value.truthy();
}

Value Frame::evaluate(const expr::Constant& op, const Expr& /*node*/) { return op.value; }

Value Frame::evaluate(const expr::Name& op, const Expr& node) {
  for (const Address& address : op.addresses) {
    const Frame* frame = this;
    for (uint32_t depth = address.depth; depth > 0; --depth) frame = frame->outer_;
    if (const std::optional<Value>& slot = frame->slots_[address.slot]) return *slot;
  }
  if (const Value* found = instance_->variables.find(op.name)) return *found;
  if (std::optional<Value> found = session_.global(op.name)) return std::move(*found);
  offset_ = node.offset;
  return op.name == "self" ? template_reference() : undefined({Undefined::Cause::Variable, op.name});
}

Value Frame::evaluate(const expr::Display& op, const Expr& node) {
  if (op.kind == Kind::Dict) {
    Dict entries;
    entries.reserve(node.operands.size() / 2);
    for (size_t i = 0; i < node.operands.size(); i += 2) {
      Value key = evaluate(node.operands[i]), value = evaluate(node.operands[i + 1]);
      offset_ = node.operands[i].offset;
      entries.set(std::move(key), std::move(value));
    }
    return entries;
  }
  List items;
  items.reserve(node.operands.size());
  for (const Expr& operand : node.operands) items.push_back(evaluate(operand));
  return op.kind == Kind::Tuple ? Value::tuple(std::move(items)) : Value(std::move(items));
}

Value Frame::evaluate(const expr::Attribute& op, const Expr& node) {
  const Value owner = evaluate(node.operands[0]);
  offset_ = node.offset;
  if (!op.methods && owner.is_dict()) {
    if (const Value* found = owner.as_dict().find(op.name)) return *found;
  }
  return attribute(owner, op.name, op.methods);
}

Value Frame::evaluate(const expr::Item& /*op*/, const Expr& node) {
  const Value owner = evaluate(node.operands[0]), key = evaluate(node.operands[1]);
  offset_ = node.offset;
  return item(owner, key);
}

Value Frame::evaluate(const expr::Slice& /*op*/, const Expr& node) {
  const Value owner = evaluate(node.operands[0]), start = evaluate(node.operands[1]);
  const Value stop = evaluate(node.operands[2]), step = evaluate(node.operands[3]);
  offset_ = node.offset;
  return op::slice(owner, start, stop, step);
}

Value Frame::evaluate(const expr::Splat& /*op*/, const Expr& node) {
  const Value iterable = evaluate(node.operands[0]);
  offset_ = node.offset;
  return iterate(iterable);
}

ArgumentList Frame::spread_arguments(Value first, const expr::Keywords& keywords, const Expr& node) {
  ArgumentList all;
  all.add(std::move(first));
  const size_t first_keyword = node.operands.size() - keywords.names.size();
  for (size_t i = 1; i < node.operands.size(); ++i) {
    Value value = evaluate(node.operands[i]);
    offset_ = node.operands[i].offset;
    if (std::holds_alternative<expr::Splat>(node.operands[i].op)) {
      for (const Value& element : value.as_list()) all.add(element);
    } else if (i < first_keyword) {
      all.add(std::move(value));
    } else if (const Value& name = keywords.names[i - first_keyword]; !name.is_none()) {
      all.add(name, std::move(value));
    } else {
      for (const auto& [key, element] : value.as_dict()) all.add(key, element);
    }
  }
  return all;
}

Value Frame::with_arguments(Value first, const expr::Keywords& keywords, const Expr& node, const auto& use) {
  constexpr size_t kMostInline = 6;
  const size_t count = node.operands.size();
  if (count == 1) {
    offset_ = node.offset;
    return use(Arguments{{&first, 1}});
  }
  if (keywords.has_splat || count > kMostInline) {
    const ArgumentList all = spread_arguments(std::move(first), keywords, node);
    offset_ = node.offset;
    return use(all.view());
  }
  std::array<Value, kMostInline> values{std::move(first)};
  for (size_t i = 1; i < count; ++i) values[i] = evaluate(node.operands[i]);
  offset_ = node.offset;
  return use(Arguments{{values.data(), count}, keywords.names});
}

Value Frame::evaluate(const expr::Invoke& op, const Expr& node) {
  const Expr& target = node.operands[0];
  const auto* member = std::get_if<expr::Attribute>(&target.op);
  Value callee = evaluate(member ? target.operands[0] : target);
  if (member) {
    if (const Method* method = member->methods ? member->methods->of(callee) : nullptr) {
      return with_arguments(std::move(callee), op.keywords, node,
                            [&](Arguments all) { return call_method(*method, all); });
    }
    offset_ = target.offset;
    callee = attribute(callee, member->name, nullptr);
  }
  return with_arguments(std::move(callee), op.keywords, node,
                        [&](Arguments all) { return call(all.values.front(), {all.values.subspan(1), all.names}); });
}

Value Frame::evaluate(const expr::Apply& op, const Expr& node) {
  return with_arguments(evaluate(node.operands[0]), op.keywords, node, [&](Arguments all) {
    return apply(op.filter ? *op.filter : require_builtin(op.name, op.is_test), all, *this);
  });
}

Value Frame::evaluate(const expr::Unary& op, const Expr& node) {
  const Value operand = evaluate(node.operands[0]);
  offset_ = node.offset;
  return op.apply(operand);
}

Value Frame::evaluate(const expr::Binary& op, const Expr& node) {
  const Value left = evaluate(node.operands[0]), right = evaluate(node.operands[1]);
  offset_ = node.offset;
  return op.apply(left, right);
}

Value Frame::evaluate(const expr::Compare& op, const Expr& node) {
  Value left = evaluate(node.operands[0]);
  for (size_t i = 0; i < op.relations.size(); ++i) {
    Value right = evaluate(node.operands[i + 1]);
    offset_ = node.offset;
    if (!op.relations[i](left, right)) return false;
    left = std::move(right);
  }
  return true;
}

Value Frame::evaluate(const expr::Logical& op, const Expr& node) {
  for (const Expr& operand : std::span(node.operands).first(node.operands.size() - 1)) {
    Value value = evaluate(operand);
    offset_ = operand.offset;
    if (value.truthy() != op.is_and) return value;
  }
  return evaluate(node.operands.back());
}

// The text is put together at the end of the output, which has the room already.
Value Frame::evaluate(const expr::Concat& /*op*/, const Expr& node) {
  bool is_markup = false;
  const Value joined = session_.capture(false, [&] {
    std::string& text = *session_.sink.text;
    const size_t start = text.size();
    for (const Expr& operand : node.operands) {
      const Value part = evaluate(operand);
      offset_ = operand.offset;
      if (autoescape_ && part.is_markup() && !std::exchange(is_markup, true)) {
        text.replace(start, text.npos, text::escape_html(text.substr(start)).as_str());
      }
      append_str(text, is_markup ? text::escape_html(part) : part);
      text::check_size(text.size() - start);
    }
  });
  return is_markup ? Value::markup(joined.as_str()) : joined;
}

Value Frame::evaluate(const expr::Conditional& /*op*/, const Expr& node) {
  if (holds(node.operands[1])) return evaluate(node.operands[0]);
  if (node.operands.size() == 3) return evaluate(node.operands[2]);
  constexpr std::string_view kMessage = "the inline if-expression evaluated to false and no else section was defined.";
  return Value::make<Undefined>(Undefined::Reason{Undefined::Cause::Other, kMessage}, position(), false);
}

Value Frame::evaluate(const expr::Capture& op, const Expr& /*node*/) {
  const auto write = [&] {
    clear(op.suite->scope);
    execute(op.suite->body);
  };
  if (!op.as_module) return session_.capture(autoescape_, write);
  return Value::make<Module>(unit_->source->name, session_.capture_mapped(*unit_, write), Dict());
}

Value Frame::evaluate(const expr::Macro& op, const Expr& /*node*/) {
  for (Frame* frame = this; frame; frame = frame->outer_) frame->is_closed_over_ = true;
  return Value::make<Macro>(*op.function, *this);
}

Value Frame::evaluate(const expr::Import& op, const Expr& node) {
  const Value name = evaluate(node.operands[0]);
  offset_ = node.offset;
  const Template& unit = session_.load(name, *unit_);
  return session_.import(unit, op.with_context ? std::optional(visible_variables(*op.scope)) : std::nullopt);
}

}  // namespace brine::jinja
