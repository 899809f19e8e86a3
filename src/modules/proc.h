// The kernel's figures and processes, for the status and ps modules.
#pragma once

#include <sys/types.h>

#include "base/strings.h"
#include "value/value.h"

namespace brine::proc {

// A number if it spells one, and else the text.
Value figure(std::string_view text);
// Pairs the names, which have spaces between them, with the figures of the fields from `first` on.
Dict figures(std::string_view names, const Views& fields, size_t first = 0);
// Calls `visit` with the words of each line of a file that has any.
void for_each_line(const std::string& path, const std::function<void(const Views&)>& visit);

// The counters of each disk, and of each interface.
Dict disk_counters();
Dict interface_counters();

struct Login {
  std::string user, terminal, host;
  int64_t started;
  pid_t pid;
};
std::vector<Login> logins();

struct Process {
  pid_t pid;

  // In the order of their ids.
  static std::vector<Process> all();

  // These are empty once it has ended.
  std::string read(std::string_view file) const;
  Strings arguments() const;
  std::string name() const;
  std::string user() const;
  // The words after a key of its status file, such as Uid.
  Strings status(std::string_view key) const;
};

}  // namespace brine::proc
