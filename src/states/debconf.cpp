// The debconf states.
#include <algorithm>

#include "func/registry.h"

namespace brine {
namespace {

struct Answer {
  std::string question, type, value;

  std::string shown() const { return type == "password" ? "(password hidden)" : value; }
};

Answer answer_in(const Value& question, const Value& entry) {
  if (!entry.is_dict() || !entry.as_dict().contains("type") || !entry.as_dict().contains("value"))
    Args::reject("data", fmt::format("'{}' needs a type and a value", question));
  const Value value = entry.as_dict().get("value");
  Answer answer{str(question), str(entry.as_dict().get("type")), str(value)};
  if (answer.type == "boolean")
    answer.value = value.truthy() && ascii_lower(answer.value) != "false" ? "true" : "false";
  return answer;
}

Outcome give_answers(Context& context, const Args& args, const std::vector<Answer>& answers, Outcome outcome) {
  for (const Answer& answer : answers) {
    const bool is_set =
        context.call("debconf.set", {args["name"], answer.question, answer.type, answer.value}).truthy();
    outcome.changes.as_dict().set(answer.question, is_set ? answer.shown() : "Failed to set!");
    if (is_set) continue;
    outcome.result = false;
    outcome.comment = "Some settings failed to be applied.";
  }
  return outcome;
}

Plan plan_set(Context& context, const Args& args) {
  if (!args["data"].is_dict()) return failed("'data' must be a dict of questions").blame("data");
  const Value current = context.call("debconf.show", {args["name"]});
  std::vector<Answer> pending;
  Dict preview;
  std::string unchanged;
  for (const auto& [question, entry] : args["data"].as_dict()) {
    const Answer answer = answer_in(question, entry);
    if (current.truthy() &&
        std::ranges::count(current.as_list(), Value(List{answer.question, answer.type, answer.value}))) {
      unchanged += fmt::format("{}{} ", unchanged.empty() ? "Unchanged answers: " : "", question);
    } else {
      preview.set(question, "New value: " + answer.shown());
      pending.push_back(answer);
    }
  }
  if (pending.empty()) return ok("All specified answers are already set");
  return {would("{}", unchanged).with_changes(preview),
          [&context, &args, pending, unchanged] { return give_answers(context, args, pending, ok("{}", unchanged)); }};
}

Plan plan_set_file(Context& context, const Args& args) {
  if (!args["context"].is_none() && !args["context"].is_dict())
    return failed("Context must be formed as a dict").blame("context");
  if (!args["defaults"].is_none() && !args["defaults"].is_dict())
    return failed("Defaults must be formed as a dict").blame("defaults");
  return {would("Debconf selections would have been set."), [&]() -> Outcome {
            const Dict where{{"saltenv", context.saltenv()}};
            const Value loaded =
                args.flag("template")
                    ? context.call("debconf.set_template",
                                   {args["source"], args["template"], args["context"], args["defaults"]}, where)
                    : context.call("debconf.set_file", {args["source"]}, where);
            if (!loaded.truthy()) return failed("Unable to set debconf selections from file.").blame("source");
            return ok("Debconf selections were set.");
          }};
}

constexpr StateDef kStates[] = {
    {"debconf.set",
     "Answer a package's questions.",
     {{"name", "The package."}, {"data", "For each question, a dict of its `type` and `value`."}},
     plan_set},
    {"debconf.set_file",
     "Load answers from a file, on every run.",
     {{"name", "Any text."},
      {"source", "The path or URL of a file in the format of debconf-set-selections."},
      {"template=None", "The engine to render it with."},
      {"context=None", "Variables for the template."},
      {"defaults=None", "Variables that `context` may override."}},
     plan_set_file},
};

}  // namespace

void add_debconf_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
