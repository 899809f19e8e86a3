#include "jinja/jinja.h"
namespace brine::jinja {
[[gnu::weak]] Rendered render(Context&, const Request& request) { return Rendered::verbatim(request.source); }
}  // namespace brine::jinja
