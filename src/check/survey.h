// Compiles a site for one minion, without the minion.
#pragma once

#include "base/strings.h"
#include "value/value.h"

namespace brine::check {

struct Site {
  Dict minion_options;
  std::optional<Dict> master_options;  // With them, the pillar is compiled as a master would.
  Strings sls;                         // Instead of what the top file gives.
  List answers;
};

struct Survey {
  List findings;
  size_t state_count = 0;
  // If asked for: the text of each state by its function and ID, and of each managed file by its path.
  Dict states, files;
};

Survey survey(const Site& site, const std::string& minion, const Value& grains, bool keeps_texts);

}  // namespace brine::check
