// A file's owner, group and mode: what is wanted, how a file departs from it, and putting that right.
#pragma once

#include "func/context.h"
#include "host/files.h"

namespace brine::file {

// Reads digits as octal however they are typed: 644, "0644", "0o644". None and "" give nullopt.
std::optional<mode_t> parse_mode(const Value& mode, std::string_view parameter);
// "0644"
std::string mode_text(mode_t mode);
// For the folders above a file: whoever may use the file may also enter them.
std::optional<mode_t> folder_mode_for(std::optional<mode_t> file_mode);

// From a name or a number. Nullopt if there is no such name.
std::optional<uid_t> find_uid(const Context& context, const Value& user);
std::optional<gid_t> find_gid(const Context& context, const Value& group);
// The name, or the number if it has none.
Value user_name(uid_t uid);
Value group_name(gid_t gid);

struct Drift {
  bool user = false, group = false, mode = false;

  bool any() const { return user || group || mode; }
};

// Whatever is None is left alone.
struct Metadata {
  Metadata() = default;
  Metadata(const Context& context, const Value& wanted_user, const Value& wanted_group,
           std::optional<mode_t> wanted_mode = std::nullopt);

  Metadata with_mode(std::optional<mode_t> other) const;
  // Fails unless the accounts exist. A dry run does not ask, since an earlier state may be about to add them.
  void require_accounts() const;

  // A symbolic link has no mode of its own.
  Drift drift_of(const struct stat& info) const;
  // Adds "user", "group" and "mode" to a result's changes.
  void report(Drift drift, Dict& changes) const;
  // `info` is the file as it is now, and says whether a link at the path is meant or its target.
  void enforce(const std::string& path, const struct stat& info, bool follow_links = false) const;

  // Makes a folder and any that are missing above it, giving each this metadata. One that exists is left alone.
  void make_folders(const std::string& path) const;

  Value user, group;  // As given, for reports.
  host::Permissions permissions;
};

// Fails with Salt's "Path not found". A dangling link stands for itself.
struct stat require_stat(const std::string& path, bool follow_links);

}  // namespace brine::file
