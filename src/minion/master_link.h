#pragma once

#include "func/master.h"
#include "minion/credentials.h"

namespace brine {

// A job's requests go through the daemon's connection. Without a daemon that has one, the job makes its own.
class MasterLink : public Master {
 public:
  // `origin` is the master that sent the job, if one did. Such a job waits for a master that has gone away.
  explicit MasterLink(Dict options, std::optional<std::string> origin = {});

  Value ask(std::string_view operation, Dict fields, const Value& data) override;

 private:
  net::Message exchange(const net::Message& request);
  void connect(bool through_daemon);
  void connect_directly();

  Dict options_;
  std::optional<std::string> origin_;
  std::optional<Credentials> credentials_;
  std::optional<net::Stream> stream_;
  pid_t owner_ = 0;  // A parallel state must not share its parent's stream.
  size_t attempts_ = 0;
  bool has_reached_master_;
  bool was_sent_ = false;
};

}  // namespace brine
