// What a minion's machine would say, taken from a file or else guessed.
#pragma once

#include "check/findings.h"
#include "func/stand_in.h"

namespace brine::check {

// Fails with Fault::Config unless the file is as docs/check.md has it.
List read_answers(const std::string& path);

class AbsentHost final : public StandIn {
 public:
  AbsentHost(const List& answers, std::string minion, Findings& findings)
      : answers_(answers), minion_(std::move(minion)), findings_(findings) {}
  ~AbsentHost() override = default;

  Value answer(Context& context, const Call& call, const Run& run) override;

  bool is_compiling_pillar = false;

 private:
  std::optional<Value> recorded(std::string_view function, const CallArgs& args) const;
  Value guess(const Call& unanswered);

  const List& answers_;
  std::string minion_;
  Findings& findings_;
};

}  // namespace brine::check
