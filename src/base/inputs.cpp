#include "base/inputs.h"

#include <utility>

namespace brine {

void Inputs::add(Question question, std::string_view path, std::string_view answer) {
  bytes_ += path.size() + answer.size();
  is_whole_ = ++count_ <= kMostQuestions && bytes_ <= kMostBytes && !path.contains('\0');
  if (!is_whole_) return;
  questions_.append(1, std::to_underlying(question)).append(path).append(1, '\0');
  answers_.update(std::to_string(answer.size()) + ':');
  answers_.update(answer);
}

std::optional<Inputs::Record> Inputs::finish() {
  if (!std::exchange(is_whole_, false)) return std::nullopt;
  return Record{std::move(questions_), answers_.finish()};
}

}  // namespace brine
