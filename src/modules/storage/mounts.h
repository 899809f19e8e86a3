// What is mounted, what the fstab says, and what a block device holds.
#pragma once

#include "base/strings.h"
#include "func/context.h"

namespace brine::storage {

// The kernel's tables and the fstab write a space as \040. Users may also write it with a backslash before it.
std::string escaped(std::string_view field);
std::string unescaped(std::string_view field);
std::string without_final_slash(std::string_view path);
// A list, or text with commas. Those within double quotes, as in an SELinux context, do not separate.
Strings options_in(const Value& options);

// A line of /proc/self/mountinfo, unescaped.
struct Mount {
  std::string id, parent_id, major, minor, root, point, fstype, device;
  Strings options, super_options;

  // Those of the mount, then those of its file system.
  Strings all_options() const;
  // By a path, an image file, the source of a bind mount, a tag such as UUID=..., or a server's name for it.
  bool is_of(const std::string& wanted_device) const;
};

std::vector<Mount> mounts();
// The topmost one at a path, which may lead through links.
std::optional<Mount> mount_at(const std::string& path);
// The one that a path lies in.
std::optional<Mount> mount_holding(const std::string& path);

// Unescaped.
struct FstabEntry {
  std::string device, point, fstype;
  Strings options;
  std::string dump = "0", pass = "0";

  // Nullopt for a comment or a blank line.
  static std::optional<FstabEntry> parse(std::string_view line);
  std::string line() const;
};

std::vector<FstabEntry> read_fstab(const std::string& path);

// What blkid says of each device that it lists when given these arguments.
Dict block_device_tags(const Strings& arguments);

// The path by which /proc/swaps would list a device, a file, or a tag such as UUID=...
std::string swap_area(const std::string& name);

// The options that each mount point was last given, by which one that has been dropped since is noticed.
Dict read_mount_records(const Value& opts);
// Empty if that point has none. The records are only read again once they have changed.
Dict mount_record(const Context& context, const std::string& point);
// None removes the record.
void write_mount_record(const Value& opts, const std::string& point, const Value& record);

}  // namespace brine::storage
