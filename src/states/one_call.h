// The shape of most states that administer a server: a change that one execution function makes.
#pragma once

#include "func/registry.h"
#include "modules/lenient.h"

namespace brine {

struct ModuleCall {
  std::string function;
  List positional;
  Dict keywords;
};

// The call fails by returning False or with Fault::Command, whose message then follows `failure`.
inline Plan plan_call(Context& context, ModuleCall call, Outcome preview, Outcome done, std::string failure) {
  return {std::move(preview), [&context, call = std::move(call), done = std::move(done), failure = std::move(failure)] {
            try {
              if (!call_strictly(context, call.function, call.positional, call.keywords).is_false()) return done;
              return failed("{}", failure);
            } catch (const Error& error) {
              if (error.fault() != Fault::Command) throw;
              return failed("{} ({})", failure, error.message()).blame(error.argument());
            }
          }};
}

// Wraps a state for its record, so that a server's complaint is the whole of its comment.
template <auto kPlan>
Plan or_complaint(Context& context, const Args& args) {
  try {
    return kPlan(context, args);
  } catch (const Error& error) {
    if (error.fault() != Fault::Command) throw;
    return failed("{}", error.message()).blame(error.argument());
  }
}

// `keywords`, and these of a state's arguments under their own names.
inline Dict passing(const Args& args, std::initializer_list<std::string_view> names, Dict keywords = {}) {
  for (const std::string_view name : names) keywords.set(name, args[name]);
  return keywords;
}

}  // namespace brine
