// POSIX access control lists, through getfacl and setfacl.
#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine::acl {

inline constexpr Param kType = {"acl_type",
                                "user, group, mask or other. With `default:` before it, what new files inherit."};

struct Type {
  bool is_default = false;
  std::string kind;  // user, group, mask or other.

  // From `acl_type`, which may be shortened as setfacl allows.
  static Type in(const Args& args);
  bool operator==(const Type&) const = default;
};

struct Entry {
  Type type;
  std::string name;  // Empty for the file's own user and group.
  int bits = 0;
};

struct File {
  std::string path;
  Dict header;  // file, owner, group and perhaps flags.
  std::vector<Entry> entries;
};

std::vector<File> read(const Strings& paths, bool is_recursive);
// From letters, of which X counts as x, or from an octal digit.
int bits_of(std::string_view permissions);

std::optional<std::string> without_tools(Context& context);

}  // namespace brine::acl
