#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "jinja/parser.h"

namespace brine::jinja {
namespace {

using Op = decltype(Stmt::op);

template <typename Node>
Op boxed(Node node) {
  return std::make_unique<Node>(std::move(node));
}

class Parser : ExpressionParser {
 public:
  Parser(const Template& unit, const Header& header) : ExpressionParser(unit, header) {}

  Body run() { return statements(); }

 private:
  using Tags = std::initializer_list<std::string_view>;

  struct OpenTag {
    const Token* name;
    Tags closers;
  };

  // Stops at the end of the template, or at the name of a tag that closes the innermost open one.
  Body statements() {
    Body body;
    while (current().kind != Token::Kind::End) {
      const Token& token = advance();
      if (token.kind == Token::Kind::Data) {
        body.push_back({token.offset, stmt::Data{token.text}});
      } else if (token.kind == Token::Kind::VariableBegin) {
        body.push_back({token.offset, stmt::Output{tuple()}});
        expect(Token::Kind::VariableEnd);
      } else if (std::ranges::any_of(open_.closers, [&](std::string_view closer) { return at(closer); })) {
        return body;
      } else {
        body.push_back({token.offset, statement()});
        expect(Token::Kind::BlockEnd);
      }
    }
    if (open_.name) unit_.reject(open_.name->offset, "Unexpected end of template." + expectation());
    return body;
  }

  std::string expectation() const {
    if (!open_.name) return "";
    return fmt::format(
        " Jinja was looking for the following tags: '{}'. The innermost block that needs to be closed is '{}'.",
        join(open_.closers, "' or '"), open_.name->text);
  }

  // From the end of an opening tag to the name of one of its closers.
  Body body_until(const Token& tag, Tags closers) {
    const Nesting nesting(*this);
    skip(":");
    expect(Token::Kind::BlockEnd);
    const OpenTag outer = std::exchange(open_, {&tag, closers});
    Body body = statements();
    open_ = outer;
    return body;
  }

  Body body_through(const Token& tag, std::string_view closer) {
    Body body = body_until(tag, {closer});
    advance();
    return body;
  }

  Op statement() {
    static constexpr std::pair<std::string_view, Op (Parser::*)(const Token&)> kTags[] = {
        {"set", &Parser::set},
        {"if", &Parser::branch},
        {"for", &Parser::loop},
        {"do", &Parser::effect},
        {"from", &Parser::from_import},
        {"import", &Parser::import},
        {"import_yaml", &Parser::import_data},
        {"import_json", &Parser::import_data},
        {"import_text", &Parser::import_data},
        {"load_yaml", &Parser::load_data},
        {"load_json", &Parser::load_data},
        {"load_text", &Parser::load_data},
        {"macro", &Parser::macro},
        {"call", &Parser::call},
        {"filter", &Parser::filter_block},
        {"include", &Parser::include},
        {"extends", &Parser::extends},
        {"block", &Parser::block},
        {"with", &Parser::with},
        {"autoescape", &Parser::autoescape},
        {"break", &Parser::jump},
        {"continue", &Parser::jump},
        {"print", &Parser::print},
        {"profile", &Parser::profile},
    };
    if (current().kind != Token::Kind::Name) reject("tag name expected");
    for (const auto& [name, parse_tag] : kTags) {
      if (at(name)) return (this->*parse_tag)(advance());
    }
    reject(fmt::format("Encountered unknown tag '{}'.{}", current().text, expectation()));
  }

  void check_target(const Expr& target) const {
    const auto* display = std::get_if<expr::Display>(&target.op);
    if (display && display->kind == Kind::Tuple) {
      for (const Expr& element : target.operands) check_target(element);
    } else if (!std::holds_alternative<expr::Name>(target.op) &&
               !(std::holds_alternative<expr::Attribute>(target.op) &&
                 std::holds_alternative<expr::Name>(target.operands[0].op))) {
      unit_.reject(target.offset, "can't assign to anything but a name, a tuple of names or a namespace's attribute");
    }
  }

  Expr target() {
    const auto element = [&] {
      Expr name = primary();
      if (!skip(".")) return name;
      const uint32_t offset = current().offset;
      return node(offset, expr::Attribute{expect_name()}, std::move(name));
    };
    Expr result = element();
    if (at(",")) result = node(current().offset, expr::Display{Kind::Tuple}, std::move(result));
    while (skip(",") && !at("in") && !at("=")) result.operands.push_back(element());
    check_target(result);
    return result;
  }

  Expr name_target() {
    const uint32_t offset = current().offset;
    return node(offset, expr::Name{expect_name()});
  }

  // Reads `name | name(...)` and the body after it, which is the first filter's subject.
  Expr filtered_body(const Token& tag, std::string_view closer, bool has_filter) {
    auto suite = std::make_unique<Suite>();
    Body& body = suite->body;
    Expr result = node(tag.offset, expr::Capture{std::move(suite)});
    for (Nesting nesting(*this); has_filter; has_filter = skip("|"), nesting.deepen()) {
      result = filter(std::move(result));
    }
    body = body_through(tag, closer);
    return result;
  }

  Op set(const Token& tag) {
    Expr assigned = target();
    return boxed(stmt::Assign{std::move(assigned), skip("=") ? tuple() : filtered_body(tag, "endset", skip("|"))});
  }

  Op filter_block(const Token& tag) { return stmt::Output{filtered_body(tag, "endfilter", true), false}; }
  Op effect(const Token& /*tag*/) { return stmt::Do{tuple()}; }
  Op jump(const Token& tag) { return stmt::Jump{tag.text == "break"}; }
  Op extends(const Token& /*tag*/) { return stmt::Extends{expression()}; }

  Op print(const Token& tag) {
    Expr all = node(tag.offset, expr::Concat{}, expression());
    while (skip(",")) all.operands.push_back(expression());
    return stmt::Output{std::move(all)};
  }

  Op branch(const Token& tag) {
    stmt::If result;
    do {
      result.branches.push_back({tuple(&Parser::disjunction), body_until(tag, {"elif", "else", "endif"})});
    } while (skip("elif"));
    if (skip("else")) result.otherwise = body_until(tag, {"endif"});
    advance();
    return result;
  }

  // Nodes cannot be copied, so one that is needed twice is parsed twice.
  Expr parse_again(const Token* start, Expr (Parser::*rule)()) {
    const Token* resume = std::exchange(cursor_, start);
    Expr copy = (this->*rule)();
    cursor_ = resume;
    return copy;
  }

  Op loop(const Token& tag) {
    const Token* start = cursor_;
    Expr assigned = target();
    expect("in");
    stmt::For result{std::move(assigned), tuple(&Parser::disjunction)};
    if (skip("if")) result.guard = {parse_again(start, &Parser::target), expression()};
    result.is_recursive = skip("recursive");
    result.each.body = body_until(tag, {"endfor", "else"});
    if (advance().text == "else") result.otherwise.body = body_through(tag, "endfor");
    return boxed(std::move(result));
  }

  Op with(const Token& tag) {
    stmt::With result;
    while (current().kind != Token::Kind::BlockEnd) {
      if (!result.bindings.empty()) expect(",");
      Expr assigned = target();
      expect("=");
      result.bindings.push_back({std::move(assigned), expression()});
    }
    result.suite.body = body_through(tag, "endwith");
    return boxed(std::move(result));
  }

  Op autoescape(const Token& tag) {
    return boxed(stmt::With{.autoescape = expression(), .suite = {.body = body_through(tag, "endautoescape")}});
  }

  Op profile(const Token& tag) {
    expect("as");
    return stmt::Profile{expression(), "profile block", body_through(tag, "endprofile")};
  }

  void signature(Function& function) {
    expect("(");
    while (!at(")")) {
      if (std::ranges::count(function.parameters, Value(current().text)) != 0) {
        reject(fmt::format("duplicate argument '{}' in function definition", current().text));
      }
      function.parameters.push_back(expect_name());
      if (skip("=")) {
        function.defaults.push_back(expression());
      } else if (!function.defaults.empty()) {
        reject("non-default argument follows default argument");
      }
      if (!at(")")) expect(",");
    }
    advance();
  }

  Op macro(const Token& tag) {
    auto function = std::make_unique<Function>(Function{.name = current().text, .offset = tag.offset});
    Expr name = name_target();
    signature(*function);
    function->suite.body = body_through(tag, "endmacro");
    return boxed(stmt::Assign{std::move(name), node(tag.offset, expr::Macro{std::move(function)})});
  }

  Op call(const Token& tag) {
    auto caller = std::make_unique<Function>(Function{.name = "caller", .offset = tag.offset});
    if (at("(")) signature(*caller);
    Expr callee = expression();
    auto* invoke = std::get_if<expr::Invoke>(&callee.op);
    if (!invoke) unit_.reject(callee.offset, "expected call");
    caller->suite.body = body_through(tag, "endcall");
    invoke->keywords.names.push_back(caller->name);
    callee.operands.push_back(node(tag.offset, expr::Macro{std::move(caller)}));
    return stmt::Output{std::move(callee), false};
  }

  Op block(const Token& tag) {
    stmt::Block result{.function = {.name = expect_name(), .offset = tag.offset, .parameters = {"super"}}};
    result.is_scoped = skip("scoped");
    result.is_required = skip("required");
    if (at("-")) reject("Block names may not contain hyphens, use an underscore instead.");
    result.function.suite.body = body_through(tag, "endblock");
    skip(result.function.name.as_str());
    const auto is_blank = [](const Stmt& statement) {
      const auto* data = std::get_if<stmt::Data>(&statement.op);
      return data && trim(data->text).empty();
    };
    if (result.is_required && !std::ranges::all_of(result.function.suite.body, is_blank)) {
      unit_.reject(tag.offset, "Required blocks can only contain comments or whitespace");
    }
    return boxed(std::move(result));
  }

  bool at_context() const { return (at("with") || at("without")) && at("context", 1); }

  bool with_context(bool usual) {
    if (!at_context()) return usual;
    const bool is_with = advance().text == "with";
    advance();
    return is_with;
  }

  Op include(const Token& /*tag*/) {
    stmt::Include result{expression()};
    result.ignore_missing = skip("ignore");
    if (result.ignore_missing) expect("missing");
    result.with_context = with_context(true);
    return result;
  }

  stmt::Assign import_as(const Token& tag) {
    Expr name = expression();
    expect("as");
    return {name_target(), node(tag.offset, expr::Import{with_context(false)}, std::move(name)), false};
  }

  Op import(const Token& tag) { return boxed(import_as(tag)); }

  Op import_data(const Token& tag) {
    const Token* start = cursor_;
    stmt::Assign assign = import_as(tag);
    const expr::Apply load{.name = replace_all(tag.text, "import", "load")};
    assign.value = node(tag.offset, load, std::move(assign.value));
    assign.is_exported = true;
    stmt::Profile timed{parse_again(start, &Parser::expression), tag.text};
    timed.body.push_back({tag.offset, boxed(std::move(assign))});
    return timed;
  }

  Op load_data(const Token& tag) {
    expect("as");
    Expr assigned = target();
    auto suite = std::make_unique<Suite>(Suite{.body = body_through(tag, "endload")});
    Expr text = node(tag.offset, expr::Capture{std::move(suite), true});
    return boxed(stmt::Assign{std::move(assigned), node(tag.offset, expr::Apply{.name = tag.text}, std::move(text))});
  }

  Op from_import(const Token& tag) {
    stmt::FromImport result{node(tag.offset, expr::Import{}, expression())};
    expect("import");
    do {
      if (at_context()) break;
      if (current().text.starts_with('_')) reject("names starting with an underline can not be imported");
      const Value name = current().text;
      Expr assigned = name_target();
      result.names.push_back({name, skip("as") ? name_target() : std::move(assigned)});
    } while (skip(","));
    result.module.op = expr::Import{with_context(false)};
    return result;
  }

  OpenTag open_{};
};

}  // namespace

Body parse(const Template& unit, const Header& header) { return Parser(unit, header).run(); }

Template::Template(SourceRef text, Syntax options, const Header& header)
    : source(std::move(text)), syntax(std::move(options)) {
  if (source->text.size() > UINT32_MAX) fail(Fault::Overflow, "{} is larger than 4 GiB", source->path);
  if (const size_t bad = utf8::find_invalid(source->text); bad != std::string_view::npos) {
    reject(bad, fmt::format("'utf-8' codec can't decode byte {:#04x}", static_cast<uint8_t>(source->text[bad])));
  }
  root.suite.body = parse(*this, header);
  resolve(*this);
}

void Template::reject(uint32_t offset, std::string message) const {
  throw Error(Error(Fault::TemplateSyntax, std::move(message)).at(SourcePos{source.get(), offset}.locate()));
}

}  // namespace brine::jinja
