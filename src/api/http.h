// HTTP and its TLS, by libmicrohttpd. Each connection has a process of its own, so a handler may block.
#pragma once

#include "base/strings.h"
#include "host/descriptor.h"
#include "value/value.h"

namespace brine::api {

struct Request {
  std::string method, path, address;
  Dict headers;  // Spelt as in "X-Auth-Token".
  Dict cookies, query;
  std::string body;
  bool is_too_large = false;  // The body was, and has been dropped.

  std::string header(std::string_view name) const { return str(headers.get(name, "")); }
};

struct Response {
  int status = 200;
  Dict headers;
  std::string body;
  std::function<std::optional<std::string>()> more;  // Waits for the next piece of an endless body.
};

// A request that is answered with this status, and the message.
struct Failure : std::exception {
  Failure(int code, std::string text) : status(code), message(std::move(text)) {}
  const char* what() const noexcept override { return message.c_str(); }

  int status;
  std::string message;
};

class Http {
 public:
  struct Settings {
    std::string certificates, key;  // In PEM. Both are empty without TLS.
    size_t most_body_bytes;
    unsigned patience;  // Seconds for a request's head, and again for its body.
  };

  Http(Settings settings, std::function<Response(const Request&)> handle);
  ~Http();

  // Until the connection ends. If the client is too slow, SIGALRM ends the process.
  void serve(host::Descriptor socket, const std::string& address);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace brine::api
