#pragma once

#include "value/value.h"

namespace brine {

// The options that a master decides for the state runs of its minions.
inline Dict state_options_of(const Dict& master) {
  Dict chosen{{"master_tops", master.get("master_tops").truthy()}};
  for (const std::string_view name :
       {"renderer", "failhard", "state_top", "state_top_saltenv", "nodegroups", "state_auto_order", "file_roots",
        "top_file_merging_strategy", "env_order", "default_top", "jinja_env", "jinja_sls_env", "jinja_lstrip_blocks",
        "jinja_trim_blocks", "state_events"}) {
    chosen.set(name, master.get(name));
  }
  return chosen;
}

}  // namespace brine
