// Brine has no salt-cloud. Templates that ask it about a machine get Salt's answer wherever no cloud is set up.
#include "config/config_files.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"

namespace brine {
namespace {

// Where a provider is set up, or nothing.
std::string provider_source(const Context& context) {
  const Value from_pillar = context.pillar.as_dict().get("cloud");
  if (from_pillar.is_dict() && from_pillar.as_dict().get("providers").truthy()) return "the pillar";
  const std::string folder = path::dirname(str(context.option("conf_file")));
  for (const char* pattern : {"cloud", "cloud.conf.d/*.conf", "cloud.providers", "cloud.providers.d/*.conf"}) {
    for (const std::string& file : host::glob(path::join(folder, pattern))) {
      const Dict settings = host::is_file(file) ? read_config_file(file) : Dict();
      const bool has_providers = contains(pattern, "providers")
                                     ? !settings.empty()
                                     : settings.contains("providers") || settings.contains("providers_config");
      if (has_providers) return file;
    }
  }
  return "";
}

Value get_instance(Context& context, const Args&) {
  if (const std::string source = provider_source(context); !source.empty())
    fail(Fault::Unsupported, "Brine does not support salt-cloud, so cloud.get_instance cannot ask the providers in {}",
         source);
  return {};
}

constexpr FunctionDef kFunctions[] = {{"cloud.get_instance",
                                       "None, as in Salt, if no cloud provider is set up. Fails if one is.",
                                       {{"name", "The machine."}, {"provider=None", "Its provider."}},
                                       get_instance}};

}  // namespace

void add_cloud_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
