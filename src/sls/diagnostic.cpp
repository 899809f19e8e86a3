#include "sls/diagnostic.h"

#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"

namespace brine {

std::string Diagnostic::str() const {
  return trace_.empty() ? message_ : fmt::format("{}\n{}", trim_right(message_), describe(trace_));
}

void Problems::add(std::string message, Trace trace) {
  all_.push_back(trace.empty() ? Value(message) : Value::make<Diagnostic>(std::move(message), std::move(trace)));
  log::error("{}", all_.back());
}

}  // namespace brine
