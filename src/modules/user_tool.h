// Running git, pip and their like, which act for a user and depend on that user's home and login environment.
#pragma once

#include <map>

#include "base/strings.h"
#include "func/context.h"
#include "modules/answers.h"

namespace brine {

struct ToolOutput {
  int64_t status = 0;
  std::string out, err;
  Value record;  // As cmd.run_all gives it.

  bool ok() const { return status == 0; }
};

// Through cmd.run_all and without a shell. `options` are that function's keywords, such as runas, cwd and env.
inline ToolOutput run_user_tool(Context& context, const Strings& argv, Dict options) {
  options.set("python_shell", false);
  const Value record = context.call("cmd.run_all", {Value::list_of(argv)}, std::move(options));
  const Dict& fields = record.as_dict();
  return {fields.at("retcode").as_int(), str(fields.at("stdout")), str(fields.at("stderr")), record};
}

// The same for a question, such as what is installed. An answer is reused until something changes the machine.
inline ToolOutput ask_user_tool(Context& context, const Strings& argv, Dict options) {
  struct Answers {
    std::map<std::string, ToolOutput> by_question;
  };
  auto& answers = until_a_change<Answers>(context);
  const std::string question = repr(List{Value::list_of(argv), options});
  if (const auto known = answers.by_question.find(question); known != answers.by_question.end()) return known->second;
  ToolOutput answer = run_user_tool(context, argv, std::move(options));
  if (answer.ok()) answers.by_question.emplace(question, answer);
  return answer;
}

// The same for a command that makes such answers stale.
inline ToolOutput change_with_user_tool(Context& context, const Strings& argv, Dict options) {
  ToolOutput done = run_user_tool(context, argv, std::move(options));
  ++context.changes_made();
  return done;
}

}  // namespace brine
