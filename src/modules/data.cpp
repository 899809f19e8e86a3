// Values that last between jobs, in Salt's file `cachedir`/datastore.
#include "codec/msgpack.h"
#include "codec/yaml.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"

namespace brine {
namespace {

std::string store_path(const Context& context) { return path::join(str(context.option("cachedir")), "datastore"); }

Dict load(const Context& context) {
  return host::exists(store_path(context)) ? msgpack::load(host::read_file(store_path(context))).as_dict() : Dict();
}

bool save(const Context& context, const Dict& store) {
  host::make_directories(path::dirname(store_path(context)), 0755);
  host::write_file(store_path(context), msgpack::dump(store), {.mode = 0600});
  return true;
}

Value get(Context& context, const Args& args) {
  const Dict store = load(context);
  if (!args["key"].is_sequence()) return store.get(args["key"], args["default"]);
  List values;
  for (const Value& key : args["key"].as_list()) {
    if (store.contains(key) || !args["default"].is_none()) values.push_back(store.get(key, args["default"]));
  }
  return values;
}

Value update(Context& context, const Args& args) {
  Dict store = load(context);
  store.set(args["key"], args["value"]);
  return save(context, store);
}

Value compare_and_set(Context& context, const Args& args) {
  const Dict store = load(context);
  return store.contains(args["key"]) && store.at(args["key"]) == args["old_value"] ? update(context, args) : false;
}

Value pop(Context& context, const Args& args) {
  Dict store = load(context);
  const std::optional<Value> value = store.take(args["key"]);
  if (value) save(context, store);
  return value.value_or(args["default"]);
}

Value values(Context& context, const Args& /*args*/) {
  List all;
  for (const auto& [key, value] : load(context)) all.push_back(value);
  return all;
}

Value everything(Context& context, const Args& /*args*/) { return load(context); }

constexpr Param kKey = {"key", "The key."};
constexpr Param kValue = {"value", "The value."};
constexpr Param kDefault = {"default=None", "Stands for a missing key."};

constexpr FunctionDef kFunctions[] = {
    {"data.get", "A stored value.", {{"key", "The key, or a list of keys."}, kDefault}, get},
    {"data.update", "Store a value.", {kKey, kValue}, update},
    {"data.cas",
     "Store a value if the old one is as expected.",
     {kKey, kValue, {"old_value", "The old one."}},
     compare_and_set},
    {"data.pop", "Remove a key, and return its value.", {kKey, kDefault}, pop},
    {"data.has_key",
     "Whether a key is stored.",
     {kKey},
     [](Context& context, const Args& args) { return Value(load(context).contains(args["key"])); }},
    {"data.keys", "The stored keys.", {}, [](Context& context, const Args&) { return Value(load(context).keys()); }},
    {"data.values", "The stored values.", {}, values},
    {"data.items", "The whole store.", {}, everything},
    {"data.load", "The same as data.items.", {}, everything},
    {"data.dump",
     "Replace the whole store.",
     {{"new_data", "A mapping, or one as text."}},
     [](Context& context, const Args& args) {
       const Value data = args["new_data"].is_str() ? yaml::load_argument(args.text("new_data")) : args["new_data"];
       return Value(data.is_dict() && save(context, data.as_dict()));
     }},
    {"data.clear", "Empty the store.", {}, [](Context& context, const Args&) { return Value(save(context, {})); }},
};

}  // namespace

void add_data_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
