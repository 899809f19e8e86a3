#pragma once

#include <string>

namespace brine::host {

// Connects over TCP, sends the bytes and hangs up. Each step may take `timeout_seconds`.
void send_over_tcp(const std::string& host, const std::string& port, std::string_view bytes, int timeout_seconds);

}  // namespace brine::host
