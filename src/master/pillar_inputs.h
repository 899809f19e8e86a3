// What a pillar was compiled from. While all of that is the same, the master gives the pillar that it has.
#pragma once

#include "base/inputs.h"
#include "func/stand_in.h"
#include "host/compressed.h"
#include "net/message.h"

namespace brine::master {

// The body of a request for a pillar or for tops. It counts among the `Inputs`, but of its grains only those that are
// read do, since some differ with each job.
Dict open_request(const net::Message& request, const std::string& minion);

// In a worker, for as long as it compiles.
class InputWatch : public StandIn {
 public:
  InputWatch() : StandIn(/*is_on_the_machine=*/true) {}

  Value answer(Context& context, const Call& call, const Run& run) override;
  // Adds nothing if another compilation might give another pillar.
  void add_record_to(net::Message& answer);

 private:
  Inputs inputs_;
};

// In the master.
class PillarInputs {
 public:
  // Takes the worker's record out of its answer, if there is one.
  static std::optional<PillarInputs> take_from(net::Message& answer);

  // Reads each of the files again, and trusts no time stamp.
  bool hold_for(const net::Message& request, const std::string& minion) const;

 private:
  PillarInputs(std::string_view questions, std::string_view digest) : questions_(questions), digest_(digest) {}

  host::Compressed questions_;
  std::string digest_;
};

}  // namespace brine::master
