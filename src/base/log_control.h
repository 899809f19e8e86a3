// Less usual ways to steer the log.
#pragma once

#include <functional>

#include "base/log.h"

namespace brine::log {

// For a remark about a file that may be read many times.
void warn_once(const std::string& message);

// While one lives, it is offered each message first. It returns whether it has taken it.
class Diversion {
 public:
  using Taker = std::function<bool(Level, std::string_view)>;

  explicit Diversion(Taker take);
  Diversion(const Diversion&) = delete;
  Diversion& operator=(const Diversion&) = delete;
  ~Diversion();

 private:
  Taker earlier_;
};

// One line at the foot of the terminal, which is rewritten in place and stays below the log. Empty text removes it.
bool can_show_status();
void show_status(std::string_view text);

}  // namespace brine::log
