// Describes functions and states from their records.
#include <algorithm>

#include "func/registry.h"
#include "sls/renderers.h"
#include "value/order.h"

namespace brine {
namespace {

template <typename Def>
const Registry::Table<Def>& table_of(const Context& context) {
  if constexpr (std::same_as<Def, StateDef>) {
    return context.registry.states();
  } else {
    return context.registry.functions();
  }
}

// The available records that any of the patterns name, in order. A pattern is a name, a module or a glob.
template <typename Def>
std::vector<const Registered<Def>*> chosen(Context& context, const List& patterns, bool with_unavailable = false) {
  const Strings wanted = to_strings(patterns);
  std::vector<const Registered<Def>*> records;
  for (const auto& entry : table_of<Def>(context)) {
    const bool is_wanted = wanted.empty() || std::ranges::any_of(wanted, [&](const std::string& pattern) {
                             return pattern.empty() || glob_match(pattern, entry.first) ||
                                    partition(entry.first, ".").before == trim_right(pattern, ".");
                           });
    if (is_wanted && (with_unavailable || !entry.second.unavailable(context))) records.push_back(&entry.second);
  }
  std::ranges::sort(records, {}, [](const Registered<Def>* record) { return record->def.name; });
  return records;
}

template <typename Def>
std::string describe_record(const Def& def) {
  std::string text(def.doc);
  Dict described;
  for (const std::span<const Param> group : {std::span(def.params), def.more_params}) {
    for (const Param& param : group) {
      const std::string_view name = partition(param.spec, "=").before;
      if (described.contains(name)) continue;
      const std::string_view note = param.support == Support::Refused    ? " (not supported)"
                                    : param.support == Support::NoEffect ? " (no effect)"
                                                                         : "";
      text += fmt::format("{}\n{}{}\n    {}", described.empty() ? "\n" : "", param.spec, note, param.doc);
      described.set(name, true);
    }
  }
  return text;
}

template <typename Def>
Value doc(Context& context, const Args& args) {
  Dict docs;
  for (const Registered<Def>* record : chosen<Def>(context, args.rest(), args.flag("unavailable"))) {
    docs.set(record->def.name, describe_record(record->def));
  }
  return docs;
}

template <typename Def>
Value list_functions(Context& context, const Args& args) {
  List names;
  for (const Registered<Def>* record : chosen<Def>(context, args.rest())) names.emplace_back(record->def.name);
  return names;
}

template <typename Def>
Value list_modules(Context& context, const Args& args) {
  Dict names;
  for (const Registered<Def>* record : chosen<Def>(context, args.rest()))
    names.set(partition(record->def.name, ".").before, true);
  return sorted(names.keys());
}

template <typename Def>
Value argspec(Context& context, const Args& args) {
  const auto or_none = [](const Value& value) { return value.truthy() ? value : Value(); };
  Dict specs;
  for (const Registered<Def>* record : chosen<Def>(context, listify(args["module"]))) {
    List names;
    List defaults;
    for (const Signature::Named& param : record->signature().named()) {
      names.emplace_back(param.name);
      if (param.fallback) defaults.push_back(*param.fallback);
    }
    specs.set(record->def.name, Dict{{"args", or_none(names)},
                                     {"defaults", or_none(defaults)},
                                     {"varargs", or_none(record->signature().takes_rest())},
                                     {"kwargs", or_none(record->signature().takes_extra())}});
  }
  return specs;
}

Value list_renderers(Context& /*context*/, const Args& args) {
  Strings names = Renderers::names();
  std::erase_if(names, [&](const std::string& name) {
    return !args.rest().empty() &&
           std::ranges::none_of(args.rest(), [&](const Value& glob) { return glob_match(str(glob), name); });
  });
  return Value::list_of(names);
}

constexpr Param kPatterns = {"*args", "Names, modules or globs. With none, all."};
constexpr Param kUnavailable = {"unavailable=False", "Also those that cannot be used on this machine."};
constexpr Param kPattern = {"module=''", "A name, a module or a glob."};

constexpr FunctionDef kFunctions[] = {
    {"sys.doc", "Describe execution functions.", {kPatterns, kUnavailable}, doc<FunctionDef>},
    {"sys.state_doc", "Describe state functions.", {kPatterns, kUnavailable}, doc<StateDef>},
    {"sys.list_functions", "List execution functions.", {kPatterns}, list_functions<FunctionDef>},
    {"sys.list_state_functions", "List state functions.", {kPatterns}, list_functions<StateDef>},
    {"sys.list_modules", "List execution modules.", {kPatterns}, list_modules<FunctionDef>},
    {"sys.list_state_modules", "List state modules.", {kPatterns}, list_modules<StateDef>},
    {"sys.list_renderers", "List renderers.", {{"*args", "Globs. With none, all."}}, list_renderers},
    {"sys.argspec", "The parameters of execution functions.", {kPattern}, argspec<FunctionDef>},
    {"sys.state_argspec", "The parameters of state functions.", {kPattern}, argspec<StateDef>},
    {"sys.reload_modules",
     "Nothing to do: whether a function is available is asked at each call.",
     {},
     [](Context&, const Args&) { return Value(true); }},
};

}  // namespace

void add_sys_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
