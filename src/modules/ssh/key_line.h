// One line of an authorized_keys file. A known_hosts file has the hosts in place of the options.
#pragma once

#include "base/strings.h"
#include "func/context.h"

namespace brine::ssh {

struct KeyLine {
  // Nullopt for a comment, and for anything else that has no key type followed by a key.
  static std::optional<KeyLine> parse(std::string_view line);
  // As Salt writes it, with a space before the comment even if that is empty.
  std::string text() const;
  // The amount of space in a comment does not count.
  bool is_same_as(const KeyLine& other) const;

  // In hexadecimal, with colons, by sha256 unless another is named. Nullopt if the key is not base64.
  std::optional<std::string> fingerprint(const Value& algorithm) const;

  std::string options, type, key, comment;
};

// The keys of a salt:// or other source, each once. Fails, and blames `source`, if there are none.
std::vector<KeyLine> keys_in_source(Context& context, const std::string& source, const std::string& saltenv);

}  // namespace brine::ssh
