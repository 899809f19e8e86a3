#pragma once

#include "value/value.h"

namespace brine::output {

struct Request {
  Value data;           // Mostly returns by minion.
  const Dict& options;  // The config, with `color` and the command line's output options.
  int retcode = 0;
};

// The text of one of Salt's outputters, without a final newline. An unknown name is logged, and treated as nested.
std::string format(std::string_view outputter, const Request& request);

bool is_built_in(std::string_view outputter);

}  // namespace brine::output
