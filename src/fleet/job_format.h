// A job's `fun` and `arg`, in Salt's form: keywords are a last, marked dict, and a compound job has a list of each.
#pragma once

#include "base/error.h"
#include "base/strings.h"
#include "value/value.h"

namespace brine::fleet {

struct Call {
  std::string function;
  CallArgs args;
};

// As a command line is read: `key=value` is a keyword, and text is YAML unless its key is in `verbatim`.
CallArgs parse_arguments(const List& words, const Strings& verbatim = {});

List job_arguments(CallArgs args);

// The master judges, and the minion runs, what this one function reads from a job. Fails on a malformed one.
std::vector<Call> calls_of(const Dict& job);

}  // namespace brine::fleet
