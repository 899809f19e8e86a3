#pragma once

#include "func/params.h"

namespace brine {

// What the runner salt.execute, saltutil.cmd and the salt states take by keyword.
inline constexpr Param kCommandParams[] = {
    {"tgt_type='glob'", "The matcher."},
    {"timeout=None", "Seconds to wait for a minion that is out of reach."},
    {"ret=''", "Returners."},
    {"ret_config=None", "The section from which they take their options."},
    {"ret_kwargs=None", "Options for them."},
    {"batch=None", "Run on at most this many, or this percentage, at a time."},
    {"batch_wait=0", "Seconds to wait after each return, before starting another minion."},
    {"subset=None", "Run on this many of the connected targets, chosen at random."},
    {"failhard=None", "In batches, start no more minions after a failure."},
    {"expect_minions=False", "Count a minion that does not return as failed, instead of leaving it out."},
    {"ssh=False", "Reach them through brine-ssh."},
    {"roster=None", "With `ssh`, the kind of roster."},
};

// Failures within these two fail no step, and stop no batches.
inline constexpr Param kMayFail = {"fail_minions=None", "Minions whose failure does not count."};
inline constexpr Param kAllowFail = {"allow_fail=0", "How many others may fail."};

}  // namespace brine
