// Secrets inside data.
#pragma once

#include "base/secrets.h"
#include "value/value.h"

namespace brine {

// Adds each value that is long enough, and lies anywhere below a key that matches one of the globs in any case.
void learn_secrets(Secrets& secrets, const Value& data, const Strings& key_globs);
// Adds every value.
void learn_all_secrets(Secrets& secrets, const Value& data);

// The same value if it holds none, or else a masked copy. The IDs of states stay as they are, and so do keys, except
// among a state's changes. Adds those that it masks to `found`.
Value masked(const Secrets& secrets, const Value& data, std::set<std::string>* found = nullptr);
inline Value data_for_output(const Value& data) { return masks_secrets() ? masked(known_secrets(), data) : data; }

}  // namespace brine
