// Minions' public keys, in the master's `pki_dir`, laid out as Salt has them. With a `shared_store` they are
// rows of its table instead.
#pragma once

#include "base/strings.h"
#include "value/value.h"

namespace brine::fleet {

// The folders' names, which are also the keys of brine-key's output.
inline constexpr std::string_view kAccepted = "minions", kPending = "minions_pre", kRejected = "minions_rejected",
                                  kDenied = "minions_denied";
inline constexpr std::string_view kKeyGroups[] = {kAccepted, kPending, kRejected, kDenied};

class KeyFolder {
 public:
  explicit KeyFolder(const Dict& options);

  const std::string& root() const { return root_; }
  std::string path_of(std::string_view group, std::string_view id = {}) const;

  // Sorted.
  Strings ids(std::string_view group) const;
  // Nullopt only if there is none. One that cannot be read is an error.
  std::optional<std::string> read(std::string_view group, std::string_view id) const;
  void write(std::string_view group, std::string_view id, std::string_view pem) const;
  void move(std::string_view from, std::string_view to, std::string_view id) const;
  void remove(std::string_view group, std::string_view id) const;

 private:
  std::string root_;
  bool is_shared_;
};

}  // namespace brine::fleet
