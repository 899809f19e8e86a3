#pragma once

#include "net/watcher.h"
#include "value/value.h"

namespace brine {

// Keeps a child process that polls the beacons, for as long as there are any. No beacon can hold up the daemon.
class Sentry {
 public:
  explicit Sentry(const Dict& options) : options_(options) {}
  Sentry(const Sentry&) = delete;
  Sentry& operator=(const Sentry&) = delete;
  ~Sentry() { dismiss(); }

  // Starts afresh if these are other beacons than before, or if their modules are to be reloaded.
  void assign(const Dict& beacons, bool reload);
  void note_ended(pid_t child);

 private:
  void start();
  void dismiss();

  const Dict& options_;
  Dict beacons_;
  pid_t child_ = 0;
  net::Watcher starter_{[this] { start(); }};
};

}  // namespace brine
