// The repositories of dnf and zypper, which are sections of *.repo files.
#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine::rpm {

// The workings of the pkg functions of the same names.
Value list_repos(Context& context, const Args& args);
Value get_repo(Context& context, const Args& args);
Value mod_repo(Context& context, const Args& args);
Value del_repo(Context& context, const Args& args);

// {old, new} for each of the keywords of pkg.mod_repo that would change a repository, as pkg.get_repo gives it.
Dict differences(const Context& context, const Dict& current, const Dict& keywords);

}  // namespace brine::rpm
