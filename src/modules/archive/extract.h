// Writes an archive's entries below a folder, and nowhere else.
#pragma once

#include "host/accounts.h"
#include "modules/archive/contents.h"

namespace brine::archives {

enum class Modes {
  Default,  // As for any new file.
  Masked,   // Less special bits and the umask.
  Plain,    // Less special bits.
  Exact,
};

struct ExtractOptions {
  Selection selection;
  Modes modes = Modes::Default;
  bool keeps_owners = false;
  bool keeps_times = true;
  bool names_owners = true;        // If not, only their numbers count.
  bool keeps_old_files = false;    // What is there already stays.
  std::optional<host::User> user;  // Who writes the files.
};

// The folder that is extracted to. It need not exist.
class Target {
 public:
  explicit Target(std::string_view folder);

  const std::string& root() const { return root_; }
  // The path of an entry, with the links above it resolved. Nullopt if one of them leads out of the target.
  // A leading slash is dropped, as tar drops it. Fails with Fault::Command if the name has a `..` in it.
  std::optional<std::string> locate(std::string_view name) const;

 private:
  std::string root_;
};

// Fails with Fault::Command for an entry that is never extracted, so that this is known before anything is written.
void require_extractable(const Entry& entry);

// Makes the target if need be. Returns the names that the entries have in the archive.
Strings extract(const Archive& archive, const Target& target, const ExtractOptions& options);

}  // namespace brine::archives
