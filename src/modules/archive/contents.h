// Which entries of an archive are wanted, and under what names.
#pragma once

#include "base/strings.h"
#include "modules/archive/reader.h"

namespace brine::archives {

struct Selection {
  size_t strip_components = 0;
  Strings members;   // Names of files or folders. None means all.
  Strings excluded;  // Patterns, as for tar's --exclude.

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
