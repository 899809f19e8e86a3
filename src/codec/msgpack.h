// MessagePack, with text and bytes kept apart.
#pragma once

#include "value/value.h"

namespace brine::msgpack {

// Fails with Fault::Render.
Value load(std::string_view bytes);
std::string dump(const Value& value);

}  // namespace brine::msgpack
