#include "codec/json.h"
#include "codec/yaml.h"
#include "func/registry.h"
#include "value/nested.h"

namespace brine {
namespace {

Value get(Context& context, const Args& args) {
  const std::string key = args.text("key");
  const auto [formula, path, has_path] = partition(key, ":");
  Value data;
  if (const SourceRef as_yaml = context.files->read(context.saltenv(), fmt::format("{}/defaults.yaml", formula))) {
    data = yaml::load(Rendered::verbatim(as_yaml));
  } else if (const SourceRef as_json =
                 context.files->read(context.saltenv(), fmt::format("{}/defaults.json", formula))) {
    data = json::load(Rendered::verbatim(as_json));
  }
  return path.empty() ? data : traverse(data, path).value_or(args["default"]);
}

Value as_mapping(const Value& value, const Args& args) {
  return value.is_none() && args.flag("convert_none") ? Dict() : value;
}

Value destination(const Args& args) {
  if (!args.flag("in_place")) return deep_copy(as_mapping(args["dest"], args));
  if (args["dest"].is_none()) fail(Fault::Type, "Can't perform in-place merge into NoneType");
  return args["dest"];
}

Value merge_over(Context& /*context*/, const Args& args) {
  Value merged = destination(args);
  update_nested(merged.as_dict(), as_mapping(args["src"], args).as_dict(), args.flag("merge_lists"));
  return merged;
}

Value fill_each(Context& /*context*/, const Args& args) {
  Value nodes = destination(args);
  for (auto& [name, own] : nodes.as_dict()) {
    own = merge(as_mapping(args["defaults"], args).as_dict(), as_mapping(own, args).as_dict(), "recurse",
                args.flag("merge_lists"));
  }
  return nodes;
}

constexpr Param kMergeParams[] = {{"in_place=True", "Change `dest` itself."},
                                  {"convert_none=True", "Treat None as an empty mapping."}};

constexpr FunctionDef kFunctions[] = {
    {"defaults.get",
     "A value from a formula's defaults.yaml or defaults.json.",
     {{"key", "The formula's folder, then the path: nginx:server:port."},
      {"default=''", "Returned if there is no such key."}},
     get},
    {"defaults.merge",
     "Merge one mapping into another.",
     {{"dest", "The one below."}, {"src", "The one that wins."}, {"merge_lists=False", "Join lists."}},
     merge_over,
     kMergeParams},
    {"defaults.update",
     "Give each entry of a mapping the defaults that it lacks.",
     {{"dest", "A mapping of mappings."}, {"defaults", "The defaults."}, {"merge_lists=True", "Join lists."}},
     fill_each,
     kMergeParams},
    {"defaults.deepcopy",
     "A copy that shares no list or mapping with the original.",
     {{"source", "The original."}},
     [](Context&, const Args& args) { return deep_copy(args["source"]); }},
};

}  // namespace

void add_defaults_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
