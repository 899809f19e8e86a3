// The `clean` argument of file.directory and file.recurse.
#pragma once

#include "func/context.h"

namespace brine::file {

struct Strays {
  // What lies below `root` that is not `own`, not excluded, and not put there by another file state of this run.
  static Strays find(Context& context, const std::string& root, const Strings& own, const Value& exclude_pat);

  void remove() const;

  Strings all;
  Strings outermost;  // Removing these removes the rest.
};

}  // namespace brine::file
