// What the supervisord module shares with its states.
#pragma once

#include "func/params.h"

namespace brine::supervisord {

inline constexpr Param kControl[] = {{"user=None", "The system user to run supervisorctl as."},
                                     {"conf_file=None", "Supervisor's configuration file."},
                                     {"bin_env=None", "The path of supervisorctl, or of a virtualenv that has it."}};

}  // namespace brine::supervisord
