// One line of an authorized_keys file.
#pragma once

#include "base/strings.h"

namespace brine::ssh {

struct KeyLine {
  // Nullopt for a comment, and for anything else that has no key type followed by a key.
  static std::optional<KeyLine> parse(std::string_view line);
  // As Salt writes it, with a space before the comment even if that is empty.
  std::string text() const;
  // The amount of space in a comment does not count.
  bool is_same_as(const KeyLine& other) const;

  std::string options, type, key, comment;
};

}  // namespace brine::ssh
