// What was slow to find out, kept until something on the machine changes.
#pragma once

#include "func/context.h"

namespace brine {

// The job's one object of that type, made anew after each change. What is read from files must also give
// host::foreseen_edits(), as a dry run changes those in its own way.
template <typename Knowledge>
Knowledge& until_a_change(const Context& context, uint64_t foreseen_edits = 0) {
  struct Dated {
    std::pair<uint64_t, uint64_t> as_of;
    Knowledge knowledge;
  };
  Dated& known = context.memo.get<Dated>();
  if (const std::pair now(context.changes_made(), foreseen_edits); known.as_of != now) known = {now};
  return known.knowledge;
}

// `question` must name everything that the answer depends on. The caller gets a copy of its own.
inline Value remembered(Context& context, const Value& question, const std::function<Value()>& ask) {
  struct Answers {
    Dict by_question;
  };
  Answers& known = until_a_change<Answers>(context);
  const std::string key = repr(question);
  if (!known.by_question.contains(key)) known.by_question.set(key, ask());
  return deep_copy(known.by_question.at(key));
}

}  // namespace brine
