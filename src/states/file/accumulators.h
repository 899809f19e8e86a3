// The text that file.accumulated states gather during a run, for file.managed and file.blockreplace.
#pragma once

#include "func/context.h"

namespace brine::file {

// Lists of text by accumulator name, or None if the file has no accumulator.
Value accumulated_for(const Context& context, std::string_view path);
// The items of the accumulators that name the running state, or of all the file's if none does.
Strings accumulated_lines(const Context& context, std::string_view path);

}  // namespace brine::file
