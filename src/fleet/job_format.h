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

// What the events of a job on the master start with, by its `jid` and its `fun`: "runner.NAME" or "wheel.NAME".
inline std::string tag_of_runner(const Dict& job) {
  return fmt::format("salt/{}/{}", str(job.at("fun")).starts_with("wheel.") ? "wheel" : "run", job.at("jid"));
}

// Salt's "low data" is one flat mapping that asks for a job or a runner, as the API and the reactor get it.
// This reads its `arg` and `kwarg`. As on a minion, `key=value` is a keyword, and other text stays text.
CallArgs arguments_in_low(const Dict& low);
// For a runner or the wheel, to which every key that is not about the request itself is a keyword too.
CallArgs master_arguments_in_low(const Dict& low);
// Fails with Fault::Invocation if there is no `tgt` or no `fun`.
Dict job_in_low(const Dict& low);

}  // namespace brine::fleet
