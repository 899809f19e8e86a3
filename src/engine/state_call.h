// Runs one low chunk: its guards, its function, its watch handler and its retries.
#pragma once

#include "func/registry.h"
#include "sls/origins.h"

namespace brine {

enum class Mode {
  Apply,
  Preview,  // test=True
  Mock,     // Calls nothing, and reports success.
};

// In the result of a triggered state that failed, if the state itself will do all that its handler would: a service
// that could not be started needs no restart.
inline constexpr std::string_view kOwesNoHandler = "__owes_no_handler__";

// Why a low chunk cannot be called, in Salt's words. Empty if it can.
Strings faults_of(Context& context, const Dict& low);

// The result as Salt gives it. Salt numbers every attempt and handler call, so __run_num__ counts those from 0.
// `context.state` is the state to run. If `is_triggered`, something that it watches has changed. A fault in the state
// is a failed result, never an exception. `review` may change the outcome before it is logged.
Dict call_state(Context& context, const Origins& origins, Mode mode, bool is_triggered,
                const std::function<void(Outcome&)>& review);

// The arguments of the running state, without the keywords that are the engine's.
Dict own_arguments(const Dict& low, const Signature& signature);

// The result of a state that its requisites keep from running.
Dict result_without_running(const Dict& low, bool succeeded, std::string_view comment);

}  // namespace brine
