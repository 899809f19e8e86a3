// The states that carry settings for the stateconf renderer, and that it adds to mark the ends of an SLS.
#include "func/registry.h"

namespace brine {
namespace {

Plan plan_nothing(Context& /*context*/, const Args& /*args*/) { return ok(""); }

constexpr std::initializer_list<Param> kParams = {
    {"name", "The name under which the rest of the SLS reads the settings."}, {"**kwargs", "The settings."}};

constexpr StateDef kStates[] = {
    {"stateconf.set", "Hold settings for an SLS that uses the stateconf renderer. It changes nothing.", kParams,
     plan_nothing},
    {"stateconf.context", "Hold values. It changes nothing.", kParams, plan_nothing},
};

}  // namespace

void add_stateconf_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
