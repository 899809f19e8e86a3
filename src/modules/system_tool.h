// What the modules that wrap a system program have in common: checking its arguments and reading its output.
#pragma once

#include "modules/tool.h"
#include "modules/words.h"

namespace brine {

// A string as the argument of a template, which lets one function serve many records.
template <size_t kSize>
struct FixedText {
  consteval FixedText(const char (&text)[kSize]) { std::char_traits<char>::copy(letters, text, kSize); }
  std::string str() const { return letters; }
  char letters[kSize];
};

// For a record's `unavailable`.
template <FixedText kProgram>
std::optional<std::string> needs(Context&) {
  if (host::which(kProgram.letters)) return std::nullopt;
  return kProgram.str() + " is not installed";
}

// Text for a command line. Rejects what is empty, has several lines, or would be taken for an option.
std::string checked_operand(std::string_view parameter, std::string_view text);
inline std::string operand(const Args& args, std::string_view parameter) {
  return checked_operand(parameter, args.text(parameter));
}
// The argument, which must be one of the words in `choices`.
std::string choice(const Args& args, std::string_view parameter, std::string_view choices);
// For a function that declares every keyword that it takes.
void reject_other_keywords(const Args& args);

bool is_among(std::string_view word, std::string_view words);

// These return what the program printed. If it fails, so do they, with Fault::Command and its complaint.
std::string read_tool(Strings argv);
std::string change_with_tool(Context& context, Strings argv);
// As read_tool, but the program is only asked again once something may have changed the machine.
std::string read_tool_once(Context& context, const Strings& argv);
// Its standard error or, if that is empty, its output.
std::string complaint(const host::Finished& done);
// What cmd.run_all would return.
Dict as_run_all(const host::Finished& done);

Value lines_in(std::string_view text);
// Pairs the names with the fields, as far as both go.
Dict named_fields(const Views& names, const Views& fields);

}  // namespace brine
