#include "func/registry.h"
#include "grains/grains.h"
#include "modules/daemon.h"
#include "pillar/pillar.h"

namespace brine {
namespace {

// Both change the dict in place, so that everyone who holds it sees the new values.
Value refresh_pillar(Context& context, const Args& /*args*/) {
  // A master matches targets against the grains and pillar of the latest request, so that is made at once.
  context.pillar.as_dict() = context.master ? compile_pillar(context) : deferred_pillar(context).as_dict();
  ++context.changes_made();
  // That of brine-call --local is not the daemon's, unless that too has no master.
  if (context.master || context.option("master_type") == "disable")
    hand_pillar_to_daemon(context, /*reloads_beacons=*/false);
  return true;
}

Value refresh_grains(Context& context, const Args& args) {
  context.grains.as_dict() = load_grains(context.opts, custom_grains(context)).as_dict();
  ++context.changes_made();
  return args.flag("refresh_pillar") ? refresh_pillar(context, args) : true;
}

Value refresh_modules(Context& context, const Args& /*args*/) {
  if (Extensions* extensions = context.registry.extensions()) extensions->reload();
  return true;
}

constexpr Param kWaitParams[] = {{"wait=False", "It always waits.", Support::NoEffect},
                                 {"timeout=30", "It always waits.", Support::NoEffect},
                                 {"clean_cache=True", "There is no pillar cache.", Support::NoEffect}};

constexpr FunctionDef kFunctions[] = {
    {"saltutil.refresh_pillar", "Compile the pillar again for the rest of the job.", {}, refresh_pillar, kWaitParams},
    {"saltutil.pillar_refresh", "The same as saltutil.refresh_pillar.", {}, refresh_pillar, kWaitParams},
    {"saltutil.refresh_grains",
     "Compute the grains again for the rest of the job.",
     {{"**kwargs", "Other keywords have no effect."}, {"refresh_pillar=True", "And then the pillar."}},
     refresh_grains},
    {"saltutil.refresh_modules",
     "Load the site's Python modules again for the rest of the job.",
     {{"**kwargs", "Keywords have no effect."}},
     refresh_modules},
    {"saltutil.refresh_beacons",
     "Have the minion's daemon start its beacons again, from their latest modules.",
     {},
     [](Context& context, const Args&) -> Value {
       hand_pillar_to_daemon(context, /*reloads_beacons=*/true);
       return true;
     }},
    {"saltutil.mmodule",
     "Call a function with the modules of an environment.",
     {{"saltenv", "The environment."},
      {"fun", "The function."},
      {"*args", "Its arguments."},
      {"**kwargs", "Its keywords."}},
     [](Context& context, const Args& args) {
       if (Extensions* extensions = context.registry.extensions()) extensions->use_environment(args.text("saltenv"));
       return context.call(args.text("fun"), args.rest(), args.extra());
     }},
    {"saltutil.refresh_matchers", "The same as saltutil.refresh_modules.", {}, refresh_modules},
};

}  // namespace

void add_saltutil_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
