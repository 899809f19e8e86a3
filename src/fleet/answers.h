// The two forms of an answer to a request.
#pragma once

#include "base/time.h"
#include "net/message.h"

namespace brine::fleet {

// A refusal because of who asked.
struct Denied : Error {
  explicit Denied(std::string why) : Error(Fault::Command, std::move(why)) {}
};

inline net::Message answer_with(const Value& data) { return {{{"op", "answer"}}, net::pack(data)}; }
inline net::Message refusal(std::string_view why) { return {{{"op", "answer"}, {"error", why}}}; }
inline net::Message refusal(const Denied& denied) {
  return {{{"op", "answer"}, {"error", denied.message()}, {"is_denied", true}}};
}

// Fails with Fault::Command on a refusal.
inline Value open_answer(const net::Message& answer) {
  if (answer.head.contains("is_denied")) throw Denied(answer.text("error"));
  if (answer.head.contains("error")) fail(Fault::Command, "{}", answer.head.at("error"));
  return net::unpack(answer.body);
}

// For subscribers. `packed_return` becomes the data's `return`.
inline net::Message event_message(std::string_view tag, Dict data, const std::string& packed_return = {}) {
  data.set("_stamp", format_time(Clock::now(), "%Y-%m-%dT%H:%M:%S.%f", Zone::Utc));
  return {{{"op", "event"}, {"tag", tag}, {"data", std::move(data)}}, packed_return};
}

}  // namespace brine::fleet
