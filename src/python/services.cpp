#include "python/services.h"

#include <algorithm>

#include "base/log.h"
#include "func/registry.h"
#include "host/umask.h"
#include "python/site_modules.h"
#include "value/order.h"

namespace brine::python {
namespace {

Value data_named(Context& context, const Value& name) {
  if (name == "opts") return context.opts;
  if (name == "grains") return context.grains;
  if (name == "pillar") return context.pillar;
  if (!context.state) return name == "lowstate" ? Value(List()) : Value(Dict());
  return name == "lowstate" ? Value(context.state->all_chunks())
         : name == "low"    ? context.state->low()
                            : context.state->results();
}

// A list of the one value, or of none.
Value get(Context& context, const List& arguments) {
  const Value data = data_named(context, arguments.at(0));
  const Value* found = data.as_dict().find(arguments.at(1));
  return found ? List(1, *found) : List();
}

Value set(Context& context, const List& arguments) {
  const Value data = data_named(context, arguments.at(0));
  arguments.size() > 2 ? data.as_dict().set(arguments.at(1), arguments.at(2)) : data.as_dict().erase(arguments.at(1));
  return {};
}

// A native module has no function "mod_watch". Its handlers belong to the states, one of which `sfun` names.
Value call_state(Context& context, std::string_view name, const CallArgs& call, bool pass_over_site) {
  const auto find = [&](std::string_view function) {
    const Registered<StateDef>* native = pass_over_site ? built_in_state(context, function) : nullptr;
    return native ? native : context.registry.state(context, function);
  };
  const Partition parts = partition(name, ".");
  const bool is_handler = parts.after == "mod_watch";
  const Registered<StateDef>* state =
      find(is_handler ? fmt::format("{}.{}", parts.before, call.keywords.get("sfun")) : name);
  if (state && is_handler && !state->def.on_watch) state = nullptr;
  if (!state || state->unavailable(context))
    fail(Fault::Key, "{}", context.registry.describe_missing(context, Plugin::State, name));
  Dict keywords = call.keywords;
  for (size_t i = 0; i < call.positional.size(); ++i) {
    if (i >= state->signature().named().size()) fail(Fault::Type, "{}() was given too many positional arguments", name);
    keywords.set(state->signature().named()[i].name, call.positional[i]);
  }
  const Args args = state->signature().bind_by_name(keywords);
  Outcome outcome;
  try {
    const Plan plan = (is_handler ? state->def.on_watch : state->def.plan)(context, args);
    outcome = context.option("test").truthy() ? plan.preview() : plan.apply();
  } catch (const Error& error) {
    if (error.fault() != Fault::Invocation) throw;
    outcome = failed("{}", error.describe());
  }
  ++context.changes_made();
  Dict result{{"name", keywords.get("name")},
              {"changes", outcome.changes},
              {"result", outcome.result},
              {"comment", outcome.comment}};
  result.update(outcome.extra);
  return result;
}

// Takes the kind, the name, the arguments, the keywords, whether to pass over the site's own code, and the umask.
// Returns the result, the arguments if it changed them, and the retcode.
Value call(Context& context, const List& arguments) {
  const Plugin kind = plugin_named(arguments.at(0));
  const std::string_view name = arguments.at(1).as_str();
  const Value given = Value::tuple({arguments.at(2), arguments.at(3)});
  const Value before = deep_copy(given);
  CallArgs args{arguments.at(2).as_list(), arguments.at(3).as_dict()};
  const Registered<FunctionDef>* native = arguments.at(4).truthy() ? context.registry.built_in(name, kind) : nullptr;
  const host::UmaskScope mask(static_cast<mode_t>(arguments.at(5).as_int()));
  const int outer_retcode = std::exchange(context.retcode(), 0);
  const Value result = native                  ? native->def.run(context, native->signature().bind(std::move(args)))
                       : kind == Plugin::State ? call_state(context, name, args, arguments.at(4).truthy())
                                               : context.call(kind, name, std::move(args));
  return Value::tuple({result, given == before ? Value() : given, std::exchange(context.retcode(), outer_retcode)});
}

// Takes the kind, a module or "", and whether to count what cannot be used on this machine.
Value names(Context& context, const List& arguments) {
  return Value::list_of(context.registry.names(context, plugin_named(arguments.at(0)), arguments.at(1).as_str(),
                                               arguments.at(2).truthy()));
}

// Takes the environment and a salt:// URL. Returns the path on disk and the text, or None.
Value read_source(Context& context, const List& arguments) {
  const std::optional<SaltUrl> url = SaltUrl::parse(arguments.at(1).as_str(), arguments.at(0).as_str());
  const SourceRef source = url ? context.files->read(url->saltenv, url->path) : nullptr;
  return source ? Value::tuple({source->path, source->text}) : Value();
}

// Takes the pipe of renderers, the text, its path, the variables and the environment.
Value render(Context& context, const List& arguments) {
  const Dict& variables = arguments.at(3).as_dict();
  const SourceRef source = make_source(str(arguments.at(2)), str(arguments.at(1)), str(variables.get("tplfile", "")));
  return context.renderer.render_data(context, arguments.at(0).as_str(), source, variables, arguments.at(4).as_str());
}

Value write_log(Context& /*context*/, const List& arguments) {
  const log::Level level = log::parse_level(str(arguments.at(0))).value_or(log::Level::Error);
  if (log::enabled(level)) log::write(level, str(arguments.at(1)));
  return {};
}

Value lowest_log_level(Context& /*context*/, const List& arguments) {
  for (const Value& name : arguments) {
    if (log::enabled(*log::parse_level(name.as_str()))) return name;
  }
  return {};
}

struct Service {
  std::string_view operation;
  Value (*run)(Context&, const List&);
};

constexpr Service kServices[] = {
    {"call", call},
    {"get", get},
    {"set", set},
    {"all", [](Context& context, const List& arguments) { return data_named(context, arguments.at(0)); }},
    {"names", names},
    {"why_missing",
     [](Context& context, const List& arguments) {
       return Value(context.registry.describe_missing(context, plugin_named(arguments.at(0)), str(arguments.at(1))));
     }},
    {"read_source", read_source},
    {"render", render},
    {"log", write_log},
    {"lowest_log_level", lowest_log_level},
};

}  // namespace

Plugin plugin_named(const Value& folder) {
  const auto* found = std::ranges::find(kPlugins, folder.as_str(), &PluginNames::folder);
  if (found == kPlugins.end()) fail(Fault::Value, "Brine has no modules of the kind '{}'", folder);
  return found->kind;
}

Value serve(Context& context, std::string_view operation, const List& arguments) {
  const auto* service = std::ranges::find(kServices, operation, &Service::operation);
  if (service == std::end(kServices))
    fail(Fault::Value, "Python asked for '{}', which Brine does not offer", operation);
  return service->run(context, arguments);
}

}  // namespace brine::python
