// What the pkg functions for apt share.
#pragma once

#include "func/registry.h"
#include "host/process.h"

namespace brine::apt {

std::optional<std::string> unavailable(Context& context);

// Runs apt-get or dpkg so that nothing asks a question, and waits while another program holds their lock.
host::Finished run(Context& context, host::Command command);

// Names with their versions, as pkg.list_pkgs gives them.
Dict installed_versions(Context& context);
Dict leftover_versions(Context& context);

// The versions that apt would install, for those names that it has one for.
Dict candidates(Context& context, const Strings& names, const Value& release);
// Every version on offer, newest first, by name.
Dict available_versions(const Strings& names);

// Through pkg.refresh_db, if `refresh` asks for it.
void refresh_if_asked(Context& context, const Args& args);

struct PackageFile {
  std::string path, name, version, architecture;
};
// Fetches it if need be.
PackageFile inspect(Context& context, const std::string& source, const std::string& saltenv, bool verify_ssl = true);

// Selects packages for install, hold, deinstall or purge.
void select(Context& context, const Strings& names, std::string_view selection);

}  // namespace brine::apt
