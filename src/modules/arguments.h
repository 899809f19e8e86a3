// Salt's loose ways of reading and passing on arguments.
#pragma once

#include <map>

#include "func/context.h"
#include "func/params.h"

namespace brine {

// The argument as text. A number is spelt as it was in the SLS: 2.10 stays 2.10.
std::string text_as_written(const Context& context, const Args& args, std::string_view parameter);

// Fails with Fault::Command, and blames the parameter: it is well formed, but the machine does not allow it.
[[noreturn]] void fail_for(std::string_view parameter, std::string message);

// A list, or text with commas between the items. None gives nothing.
Strings comma_list(const Value& value);

// Salt's is_true: a positive number, or text that spells one or "true".
bool means_true(const Value& value);

// A list of names and one-entry dicts, as one dict in which a lone name has the value None.
// Rejects anything else as the fault of `parameter`.
Dict repack_dictlist(const Value& items, std::string_view parameter);

// Arguments as YAML lists them: each mapping gives keywords, and anything else is positional.
CallArgs call_from_list(const Value& arguments);

// The environment variables in an `env` argument: a dict, or a list of one-entry dicts.
std::map<std::string, std::string> variables_in(const Value& env);

// Those of the parameters that the caller gave, as keywords for another call.
Dict given_keywords(const Args& args, std::span<const Param> params);

// The keywords without those that the command line and the master add, which start with two underscores.
Dict user_keywords(const Dict& keywords);

}  // namespace brine
