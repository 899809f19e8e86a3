// HTTP, HTTPS, FTP and SMTP transfers. libcurl is loaded by the first one, so that other runs do not pay for it.
#pragma once

#include <functional>

#include "base/strings.h"
#include "value/value.h"

namespace brine::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Mail {
  std::string sender;
  std::vector<std::string> recipients;
  bool requires_tls = false;
};

struct Request {
  // Takes the proxy, the certificates and the limits from the minion's options.
  Request(std::string address, const Dict& opts);

  std::string url;  // May hold a user name and password.
  std::string method = "GET";
  Headers headers;
  std::optional<std::string> body;
  std::optional<std::string> username, password;
  bool awaits_challenge = false;           // Lets the server choose between basic and digest authentication.
  std::optional<std::string> cookie_file;  // Read before the transfer and written after it, in Netscape's format.
  std::optional<std::string> unix_socket;  // Connects to this, and not to the URL's host.
  std::optional<std::string> body_file;    // Sent piece by piece, in place of `body`.
  std::optional<Mail> mail;                // Sends the body as a message, to an smtp:// URL.
  bool verify_tls = true;
  std::optional<std::string> ca_bundle, client_certificate, client_key;
  std::optional<std::string> proxy, proxy_username, proxy_password;
  double connect_timeout = 20;
  double timeout = 3600;
  int64_t most_bytes = int64_t{100} << 30;
  // Takes the body of a successful response piece by piece, in place of Response::body.
  std::function<void(std::string_view)> sink;
};

struct Response {
  int status = 0;  // After redirects; 0 if no server answered.
  Headers headers;
  std::string body;
  std::string error;  // Empty on success. It never holds credentials.

  std::optional<std::string> header(std::string_view name) const;
};

// Follows redirects, but takes no credentials along to another host.
Response send(const Request& request);

}  // namespace brine::http
