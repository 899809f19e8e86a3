// What a target tells its master, so that the master can work out which files the job needs.
#pragma once

#include "func/stand_in.h"

namespace brine::agent {

// A master's answer to a request for a file that it knows no use for. The agent asks again, with Witness::testimony().
inline constexpr std::string_view kWantsTestimony = "wants_testimony";

// Notes what the machine tells templates and renderers.
class Witness final : public StandIn {
 public:
  Witness() : StandIn(/*is_on_the_machine=*/true) {}
  ~Witness() override = default;

  Value answer(Context& context, const Call& call, const Run& run) override;

  // `grains`, and `answers`: by Call::describe(), a list of what each such call gave, packed.
  Dict testimony(const Value& grains) const { return {{"grains", grains}, {"answers", answers_}}; }

 private:
  Dict answers_;
  bool is_in_renderer_ = false;
};

// The other renderers are the same on any machine.
inline bool needs_machines_keys(const StandIn::Call& call) {
  return call.kind == Plugin::Renderer && call.function == "gpg.render";
}

}  // namespace brine::agent
