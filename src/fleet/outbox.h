// A minion's jobs that are running, and the returns that no master has yet confirmed. It is all in files, so a job
// and its return outlive the daemon.
#pragma once

#include <array>

#include "host/descriptor.h"
#include "net/message.h"

namespace brine::fleet {

class Outbox {
 public:
  explicit Outbox(const Dict& options);

  // Called by the job's own process, which counts as running for as long as it holds the result.
  host::Descriptor begin(const Dict& job) const;
  void finish(const std::string& job_id, const net::Message& returned) const;

  // Each with its pid.
  List running() const;
  // Those whose process ended without finishing.
  List interrupted() const;
  // The ids of those that have a return.
  Strings finished() const;
  bool knows(const std::string& job_id) const;

  net::Message read_return(const std::string& job_id) const;
  // Makes the returns survive a power cut.
  void sync() const;
  void remove(const std::string& job_id) const;
  // What a process left that was killed while it wrote.
  void remove_half_written() const;

 private:
  Strings paths_ending(std::string_view ending) const;
  std::optional<std::string> locate(const std::string& name) const;
  host::Descriptor put_locked(const std::string& name, std::string_view bytes) const;
  List begun(bool are_alive) const;

  // The second is in memory. It serves when the disk is full, as that is when a machine most needs to take commands.
  std::array<std::string, 2> folders_;
};

}  // namespace brine::fleet
