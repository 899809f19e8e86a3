#include <netdb.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <set>
#include <thread>

#include "base/log.h"
#include "host/descriptor.h"
#include "host/network.h"

namespace brine::host {
namespace {

using namespace std::chrono_literals;
using Lookup = std::function<Strings()>;

// The C library's resolver cannot be interrupted, so each lookup gets a thread that may be abandoned.
Strings ask_resolver(std::string_view subject, std::vector<Lookup> lookups) {
  // While an earlier lookup still hangs, only answers from local files are worth waiting for.
  static std::atomic<int> unanswered = 0;
  const auto deadline = std::chrono::steady_clock::now() + (unanswered > 0 ? 100ms : 2000ms);
  std::vector<std::future<Strings>> answers;
  for (Lookup& lookup : lookups) {
    ++unanswered;
    std::packaged_task<Strings()> task([lookup = std::move(lookup)] {
      Strings answer = lookup();
      --unanswered;
      return answer;
    });
    answers.push_back(task.get_future());
    std::thread(std::move(task)).detach();
  }
  Strings all;
  bool late = false;
  for (std::future<Strings>& answer : answers) {
    if (answer.wait_until(deadline) != std::future_status::ready) {
      late = true;
      continue;
    }
    for (std::string& text : answer.get()) all.push_back(std::move(text));
  }
  if (late) log::warning("The resolver did not answer in time about {}", subject);
  return all;
}

using AddressList = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

AddressList look_up(const std::string& name, int family, int flags = 0) {
  const addrinfo hints{.ai_flags = flags, .ai_family = family, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  return {getaddrinfo(name.c_str(), nullptr, &hints, &first) == 0 ? first : nullptr, freeaddrinfo};
}

// The first dotted name of the host's first address, else its main name. Only gethostbyaddr gives aliases.
Strings reverse_name(const std::string& host) {
  const AddressList found = look_up(host, AF_UNSPEC);
  if (!found) return {};
  const bool is_v4 = found->ai_family == AF_INET;
  const void* bytes = is_v4 ? static_cast<const void*>(&reinterpret_cast<sockaddr_in*>(found->ai_addr)->sin_addr)
                            : &reinterpret_cast<sockaddr_in6*>(found->ai_addr)->sin6_addr;
  std::vector<char> buffer(16384);
  hostent entry{};
  hostent* answer = nullptr;
  int error = 0;
  gethostbyaddr_r(bytes, is_v4 ? 4 : 16, found->ai_family, &entry, buffer.data(), buffer.size(), &answer, &error);
  if (!answer) return {};
  for (char** alias = entry.h_aliases; !contains(entry.h_name, ".") && *alias; ++alias) {
    if (contains(*alias, ".")) return {*alias};
  }
  return {entry.h_name};
}

}  // namespace

std::vector<ip::Address> resolve(const std::string& name, int version) {
  const int family = version == 4 ? AF_INET : version == 6 ? AF_INET6 : AF_UNSPEC;
  const auto lookup = [name, family] {
    Strings found;
    const AddressList list = look_up(name, family);
    for (const addrinfo* entry = list.get(); entry; entry = entry->ai_next) {
      if (const auto address = ip::Address::from(entry->ai_addr)) found.push_back(address->str());
    }
    return found;
  };
  std::vector<ip::Address> addresses;
  for (const std::string& text : ask_resolver(name, {lookup})) {
    const ip::Address address = *ip::Address::parse(text);
    if (!std::ranges::contains(addresses, address)) addresses.push_back(address);
  }
  return addresses;
}

std::optional<std::string> canonical_name(const std::string& name) {
  const Strings names = ask_resolver(name, {[name] {
                                       const AddressList found = look_up(name, AF_UNSPEC, AI_CANONNAME);
                                       return found && found->ai_canonname ? Strings{found->ai_canonname} : Strings();
                                     }});
  if (names.empty()) return std::nullopt;
  return names[0];
}

std::string qualified_host_name() {
  const std::string name = host_name();
  const Strings names = ask_resolver(name, {[name] { return reverse_name(name); }});
  return names.empty() ? name : names[0];
}

Strings names_of_own_addresses() {
  constexpr size_t kMostThreads = 64;
  const std::vector<Interface> all = interfaces();
  std::vector<Strings> batches;
  size_t count = 0;
  for (const int version : {4, 6}) {
    for (const ip::Address& address : addresses_of(all, version, false)) {
      if (batches.size() < kMostThreads) batches.emplace_back();
      batches[count++ % kMostThreads].push_back(address.str());
    }
  }
  std::vector<Lookup> lookups;
  lookups.reserve(batches.size());
  for (Strings& batch : batches) {
    lookups.emplace_back([batch = std::move(batch)] {
      Strings names;
      for (const std::string& address : batch) {
        for (std::string& name : reverse_name(address)) names.push_back(std::move(name));
      }
      return names;
    });
  }
  const Strings names = ask_resolver("this machine's addresses", std::move(lookups));
  const std::set<std::string> distinct(names.begin(), names.end());
  return {distinct.begin(), distinct.end()};
}

bool accepts_connections(const ip::Address& address, int64_t port) {
  const AddressList peer = look_up(address.str(), AF_UNSPEC, AI_NUMERICHOST);
  if (!peer || port < 1 || port > UINT16_MAX) return false;
  reinterpret_cast<sockaddr_in*>(peer->ai_addr)->sin_port = htons(port);  // It is in the same place for IPv6.
  const Descriptor connection(::socket(peer->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{.tv_sec = 2};
  return ::setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
         ::connect(connection.get(), peer->ai_addr, peer->ai_addrlen) == 0;
}

}  // namespace brine::host
