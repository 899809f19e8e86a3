// For the many states that each look up a few lines of one file, and mostly find nothing to change.
#pragma once

#include <unordered_map>

#include "func/context.h"

namespace brine {

class IndexedText {
 public:
  // Files a piece of the text under a key.
  using Add = std::function<void(std::string key, std::string_view piece)>;
  using Indexer = std::function<void(std::string_view text, const Add& add)>;

  // An indexer that gives each line, with its ending, to `index_line`.
  static Indexer by_line(Indexer index_line);

  explicit IndexedText(std::string text) : text_(std::move(text)) {}
  IndexedText(const IndexedText&) = delete;
  IndexedText& operator=(const IndexedText&) = delete;

  const std::string& text() const { return text_; }
  // Pieces of the text, in its order, that include all those under these keys. One question is not worth an index, so
  // the first gets the whole text.
  Views pieces(const Strings& keys, const Indexer& index) const;

 private:
  std::string text_;
  mutable size_t questions_ = 0;
  mutable std::unordered_multimap<std::string, std::string_view> pieces_;
};

// The same object for as long as the file stays unchanged. `scheme` must name all that `read` and the indexer depend
// on.
std::shared_ptr<const IndexedText> indexed_file(const Context& context, const std::string& scheme,
                                                const std::string& path, const std::function<std::string()>& read);

}  // namespace brine
