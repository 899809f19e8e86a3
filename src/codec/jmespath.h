// JMESPath, the query language of Salt's json_query filter: https://jmespath.org/specification.html
#pragma once

#include <span>

#include "value/value.h"

namespace brine::jmespath {

// Fails with Fault::Value on a bad expression, and with Fault::Type on a bad argument to one of its functions.
Value search(std::string_view expression, const Value& data);

// An `&expression` argument is an Object that can be called with one value.
Value call_function(std::string_view name, std::span<const Value> arguments);

}  // namespace brine::jmespath
