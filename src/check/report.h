// The surveys of a whole fleet, with what is the same for several minions given once.
#pragma once

#include "check/revision.h"

namespace brine::check {

struct Report {
  size_t minion_count = 0, state_count = 0;
  List findings;  // Errors first, and then by place. Each also has its `minions`.
  std::optional<std::string> revision;
  List changes;  // Each has some `minions`, and the `differences` that just those have.
  Strings affected;

  size_t count(std::string_view severity) const;
  std::string summary() const;
};

// `fleet` has the grains of each minion by its id. Each minion gets a process, and `jobs` of them run at a time.
Report survey_fleet(const Site& site, Dict fleet, const std::optional<std::string>& revision, size_t jobs);

// "web1, web2, web3 and 40 more"
std::string name_some(const Value& minions, size_t most);

std::string as_text(const Report& report);
std::string as_json(const Report& report);
std::string as_sarif(const Report& report);
std::string as_html(const Report& report);

}  // namespace brine::check
