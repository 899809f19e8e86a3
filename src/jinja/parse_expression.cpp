#include <algorithm>

#include "base/error.h"
#include "jinja/parser.h"
#include "value/number.h"
#include "value/operators.h"

namespace brine::jinja {
namespace {

constexpr int kMostDepth = 300;

struct Operator {
  std::string_view symbol;
  int precedence;
  Value (*apply)(const Value&, const Value&);
};

// `~` lies between the first two levels. All group to the left, even `**`.
constexpr int kSum = 0, kProduct = 1, kPower = 2;
constexpr Operator kOperators[] = {
    {"+", kSum, op::add},        {"-", kSum, op::subtract},          {"*", kProduct, op::multiply},
    {"/", kProduct, op::divide}, {"//", kProduct, op::floor_divide}, {"%", kProduct, op::modulo},
    {"**", kPower, op::power},
};

struct Relation {
  std::string_view symbol;
  bool (*holds)(const Value&, const Value&);
};

constexpr Relation kRelations[] = {
    {"==", [](const Value& left, const Value& right) { return left == right; }},
    {"!=", [](const Value& left, const Value& right) { return left != right; }},
    {"<", op::less_than},
    {"<=", op::at_most},
    {">", op::greater_than},
    {">=", op::at_least},
    {"in", op::is_in},
    {"not", [](const Value& element, const Value& container) { return !op::is_in(element, container); }},
};

Value logical_not(const Value& operand) { return !operand.truthy(); }

std::string_view describe(Token::Kind kind) {
  constexpr std::string_view kNames[] = {"template data / text",
                                         "begin of print statement",
                                         "end of print statement",
                                         "begin of statement block",
                                         "end of statement block",
                                         "name",
                                         "operator",
                                         "string",
                                         "integer",
                                         "float",
                                         "end of template"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view describe(const Token& token) { return token.is_word() ? token.text : describe(token.kind); }

}  // namespace

ExpressionParser::ExpressionParser(const Template& unit, const Header& header)
    : unit_(unit), tokens_(tokenize(unit.source->text, unit.syntax, header)), cursor_(tokens_.all.data()) {
  if (current().kind == Token::Kind::Invalid) reject(tokens_.problem);
}

void ExpressionParser::Nesting::deepen() {
  if (++parser_.depth_ > kMostDepth) parser_.reject(fmt::format("nested more than {} levels deep", kMostDepth));
}

const Token& ExpressionParser::advance() {
  const Token& taken = current();
  if (taken.kind != Token::Kind::End) ++cursor_;
  if (current().kind == Token::Kind::Invalid) reject(tokens_.problem);
  return taken;
}

void ExpressionParser::reject_unexpected(std::string_view wanted) const {
  if (current().kind == Token::Kind::End) reject(fmt::format("unexpected end of template, expected '{}'.", wanted));
  reject(fmt::format("expected token '{}', got '{}'", wanted, describe(current())));
}

void ExpressionParser::expect(std::string_view word) {
  if (!skip(word)) reject_unexpected(word);
}

const Token& ExpressionParser::expect(Token::Kind kind) {
  if (current().kind != kind) reject_unexpected(describe(kind));
  return advance();
}

Value ExpressionParser::expect_name() { return expect(Token::Kind::Name).text; }

Expr ExpressionParser::tuple(Expr (ExpressionParser::*element)()) {
  const auto at_end = [&] {
    return current().kind == Token::Kind::VariableEnd || current().kind == Token::Kind::BlockEnd || at(")") || at("in");
  };
  if (at_end()) reject(fmt::format("Expected an expression, got '{}'", describe(current())));
  const uint32_t offset = current().offset;
  Expr first = (this->*element)();
  if (!at(",")) return first;
  Expr all = node(offset, expr::Display{Kind::Tuple}, std::move(first));
  while (skip(",") && !at_end()) all.operands.push_back((this->*element)());
  return all;
}

Expr ExpressionParser::expression() {
  Nesting nesting(*this);
  Expr result = disjunction();
  for (; at("if"); nesting.deepen()) {
    result = node(advance().offset, expr::Conditional{}, std::move(result));
    result.operands.push_back(disjunction());
    if (skip("else")) result.operands.push_back(expression());
  }
  return result;
}

Expr ExpressionParser::logical(std::string_view word, Expr (ExpressionParser::*operand)()) {
  Expr first = (this->*operand)();
  if (!at(word)) return first;
  Expr all = node(current().offset, expr::Logical{word == "and"}, std::move(first));
  while (skip(word)) all.operands.push_back((this->*operand)());
  return all;
}

Expr ExpressionParser::disjunction() { return logical("or", &ExpressionParser::conjunction); }
Expr ExpressionParser::conjunction() { return logical("and", &ExpressionParser::negation); }

Expr ExpressionParser::negation() {
  if (!at("not")) return comparison();
  const Nesting nesting(*this);
  const uint32_t offset = advance().offset;
  return node(offset, expr::Unary{logical_not}, negation());
}

Expr ExpressionParser::comparison() {
  const auto take_relation = [&]() -> const Relation* {
    if (!current().is_word() || (at("not") && !at("in", 1))) return nullptr;
    const Relation* found = std::ranges::find(kRelations, current().text, &Relation::symbol);
    if (found == std::end(kRelations)) return nullptr;
    skip("not");
    advance();
    return found;
  };
  Expr first = arithmetic(kSum);
  const uint32_t offset = current().offset;
  const Relation* relation = take_relation();
  if (!relation) return first;
  Expr chain = node(offset, expr::Compare{}, std::move(first));
  for (; relation; relation = take_relation()) {
    std::get<expr::Compare>(chain.op).relations.push_back(relation->holds);
    chain.operands.push_back(arithmetic(kSum));
  }
  return chain;
}

Expr ExpressionParser::arithmetic(int precedence) {
  const auto operand = [&] {
    return precedence == kSum ? concatenation() : precedence == kProduct ? arithmetic(kPower) : filtered();
  };
  Expr result = operand();
  std::optional<Nesting> nesting;
  while (current().kind == Token::Kind::Operator) {
    const Operator* found = std::ranges::find_if(kOperators, [&](const Operator& candidate) {
      return candidate.precedence == precedence && at(candidate.symbol);
    });
    if (found == std::end(kOperators)) break;
    nesting ? nesting->deepen() : void(nesting.emplace(*this));
    const uint32_t offset = advance().offset;
    result = node(offset, expr::Binary{found->apply}, std::move(result), operand());
  }
  return result;
}

Expr ExpressionParser::concatenation() {
  Expr first = arithmetic(kProduct);
  if (!at("~")) return first;
  Expr all = node(current().offset, expr::Concat{}, std::move(first));
  while (skip("~")) all.operands.push_back(arithmetic(kProduct));
  return all;
}

Expr ExpressionParser::filtered() {
  Expr result = unary();
  for (Nesting nesting(*this);; nesting.deepen()) {
    if (skip("|")) {
      result = filter(std::move(result));
    } else if (skip("is")) {
      result = test(std::move(result));
    } else if (at("(")) {
      result = postfix(std::move(result));
    } else {
      return result;
    }
  }
}

Expr ExpressionParser::unary() {
  if (!at("-") && !at("+")) return postfix(primary());
  const Nesting nesting(*this);
  const Token& sign = advance();
  return node(sign.offset, expr::Unary{sign.text == "-" ? op::negate : op::plus}, unary());
}

Expr ExpressionParser::postfix(Expr subject) {
  for (Nesting nesting(*this);; nesting.deepen()) {
    if (at("[")) {
      subject = subscript(std::move(subject));
    } else if (at("(")) {
      const uint32_t offset = subject.offset;
      subject = node(offset, expr::Invoke{}, std::move(subject));
      subject.op = expr::Invoke{arguments(subject.operands)};
    } else if (skip(".")) {
      const uint32_t offset = current().offset;
      if (current().kind == Token::Kind::Integer) {
        subject = node(offset, expr::Item{}, std::move(subject), literal());
      } else if (current().kind == Token::Kind::Name) {
        const std::string_view name = advance().text;
        subject = node(offset, expr::Attribute{name, MethodFamily::named(name)}, std::move(subject));
      } else {
        reject("expected name or number");
      }
    } else {
      return subject;
    }
  }
}

Expr ExpressionParser::subscript(Expr owner) {
  const uint32_t offset = advance().offset;
  const auto bound = [&] { return at(":") || at("]") ? node(offset, expr::Constant{}) : expression(); };
  Expr result = node(offset, expr::Item{}, std::move(owner), at(":") ? bound() : expression());
  if (skip(":")) {
    result.op = expr::Slice{};
    result.operands.push_back(bound());
    result.operands.push_back(skip(":") ? bound() : node(offset, expr::Constant{}));
  } else if (at(",")) {
    Expr& key = result.operands.back();
    key = node(offset, expr::Display{Kind::Tuple}, std::move(key));
    while (skip(",")) key.operands.push_back(expression());
  }
  expect("]");
  return result;
}

expr::Keywords ExpressionParser::arguments(std::vector<Expr>& operands) {
  expr::Keywords keywords;
  expect("(");
  while (!at(")")) {
    const uint32_t offset = current().offset;
    if (skip("*")) {
      keywords.has_splat = true;
      operands.insert(operands.end() - std::ssize(keywords.names), node(offset, expr::Splat{}, expression()));
    } else if (skip("**")) {
      keywords.has_splat = true;
      keywords.names.emplace_back();
      operands.push_back(expression());
    } else if (current().kind == Token::Kind::Name && at("=", 1)) {
      if (std::ranges::count(keywords.names, Value(current().text)) != 0) {
        reject(fmt::format("keyword argument repeated: {}", current().text));
      }
      keywords.names.push_back(expect_name());
      advance();
      operands.push_back(expression());
    } else {
      if (!keywords.names.empty()) reject("invalid syntax for function call expression");
      operands.push_back(expression());
    }
    if (!at(")")) expect(",");
  }
  advance();
  return keywords;
}

Value ExpressionParser::dotted_name() {
  std::string name(expect(Token::Kind::Name).text);
  while (skip(".")) name.append(".").append(expect(Token::Kind::Name).text);
  return name;
}

Expr ExpressionParser::filter(Expr subject) {
  const uint32_t offset = current().offset;
  Expr result = node(offset, expr::Apply{.name = dotted_name()}, std::move(subject));
  if (at("(")) std::get<expr::Apply>(result.op).keywords = arguments(result.operands);
  return result;
}

Expr ExpressionParser::test(Expr subject) {
  const bool is_negated = skip("not");
  const uint32_t offset = current().offset;
  Expr result = node(offset, expr::Apply{.name = dotted_name(), .is_test = true}, std::move(subject));
  const Token::Kind next = current().kind;
  if (at("is")) reject("You cannot chain multiple tests with is");
  if (at("(")) {
    std::get<expr::Apply>(result.op).keywords = arguments(result.operands);
  } else if (next == Token::Kind::Name
                 ? !at("else") && !at("or") && !at("and") && !at("if")
                 : (next >= Token::Kind::String && next <= Token::Kind::Float) || at("[") || at("{")) {
    result.operands.push_back(postfix(primary()));
  }
  return is_negated ? node(offset, expr::Unary{logical_not}, std::move(result)) : std::move(result);
}

Expr ExpressionParser::primary() {
  const uint32_t offset = current().offset;
  if (current().kind == Token::Kind::Name) {
    const std::string_view name = advance().text;
    const bool is_true = name == "true" || name == "True";
    if (is_true || name == "false" || name == "False") return node(offset, expr::Constant{is_true});
    if (name == "none" || name == "None") return node(offset, expr::Constant{});
    return node(offset, expr::Name{name});
  }
  if (at("[")) return display(Kind::List, "]");
  if (at("{")) return display(Kind::Dict, "}");
  if (!skip("(")) return literal();
  Expr inner = at(")") ? node(offset, expr::Display{Kind::Tuple}) : tuple();
  expect(")");
  return inner;
}

Expr ExpressionParser::literal() {
  const Token& first = current();
  if (first.kind < Token::Kind::String || first.kind > Token::Kind::Float) {
    reject(fmt::format("unexpected '{}'", describe(first)));
  }
  Value value;
  try {
    if (first.kind == Token::Kind::Float) value = *read_float(first.text);
    if (first.kind == Token::Kind::Integer) value = read_int(replace_all(first.text, "_", ""), 0);
    if (first.kind == Token::Kind::String) {
      std::string joined = unquote(first.text, unit_.syntax);
      while (cursor_[1].kind == Token::Kind::String) joined += unquote((++cursor_)->text, unit_.syntax);
      value = joined;
    }
  } catch (const Error& error) {
    reject(error.message());
  }
  advance();
  return node(first.offset, expr::Constant{std::move(value)});
}

Expr ExpressionParser::display(Kind kind, std::string_view closer) {
  Expr result = node(advance().offset, expr::Display{kind});
  while (!at(closer)) {
    result.operands.push_back(expression());
    if (kind == Kind::Dict) {
      expect(":");
      result.operands.push_back(expression());
    }
    if (!at(closer)) expect(",");
  }
  advance();
  return result;
}

}  // namespace brine::jinja
