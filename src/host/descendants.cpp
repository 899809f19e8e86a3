#include "host/descendants.h"

#include <fmt/core.h>

#include <csignal>

#include "host/files.h"

namespace brine::host {

std::vector<pid_t> freeze_family(pid_t head) {
  std::vector<pid_t> family{head};
  for (size_t next = 0; next < family.size(); ++next) {
    ::kill(family[next], SIGSTOP);
    for (const std::string& list : glob(fmt::format("/proc/{}/task/*/children", family[next]))) {
      const std::string children = try_read_file(list).value_or("");
      for (const std::string_view number : split_words(children))
        family.push_back(static_cast<pid_t>(*parse_int(number)));
    }
  }
  return family;
}

}  // namespace brine::host
