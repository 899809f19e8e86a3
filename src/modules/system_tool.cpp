#include "modules/system_tool.h"

#include <algorithm>

#include "modules/answers.h"
#include "modules/arguments.h"
#include "modules/one_line.h"

namespace brine {
namespace {

std::string output_of(const std::string& program, host::Finished done) {
  if (done.status != 0) fail(Fault::Command, "{} failed: {}", program, complaint(done));
  return std::move(done.out);
}

}  // namespace

std::string checked_operand(std::string_view parameter, std::string_view text) {
  if (text.empty()) Args::reject(parameter, fmt::format("'{}' must not be empty", parameter));
  return one_line(parameter, operand(parameter, text));
}

std::string choice(const Args& args, std::string_view parameter, std::string_view choices) {
  std::string word = args.text(parameter);
  if (!is_among(word, choices)) {
    Args::reject(parameter, fmt::format("Invalid {} '{}'. It must be one of: {}", parameter, word,
                                        join(split_words(choices), ", ")));
  }
  return word;
}

void reject_other_keywords(const Args& args) {
  for (const auto& [name, value] : user_keywords(args.extra())) {
    Args::reject(str(name), fmt::format("Invalid keyword arguments: {}={}", name, value));
  }
}

bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(split_words(words), word) > 0;
}

std::string read_tool(Strings argv) {
  const std::string program = argv[0];
  return output_of(program, ask_tool({std::move(argv)}));
}

std::string change_with_tool(Context& context, Strings argv) {
  const std::string program = argv[0];
  ++context.changes_made();
  return output_of(program, ask_tool({std::move(argv)}));
}

std::string read_tool_once(Context& context, const Strings& argv) {
  return str(remembered(context, Value::list_of(argv), [&] { return Value(read_tool(argv)); }));
}

std::string complaint(const host::Finished& done) { return std::string(trim(done.err.empty() ? done.out : done.err)); }

Dict as_run_all(const host::Finished& done) {
  return {{"pid", done.pid}, {"retcode", done.status}, {"stdout", done.out}, {"stderr", done.err}};
}

Value lines_in(std::string_view text) { return Value::list_of(split_lines(text)); }

Dict named_fields(const Views& names, const Views& fields) {
  Dict named;
  for (size_t i = 0; i < std::min(names.size(), fields.size()); ++i) named.set(names[i], fields[i]);
  return named;
}

}  // namespace brine
