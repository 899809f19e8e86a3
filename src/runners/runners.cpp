#include "runners/runners.h"

namespace brine {

// Each is defined in the file that holds its records.
void add_data_runners(Registry& registry);
void add_file_runners(Registry& registry);
void add_job_runners(Registry& registry);
void add_local_runners(Registry& registry);
void add_manage_runners(Registry& registry);
void add_orchestration_runners(Registry& registry);
void add_wheel_runners(Registry& registry);

void add_runners(Registry& registry) {
  add_data_runners(registry);
  add_file_runners(registry);
  add_job_runners(registry);
  add_local_runners(registry);
  add_manage_runners(registry);
  add_orchestration_runners(registry);
  add_wheel_runners(registry);
}

fleet::Client client_for(const Context& context, const Value& timeout) {
  return {context.opts.as_dict(), (timeout.is_none() ? context.option("timeout") : timeout).as_float()};
}

Dict target_fields(const Args& args, Dict more) {
  more.update({{"tgt", args["tgt"].is_none() ? Value("*") : args["tgt"]}, {"tgt_type", args["tgt_type"]}});
  return more;
}

Dict returns_of(const std::vector<fleet::Outcome>& outcomes) {
  Dict returns;
  for (const fleet::Outcome& outcome : outcomes) {
    if (outcome.has_returned()) returns.set(outcome.minion, outcome.returned);
  }
  return returns;
}

}  // namespace brine
