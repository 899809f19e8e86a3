// Gives each variable its slots and each filter its record, and checks what the grammar cannot.
#include <algorithm>

#include "jinja/parser.h"

namespace brine::jinja {
namespace {

stmt::For::View view_in(const Expr& iterable) {
  using View = stmt::For::View;
  const bool is_bare_call = std::holds_alternative<expr::Invoke>(iterable.op) && iterable.operands.size() == 1;
  const auto* method = is_bare_call ? std::get_if<expr::Attribute>(&iterable.operands[0].op) : nullptr;
  if (!method) return View::None;
  return method->name == "items" ? View::Items : method->name == "values" ? View::Values : View::None;
}

class Resolver {
 public:
  explicit Resolver(Template& unit) : unit_(unit) {}

  void run() {
    const Descent descent(*this);
    open_frame(unit_.root.suite.scope, unit_.root.slot_count);
    declare_and_visit(unit_.root.suite.body);
  }

 private:
  struct Place {
    Scope* scope = nullptr;
    uint32_t* slot_count = nullptr;  // Of the frame.
    bool in_loop = false;
    bool in_branch = false;
  };

  // Goes back to the present place when it ends.
  class Descent {
   public:
    explicit Descent(Resolver& resolver) : resolver_(resolver), outer_(resolver.here_) {}
    ~Descent() { resolver_.here_ = outer_; }

   private:
    Resolver& resolver_;
    Place outer_;
  };

  void open(Scope& scope) {
    scope.outer = std::exchange(here_.scope, &scope);
    scope.first_slot = *here_.slot_count;
  }

  void open_frame(Scope& scope, uint32_t& slot_count) {
    here_.slot_count = &slot_count;
    here_.in_loop = false;
    scope.starts_frame = true;
    open(scope);
  }

  // Nullopt if the scope already has it.
  std::optional<uint32_t> declare(const Value& name) const {
    if (here_.scope->slots.contains(name)) return std::nullopt;
    here_.scope->slots.set(name, *here_.slot_count);
    return (*here_.slot_count)++;
  }

  void declare_target(const Expr& target) {
    if (const auto* name = std::get_if<expr::Name>(&target.op)) declare(name->name);
    if (!std::holds_alternative<expr::Display>(target.op)) return;
    for (const Expr& element : target.operands) declare_target(element);
  }

  // A macro can use a variable that is set further down, so a scope's names are all declared before any is used.
  void declare_assigned(const Body& body) {
    for (const Stmt& statement : body) {
      if (const auto* assign = std::get_if<std::unique_ptr<stmt::Assign>>(&statement.op)) {
        declare_target((*assign)->target);
      } else if (const auto* from = std::get_if<stmt::FromImport>(&statement.op)) {
        for (const auto& imported : from->names) declare_target(imported.target);
      } else if (const auto* branching = std::get_if<stmt::If>(&statement.op)) {
        for (const auto& branch : branching->branches) declare_assigned(branch.body);
        declare_assigned(branching->otherwise);
      } else if (const auto* profile = std::get_if<stmt::Profile>(&statement.op)) {
        declare_assigned(profile->body);
      }
    }
  }

  void declare_and_visit(Body& body) {
    declare_assigned(body);
    visit(body);
  }

  void visit(Body& body) {
    for (Stmt& statement : body) {
      offset_ = statement.offset;
      std::visit([&](auto& op) { resolve(unboxed(op)); }, statement.op);
    }
  }

  void visit(Suite& suite) {
    const Descent descent(*this);
    open(suite.scope);
    declare_and_visit(suite.body);
  }

  void visit(Expr& expression) {
    const Descent descent(*this);
    offset_ = expression.offset;
    std::visit([&](auto& op) { resolve(op); }, expression.op);
    for (Expr& operand : expression.operands) visit(operand);
  }

  void visit(Function& function, bool is_macro) {
    const Descent descent(*this);
    open_frame(function.suite.scope, function.slot_count);
    for (const Value& parameter : function.parameters) declare(parameter);
    if (is_macro) {
      function.caller.slot = declare("caller");
      function.varargs.slot = declare("varargs");
      function.kwargs.slot = declare("kwargs");
      macros_.push_back(&function);
    }
    declare_assigned(function.suite.body);
    for (Expr& fallback : function.defaults) visit(fallback);
    visit(function.suite.body);
    if (is_macro) macros_.pop_back();
  }

  bool is_top_level() const { return here_.scope == &unit_.root.suite.scope; }

  void resolve(expr::Name& name) {
    uint32_t depth = 0;
    for (const Scope* scope = here_.scope; scope; depth += scope->starts_frame ? 1 : 0, scope = scope->outer) {
      const Value* slot = scope->slots.find(name.name);
      if (slot) name.addresses.push_back({depth, static_cast<uint32_t>(slot->as_int())});
    }
    name.is_top_level = is_top_level();
    for (Function* macro : macros_) {
      if (name.name == "caller") macro->caller.is_used = macro->caller.slot.has_value();
      if (name.name == "varargs") macro->varargs.is_used = macro->varargs.slot.has_value();
      if (name.name == "kwargs") macro->kwargs.is_used = macro->kwargs.slot.has_value();
    }
  }

  void resolve(expr::Apply& apply) const {
    apply.filter = apply.is_test ? find_test(apply.name.as_str()) : find_filter(apply.name.as_str());
    if (apply.filter || here_.in_branch) return;
    unit_.reject(offset_, fmt::format("No {} named '{}'.", apply.is_test ? "test" : "filter", apply.name));
  }

  void resolve(expr::Conditional& /*op*/) { here_.in_branch = true; }
  void resolve(expr::Capture& capture) { visit(*capture.suite); }
  void resolve(expr::Macro& macro) { visit(*macro.function, true); }
  void resolve(expr::Import& import) const { import.scope = here_.scope; }
  // The other expressions have only their operands, and data has nothing.
  void resolve(const auto& /*op*/) const {}

  void resolve(stmt::Output& output) { visit(output.value); }
  void resolve(stmt::Do& effect) { visit(effect.value); }

  void resolve(stmt::Assign& assign) {
    visit(assign.target);
    visit(assign.value);
  }

  void resolve(stmt::If& branching) {
    const Descent descent(*this);
    here_.in_branch = true;
    for (auto& [condition, body] : branching.branches) {
      visit(condition);
      visit(body);
    }
    visit(branching.otherwise);
  }

  void resolve(stmt::For& loop) {
    visit(loop.iterable);
    if (!loop.is_recursive) loop.view = view_in(loop.iterable);
    const Descent level(*this);
    if (loop.is_recursive) open_frame(loop.level, loop.slot_count);
    if (loop.guard) {
      const Descent descent(*this);
      open(loop.guard->scope);
      declare_target(loop.guard->target);
      visit(loop.guard->target);
      visit(loop.guard->condition);
    }
    visit(loop.otherwise);
    open(loop.each.scope);
    here_.in_loop = true;
    declare("loop");
    declare_target(loop.target);
    declare_assigned(loop.each.body);
    visit(loop.target);
    visit(loop.each.body);
  }

  void resolve(stmt::Jump& jump) const {
    if (!here_.in_loop) unit_.reject(offset_, fmt::format("'{}' outside loop", jump.is_break ? "break" : "continue"));
  }

  void resolve(stmt::With& with) {
    for (stmt::Assign& binding : with.bindings) visit(binding.value);
    if (with.autoescape) visit(*with.autoescape);
    const Descent descent(*this);
    open(with.suite.scope);
    for (const stmt::Assign& binding : with.bindings) declare_target(binding.target);
    declare_assigned(with.suite.body);
    for (stmt::Assign& binding : with.bindings) visit(binding.target);
    visit(with.suite.body);
  }

  void resolve(stmt::Profile& profile) {
    visit(profile.label);
    visit(profile.body);
  }

  void resolve(stmt::Include& include) {
    include.scope = here_.scope;
    visit(include.names);
  }

  void resolve(stmt::FromImport& from) {
    visit(from.module);
    for (auto& imported : from.names) visit(imported.target);
  }

  void resolve(stmt::Extends& extends) {
    if (!is_top_level()) unit_.reject(offset_, "cannot use extend from a non top-level scope");
    visit(extends.name);
  }

  void resolve(stmt::Block& block) {
    const Value& name = block.function.name;
    if (std::ranges::any_of(unit_.blocks, [&](const stmt::Block* other) { return other->function.name == name; })) {
      unit_.reject(offset_, fmt::format("block '{}' defined twice", name));
    }
    unit_.blocks.push_back(&block);
    const Descent descent(*this);
    block.scope = std::exchange(here_.scope, nullptr);  // Another template may run it, so it closes over nothing.
    visit(block.function, false);
  }

  Template& unit_;
  Place here_;
  std::vector<Function*> macros_;  // Those that enclose this place.
  uint32_t offset_ = 0;
};

}  // namespace

void resolve(Template& unit) { Resolver(unit).run(); }

}  // namespace brine::jinja
