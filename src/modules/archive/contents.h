// Which entries of an archive are wanted, and under what names.
#pragma once

#include "base/strings.h"
#include "modules/archive/reader.h"

namespace brine::archives {

// One expression of tar's --transform.
struct Transform {
  std::string pattern, replacement, flags;

  // Fails with Fault::Invocation if the pattern is not one.
  std::string apply(const std::string& name) const;
};

struct Selection {
  size_t strip_components = 0;
  Strings members;             // Names of files or folders. None means all.
  Strings excluded;            // Patterns, as for tar's --exclude.
  bool has_wildcards = false;  // The members are such patterns too.
  bool drops_folders = false;  // As unzip -j.
  std::vector<Transform> transforms;

  bool is_member(const std::string& name, const std::string& member) const;
  std::string link_target(std::string target) const;
  // Empty if nothing is left.
  std::string stripped(std::string_view name) const;
  bool takes(const Entry& entry) const;
};

// The selected entries, with their names stripped. Fails if a member is not in the archive.
std::vector<Entry> read_entries(const Archive& archive, const Selection& selection);

// Sorted names, grouped as archive.list reports them.
struct Listing {
  Listing(const std::vector<Entry>& entries, Format format);

  Strings folders, files, links;
  Strings top_folders, top_files, top_links;
};

}  // namespace brine::archives
