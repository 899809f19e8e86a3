// A parsed template. The parser builds the tree and the resolver fills in scopes, slots and filters.
// After that nothing changes or moves, so nodes may point to each other.
#pragma once

#include <variant>

#include "base/source.h"
#include "jinja/builtins.h"
#include "jinja/syntax.h"
#include "value/methods.h"

namespace brine::jinja {

struct Expr;
struct Stmt;
struct Function;
using Body = std::vector<Stmt>;

// The variables that a stretch of a template assigns. They have neighbouring slots in the frame of its function.
struct Scope {
  const Scope* outer = nullptr;
  bool starts_frame = false;
  uint32_t first_slot = 0;
  Dict slots;  // By name.
};

struct Suite {
  Scope scope;
  Body body;
};

struct Address {
  uint32_t depth;  // How many frames outwards.
  uint32_t slot;
};

// What an expression does. Comments list the operands.
namespace expr {

struct Constant {
  Value value;
};
struct Name {
  Value name;
  // Innermost first. A `set` inside an `if` may not have run, so the first slot with a value wins.
  std::vector<Address> addresses;
  bool is_top_level = false;  // As a target: blocks and importers can see it.
};
struct Display {  // Items; for a dict, keys and values in turn.
  Kind kind;
};
struct Attribute {  // Owner.
  Value name;
  const MethodFamily* methods = nullptr;
};
struct Item {};   // Owner, key.
struct Slice {};  // Owner, start, stop, step.

struct Keywords {
  List names;  // Of the last operands. None stands for **mapping.
  bool has_splat = false;
};
struct Splat {};  // The iterable of *args, among the operands of a call.
struct Invoke {   // Callee, arguments.
  Keywords keywords;
};
struct Apply {  // Subject, arguments.
  Value name;
  bool is_test = false;
  const Filter* filter = nullptr;  // Null if unknown, which only a branch that never runs may get away with.
  Keywords keywords;
};

struct Unary {
  Value (*apply)(const Value&);
};
struct Binary {
  Value (*apply)(const Value&, const Value&);
};
struct Compare {  // A chain such as a < b <= c.
  std::vector<bool (*)(const Value&, const Value&)> relations;
};
struct Logical {  // Two or more.
  bool is_and;
};
struct Concat {};       // Two or more.
struct Conditional {};  // Result, condition, and perhaps the alternative.

// Several statements are assignments or outputs of these three.
struct Capture {  // What a body writes.
  std::unique_ptr<Suite> suite;
  bool as_module = false;  // Keeps the source map, for load_yaml.
};
struct Macro {
  std::unique_ptr<Function> function;
};
struct Import {  // The template's name.
  bool with_context = false;
  const Scope* scope = nullptr;
};

}  // namespace expr

struct Expr {
  uint32_t offset;
  std::variant<expr::Constant, expr::Name, expr::Display, expr::Attribute, expr::Item, expr::Slice, expr::Splat,
               expr::Invoke, expr::Apply, expr::Unary, expr::Binary, expr::Compare, expr::Logical, expr::Concat,
               expr::Conditional, expr::Capture, expr::Macro, expr::Import>
      op;
  std::vector<Expr> operands;
};

// What runs in a frame of its own: a template, macro, call body or block.
struct Function {
  // A variable that a macro is only given if it mentions it.
  struct Implicit {
    std::optional<uint32_t> slot;
    bool is_used = false;
  };

  Value name;
  uint32_t offset = 0;
  List parameters;             // They take the first slots.
  std::vector<Expr> defaults;  // Of the last parameters.
  Suite suite;
  uint32_t slot_count = 0;
  Implicit caller, varargs, kwargs;
};

namespace stmt {

struct Data {
  std::string_view text;
};
struct Output {
  Expr value;
  bool may_escape = true;
};
struct Do {
  Expr value;
};
// A target is a Name, a tuple of targets, or an Attribute of a namespace.
struct Assign {
  Expr target, value;
  bool is_exported = true;
};
struct If {
  struct Branch {
    Expr condition;
    Body body;
  };
  std::vector<Branch> branches;
  Body otherwise;
};
struct For {
  // It has its own copy of the target, since `loop.last` runs it ahead of the body.
  struct Guard {
    Expr target, condition;
    Scope scope;
  };
  enum class View { None, Items, Values };

  Expr target, iterable;
  View view = View::None;  // Whether the iterable is a call of items() or values().
  std::optional<Guard> guard;
  Suite each;  // Its first slot is `loop`.
  Suite otherwise;
  bool is_recursive = false;  // Then each level gets a frame, with these slots.
  Scope level;
  uint32_t slot_count = 0;
};
struct Jump {
  bool is_break;
};
struct With {
  std::vector<Assign> bindings;
  std::optional<Expr> autoescape;
  Suite suite;
};
struct Profile {
  Expr label;
  std::string_view subject;
  Body body;
};
struct Include {
  Expr names;
  bool ignore_missing = false;
  bool with_context = true;
  const Scope* scope = nullptr;
};
struct FromImport {
  struct Imported {
    Value name;
    Expr target;
  };
  Expr module;
  std::vector<Imported> names;
};
struct Extends {
  Expr name;
};
struct Block {
  Function function;  // Its one parameter is `super`.
  bool is_scoped = false;
  bool is_required = false;
  const Scope* scope = nullptr;
};

}  // namespace stmt

// The larger kinds are boxed, to keep runs of data and output compact.
struct Stmt {
  uint32_t offset;
  std::variant<stmt::Data, stmt::Output, stmt::Do, stmt::Jump, stmt::If, stmt::Include, stmt::FromImport, stmt::Extends,
               stmt::Profile, std::unique_ptr<stmt::Assign>, std::unique_ptr<stmt::For>, std::unique_ptr<stmt::With>,
               std::unique_ptr<stmt::Block>>
      op;
};

template <typename Node>
auto& unboxed(Node& node) {
  if constexpr (requires { *node; }) {
    return *node;
  } else {
    return node;
  }
}

struct Template {
  // Fails with Fault::TemplateSyntax, and the place.
  Template(SourceRef text, Syntax options, const Header& header);
  Template(const Template&) = delete;
  Template& operator=(const Template&) = delete;

  [[noreturn]] void reject(uint32_t offset, std::string message) const;

  SourceRef source;
  Syntax syntax;
  Function root;
  std::vector<const stmt::Block*> blocks;
};

}  // namespace brine::jinja
