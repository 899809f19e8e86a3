#pragma once

#include "base/digest.h"
#include "net/stream.h"
#include "stock/session.h"

namespace brine::stock {

// A job's requests to a stock Salt master: each of Brine's is turned into Salt's, and waited for. A master that is out
// of reach shows as net::BrokenConnection, and one that refuses as Fault::Command.
class Client {
 public:
  Client(const Dict& options, Identity identity, host::Descriptor socket);

  // False if what listens there is not Salt, and so may speak TLS.
  bool shake_hands(double seconds);
  // Then either this, for the verdict, or resuming a session.
  net::Message sign_in();
  Session& session() { return session_; }

  // Throws if the master has hung up meanwhile, while it is still safe to try again.
  void check_connection();
  Value ask(const net::Message& request);

 private:
  struct Download {
    std::string version, hash;
    int64_t mode = 0;
    std::optional<Digest> digest;
  };

  std::string exchange(std::string request, double seconds);
  std::string send_packed(const MapWriter& load, bool is_pillar = false);
  Value send(std::string_view command, const Dict& fields = {});

  Value environments(const net::Message& request);
  Value list(const net::Message& request);
  Value versions(const net::Message& request);
  bool start_download(const Dict& name);
  Value file(const net::Message& request);
  Value upload(const net::Message& request);
  Value pillar(const net::Message& request);
  Value state_options(const net::Message& request);
  Value tops(const net::Message& request);
  Value mine_set(const net::Message& request);
  Value mine_get(const net::Message& request);
  Value mine_delete(const net::Message& request);
  Value peer_publish(const net::Message& request);
  Value peer_run(const net::Message& request);
  Value event(const net::Message& request);
  Value beacon(const net::Message& request);
  Value record(const net::Message& request);
  Value revoke(const net::Message& request);

  const Dict& options_;
  Session session_;
  net::Stream stream_;
  Download download_;
};

}  // namespace brine::stock
