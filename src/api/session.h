// What one request asks of the master. The master's gate judges all of it by the token: the API decides nothing.
#pragma once

#include "api/http.h"
#include "fleet/client.h"

namespace brine::api {

inline constexpr std::string_view kClients[] = {"local",  "local_async",  "local_batch", "local_subset",
                                                "runner", "runner_async", "wheel",       "wheel_async"};

// Everything throws Failure, or fleet::Denied.
class Session {
 public:
  // `options` and `request` must outlive it.
  Session(const Dict& options, const Request& request, std::string token);

  fleet::Client& master();
  // With the `eauth`, `username` and `password` in the credentials. Gives the login, whose token serves from now on.
  Dict log_in(const Dict& credentials);
  // What the low data's `client` returns. That is one item, but for local_batch one for each minion.
  List run(const Dict& low);

 private:
  List run_on_minions(std::string_view client, const Dict& low);
  Value run_on_master(std::string_view client, const Dict& low);

  const Dict& options_;
  const Request& request_;
  std::string token_;
  std::optional<fleet::Client> master_;
};

}  // namespace brine::api
