// Options that hold a password of Brine's own. Templates, Python and `pillar_opts` see the options, so such a value is
// kept apart from them.
#pragma once

#include "value/value.h"

namespace brine {

inline Dict& withheld_options() {
  static Dict options;
  return options;
}

// If the option is set, the options say only True from now on.
inline void withhold(Dict& options, std::string_view name) {
  if (!options.get(name).truthy()) return;
  withheld_options().set(name, options.at(name));
  options.set(name, true);
}

}  // namespace brine
