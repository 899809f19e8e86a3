#pragma once

#include <unordered_map>

#include "sls/chunk.h"

namespace brine {

// Finds the chunks that a requisite names.
class ChunkIndex {
 public:
  ChunkIndex(const std::vector<Chunk>& chunks, const Dict& includes) : chunks_(chunks), includes_(includes) {}

  // `type` is a module, "id" or "sls", and `name` may be a glob. Returns positions in ascending order, or nullopt
  // if it names nothing. An SLS that declares no states, and a glob of SLS names, give an empty list instead.
  std::optional<std::vector<size_t>> find(std::string_view type, const std::string& name);

  // Whether naming an SLS may also have named the states that it includes, as it does in Salt 3008.
  bool has_followed_includes() const { return has_followed_includes_; }
  void stop_following_includes();

 private:
  using Table = std::unordered_map<std::string, std::vector<size_t>>;
  struct Named {
    uint32_t chunk = 0, previous = 0;  // That with the same slot, counting from 1.
    Value name;
  };

  void build();
  std::vector<size_t> named(const std::string& name);
  std::vector<size_t> in_sls(const std::string& sls) const;
  std::vector<size_t> in_sls_and_its_includes(const std::string& sls) const;

  const std::vector<Chunk>& chunks_;
  const Dict& includes_;
  std::vector<Named> by_name_;   // Both IDs and names.
  std::vector<uint32_t> slots_;  // By hash: the last of those. A standard table would allocate for each.
  Table by_sls_;                 // A chunk is under its own SLS and under those through which it was first included.
  std::vector<Named> alphabetical_;  // The same, once a glob needs them.
  Table by_glob_;
  bool follows_includes_ = true;
  bool has_followed_includes_ = false;
};

}  // namespace brine
