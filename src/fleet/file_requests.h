// The serving end of roots/remote_roots.h.
#pragma once

#include "func/file_server.h"
#include "net/message.h"

namespace brine::fleet {

bool is_file_request(const net::Message& request);
Value answer_file_request(FileServer& files, const net::Message& request);

}  // namespace brine::fleet
