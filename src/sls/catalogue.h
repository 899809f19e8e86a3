// From the dotted names of SLS files to the files.
#pragma once

#include "func/file_server.h"

namespace brine {

// "a.b" is a/b.sls, or else a/b/init.sls. Null if there is neither.
SourceRef find_sls(FileServer& files, std::string_view saltenv, std::string_view sls);

// Every SLS of an environment, sorted.
Strings list_sls(FileServer& files, std::string_view saltenv);

// The names that a glob matches. A plain name, or a glob that matches nothing, stands for itself.
Strings expand_sls(FileServer& files, std::string_view saltenv, std::string_view pattern);

// Resolves the leading dots of an include in `sls`, which was read from `source`.
// Nullopt if they lead above the root.
std::optional<std::string> resolve_relative(std::string_view include, std::string_view sls, const Source& source);

bool has_environment(FileServer& files, std::string_view saltenv);

}  // namespace brine
