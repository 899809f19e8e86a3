// The built-in drivers behind sdb:// URIs.
#include <cstdlib>

#include "config/config_files.h"
#include "func/registry.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

Value environment_get(Context& /*context*/, const Args& args) {
  const char* value = std::getenv(args.text("key").c_str());
  return value ? Value(value) : Value();
}

Value environment_set(Context& context, const Args& args) {
  setenv(args.text("key").c_str(), args.text("value").c_str(), /*replace=*/0);
  return environment_get(context, args);
}

Value yaml_get(Context& context, const Args& args) {
  const Dict& profile = args["profile"].as_dict();
  const Value merging = profile.get("merge", Dict());
  Value data = Dict();
  for (const std::string& path : to_strings(profile.get("files"))) {
    merge_into(data.as_dict(), read_config_file(path), str(merging.as_dict().get("strategy", "smart")),
               merging.as_dict().get("merge_lists").truthy());
  }
  const Value found = traverse(data, args["key"]);
  return profile.get("gpg").truthy() ? context.call(Plugin::Renderer, "gpg.render", {{found}}) : found;
}

constexpr Param kKey = {"key", "What follows the profile in the URI."};
constexpr Param kProfile = {"profile=None", "The profile's settings."};

constexpr FunctionDef kDrivers[] = {
    {"env.get", "An environment variable.", {kKey, kProfile}, environment_get},
    {"env.set",
     "Set an environment variable that has no value yet.",
     {kKey, {"value", "The value."}, kProfile},
     environment_set},
    {"yaml.get", "A value from the YAML files that the profile lists.", {kKey, kProfile}, yaml_get},
};

}  // namespace

void add_sdb_drivers(Registry& registry) { registry.add(kDrivers, Plugin::Sdb); }

}  // namespace brine
