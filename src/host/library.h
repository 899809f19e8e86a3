#pragma once

#include <dlfcn.h>

#include "base/error.h"

namespace brine::host {

// A large library that most calls never need, and which is therefore loaded on first use rather than linked.
class Library {
 public:
  explicit Library(const char* file) : file_(file), handle_(dlopen(file, RTLD_LAZY | RTLD_LOCAL)) {}

  template <typename Function>
  Function* function(const char* name) const {
    void* const address = handle_ ? dlsym(handle_, name) : nullptr;
    if (!address) fail(Fault::Command, "This needs {}, which cannot be loaded", file_);
    return reinterpret_cast<Function*>(address);
  }

 private:
  const char* file_;
  void* handle_;
};

}  // namespace brine::host

// Declares a member that points to a function of the library, with the name and type that its header gives it.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declarator.
#define BRINE_LOADED(library, name) decltype(::name)* name = (library).template function<decltype(::name)>(#name)
