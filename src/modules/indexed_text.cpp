#include "modules/indexed_text.h"

#include <algorithm>

#include "host/file_version.h"

namespace brine {

IndexedText::Indexer IndexedText::by_line(Indexer index_line) {
  return [index_line = std::move(index_line)](std::string_view text, const Add& add) {
    for (const std::string_view line : split_lines(text, true)) index_line(line, add);
  };
}

Views IndexedText::pieces(const Strings& keys, const Indexer& index) const {
  if (++questions_ == 1) return {text_};
  if (questions_ == 2)
    index(text_, [&](std::string key, std::string_view piece) { pieces_.emplace(std::move(key), piece); });
  Views found;
  for (const std::string& key : keys) {
    for (auto [entry, end] = pieces_.equal_range(key); entry != end; ++entry) found.push_back(entry->second);
  }
  std::ranges::sort(found, {}, &std::string_view::data);
  found.erase(std::ranges::unique(found, {}, &std::string_view::data).begin(), found.end());
  return found;
}

std::shared_ptr<const IndexedText> indexed_file(const Context& context, const std::string& scheme,
                                                const std::string& path, const std::function<std::string()>& read) {
  // Only the latest file of each scheme is kept, which bounds the memory.
  using ByScheme = std::map<std::string, host::ParsedFile<std::shared_ptr<const IndexedText>>>;
  return context.memo.get<ByScheme>()[scheme].of(path, [&] { return std::make_shared<const IndexedText>(read()); });
}

}  // namespace brine
