#include "minion/job.h"

#include <algorithm>

#include "grains/grains.h"
#include "modules/modules.h"
#include "pillar/pillar.h"
#include "roots/local_roots.h"
#include "states/states.h"
#include "value/order.h"

namespace brine {

Job::Job(Dict options)
    : context_{.registry = registry_, .renderer = renderers_, .memo = memo_, .opts = std::move(options)} {
  add_modules(registry_);
  add_states(registry_);
  const auto excluded_by = [&](std::string_view option, bool is_whitelist) {
    return [names = to_strings(context_.option(option)), is_whitelist](std::string_view module) {
      return !names.empty() && (std::ranges::count(names, module) > 0) != is_whitelist;
    };
  };
  registry_.remove_modules(excluded_by("disable_modules", false));
  registry_.remove_modules(excluded_by("whitelist_modules", true));
  registry_.remove_state_modules(excluded_by("whitelist_state_modules", true));

  context_.files = std::make_shared<LocalRoots>(context_.opts.as_dict(), "file_roots");
  context_.grains = context_.option("skip_grains").truthy() ? Dict() : load_grains(context_.opts);
  context_.pillar = deferred_pillar(context_);
}

}  // namespace brine
