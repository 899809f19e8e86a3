#pragma once

#include "sls/document.h"

namespace brine {

// Fails with Fault::Render if a text in `data`, as the template printed it, broke out of its value and made a key.
// That is looked for on a line of its own at any depth, and within a line down to `inline_depth`. Further down, a key
// within a line may well be meant: a request's body is JSON text, and the template may print what was parsed from it.
void refuse_injected_keys(const Document& document, const Value& data, int inline_depth);

}  // namespace brine
