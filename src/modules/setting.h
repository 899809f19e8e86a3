#pragma once

#include "func/params.h"

namespace brine {

// For code that serves several functions: an argument that was given, whether it is declared or among **kwargs.
// None if it was not, or if this function has no such parameter.
inline Value setting(const Args& args, std::string_view name) {
  if (!args.given(name)) return {};
  const Value* extra = args.extra().find(name);
  return extra ? *extra : args[name];
}

}  // namespace brine
