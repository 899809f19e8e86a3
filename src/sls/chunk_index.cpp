#include "sls/chunk_index.h"

#include <algorithm>

#include "value/order.h"

namespace brine {

void ChunkIndex::build() {
  by_name_.reserve(chunks_.size());
  for (size_t i = 0; i < chunks_.size(); ++i) {
    const Dict& low = chunks_[i].low();
    by_name_[str(low.get("__id__"))].push_back(i);
    if (low.get("name") != low.get("__id__")) by_name_[str(low.get("name"))].push_back(i);
    by_sls_[str(low.get("__sls__"))].push_back(i);
    if (!follows_includes_) continue;
    for (const std::string& sls : to_strings(low.get("__sls_included_from__"))) by_sls_[sls].push_back(i);
  }
}

void ChunkIndex::stop_following_includes() {
  follows_includes_ = false;
  by_name_.clear();
  by_sls_.clear();
}

std::vector<size_t> ChunkIndex::in_sls_and_its_includes(const std::string& sls) const {
  std::vector<size_t> found;
  Strings reached{sls};
  for (size_t next = 0; next < reached.size(); ++next) {
    if (const auto own = by_sls_.find(reached[next]); own != by_sls_.end()) {
      found.insert(found.end(), own->second.begin(), own->second.end());
      continue;
    }
    for (std::string& included : to_strings(includes_.get(reached[next]))) {
      if (!std::ranges::count(reached, included)) reached.push_back(std::move(included));
    }
  }
  return found;
}

std::optional<std::vector<size_t>> ChunkIndex::find(std::string_view type, const std::string& name) {
  if (by_name_.empty()) build();
  const bool is_sls = type == "sls";
  has_followed_includes_ |= is_sls && follows_includes_;
  const Table& table = is_sls ? by_sls_ : by_name_;
  std::vector<size_t> found;
  // A name with brackets in it, such as "pkg[extra]", is no glob for itself.
  if (const auto exact = table.find(name); exact != table.end()) found = exact->second;
  if (is_glob(name)) {
    for (const auto& [key, positions] : table) {
      if (glob_match(name, key)) found.insert(found.end(), positions.begin(), positions.end());
    }
  } else if (is_sls && found.empty()) {
    found = in_sls_and_its_includes(name);
  }
  if (!is_sls && type != "id") std::erase_if(found, [&](size_t i) { return chunks_[i].module != type; });
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  if (found.empty() && !(is_sls && (is_glob(name) || includes_.contains(name)))) return std::nullopt;
  return found;
}

}  // namespace brine
