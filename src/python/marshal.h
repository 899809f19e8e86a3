// Values in version 2 of Python's marshal format, which the interpreter reads and writes in C and without an import.
#pragma once

#include "value/value.h"

namespace brine::python {

// Stands for an object that stays in Python. It travels as a tuple that starts with Ellipsis.
class Handle : public Object {
 public:
  // Nullopt once the process that held it has ended.
  virtual std::optional<int64_t> number() const = 0;
};

// An ordered dict has Ellipsis for an extra first key. Returns whether it wrote either mark, as Python must then
// look for them.
bool append_marshalled(std::string& out, const Value& value);

// `make_handle` gets the rest of such a tuple. Fails with Fault::Value.
Value unmarshal(std::string_view bytes, const std::function<Value(const List&)>& make_handle);

}  // namespace brine::python
