#include "base/log.h"
#include "func/registry.h"
#include "grains/grains.h"
#include "value/nested.h"

namespace brine {
namespace {

Dict call_each(Context& context) {
  const bool merges = context.option("grains_deep_merge").is_true();
  Dict custom;
  for (const std::string& name : context.registry.names(context, Plugin::Grain)) {
    const Signature& signature = context.registry.function(context, name, Plugin::Grain)->signature();
    CallArgs args;
    if (signature.position_of("proxy")) args.keywords.set("proxy", {});
    if (signature.position_of("grains"))
      args.keywords.set("grains", merge(context.grains.as_dict(), custom, "overwrite"));
    try {
      const Value grains = context.call(Plugin::Grain, name, std::move(args));
      if (grains.is_dict()) merge_into(custom, grains.as_dict(), merges ? "recurse" : "overwrite");
    } catch (const Error& error) {
      log::critical("Failed to load grains defined in function {}: {}", name, error.describe());
    }
  }
  return custom;
}

}  // namespace

CustomGrains custom_grains(const Context& context) {
  if (!context.registry.extensions() || !context.registry.extensions()->has_any(Plugin::Grain)) return nullptr;
  Context own = context;
  own.pillar = Dict();  // Pillar depends on grains, so grains cannot depend on it.
  own.state = nullptr;
  return [own](const Value& core) mutable {
    own.grains = core;
    return call_each(own);
  };
}

}  // namespace brine
