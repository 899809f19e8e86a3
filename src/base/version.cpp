#include "base/version.h"

namespace brine {

std::string_view brine_version() { return BRINE_VERSION; }

}  // namespace brine
