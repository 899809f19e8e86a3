#pragma once

#include "func/params.h"

namespace brine::at {

// What at.jobcheck and at.absent choose jobs by.
inline constexpr Param kFilters[] = {
    {"tag=None", "Only jobs with this tag."},         {"runas=None", "Only this user's."},
    {"year=None", "Only those due in this year."},    {"month=None", "Only those due in this month."},
    {"day=None", "Only those due on this day."},      {"hour=None", "Only those due in this hour."},
    {"minute=None", "Only those due at this minute."}};

}  // namespace brine::at
