// Building a command line.
#pragma once

#include "base/shell.h"
#include "func/params.h"
#include "value/order.h"

namespace brine {

inline Strings& operator+=(Strings& words, const Strings& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

inline Strings operator+(Strings words, const Strings& more) { return std::move(words += more); }

// The words if the condition holds, else none.
inline Strings words_if(bool condition, Strings words) { return condition ? std::move(words) : Strings(); }

// The option followed by the argument's text, or nothing if the argument is not set.
inline Strings option_from(const Args& args, std::string_view parameter, std::string option) {
  return args.flag(parameter) ? Strings{std::move(option), args.text(parameter)} : Strings();
}

// Options that a user passes through: a list of words, or text that is split as a shell would.
inline Strings words_in(const Value& options) {
  return options.is_str() ? shell::split(options.as_str()) : to_strings(options);
}

// For a program that has no `--`: rejects a word that it would take for an option.
inline std::string operand(std::string_view parameter, std::string_view word) {
  if (word.starts_with('-')) Args::reject(parameter, fmt::format("'{}' must not start with a dash", parameter));
  return std::string(word);
}

inline Strings operands(std::string_view parameter, Strings words) {
  for (const std::string& word : words) operand(parameter, word);
  return words;
}

// The argument as an operand, or nothing if it is None or empty.
inline Strings operand_from(const Args& args, std::string_view parameter) {
  const std::string word = args.optional_text(parameter).value_or("");
  return word.empty() ? Strings() : Strings{operand(parameter, word)};
}

}  // namespace brine
