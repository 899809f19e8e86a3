// The interpreter. A frame is one run of a template, macro or block, and walks that function's tree.
#pragma once

#include "jinja/ast.h"
#include "jinja/objects.h"

namespace brine::jinja {

class Session;

// One run of a template, together with those that it extends.
struct Instance {
  struct Version {
    const Template* unit;
    const stmt::Block* block;
  };

  Dict variables;  // What it was handed, and what it has set at its top level.
  Dict exports;
  std::vector<Version> blocks;  // From the most derived template to the base.
};

class Frame {
 public:
  explicit Frame(Session& session) : session_(session) {}

  void enter(const Template& unit, std::shared_ptr<Instance> instance, Frame* outer, size_t slot_count);
  // Whether it can be reused, as no macro points to it.
  bool leave();

  static void run_root(Session& session, const Template& unit, const std::shared_ptr<Instance>& instance);
  // Runs instance->blocks[position].
  static void run_block(Session& session, const std::shared_ptr<Instance>& instance, size_t position);
  // Calls a macro that this frame defined.
  Value call_macro(const Function& macro, Arguments arguments, bool autoescape);

  Session& session() const { return session_; }
  const Instance& instance() const { return *instance_; }
  bool autoescape() const { return autoescape_; }
  SourcePos position() const { return {unit_->source.get(), offset_}; }

  Value undefined(Undefined::Reason reason) const;
  Value undefined(std::string_view message) const { return undefined({Undefined::Cause::Other, message}); }
  // `owner.name`, which prefers a method, and `owner[key]`, which prefers an item. Undefined if there is neither.
  Value attribute(const Value& owner, const Value& name, const MethodFamily* methods) const;
  Value item(const Value& owner, const Value& key) const;
  // Python's getattr, which does not look among items.
  static std::optional<Value> own_attribute(const Value& owner, const Value& name, const MethodFamily* methods);
  Value call(const Value& callee, Arguments arguments);

 private:
  enum class Flow : uint8_t { Onward, Break, Continue };

  Value evaluate(const Expr& expression);
  bool holds(const Expr& condition);
  Value evaluate(const expr::Constant& op, const Expr& node);
  Value evaluate(const expr::Name& op, const Expr& node);
  Value evaluate(const expr::Display& op, const Expr& node);
  Value evaluate(const expr::Attribute& op, const Expr& node);
  Value evaluate(const expr::Item& op, const Expr& node);
  Value evaluate(const expr::Slice& op, const Expr& node);
  Value evaluate(const expr::Splat& op, const Expr& node);
  Value evaluate(const expr::Invoke& op, const Expr& node);
  Value evaluate(const expr::Apply& op, const Expr& node);
  Value evaluate(const expr::Unary& op, const Expr& node);
  Value evaluate(const expr::Binary& op, const Expr& node);
  Value evaluate(const expr::Compare& op, const Expr& node);
  Value evaluate(const expr::Logical& op, const Expr& node);
  Value evaluate(const expr::Concat& op, const Expr& node);
  Value evaluate(const expr::Conditional& op, const Expr& node);
  Value evaluate(const expr::Capture& op, const Expr& node);
  Value evaluate(const expr::Macro& op, const Expr& node);
  Value evaluate(const expr::Import& op, const Expr& node);
  // Calls `use` with `first` followed by the arguments of the call at `node`.
  Value with_arguments(Value first, const expr::Keywords& keywords, const Expr& node, const auto& use);
  ArgumentList spread_arguments(Value first, const expr::Keywords& keywords, const Expr& node);

  void execute(const Body& body);
  void execute(const stmt::Data& data);
  void execute(const stmt::Output& output);
  void execute(const stmt::Do& effect);
  void execute(const stmt::Assign& assign);
  void execute(const stmt::If& branching);
  void execute(const stmt::For& loop);
  void execute(const stmt::Jump& jump);
  void execute(const stmt::With& with);
  void execute(const stmt::Profile& profile);
  void execute(const stmt::Include& include);
  void execute(const stmt::FromImport& from);
  void execute(const stmt::Extends& extends);
  void execute(const stmt::Block& block);

  // Adds this frame's position to any error.
  void traced(const auto& work) {
    try {
      work();
    } catch (Error& error) {
      error.at(position().locate());
      throw;
    }
  }

  void clear(const Scope& scope);
  void assign(const Expr& target, Value value, bool is_exported = true);
  void bind(const Function& macro, Arguments arguments);
  void fill_defaults(const Function& macro);
  Dict visible_variables(const Scope& scope) const;
  Loop::Feed guarded(Loop::Feed feed, const stmt::For::Guard& guard);
  void run_loop(const stmt::For& loop, Loop::Feed feed, Loop::Recurse recurse, int64_t depth);
  void run_loop_level(const stmt::For& loop, const Value& iterable, int64_t depth);

  Value template_reference() const;

  Session& session_;
  const Template* unit_ = nullptr;
  std::shared_ptr<Instance> instance_;
  Frame* outer_ = nullptr;
  std::vector<std::optional<Value>> slots_;
  uint32_t offset_ = 0;  // Of the operation under way. It is set before anything that can fail.
  Flow flow_ = Flow::Onward;
  bool autoescape_ = false;
  bool is_closed_over_ = false;
  const Template* base_ = nullptr;  // What it extends, and where it says so.
  uint32_t extends_offset_ = 0;
};

// Appends a value as {{ }} shows it.
void print(std::string& out, const Value& value);

}  // namespace brine::jinja
