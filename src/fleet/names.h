// Names that come from a peer, and end up in paths and event tags.
#pragma once

#include <string_view>

namespace brine::fleet {

// At most 255 bytes of printable UTF-8, with no slash or backslash, and no dot in front.
bool is_minion_id(std::string_view text);
bool is_job_id(std::string_view text);

// Salt's loose match: the pattern is the name, a glob of it, or a regular expression for all of it.
bool name_matches(std::string_view pattern, std::string_view name);

}  // namespace brine::fleet
