#pragma once

#include "func/context.h"

namespace brine::python {

// What Python can ask of Brine: the functions, data and log behind __salt__, __pillar__ and the rest.
Value serve(Context& context, std::string_view operation, const List& arguments);

Plugin plugin_named(const Value& folder);

}  // namespace brine::python
