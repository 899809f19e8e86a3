#include "target/match.h"

#include "func/registry.h"
#include "sls/top.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

bool matches(Context& context, const Args& args, std::string_view type, const Value& expression) {
  target::Minion minion = minion_of(context);
  if (args.given("minion_id") && args.flag("minion_id")) minion.id = args.text("minion_id");
  return target::matches(minion, type, expression, args.given("delimiter") ? args.text("delimiter") : ":");
}

Value choose(Context& context, const Args& args, const Dict& table, const Value& fallback) {
  for (const auto& [expression, chosen] : table) {
    if (expression.is_bool() ? expression.is_false() : !matches(context, args, args.text("tgt_type"), expression))
      continue;
    if (!args.flag("merge")) return chosen;
    if (!args["merge"].is_dict()) Args::reject("merge", "filter_by merge argument must be a dictionary.");
    if (chosen.is_none()) return args["merge"];
    update_nested(chosen.as_dict(), deep_copy(args["merge"]).as_dict(), args.flag("merge_lists"));
    return chosen;
  }
  return fallback;
}

Value filter_by(Context& context, const Args& args) {
  return choose(context, args, args["lookup"].as_dict(), args["lookup"].as_dict().get(args["default"]));
}

Value ifelse(Context& context, const Args& args) {
  const List& words = args.rest();
  if (words.size() % 2 == 0) fail(Fault::Invocation, "The ifelse function must have an odd number of arguments!");
  Dict table;
  for (size_t i = 0; i + 1 < words.size(); i += 2) table.ensure(words[i], words[i + 1]);
  return choose(context, args, table, words.back());
}

Value search_by(Context& context, const Args& args) {
  List names;
  for (const auto& [name, expressions] : args["lookup"].as_dict()) {
    for (const Value& expression : listify(expressions)) {
      if (matches(context, args, args.text("tgt_type"), expression)) names.push_back(name);
    }
  }
  return names.empty() ? Value() : names;
}

constexpr Param kTarget = {"tgt", "The expression."};
constexpr Param kMinion = {"minion_id=None", "Match this id instead of the minion's."};
constexpr Param kDelimiter = {"delimiter=':'", "What separates the parts of the key."};
constexpr Param kType = {"tgt_type='compound'", "The matcher."};
constexpr Param kChoiceParams[] = {kType,
                                   kMinion,
                                   {"merge=None", "A mapping to merge over the choice."},
                                   {"merge_lists=False", "In that merge, join lists."}};

constexpr FunctionDef kFunctions[] = {
    {"match.glob",
     "Whether the minion id matches a glob.",
     {kTarget, kMinion},
     [](Context& context, const Args& args) { return Value(matches(context, args, "glob", args["tgt"])); }},
    {"match.pcre",
     "Whether the minion id matches a regular expression.",
     {kTarget, kMinion},
     [](Context& context, const Args& args) { return Value(matches(context, args, "pcre", args["tgt"])); }},
    {"match.list",
     "Whether the minion id is in a list.",
     {kTarget, kMinion},
     [](Context& context, const Args& args) { return Value(matches(context, args, "list", args["tgt"])); }},
    {"match.compound",
     "Whether the minion matches a compound expression.",
     {kTarget, kMinion},
     [](Context& context, const Args& args) { return Value(matches(context, args, "compound", args["tgt"])); }},
    {"match.ipcidr",
     "Whether the minion has an address in a subnet.",
     {kTarget},
     [](Context& context, const Args& args) { return Value(matches(context, args, "ipcidr", args["tgt"])); }},
    {"match.grain",
     "Whether a grain matches a glob.",
     {kTarget, kDelimiter},
     [](Context& context, const Args& args) { return Value(matches(context, args, "grain", args["tgt"])); }},
    {"match.grain_pcre",
     "Whether a grain matches a regular expression.",
     {kTarget, kDelimiter},
     [](Context& context, const Args& args) { return Value(matches(context, args, "grain_pcre", args["tgt"])); }},
    {"match.pillar",
     "Whether a pillar value matches a glob.",
     {kTarget, kDelimiter},
     [](Context& context, const Args& args) { return Value(matches(context, args, "pillar", args["tgt"])); }},
    {"match.pillar_pcre",
     "Whether a pillar value matches a regular expression.",
     {kTarget, kDelimiter},
     [](Context& context, const Args& args) { return Value(matches(context, args, "pillar_pcre", args["tgt"])); }},
    {"match.data",
     "Whether a value of the data module matches a glob.",
     {kTarget},
     [](Context& context, const Args& args) {
       Context stored = context;
       stored.grains = context.call("data.load");
       return Value(matches(stored, args, "grain", args["tgt"]));
     }},
    {"match.filter_by",
     "The first entry of a table whose key targets the minion.",
     {{"lookup", "The table."},
      kChoiceParams[0],
      kChoiceParams[1],
      kChoiceParams[2],
      kChoiceParams[3],
      {"default='default'", "The entry to take if none does."}},
     filter_by},
    {"match.ifelse",
     "The value after the first expression that targets the minion.",
     {{"*args", "Expressions and values in turn, then the value to fall back on."}},
     ifelse,
     kChoiceParams},
    {"match.search_by",
     "The keys of a table whose expressions target the minion.",
     {{"lookup", "Lists of expressions by key."}, kType, kMinion},
     search_by},
};

}  // namespace

void add_match_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
