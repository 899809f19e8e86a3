#include "cli/program.h"
#include "host/path.h"
#include "master/nursery.h"
#include "ssh/login.h"

int main(int argc, char** argv) {
  using namespace brine::cli;
  if (argc < 1) return 1;
  const std::string name = brine::path::basename(argv[0]);
  if (name == brine::master::kWorkerName) return brine::master::run_nursery();
  if (const std::optional<int> status = argc == 2 ? brine::ssh::answer_prompt(argv[1]) : std::nullopt) return *status;
  for (const auto make : {api_program, call_program, check_program, copy_program, key_program, master_program,
                          minion_program, runner_program, ssh_program}) {
    if (const Program program = make(); name.ends_with(program.suffix))
      return run_program(program, name, {argv + 1, argv + argc});
  }
  return run_program(publish_program(), name, {argv + 1, argv + argc});
}
