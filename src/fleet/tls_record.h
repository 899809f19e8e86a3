// Which peers have been seen on TLS, and so are refused on Salt's channel. It is a folder in `pki_dir`, which Salt
// passes by.
#pragma once

#include "value/value.h"

namespace brine::fleet {

class TlsRecord {
 public:
  // A master's is by minion id, and a minion's by the master's host and port.
  static TlsRecord of_minions(const Dict& options) { return {options, "minions_tls"}; }
  static TlsRecord of_masters(const Dict& options) { return {options, "masters_tls"}; }

  // A mark is for one `key`, so a machine that is rebuilt with another starts afresh.
  bool has(std::string_view name, std::string_view key = {}) const;
  void mark(std::string_view name, std::string_view key = {}) const;
  void forget(std::string_view name) const;
  void forget_all() const;

  // Takes a mark away for a day, in which the peer may go on using TLS without getting another.
  void waive(std::string_view name) const;
  bool is_waived(std::string_view name) const;

 private:
  TlsRecord(const Dict& options, std::string_view folder);
  std::string path_of(std::string_view name) const;
  std::optional<std::string> read(std::string_view name) const;
  void write(std::string_view name, std::string_view text) const;

  std::string folder_;
};

}  // namespace brine::fleet
