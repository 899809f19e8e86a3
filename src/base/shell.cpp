#include "base/shell.h"

#include "base/error.h"

namespace brine::shell {
namespace {

constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";

}  // namespace

std::string quote(std::string_view word) {
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) return std::string(word);
  return "'" + replace_all(word, "'", R"('"'"')") + "'";
}

std::string join(const Strings& words) {
  Strings quoted;
  for (const std::string& word : words) quoted.push_back(quote(word));
  return brine::join(quoted, " ");
}

Strings split(std::string_view text) {
  Strings words;
  bool in_word = false;
  char open_quote = '\0';
  for (size_t i = 0; i < text.size(); ++i) {
    const char next = text[i];
    if (!open_quote && std::string_view(" \t\r\n").contains(next)) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (next == '\\' && open_quote != '\'') {
      if (++i == text.size()) fail(Fault::Value, "No escaped character");
      if (open_quote && text[i] != '"' && text[i] != '\\') words.back() += '\\';
      words.back() += text[i];
    } else if (open_quote ? next == open_quote : next == '\'' || next == '"') {
      open_quote = open_quote ? '\0' : next;
    } else {
      words.back() += next;
    }
  }
  if (open_quote) fail(Fault::Value, "No closing quotation");
  return words;
}

}  // namespace brine::shell
