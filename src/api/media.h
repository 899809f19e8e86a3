// The formats in which requests come, and answers go.
#pragma once

#include "api/http.h"

namespace brine::api {

// By its Content-Type: a form, JSON or YAML. None if it is empty. Throws Failure.
Value data_in(const Request& request);

// In JSON or YAML, as the request's Accept header prefers. Nullopt if it takes neither.
std::optional<std::string_view> accepted_type(const Request& request);
Response respond_with(const Request& request, const Value& data, int status = 200);

// Throws Failure if there is no such file.
Response respond_with_file(const std::string& path);

// Texts by name, as a tar archive of files that only their owner can read.
std::string tar_of(const Dict& files);

}  // namespace brine::api
