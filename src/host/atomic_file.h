#pragma once

#include "host/place.h"

namespace brine::host {

// An unused name in the same folder. It is hidden and ends in a tilde, so programs that read a whole folder of
// settings pass it by.
std::string staging_name(const std::string& beside);

// New contents for a path, which take its place in one step. Until then they sit in a private file in the same folder,
// without a name where the file system allows, so a failed or killed write leaves the old file whole and no litter.
// The new file keeps the old one's owner, mode, ACL and other extended attributes. A symbolic link is itself replaced.
//
// What cannot be replaced is overwritten, once all of the new contents are at hand: a device, a bind-mounted file such
// as a container's /etc/hosts, and a file whose folder takes no new ones, as in /proc.
class AtomicFile {
 public:
  // Whether the old file's other names go on showing the old contents. To keep them, it has to be overwritten.
  enum class HardLinks { Break, Keep };

  explicit AtomicFile(std::string path, const Permissions& permissions = {}, HardLinks hard_links = HardLinks::Break);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void write_contents_of(const std::string& source);
  void commit();

 private:
  bool open_staging_file();
  void set_permissions(const Descriptor& file) const;
  void keep_attributes() const;
  bool rename_into_place();
  void overwrite() const;

  std::string path_;
  Place place_;
  Permissions permissions_;
  std::optional<struct stat> old_;
  Descriptor staging_;
  std::string staging_name_;  // Empty while the staging file has none.
  bool replaceable_ = true;
};

}  // namespace brine::host
