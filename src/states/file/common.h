// What the file states have in common.
#pragma once

#include "func/registry.h"
#include "modules/file/arguments.h"
#include "modules/file/metadata.h"

namespace brine::file {

inline constexpr Param kUser{"user=None", "The owner, by name or number."};
inline constexpr Param kGroup{"group=None", "The group, by name or number."};
inline constexpr Param kOwner{"owner=None", "An old spelling of `user`."};
inline constexpr Param kMode{"mode=None", "The permissions, in octal."};
inline constexpr Param kMakedirs{"makedirs=False", "Make the folders above it if they are missing."};
inline constexpr Param kDirMode{"dir_mode=None", "The permissions of folders that are made."};
inline constexpr Param kShowChanges{"show_changes=True", "Show the difference in the result."};
inline constexpr Param kTemplateContext{"context=None", "Variables for the template, which win over `defaults`."};
inline constexpr Param kTemplateDefaults{"defaults=None", "Variables for the template."};
inline constexpr Param kTemplateVariables{"**kwargs", "Further variables for the template."};
inline constexpr Param kStrayKeys{"**kwargs", "Accepted with a warning.", Support::NoEffect};
inline constexpr Param kSourceHash{"source_hash=None", "The source's hash, or the path or URL of a file of hashes."};
inline constexpr Param kSourceHashName{"source_hash_name=None", "The name to look for in a file of hashes."};
inline constexpr Param kSkipVerify{"skip_verify=False", "Accept a download without a hash."};
inline constexpr Param kUseEtag{"use_etag=False", "Ask the server whether a cached download is still current."};
inline constexpr Param kWinOwner{"win_owner=None", "For Windows.", Support::NoEffect};
inline constexpr Param kWinPerms{"win_perms=None", "For Windows.", Support::NoEffect};
inline constexpr Param kWinDenyPerms{"win_deny_perms=None", "For Windows.", Support::NoEffect};
inline constexpr Param kWinInheritance{"win_inheritance=True", "For Windows.", Support::NoEffect};
inline constexpr Param kWinPermsReset{"win_perms_reset=False", "For Windows.", Support::NoEffect};

// `name` with ~ expanded. Refuses an empty one.
std::string name_of(const Args& args, std::string_view function);
// Also refuses a relative one.
std::string absolute_name_of(const Args& args, std::string_view function);

// From user (or owner) and group.
Metadata wanted_metadata(const Context& context, const Args& args, std::optional<mode_t> mode = std::nullopt);
// Where links and copies differ: with no user they go to the minion's, and with no group to the user's own.
Metadata with_default_owner(const Context& context, Value user, Value group, std::optional<mode_t> mode);
Value wanted_user(const Args& args);

// Adds a line to the result's warnings, whichever way it turns out.
Plan with_warning(Plan plan, std::string warning);
// The same plan, with `adjust` run on its outcome.
Plan amended(Plan plan, const std::function<void(Outcome&)>& adjust);

}  // namespace brine::file
