// Salt's database modules log a failure and answer False or nothing, which templates count on while a server is not
// yet installed. A state needs the reason, and must not take "I could not ask" for "it is not there".
#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine {

// The result of `work` or, if that fails with Fault::Command, the fallback.
Value or_else(Context& context, Value fallback, const std::function<Value()>& work);

// Calls an execution function, and fails with the reason that or_else() kept from it.
Value call_strictly(Context& context, std::string_view function, List positional = {}, Dict keywords = {});

// These wrap a function for its record.
template <auto kFunction>
Value or_false(Context& context, const Args& args) {
  return or_else(context, false, [&] { return Value(kFunction(context, args)); });
}

template <auto kFunction>
Value or_empty(Context& context, const Args& args) {
  return or_else(context, decltype(kFunction(context, args))(), [&] { return Value(kFunction(context, args)); });
}

}  // namespace brine
