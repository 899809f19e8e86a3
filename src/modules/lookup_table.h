#pragma once

#include "func/params.h"

namespace brine {

// The parameters of grains.filter_by and pillar.filter_by that follow the table and the key.
inline constexpr Param kFilterByParams[] = {
    {"merge=None", "A mapping to merge over the chosen entry."},
    {"default='default'", "The entry to take if none matches."},
    {"base=None", "An entry to merge the chosen one over."},
};

// The entry of args["lookup_dict"] whose key, a glob, matches the value at `key` in the data.
Value filter_by(const Value& data, const Value& key, const Args& args);

}  // namespace brine
