// The two kinds of metadata that few files have: the flags of chattr, and the SELinux context.
#pragma once

#include <array>

#include "func/context.h"
#include "func/params.h"

namespace brine::file {

// The letters that lsattr would show, in its order. Nullopt if the file system has no such flags.
std::optional<std::string> read_flags(const std::string& path);
// Whether the file has these flags and no others. The extents flag `e` cannot be cleared, so it is let be.
bool has_flags(const std::string& path, std::string_view letters);
void set_flags(const std::string& path, std::string_view letters);

inline constexpr Param kSeUser{"seuser=None", "The user of its SELinux context."}, kSeRole{"serole=None", "The role."},
    kSeType{"setype=None", "The type."}, kSeRange{"serange=None", "The range."};

// User, role, type and range. In one that is wanted, an empty field is left alone.
struct SelinuxContext {
  std::array<std::string, 4> fields;

  // From a state's `selinux`: seuser, serole, setype and serange.
  static SelinuxContext from_argument(const Value& argument);
  // From four parameters of those names.
  static SelinuxContext from_arguments(const Args& args) { return from_argument(args.keywords()); }
  static std::optional<SelinuxContext> of(const std::string& path);

  bool empty() const { return fields == SelinuxContext().fields; }
  // The fields of this one that `current` does not match.
  SelinuxContext missing_from(const SelinuxContext& current) const;
  // What putting it on the file would change, as states report that.
  Dict describe_change(const std::string& path) const;
  // With `persist`, also adds the policy rule that lets it survive a relabelling.
  void put_on(const std::string& path, bool persist) const;
};

// Gives a new file the context that the policy has for its path, if SELinux is enforcing.
void restore_selinux_context(const std::string& path);

}  // namespace brine::file
