#include "sls/chunk_index.h"

#include <algorithm>

#include "value/order.h"

namespace brine {

void ChunkIndex::build() {
  slots_.assign(chunks_.size() * 2 + 1, 0);
  by_name_.reserve(chunks_.size() * 2);
  const auto add = [&](const Value& name, uint32_t chunk) {
    const Value text = name.is_str() ? name : str(name);
    by_name_.push_back({chunk, std::exchange(slots_[text.hash() % slots_.size()], by_name_.size() + 1), text});
  };
  for (size_t i = 0; i < chunks_.size(); ++i) {
    const Dict& low = chunks_[i].low();
    add(low.get("__id__"), i);
    if (low.get("name") != low.get("__id__")) add(low.get("name"), i);
    by_sls_[str(low.get("__sls__"))].push_back(i);
    if (!follows_includes_) continue;
    for (const std::string& sls : to_strings(low.get("__sls_included_from__"))) by_sls_[sls].push_back(i);
  }
}

// A name with brackets in it, such as "pkg[extra]", is no glob for itself.
std::vector<size_t> ChunkIndex::named(const std::string& name) {
  std::vector<size_t> found;
  if (!is_glob(name)) {
    for (uint32_t each = slots_[Value(name).hash() % slots_.size()]; each != 0; each = by_name_[each - 1].previous) {
      if (by_name_[each - 1].name == name) found.push_back(by_name_[each - 1].chunk);
    }
    return found;
  }
  if (const auto known = by_glob_.find(name); known != by_glob_.end()) return known->second;
  const auto text_of = [](const Named& each) { return each.name.as_str(); };
  if (alphabetical_.empty()) std::ranges::sort(alphabetical_ = by_name_, {}, text_of);
  const std::string_view start = std::string_view(name).substr(0, name.find_first_of("*?["));
  for (auto each = std::ranges::lower_bound(alphabetical_, start, {}, text_of);
       each != alphabetical_.end() && text_of(*each).starts_with(start); ++each) {
    if (each->name == name || glob_match(name, text_of(*each))) found.push_back(each->chunk);
  }
  return by_glob_[name] = found;
}

std::vector<size_t> ChunkIndex::in_sls(const std::string& sls) const {
  if (!is_glob(sls)) return in_sls_and_its_includes(sls);
  std::vector<size_t> found;
  for (const auto& [key, positions] : by_sls_) {
    if (key == sls || glob_match(sls, key)) found.insert(found.end(), positions.begin(), positions.end());
  }
  return found;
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
  std::vector<size_t> found = is_sls ? in_sls(name) : named(name);
  if (!is_sls && type != "id") std::erase_if(found, [&](size_t i) { return chunks_[i].module != type; });
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  if (found.empty() && !(is_sls && (is_glob(name) || includes_.contains(name)))) return std::nullopt;
  return found;
}

}  // namespace brine
