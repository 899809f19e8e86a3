#include "cli/targeting.h"

#include "cli/login.h"
#include "cli/printer.h"

namespace brine::cli {

Dict job_for_target(const Invocation& call) {
  Dict job{{"tgt", call.words.at(0)}, {"tgt_type", "glob"}, {"delimiter", call.settings.get("delimiter", ":")}};
  for (const Option& option : target_options()) {
    if (!option.value.empty() || !call.has(option.key)) continue;
    if (job.at("tgt_type") != "glob") throw UsageError("only one kind of target can be given");
    job.set("tgt_type", option.key);
  }
  if (call.has("list")) job.set("tgt", Value::list_of(split_words(replace_all(call.words.at(0), ",", " "))));
  if (const char* user = std::getenv("SUDO_USER")) job.set("user", fmt::format("sudo_{}", user));
  return job;
}

fleet::Client client_for(const Invocation& call, const Dict& options) {
  const double timeout = call.number("timeout", options.at("timeout").as_float());
  std::optional<fleet::Client> client = logged_in_client(call, options, timeout);
  return client ? std::move(*client) : fleet::Client(options, timeout);
}

int report_no_match() {
  print("No minions matched the target. No command was sent, no jid was assigned.\n");
  return complain("ERROR: No return received", 2);
}

}  // namespace brine::cli
