// The `root` argument, by which the pkg functions work on a system that is installed below a folder.
#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine::pkg {

// While it lives, so for the functions that a call goes on to use too, the root is the one in the arguments or else
// that of the running pkg or pkgrepo state. Only rpm's managers can do this: for others a root is rejected.
class RootScope {
 public:
  RootScope(const Context& context, const Args& args);
  RootScope(const RootScope&) = delete;
  RootScope& operator=(const RootScope&) = delete;
  ~RootScope();

 private:
  const std::string* outer_;
  std::string folder_;
};

// Wraps a function for its record.
template <auto kFunction>
Value rooted(Context& context, const Args& args) {
  const RootScope scope(context, args);
  return kFunction(context, args);
}

// Where an absolute path of the managed system is on this machine.
std::string below_root(std::string_view path);
// The option followed by the root, or nothing for the running system.
Strings root_option(std::string option);

}  // namespace brine::pkg
