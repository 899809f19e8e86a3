// What the apache and webutil modules share with their states.
#pragma once

#include "func/registry.h"

namespace brine::apache {

inline constexpr Param kConfig{"config", "A list of directives and sections. A section has its argument under `this`."};
inline constexpr Param kRunas{"runas=None", "The system user to run htpasswd as."};

// Why a function is unavailable.
std::optional<std::string> without_apache(Context& context);
std::optional<std::string> without_debian_tools(Context& context);
std::optional<std::string> without_htpasswd(Context& context);

}  // namespace brine::apache
