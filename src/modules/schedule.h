// The parameters that the schedule module shares with its states.
#pragma once

#include "func/params.h"

namespace brine {

inline constexpr Param kPersist = {"persist=True", "Also save the schedule in minion.d/_schedule.conf."};
inline constexpr Param kOffline = {"offline=False", "Change only that file, and not the running daemon."};

inline constexpr Param kScheduledJobParams[] = {
    {"function=None", "What to call."},
    {"job_args=None", "A list of its arguments."},
    {"job_kwargs=None", "A mapping of its keywords."},
    {"seconds=None", "Run it at an interval, which is the sum of this and the next three."},
    {"minutes=None", "See `seconds`."},
    {"hours=None", "See `seconds`."},
    {"days=None", "See `seconds`."},
    {"when=None", "Run it at one or more times, such as `5:00pm` or `Monday 17:00`."},
    {"cron=None", "Run it by the five fields of a cron line."},
    {"once=None", "Run it at one date and time."},
    {"once_fmt=None", "The format of `once`, for strptime."},
    {"splay=None", "Start each run up to this many seconds late, or from `start` to `end` seconds."},
    {"range=None", "Run it only from `start` to `end`, or with `invert` only at other times."},
    {"skip_during_range=None", "Do not run it from `start` to `end`."},
    {"run_after_skip_range=None", "Make up for that, once, when the range has ended."},
    {"after=None", "Do not run it before this time."},
    {"until=None", "Do not run it after this time."},
    {"run_on_start=None", "Also run it when the daemon starts or learns of it. With an interval, that is the default."},
    {"maxrunning=1", "Skip a run while this many are under way."},
    {"jid_include=True", "Whether `maxrunning` applies."},
    {"enabled=True", "Whether it runs."},
    {"returner=None", "One or more returners."},
    {"return_config=None", "The name of an alternative config for them."},
    {"return_kwargs=None", "Settings for them."},
    {"return_job=None", "With False the master does not get the return, and with `nocache` it only fires its event."},
    {"metadata=None", "A mapping that goes with the return."},
    kPersist,
    kOffline};

}  // namespace brine
