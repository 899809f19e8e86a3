// What a slow program has said, kept until something on the machine changes.
#pragma once

#include "func/context.h"

namespace brine {

// `question` must name everything that the answer depends on. The caller gets a copy of its own.
inline Value remembered(Context& context, const Value& question, const std::function<Value()>& ask) {
  struct Answers {
    uint64_t as_of = 0;
    Dict by_question;
  };
  Answers& known = context.memo.get<Answers>();
  if (known.as_of != context.changes_made()) known = {context.changes_made()};
  const std::string key = repr(question);
  if (!known.by_question.contains(key)) known.by_question.set(key, ask());
  return deep_copy(known.by_question.at(key));
}

}  // namespace brine
