#pragma once

#include <string>
#include <utility>

#include "host/descriptor.h"

namespace brine::host {

// Two local sockets of that type, joined to each other.
std::pair<Descriptor, Descriptor> socket_pair(int type);

// Connects over TCP, sends the bytes and hangs up. Each step may take `timeout_seconds`.
void send_over_tcp(const std::string& host, const std::string& port, std::string_view bytes, int timeout_seconds);

}  // namespace brine::host
