// Cuts a template into tokens, and applies whitespace control.
#pragma once

#include "jinja/syntax.h"

namespace brine::jinja {

struct Token {
  enum class Kind : uint8_t {
    Data,
    VariableBegin,
    VariableEnd,
    BlockBegin,
    BlockEnd,
    Name,
    Operator,
    String,
    Integer,
    Float,
    End,
    Invalid,
  };

  bool is_word() const { return kind == Kind::Name || kind == Kind::Operator; }

  Kind kind;
  uint32_t offset;
  std::string_view text;  // In the source or, for a line end that is rewritten, in the Syntax.
};

struct Tokens {
  std::vector<Token> all;  // The last is End or Invalid.
  // What is wrong at an Invalid token. The parser reports it on getting there, as an earlier fault may be the cause.
  std::string problem;
};

// Leaves the header out.
Tokens tokenize(std::string_view source, const Syntax& syntax, const Header& header);

// The text of a String token.
std::string unquote(std::string_view literal, const Syntax& syntax);

}  // namespace brine::jinja
