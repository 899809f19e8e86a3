// A static program cannot load the machine's libraries, as they belong to another C library. These files stand in for
// each thing that would. The linker sends the calls here: see cmake/Agent.cmake.
#pragma once

#include <string_view>

namespace brine::standalone {

// Keeps the C library from loading the modules that nsswitch.conf names.
void keep_to_own_name_services();

// One of libcurl's functions, as the `curl` program can provide it. Null for any other name.
void* curl_function(std::string_view name);

}  // namespace brine::standalone
