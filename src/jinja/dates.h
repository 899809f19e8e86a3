#pragma once

#include "value/value.h"

namespace brine::jinja {

// The `strftime` filter. The date is None for now, a Unix time, or text such as "2002-12-25 13:00" or "3 days ago".
std::string format_date(const Value& date, std::string_view format);

}  // namespace brine::jinja
