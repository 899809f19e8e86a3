// Describes functions and states from their records.
#include <algorithm>

#include "func/registry.h"
#include "sls/renderers.h"
#include "value/order.h"

namespace brine {
namespace {

// The available functions that any of the patterns name, in order. A pattern is a name, a module or a glob.
Strings chosen_names(Context& context, Plugin kind, const List& patterns, bool with_unavailable = false) {
  Strings names;
  for (const std::string& pattern : patterns.empty() ? Strings{""} : to_strings(patterns)) {
    const std::string_view module = partition(pattern, ".").before;
    const bool is_whole_module = trim_right(pattern, ".") == module && !is_glob(module);
    for (std::string& name : context.registry.names(context, kind, is_glob(module) ? "" : module, with_unavailable)) {
      if (is_whole_module || glob_match(pattern, name)) names.push_back(std::move(name));
    }
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

template <Plugin kKind>
const auto& record_of(Context& context, const std::string& name) {
  if constexpr (kKind == Plugin::State) {
    return *context.registry.state(context, name);
  } else {
    return *context.registry.function(context, name, kKind);
  }
}

template <typename Def>
std::string describe_record(const Def& def) {
  std::string text(def.doc);
  Dict described;
  for (const std::span<const Param> group : {std::span(def.params), def.more_params}) {
    for (const Param& param : group) {
      const std::string_view name = partition(param.spec, "=").before;
      if (described.contains(name) || param.doc.empty()) continue;
      const std::string_view note = param.support == Support::Refused    ? " (not supported)"
                                    : param.support == Support::NoEffect ? " (no effect)"
                                                                         : "";
      text += fmt::format("{}\n{}{}\n    {}", described.empty() ? "\n" : "", param.spec, note, param.doc);
      described.set(name, true);
    }
  }
  return text;
}

template <Plugin kKind>
Value doc(Context& context, const Args& args) {
  Dict docs;
  for (const std::string& name : chosen_names(context, kKind, args.rest(), args.flag("unavailable"))) {
    docs.set(name, describe_record(record_of<kKind>(context, name).def));
  }
  return docs;
}

template <Plugin kKind>
Value list_functions(Context& context, const Args& args) {
  return Value::list_of(chosen_names(context, kKind, args.rest()));
}

template <Plugin kKind>
Value list_modules(Context& context, const Args& args) {
  Dict names;
  for (const std::string& name : chosen_names(context, kKind, args.rest()))
    names.set(partition(name, ".").before, true);
  return sorted(names.keys());
}

template <Plugin kKind>
Value argspec(Context& context, const Args& args) {
  const auto or_none = [](const Value& value) { return value.truthy() ? value : Value(); };
  Dict specs;
  for (const std::string& name : chosen_names(context, kKind, listify(args["module"]))) {
    const Signature& signature = record_of<kKind>(context, name).signature();
    List names;
    List defaults;
    for (const Signature::Named& param : signature.positional()) {
      names.emplace_back(param.name);
      if (param.fallback) defaults.push_back(*param.fallback);
    }
    specs.set(name, Dict{{"args", or_none(names)},
                         {"defaults", or_none(defaults)},
                         {"varargs", or_none(signature.takes_rest())},
                         {"kwargs", or_none(signature.takes_extra())}});
  }
  return specs;
}

Value state_schemas(Context& context, const Args& args) {
  List schemas;
  for (const std::string& name : chosen_names(context, Plugin::State, listify(args["module"]))) {
    Dict properties;
    List required;
    for (const Signature::Named& param : record_of<Plugin::State>(context, name).signature().positional()) {
      Dict property{{"type", "string"}, {"title", param.name}};
      param.fallback ? property.set("default", *param.fallback) : required.push_back(param.name);
      properties.set(param.name, std::move(property));
    }
    schemas.emplace_back(Dict{{"$schema", "http://json-schema.org/draft-04/schema#"},
                              {"title", name},
                              {"type", "object"},
                              {"x-ordering", properties.keys()},
                              {"properties", properties},
                              {"required", required},
                              {"additionalProperties", false}});
  }
  return schemas;
}

Value list_renderers(Context& context, const Args& args) {
  Strings names = Renderers::names(context);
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
    {"sys.doc", "Describe execution functions.", {kPatterns, kUnavailable}, doc<Plugin::Module>},
    {"sys.state_doc", "Describe state functions.", {kPatterns, kUnavailable}, doc<Plugin::State>},
    {"sys.runner_doc", "Describe runners. Only a master has any.", {kPatterns, kUnavailable}, doc<Plugin::Runner>},
    {"sys.list_functions", "List execution functions.", {kPatterns}, list_functions<Plugin::Module>},
    {"sys.list_state_functions", "List state functions.", {kPatterns}, list_functions<Plugin::State>},
    {"sys.list_modules", "List execution modules.", {kPatterns}, list_modules<Plugin::Module>},
    {"sys.list_state_modules", "List state modules.", {kPatterns}, list_modules<Plugin::State>},
    {"sys.returner_doc", "Describe returners.", {kPatterns, kUnavailable}, doc<Plugin::Returner>},
    {"sys.renderer_doc", "Describe the renderers that are modules.", {kPatterns, kUnavailable}, doc<Plugin::Renderer>},
    {"sys.list_runner_functions", "List runners.", {kPatterns}, list_functions<Plugin::Runner>},
    {"sys.list_runners", "List the modules of runners.", {kPatterns}, list_modules<Plugin::Runner>},
    {"sys.list_returner_functions", "List the functions of returners.", {kPatterns}, list_functions<Plugin::Returner>},
    {"sys.list_returners", "List returners.", {kPatterns}, list_modules<Plugin::Returner>},
    {"sys.runner_argspec", "The parameters of runners.", {kPattern}, argspec<Plugin::Runner>},
    {"sys.returner_argspec", "The parameters of the functions of returners.", {kPattern}, argspec<Plugin::Returner>},
    {"sys.state_schema", "A JSON schema for each state function.", {kPattern}, state_schemas},
    {"sys.list_renderers", "List renderers.", {{"*args", "Globs. With none, all."}}, list_renderers},
    {"sys.argspec", "The parameters of execution functions.", {kPattern}, argspec<Plugin::Module>},
    {"sys.state_argspec", "The parameters of state functions.", {kPattern}, argspec<Plugin::State>},
    {"sys.reload_modules",
     "The same as saltutil.refresh_modules.",
     {},
     [](Context& context, const Args&) { return context.call("saltutil.refresh_modules"); }},
};

}  // namespace

void add_sys_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
