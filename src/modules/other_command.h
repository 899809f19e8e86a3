#pragma once

#include "codec/json.h"
#include "fleet/job_format.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"
#include "modules/one_line.h"
#include "pillar/secrets.h"

namespace brine {

// Runs another of Brine's commands, such as brine-run, with this job's folder of config, and gives what it returns.
// `operands` are those before the function's arguments. Its exit status becomes the job's.
inline Value run_other_command(Context& context, std::string_view name, const Strings& options, const Strings& operands,
                               CallArgs call) {
  host::Command command{{path::join(path::dirname(host::read_link("/proc/self/exe")), name), "--out=json", "--unmask",
                         "--args-stdin", "-c", path::dirname(str(context.option("conf_file")))}};
  command.argv.insert(command.argv.end(), options.begin(), options.end());
  std::string& input = command.input.emplace("--");
  for (const std::string& word : operands) input += '\n' + one_line("name", word);
  // Each as JSON, on standard input, so that it keeps its type and stays out of the list of processes.
  for (const Value& argument : fleet::job_arguments(std::move(call)))
    input += '\n' + replace_all(json::dump(argument), "#", "\\u0023");
  const host::Finished done = host::run(command);
  if (done.status != 0 && done.out.empty()) fail(Fault::Command, "{}", trim(done.err));
  context.retcode() = done.status;
  Value returned = done.out.empty() ? Value() : json::load(done.out);
  note_secret_keys(context, returned);
  return returned;
}

}  // namespace brine
