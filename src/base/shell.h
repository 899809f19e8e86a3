// Words and quoting as a POSIX shell has them.
#pragma once

#include "base/strings.h"

namespace brine::shell {

// Python's shlex.quote.
std::string quote(std::string_view word);
// Python's shlex.join.
std::string join(const Strings& words);
// Python's shlex.split: no expansion and no comments. Fails with Fault::Value on an open quote or escape.
Strings split(std::string_view text);

}  // namespace brine::shell
