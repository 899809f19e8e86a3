// What the docker_* states share.
#pragma once

#include "modules/docker/engine.h"

namespace brine::docker {

// Wraps a state for its record, so that the daemon's complaint is the whole of its comment. In a dry run, a daemon that
// cannot be reached is no failure: an earlier state may be about to install it.
template <Plan (*kPlan)(Context&, const Args&)>
Plan with_daemon(Context& context, const Args& args) {
  const auto complaint = [](const Error& error) { return failed("{}", error.message()).blame(error.argument()); };
  try {
    Plan plan = kPlan(context, args);
    if (plan.is_settled()) return plan;
    return {plan.preview(), [=] {
              try {
                return plan.apply();
              } catch (const Error& error) {
                return complaint(error);
              }
            }};
  } catch (const Error& error) {
    if (error.fault() != Fault::Os) return complaint(error);
    return Plan::settled(would("{}", error.message()), complaint(error));
  }
}

}  // namespace brine::docker
