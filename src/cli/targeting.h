// What the commands that send jobs have in common.
#pragma once

#include "cli/program.h"
#include "fleet/client.h"

namespace brine::cli {

// The start of a job: the target in the first word, read as the options say, and the user.
Dict job_for_target(const Invocation& call);

fleet::Client client_for(const Invocation& call, const Dict& options);

// Says so, and gives the exit status.
int report_no_match();

}  // namespace brine::cli
