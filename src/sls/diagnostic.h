#pragma once

#include "base/source.h"
#include "value/value.h"

namespace brine {

// One of Salt's messages, with the place that Salt leaves out. People see both, in the log and through the
// outputters that print text; JSON and YAML carry the message alone, so scripts that compare it keep working.
class Diagnostic : public Object {
 public:
  Diagnostic(std::string message, Trace trace) : message_(std::move(message)), trace_(std::move(trace)) {}

  std::string_view type_name() const override { return "str"; }
  std::string repr() const override { return brine::repr(message_); }
  std::string str() const override;
  Value to_data() const override { return message_; }

 private:
  std::string message_;
  Trace trace_;
};

// The faults of one compilation, in the order they were found.
class Problems {
 public:
  // Logs it too.
  void add(std::string message, Trace trace = {});

  bool empty() const { return all_.empty(); }
  const List& all() const { return all_; }

 private:
  List all_;
};

}  // namespace brine
