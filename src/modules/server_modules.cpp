// The modules that administer servers, and their keys and certificates.
#include "modules/modules.h"

namespace brine {

void add_http_functions(Registry& registry);

void add_server_modules(Registry& registry) { add_http_functions(registry); }

}  // namespace brine
