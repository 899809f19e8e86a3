// Jinja 3.1, as it behaves inside Salt.
#pragma once

#include "base/source.h"
#include "func/context.h"

namespace brine::jinja {

struct Request {
  SourceRef source;
  // The caller supplies grains, pillar, opts, saltenv, sls, tpldir and the rest; `salt` and Salt's globals are added.
  Dict variables;
  std::string saltenv;  // Where imports are found in the context's files.
  bool is_sls = false;  // Chooses the `jinja_sls_env` option over `jinja_env`.
};

// An error carries Salt's message ("Jinja variable 'x' is undefined"), the place, and the imports that led there.
Rendered render(Context& context, const Request& request);

// Makes the tables of filters, tests and methods now, so that forked processes need not each make their own.
void build_tables();

}  // namespace brine::jinja
