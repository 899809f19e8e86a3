// The two forms of an answer to a request.
#pragma once

#include "net/message.h"

namespace brine::fleet {

inline net::Message answer_with(const Value& data) { return {{{"op", "answer"}}, net::pack(data)}; }
inline net::Message refusal(std::string_view why) { return {{{"op", "answer"}, {"error", why}}}; }

// Fails with Fault::Command on a refusal.
inline Value open_answer(const net::Message& answer) {
  if (answer.head.contains("error")) fail(Fault::Command, "{}", answer.head.at("error"));
  return net::unpack(answer.body);
}

}  // namespace brine::fleet
