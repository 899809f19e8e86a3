#include "minion/job.h"

#include <algorithm>

#include "grains/grains.h"
#include "modules/modules.h"
#include "modules/sdb.h"
#include "pillar/pillar.h"
#include "plugins/plugins.h"
#include "python/site_modules.h"
#include "roots/local_roots.h"
#include "states/states.h"
#include "value/order.h"

namespace brine {

Job::Job(Dict options)
    : context_{.registry = registry_, .renderer = renderers_, .memo = memo_, .opts = std::move(options)} {
  add_modules(registry_);
  add_states(registry_);
  add_plugins(registry_);
  const auto restrict = [&](Plugin kind, std::string_view option, bool is_whitelist) {
    Strings names = to_strings(context_.option(option));
    if (names.empty()) return;
    registry_.hide(kind, [names = std::move(names), is_whitelist](std::string_view module) {
      return (std::ranges::count(names, module) > 0) != is_whitelist;
    });
  };
  restrict(Plugin::Module, "disable_modules", false);
  restrict(Plugin::Module, "whitelist_modules", true);
  restrict(Plugin::State, "whitelist_state_modules", true);
  restrict(Plugin::Returner, "disable_returners", false);

  context_.files = std::make_shared<LocalRoots>(context_.opts.as_dict(), "file_roots");
  extensions_ = python::site_modules(context_);
  registry_.set_extensions(extensions_.get());
  // Filled in place, as each of the two is made from a context that holds both.
  context_.grains = Dict();
  context_.pillar = Dict();
  resolve_sdb_options(context_);
  context_.grains.as_dict() = load_grains(context_.opts, custom_grains(context_)).as_dict();
  context_.pillar.as_dict() = deferred_pillar(context_).as_dict();
}

void Job::finish() {
  registry_.set_extensions(nullptr);
  extensions_.reset();
}

}  // namespace brine
