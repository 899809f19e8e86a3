// Turns a source (salt://, file://, a local path, http://, https:// or ftp://) into a path that can be read.
#pragma once

#include "func/context.h"

namespace brine::file {

struct Checksum {
  std::string algorithm;
  std::string hex;  // In lower case.

  // Tells the algorithm by the length. Nullopt if the text is not a hash.
  static std::optional<Checksum> from_hex(std::string_view text);
  // "md5 (32), sha1 (40), ...", for messages.
  static std::string supported();

  bool matches(const std::string& path) const;
};

struct FetchOptions {
  std::optional<Checksum> expected;  // A cached download with this sum is not fetched again. Callers verify the result.
  bool verify_ssl = true;
  bool use_etag = false;  // Ask the server whether the cached download is still current.
};

// Whether the source has to be downloaded.
bool is_remote(std::string_view source);

// Nullopt if a salt:// or local source does not exist; those are read in place, so the caller must not change the file.
// A download goes to download_path(), once in a job, and fails with Fault::Command.
std::optional<std::string> fetch(Context& context, std::string_view source, std::string_view saltenv,
                                 const FetchOptions& options = {});

// Where a download is kept: under `cachedir`/extrn_files, as in Salt. The file need not exist.
std::string download_path(const Context& context, std::string_view url, std::string_view saltenv);

// Removes a path that fetch() returned, if it is a download.
void drop_download(const Context& context, const std::string& path);

// Whether fetch() would find it. A web server is asked without downloading.
bool source_exists(Context& context, std::string_view source, std::string_view saltenv, bool verify_ssl = true);

}  // namespace brine::file
