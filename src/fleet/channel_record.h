#pragma once

#include "base/digest.h"
#include "fleet/tls_record.h"
#include "store/shared_database.h"

namespace brine::fleet {

// The TlsRecord of the minions. Several masters keep it in their store, or a minion that one has seen on TLS could be
// talked down to Salt's channel on another.
class ChannelRecord {
 public:
  explicit ChannelRecord(const Dict& options)
      : files_(TlsRecord::of_minions(options)), is_shared_(has_shared_store(options)) {}

  bool has(const std::string& id, const std::string& key) const {
    if (!is_shared_) return files_.has(id, key);
    return run("SELECT 1 FROM channels WHERE minion = ? AND key_digest = ?", {id, digest_of(key)});
  }

  void mark(const std::string& id, const std::string& key) const {
    if (!is_shared_) return files_.mark(id, key);
    if (!has(id, key)) put(id, digest_of(key));
  }

  void forget(const std::string& id) const {
    if (!is_shared_) return files_.forget(id);
    run("DELETE FROM channels WHERE minion = ?", {id});
  }

  // For a key that has been deleted. Another master may already have seen the next one.
  void forget_key(const std::string& id, const std::string& key) const {
    if (!is_shared_ || has(id, key) || is_waived(id)) forget(id);
  }

  void waive(const std::string& id) const { is_shared_ ? put(id, {}) : files_.waive(id); }

  bool is_waived(const std::string& id) const {
    if (!is_shared_) return files_.is_waived(id);
    return run("SELECT 1 FROM channels WHERE minion = ? AND key_digest IS NULL AND since > now() - interval '1 day'",
               {id});
  }

 private:
  static std::string digest_of(std::string_view key) { return hex_digest("sha256", join(split_words(key), "")); }

  // Whether it gave a row.
  static bool run(std::string_view statement, const List& parameters) {
    return !SharedDatabase::instance().rows(statement, parameters).empty();
  }

  static void put(const std::string& id, const Value& key_digest) {
    run("INSERT INTO channels VALUES (?, ?) ON CONFLICT (minion) DO UPDATE SET key_digest = excluded.key_digest, "
        "since = now()",
        {id, key_digest});
  }

  TlsRecord files_;
  bool is_shared_;
};

}  // namespace brine::fleet
