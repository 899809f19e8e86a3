// Recursive descent over the tokens of one template.
#pragma once

#include "base/strings.h"
#include "jinja/ast.h"
#include "jinja/lexer.h"

namespace brine::jinja {

// The cursor, and the grammar of expressions.
class ExpressionParser {
 protected:
  ExpressionParser(const Template& unit, const Header& header);

  // Counts one more level of the tree for as long as it lives, and one more for each call of deepen().
  class Nesting {
   public:
    explicit Nesting(ExpressionParser& parser) : parser_(parser), outer_depth_(parser.depth_) { deepen(); }
    ~Nesting() { parser_.depth_ = outer_depth_; }
    void deepen();

   private:
    ExpressionParser& parser_;
    int outer_depth_;
  };

  const Token& current() const { return *cursor_; }
  const Token& advance();
  // These three take a name or an operator.
  bool at(std::string_view word, size_t ahead = 0) const {
    return current().is_word() && cursor_[ahead].is_word() && cursor_[ahead].text == word;
  }
  bool skip(std::string_view word) { return at(word) && advance().is_word(); }
  void expect(std::string_view word);
  const Token& expect(Token::Kind kind);
  Value expect_name();
  [[noreturn]] void reject(std::string message) const { unit_.reject(current().offset, std::move(message)); }

  Expr expression();
  Expr disjunction();
  // Elements separated by commas, without brackets. One alone, with no comma, is itself.
  Expr tuple(Expr (ExpressionParser::*element)() = &ExpressionParser::expression);
  Expr primary();
  // From the name of a filter on.
  Expr filter(Expr subject);

  const Template& unit_;
  Tokens tokens_;
  const Token* cursor_;

 private:
  [[noreturn]] void reject_unexpected(std::string_view wanted) const;
  Expr logical(std::string_view word, Expr (ExpressionParser::*operand)());
  Expr conjunction();
  Expr negation();
  Expr comparison();
  Expr arithmetic(int precedence);
  Expr concatenation();
  Expr unary();
  Expr filtered();
  Expr postfix(Expr subject);
  Expr subscript(Expr owner);
  Expr test(Expr subject);
  Expr literal();
  Expr display(Kind kind, std::string_view closer);
  Value dotted_name();
  expr::Keywords arguments(std::vector<Expr>& operands);

  int depth_ = 0;
};

template <typename Op, typename... Operands>
Expr node(uint32_t offset, Op op, Operands... operands) {
  Expr made{offset, std::move(op)};
  made.operands.reserve(sizeof...(operands));
  (made.operands.push_back(std::move(operands)), ...);
  return made;
}

Body parse(const Template& unit, const Header& header);
void resolve(Template& unit);

}  // namespace brine::jinja
