// The archive module.
#include <algorithm>

#include "func/registry.h"
#include "host/url.h"
#include "modules/archive/contents.h"
#include "modules/file/arguments.h"
#include "modules/file/source.h"

namespace brine::archives {
namespace {

Format format_of(const Args& args) {
  const auto name = args.flag("archive_format") ? args.text("archive_format") : guess_format(args.text("name"));
  if (!name) fail_for("name", "Unable to guess archive format, please pass an 'archive_format' argument.");
  const std::optional<Format> format = format_named(*name);
  if (!format) fail_for("archive_format", fmt::format("Unsupported archive format '{}'", *name));
  return *format;
}

std::string fetch_archive(Context& context, const Args& args) {
  const file::Origin origin{.source = args.text("name"), .hash = args["source_hash"], .saltenv = args.text("saltenv")};
  const auto expected = origin.hash.truthy() ? std::optional(origin.checksum(context, "")) : std::nullopt;
  const std::optional<std::string> path =
      file::fetch(context, origin.source, origin.saltenv, {.expected = expected, .use_etag = args.flag("use_etag")});
  if (!path) fail_for("name", fmt::format("Failed to cache {}", redact_url(origin.source)));
  return *path;
}

Value list(Context& context, const Args& args) {
  const int64_t strip = args.flag("strip_components") ? args.integer("strip_components") : 0;
  if (strip < 0) fail_for("strip_components", "'strip_components' must be a positive integer");
  const Format format = format_of(args);
  const Archive archive{.path = fetch_archive(context, args), .format = format};
  const Listing listing(read_entries(archive, {.strip_components = static_cast<size_t>(strip)}), format);
  if (args.flag("clean")) file::drop_download(context, archive.path);
  if (args.flag("verbose")) {
    return Dict{{"dirs", Value::list_of(listing.folders)},
                {"files", Value::list_of(listing.files)},
                {"links", Value::list_of(listing.links)},
                {"top_level_dirs", Value::list_of(listing.top_folders)},
                {"top_level_files", Value::list_of(listing.top_files)},
                {"top_level_links", Value::list_of(listing.top_links)}};
  }
  Strings names = listing.folders;
  names.insert(names.end(), listing.files.begin(), listing.files.end());
  names.insert(names.end(), listing.links.begin(), listing.links.end());
  std::ranges::sort(names);
  return Value::list_of(names);
}

Value is_encrypted(Context& context, const Args& args) {
  const Archive archive{.path = fetch_archive(context, args), .format = Format::Zip};
  const std::vector<Entry> entries = read_entries(archive, {});
  if (args.flag("clean")) file::drop_download(context, archive.path);
  return std::ranges::any_of(entries, &Entry::is_encrypted);
}

constexpr Param kName{"name", "The path or URL of the archive."};
constexpr Param kClean{"clean=False", "Remove a download from the cache afterwards."};
constexpr Param kFetching[] = {{"saltenv='base'", "The environment."},
                               {"source_hash=None", "A cached download with this hash is not fetched again."},
                               {"use_etag=False", "Ask the server whether a cached download is still current."}};

constexpr FunctionDef kFunctions[] = {
    {"archive.list",
     "The names in a tar, zip or rar file.",
     {kName,
      {"archive_format=None", "tar, zip or rar. By default it is told from the name."},
      {"options=None", "A command that decompresses it. Brine tells the compression itself.", Support::NoEffect},
      {"strip_components=None", "How many leading folders to leave off each name."},
      kClean,
      {"verbose=False", "Group the names into directories, files and links."}},
     list,
     kFetching},
    {"archive.is_encrypted", "Whether a zip file needs a password.", {kName, kClean}, is_encrypted, kFetching},
};

}  // namespace
}  // namespace brine::archives

namespace brine {

void add_archive_functions(Registry& registry) { registry.add(archives::kFunctions); }

}  // namespace brine
