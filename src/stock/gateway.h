// How a master serves stock Salt minions: it proves who each is, and speaks to the master's handlers in its place.
#pragma once

#include "stock/inlet.h"

namespace brine::stock {

class Gateway {
 public:
  // Gives the signature of the master's key, in base64, for one of Salt's algorithms. Empty if it is not asked for.
  using Voucher = std::function<std::string(std::string_view algorithm)>;

  static std::unique_ptr<Gateway> open(const Dict& options, const net::Key& key, Voucher voucher, Core& core,
                                       host::Descriptor publish_port);
  virtual ~Gateway() = default;

  // Takes a new connection to `ret_port`. Unless its first byte is ZeroMQ's, it goes to `otherwise`.
  virtual void accept(host::Descriptor socket, std::function<void(host::Descriptor)> otherwise) = 0;
};

}  // namespace brine::stock
