// Running one job on a machine that has no Brine, through any command that leads to a shell there.
#pragma once

#include "agent/payload.h"
#include "host/process.h"
#include "net/message.h"

namespace brine::agent {

struct Sudo {
  std::string user;  // Empty for root.
  std::string password;
};

struct Route {
  // The command that runs these words on the target, with its input and output connected.
  std::function<host::Command(const Strings& words)> command;
  std::optional<Sudo> sudo;
  std::string folder;         // Below which the agent is kept. Empty for the usual place.
  std::string search_path;    // For PATH, in which the target's shell expands variables.
  bool needs_folder = false;  // Gives up, and makes nothing, where the agent has never been.
};

struct Returned {
  Value value;
  int retcode = 0;
  std::string outputter = "nested";
};

// The agent did not start, or ended without a return.
struct NoReturn : Error {
  NoReturn(std::string why, host::Finished ending, bool had_begun)
      : Error(Fault::Command, std::move(why)), finished(std::move(ending)), has_begun(had_begun) {}

  host::Finished finished;
  bool has_begun;  // Whether the job may have done anything.
};

// For a target's text that is to be shown on this terminal.
std::string without_controls(std::string_view text);

// Answers what the job asks of its master. What it throws goes back as a refusal.
using Answerer = std::function<Value(const net::Message& request)>;

// `job` has the fields of a master's job, and:
//   options   the agent's config, with its `id`
//   answers   by operation, what is known already and so need not cost a round trip
//   umask     for the job's process
//   wipe      whether to remove the agent and its cache afterwards
Returned visit(const Payload& payload, const Route& route, const Dict& job, const Answerer& answer);

}  // namespace brine::agent
