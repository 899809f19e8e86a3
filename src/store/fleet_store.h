// What a master keeps: jobs, their returns, each minion's grains and mine, and who has logged in.
#pragma once

#include "base/strings.h"
#include "base/time.h"
#include "value/value.h"

namespace brine {

// Whatever a minion sends is stored packed, as it came, so that the master need not read it.
struct StoredReturn {
  std::string minion;
  std::optional<std::string> packed;  // Nullopt while it has not returned.
  int64_t retcode = 0;
  Value outputter;
};

struct MineEntry {
  std::string minion, name, packed;
  Value readers;  // None, or the tgt and tgt_type of the only minions that may read it.
};

inline double seconds_since_1970() { return std::chrono::duration<double>(Clock::now().time_since_epoch()).count(); }

class FleetStore {
 public:
  virtual ~FleetStore() = default;

  // A job is its jid, fun, arg, tgt, tgt_type, user and so on. Returns false if the jid is taken.
  virtual bool add_job(const Dict& job, const Strings& minions) = 0;
  virtual void add_target(const std::string& job_id, const std::string& minion) = 0;
  // Returns false, and changes nothing, unless the job awaits that minion's return.
  virtual bool add_return(const std::string& job_id, const StoredReturn& returned) = 0;
  // None if there is no such job.
  virtual Value job(const std::string& job_id) = 0;
  // Oldest first.
  virtual List jobs() = 0;
  // One for each minion that the job was for.
  virtual std::vector<StoredReturn> returns(const std::string& job_id) = 0;
  virtual bool has_return(const std::string& job_id, const std::string& minion) = 0;
  // Drops the oldest jobs until both limits hold. An age of 0 is no limit.
  virtual void prune(int64_t most_seconds, int64_t most_bytes) = 0;
  // Returns once all that has been stored would survive a power cut.
  virtual void sync() = 0;

  // A minion's data belongs to its key. This drops what was stored under another.
  virtual void register_minion(const std::string& minion, const std::string& key_digest) = 0;
  // Key digests by minion.
  virtual Dict minions() = 0;
  // Only if it is registered under that key.
  virtual void forget_minion(const std::string& minion, const std::string& key_digest) = 0;
  virtual void set_grains(const std::string& minion, const std::optional<std::string>& packed) = 0;
  virtual std::optional<std::string> grains(const std::string& minion) = 0;

  virtual void set_mine(const MineEntry& entry) = 0;
  // In both, a field that is nullopt stands for any.
  virtual std::vector<MineEntry> mine(const std::optional<std::string>& minion,
                                      const std::optional<std::string>& name) = 0;
  virtual void delete_mine(const std::string& minion, const std::optional<std::string>& name) = 0;

  // A login goes by the digest of its token, so that whoever reads the store cannot use it. It holds until its
  // `expire`, in seconds since 1970.
  virtual void add_login(const std::string& token_digest, const Dict& login) = 0;
  // None if there is none, or it has expired.
  virtual Value login(const std::string& token_digest) = 0;
  virtual void delete_login(const std::string& token_digest) = 0;
};

// In the `shared_store`, or else in SQLite, in the master's `cachedir`. Makes it if there is none, brings an earlier
// format up to date, and refuses a later one.
std::unique_ptr<FleetStore> open_fleet_store(const Dict& options);

// Adds what the SQLite store holds to the shared one. Returns how many rows each table had.
Dict copy_to_shared_store(const Dict& options);

}  // namespace brine
