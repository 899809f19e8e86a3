#pragma once

#include <functional>

#include "value/value.h"

namespace brine {

// A YAML file of settings, which is empty if the file is. Fails with Fault::Config and the line.
Dict read_config_file(const std::string& path);

// The defaults, under the minion file, under minion.d and `include`, under the command line's overrides.
// `guess_id` is asked only if neither the config nor the minion_id file gives one.
Dict load_minion_config(const std::string& path, const Dict& overrides, const std::function<std::string()>& guess_id);

// Likewise, with master.d.
Dict load_master_config(const std::string& path, const Dict& overrides);

}  // namespace brine
