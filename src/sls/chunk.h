// Low chunks: one flat mapping for each state function that a run calls.
#pragma once

#include "sls/high.h"

namespace brine {

struct Chunk {
  explicit Chunk(Dict data);

  const Dict& low() const { return value.as_dict(); }
  std::string function() const { return module + '.' + str(low().get("fun")); }

  Value value;
  std::string module;
  std::string tag;  // module_|-ID_|-name_|-function, by which results are keyed.
};

// In the order of their declaration. The high data must have been verified.
std::vector<Chunk> to_chunks(HighData& high);

}  // namespace brine
