#pragma once

#include "func/registry.h"

namespace brine::python {

// The site's Python modules. Python starts only when one of them may have a function that is asked for.
// They are found through the files and options of `job`, which must outlive the result.
std::unique_ptr<Extensions> site_modules(Context& job);

// Null if Brine has no such state, whatever the site has.
const Registered<StateDef>* built_in_state(Context& context, std::string_view name);

}  // namespace brine::python
