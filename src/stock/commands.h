// Salt's requests, each turned into Brine's. Nothing here touches the store, the gate or the file roots.
#pragma once

#include <set>

#include "stock/file_hashes.h"
#include "stock/publisher.h"

namespace brine::stock {

// What the commands remember of a stock minion that has signed in.
struct Member {
  std::string id;
  std::shared_ptr<Inlet> inlet;
  std::optional<Value> usual_pillarenv;
  std::set<std::string> secrets;  // Those in the pillars that it was given.
  std::string pillar_digest;
  std::vector<std::pair<std::string, std::string>> gathered;  // For its last peer jobs: the id, and the packed returns.
};

// A request whose sender has been proved.
struct Request {
  const Dict& options;
  Publisher& publisher;
  FileHashes& hashes;
  Member& member;
  const Fields& load;
  bool is_repeat;
  // It may be copied and called later. Nullopt makes the request fail on the minion, where any answer would pass for
  // data.
  std::function<void(std::optional<std::string_view> packed)> answer;

  void reply(const Value& data) const { answer(net::pack(data)); }
};

// What it throws makes the request fail.
struct Command {
  std::string_view name;
  void (*translate)(const Request&);
};

std::span<const Command> file_commands();
std::span<const Command> data_commands();
std::span<const Command> job_commands();

// Of what several minions sent, each packed. What is malformed is left out.
MapWriter splice(const Dict& bodies, std::string_view inner_key = {});

}  // namespace brine::stock
