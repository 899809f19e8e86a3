// PillarStack: YAML files, each a template that sees what the ones before it set, merged by the strategy that it names.
#include <algorithm>

#include "codec/yaml.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "host/source_file.h"
#include "jinja/jinja.h"
#include "plugins/pillar/parameters.h"
#include "roots/local_roots.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

// A mapping names its strategy under the key "__", and a list in a first item that has that key.
std::string take_strategy(const Value& value) {
  std::optional<Value> named = value.is_dict() ? value.as_dict().take("__") : std::nullopt;
  if (value.is_list() && value.truthy() && value.as_list()[0].is_dict() &&
      value.as_list()[0].as_dict().contains("__")) {
    named = value.as_list()[0].as_dict().at("__");
    value.as_list().erase(value.as_list().begin());
  }
  std::string strategy = str(named.value_or("merge-last"));
  if (strategy != "merge-last" && strategy != "merge-first" && strategy != "overwrite" && strategy != "remove") {
    fail(Fault::Command, "Unknown strategy \"{}\": use merge-last, merge-first, overwrite or remove", strategy);
  }
  return strategy;
}

Value without_strategies(const Value& value) {
  take_strategy(value);
  if (value.is_dict()) std::ranges::for_each(value.as_dict(), without_strategies, &Dict::Entry::value);
  return value;
}

Value stacked(const Value& below, const Value& above) {
  if (below.kind() != above.kind() || !(above.is_dict() || above.is_list())) return without_strategies(above);
  const std::string strategy = take_strategy(above);
  if (strategy == "overwrite") return without_strategies(above);
  if (above.is_list()) {
    List items = below.as_list();
    if (strategy == "remove")
      std::erase_if(items, [&](const Value& item) { return std::ranges::count(above.as_list(), item) > 0; });
    if (strategy != "remove")
      items.insert(strategy == "merge-first" ? items.begin() : items.end(), above.as_list().begin(),
                   above.as_list().end());
    return items;
  }
  Dict& entries = below.as_dict();
  for (const auto& [key, value] : above.as_dict()) {
    if (strategy == "remove") {
      entries.erase(key);
    } else if (strategy == "merge-first" && entries.contains(key)) {
      entries.set(key, stacked(without_strategies(value), entries.at(key)));
    } else {
      entries.set(key, stacked(entries.get(key), value));
    }
  }
  return below;
}

class Traverse : public Object {
 public:
  std::string_view type_name() const override { return "function"; }
  Value call(CallArgs call) override {
    static constexpr Param kParams[] = {{"data", ""}, {"key", ""}, {"default=None", ""}, {"delimiter=':'", ""}};
    const Signature signature("traverse", kParams);
    const Args args = signature.bind(std::move(call));
    return traverse(args["data"], args["key"], args.text("delimiter")).value_or(args["default"]);
  }
};

// Its templates are plain Jinja: an undefined variable is empty, and imports start at the config file's folder.
Value apply_config(const Context& caller, const Args& args, const std::string& config, Value stack) {
  const std::string folder = path::dirname(config);
  Context context = caller;
  context.opts = Dict(caller.opts.as_dict());
  context.opts.as_dict().update(
      {{"allow_undefined", true}, {"jinja_env", Dict()}, {"file_roots", Dict{{"base", List{folder}}}}});
  context.files = std::make_shared<LocalRoots>(context.opts.as_dict(), "file_roots");
  const auto render = [&](const std::string& path) {
    return jinja::render(
        context, {.source = host::read_source(path, path.substr(folder.size() + 1)),
                  .variables = {{"stack", stack},
                                {"pillar", args["pillar"]},
                                {"minion_id", args["minion_id"]},
                                {"pillarenv", caller.option("pillarenv")},
                                {"ymlpath", path},
                                {"__opts__", caller.opts},
                                {"__grains__", caller.grains},
                                {"__stack__", Dict{{"traverse", Value::make<Traverse>()}, {"cfg_path", config}}}},
                  .saltenv = "base"});
  };
  const Rendered listing = render(config);
  const bool is_yaml = trim_left(listing.text).starts_with("- ") || contains(listing.text, "\n- ") ||
                       trim_left(listing.text).starts_with('[');
  for (const std::string& pattern :
       to_strings(is_yaml ? yaml::load(listing) : Value::list_of(split_lines(listing.text)))) {
    for (const std::string& path :
         trim(pattern).empty() ? Strings() : host::glob(fmt::format("{}/{}", folder, trim(pattern)))) {
      if (const Value data = yaml::load(render(path)); data.is_dict()) stack = stacked(stack, data);
    }
  }
  return stack;
}

// A keyword such as "grains:role" maps the values of that grain to config files.
Strings config_files(const Context& context, const Args& args) {
  const std::string pillarenv =
      context.option("pillarenv").truthy() ? str(context.option("pillarenv")) : context.saltenv();
  const Dict sources{{"pillar", args["pillar"]}, {"grains", context.grains}, {"opts", context.opts}};
  Strings files = to_strings(args.rest());
  for (const auto& [selector, table] : args.extra()) {
    const auto [source, key, has_key] = partition(selector.as_str(), ":");
    if (!sources.contains(source))
      fail(Fault::Command, "Unknown traverse option \"{}\": use pillar, grains or opts", source);
    const Value value = traverse(sources.at(source), key);
    for (const std::string& file :
         to_strings(table.as_dict().get(value, value == pillarenv ? table.as_dict().get("__env__") : Value()))) {
      files.push_back(replace_all(file, "__env__", pillarenv));
    }
  }
  return files;
}

Value stack(Context& context, const Args& args) {
  Value data = Dict();
  for (const std::string& config : config_files(context, args)) {
    if (host::is_file(config)) data = apply_config(context, args, path::absolute(config), data);
  }
  return data;
}

constexpr FunctionDef kPillars[] = {
    {"stack.ext_pillar",
     "The YAML files that PillarStack's config files list, merged.",
     {kMinionId,
      kPillarSoFar,
      {"*args", "Config files."},
      {"**kwargs", "Config files by the value of a pillar key, grain or option."}},
     stack},
};

}  // namespace

void add_stack_source(Registry& registry) { registry.add(kPillars, Plugin::Pillar); }

}  // namespace brine
