#include "host/minion_id.h"

#include <algorithm>

#include "host/files.h"
#include "host/network.h"

namespace brine::host {
namespace {

constexpr std::string_view kLocalNames[] = {"localhost*", "ip6-*",   "ipv6-*",  "127.[0-9]*",      "0.0.0.0*",
                                            "::1*",       "fe00::*", "fe02::*", "1.0.0.*.ip6.arpa"};

bool identifies_machine(std::string_view name) {
  return !name.empty() && std::none_of(std::begin(kLocalNames), std::end(kLocalNames),
                                       [&](std::string_view pattern) { return glob_match(pattern, name); });
}

// A name alone on its line, or one that is given to a loopback address.
std::optional<std::string> name_in(const std::string& path) {
  const std::string text = try_read_file(path).value_or("");
  for (const std::string_view line : split_lines(text)) {
    const Views words = split_words(partition(line, "#").before);
    if (words.size() > 1 && !words[0].starts_with("127.") && words[0] != "::1") continue;
    const auto found = std::find_if(words.begin(), words.end(), identifies_machine);
    if (found != words.end()) return std::string(*found);
  }
  return std::nullopt;
}

}  // namespace

std::string generate_minion_id() {
  for (const std::string& name : {qualified_host_name(), host_name()}) {
    if (identifies_machine(name)) return name;
  }
  if (const auto name = canonical_name("localhost"); name && identifies_machine(*name)) return *name;
  for (const char* path : {"/etc/hostname", "/etc/nodename", "/etc/hosts"}) {
    if (const std::optional<std::string> name = name_in(path)) return *name;
  }
  const std::vector<ip::Address> addresses = addresses_of(interfaces(), 4, false);
  return addresses.empty() ? "localhost" : addresses[0].str();
}

}  // namespace brine::host
