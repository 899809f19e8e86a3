// Without a master, the mine holds this minion's own data and no other's.
#include "func/registry.h"
#include "modules/arguments.h"
#include "sls/top.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr std::string_view kStoreKey = "mine_cache";

Dict stored(Context& context) {
  const Value mine = context.call("data.get", {kStoreKey});
  return mine.is_dict() ? mine.as_dict() : Dict();
}

Value store(Context& context, const Dict& mine) { return context.call("data.update", {kStoreKey, mine}); }

Value compute(Context& context, const Value& name, CallArgs call) {
  const Value function = call.keywords.take("mine_function").value_or(name);
  for (const std::string_view access : {"allow_tgt", "allow_tgt_type"}) call.keywords.erase(access);
  return context.call(Plugin::Module, str(function), std::move(call));
}

Value update(Context& context, const Args& args) {
  const Value wanted =
      args.flag("mine_functions") ? args["mine_functions"] : context.call("config.merge", {"mine_functions"});
  if (!wanted.truthy()) return {};
  Dict mine = args.flag("clear") ? Dict() : stored(context);
  for (const auto& [name, definition] :
       wanted.is_dict() ? wanted.as_dict() : repack_dictlist(wanted, "mine_functions")) {
    mine.set(name, compute(context, name, call_from_list(definition)));
  }
  return store(context, mine);
}

Value send(Context& context, const Args& args) {
  Dict mine = stored(context);
  mine.set(args["name"], compute(context, args["name"], {args.rest(), args.extra()}));
  return store(context, mine);
}

Value get(Context& context, const Args& args) {
  Dict found;
  if (args.flag("exclude_minion") || !target::matches(minion_of(context), args.text("tgt_type"), args["tgt"]))
    return found;
  const Strings names = comma_list(args["fun"]);
  const Dict mine = stored(context);
  for (const std::string& name : names) {
    if (!mine.contains(name)) continue;
    // Salt wraps data that only some minions may read.
    const Value data = mine.at(name);
    const bool is_wrapped = data.is_dict() && data.as_dict().contains("__saltmine_acl__");
    found.set(name, Dict{{context.option("id"), is_wrapped ? data.as_dict().get("__data__") : data}});
  }
  return args["fun"].is_list() || names.size() != 1 ? found : found.get(names.front(), Dict());
}

Value remove(Context& context, const Args& args) {
  Dict mine = stored(context);
  mine.erase(args["fun"]);
  return store(context, mine);
}

constexpr FunctionDef kFunctions[] = {
    {"mine.get",
     "What the targets have put in the mine, by minion. Without a master, only this minion can match.",
     {{"tgt", "The targets."},
      {"fun", "The name of the data, or several."},
      {"tgt_type='glob'", "The matcher."},
      {"exclude_minion=False", "Leave this minion out."}},
     get},
    {"mine.update",
     "Run the mine functions, and store what they return.",
     {{"clear=False", "Drop everything else."}, {"mine_functions=None", "Run these instead of the configured ones."}},
     update},
    {"mine.send",
     "Run one function, and store what it returns.",
     {{"name", "The function, or another name for the data."},
      {"*args", "The function's arguments."},
      {"**kwargs", "Its keywords, and `mine_function` if `name` is not the function."}},
     send},
    {"mine.delete", "Drop one entry.", {{"fun", "Its name."}}, remove},
    {"mine.flush", "Drop all entries.", {}, [](Context& context, const Args&) { return store(context, {}); }},
};

}  // namespace

void add_mine_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
