// The two forms of an answer to a request.
#pragma once

#include "base/time.h"
#include "net/message.h"

namespace brine::fleet {

inline net::Message answer_with(const Value& data) { return {{{"op", "answer"}}, net::pack(data)}; }
inline net::Message refusal(std::string_view why) { return {{{"op", "answer"}, {"error", why}}}; }

// Fails with Fault::Command on a refusal.
inline Value open_answer(const net::Message& answer) {
  if (answer.head.contains("error")) fail(Fault::Command, "{}", answer.head.at("error"));
  return net::unpack(answer.body);
}

// For subscribers. `packed_return` becomes the data's `return`.
inline net::Message event_message(std::string_view tag, Dict data, const std::string& packed_return = {}) {
  data.set("_stamp", format_time(Clock::now(), "%Y-%m-%dT%H:%M:%S.%f", Zone::Utc));
  return {{{"op", "event"}, {"tag", tag}, {"data", std::move(data)}}, packed_return};
}

}  // namespace brine::fleet
