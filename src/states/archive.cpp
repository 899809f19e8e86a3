// archive.extracted.
#include <algorithm>
#include <set>

#include "base/digest.h"
#include "func/registry.h"
#include "host/path.h"
#include "host/place.h"
#include "host/tree.h"
#include "host/url.h"
#include "modules/archive/options.h"
#include "modules/file/arguments.h"
#include "modules/file/metadata.h"
#include "modules/file/source.h"

namespace brine::archives {
namespace {

using file::refuse;

// The state's arguments, checked.
struct Request {
  std::string name;  // Ends with a slash.
  file::Metadata owner;
  file::Origin origin;
  std::string shown_source;
  bool is_local = false;
  std::optional<file::Checksum> expected;
  Format format = Format::Tar;
  ExtractOptions options;
  size_t most_names = 0;  // Zero for all.
};

std::string checked_name(Context& context, const Args& args) {
  const std::string given = rendered(context, args, args.text("name"));
  if (!path::is_absolute(given)) refuse("name", "{} is not an absolute path", given);
  const std::string name(trim_right(given, "/"));
  if (host::is_file(name)) refuse("name", "{} exists and is not a directory", name);
  for (const char* parameter : {"if_missing", "enforce_ownership_on"}) {
    const std::optional<std::string> value = args.optional_text(parameter);
    if (value && !path::is_absolute(*value)) refuse(parameter, "Value for '{}' is not an absolute path", parameter);
  }
  // Salt also lets it be the folder directly above.
  const std::optional<std::string> owned = args.optional_text("enforce_ownership_on");
  if (owned && !path::is_within(path::normalize(*owned), path::normalize(given)) &&
      path::normalize(*owned) != path::dirname(path::normalize(given))) {
    refuse("enforce_ownership_on", "Value for 'enforce_ownership_on' must be within {}/", name);
  }
  return name + '/';
}

Format checked_format(const Args& args, std::string_view source) {
  const auto name = args.flag("archive_format") ? ascii_lower(args.text("archive_format")) : guess_format(source);
  if (!name) {
    refuse("source",
           "Could not guess archive_format from the value of the 'source' argument. Please set this archive_format to "
           "one of the following: tar, rar, zip");
  }
  const std::optional<Format> format = format_named(*name);
  if (!format)
    refuse("archive_format", "Invalid archive_format '{}'. Set it to tar, rar or zip, or leave it out.", *name);
  return *format;
}

// Salt extracts with Python, tar or unzip according to its arguments, and each treats modes and owners its own way.
ExtractOptions checked_options(const Args& args, Format format) {
  const std::optional<std::string> options = args.optional_text("options");
  if (format == Format::Tar) {
    if (args.flag("password")) refuse("password", "The 'password' argument is only supported for zip archives");
    return options ? parse_tar_options(*options)
                   : ExtractOptions{.modes = Modes::Exact, .keeps_owners = geteuid() == 0};
  }
  if (format == Format::Rar) {
    if (options)
      refuse("options", "The 'options' argument is only compatible with the following archive formats: tar, zip");
    return {.modes = Modes::Masked};
  }
  if (args.flag("options") && args["use_cmd_unzip"].is_false()) {
    refuse("use_cmd_unzip", "'use_cmd_unzip' cannot be set to False if CLI options are being specified");
  }
  if (args.flag("options") || args.flag("use_cmd_unzip")) return parse_unzip_options(options.value_or(""));
  return {.modes = args.flag("extract_perms") ? Modes::Exact : Modes::Default, .keeps_times = false};
}

Request read_request(Context& context, const Args& args, std::string name) {
  Request request{.name = std::move(name),
                  .owner = {context, args["user"], args["group"]},
                  .origin = file::Origin::with_hash(args, "", context.saltenv())};
  const file::Metadata& owner = request.owner;
  if (!owner.user.is_none() && !owner.permissions.uid) refuse("user", "User {} does not exist", owner.user);
  if (!owner.group.is_none() && !owner.permissions.gid) refuse("group", "Group {} does not exist", owner.group);

  file::Origin& origin = request.origin;
  origin.choose(context, args["source"]);
  origin.skip_verify = args.flag("skip_verify");
  origin.use_etag = args.flag("use_etag");
  const std::string given = origin.source;
  const std::string scheme = Url::parse(given).scheme;
  request.is_local = scheme.empty() || scheme == "file";
  if (request.is_local) {
    origin.source = path::resolve(path::expand_user(scheme.empty() ? given : partition(given, "://").after));
    if (!host::is_file(origin.source)) refuse("source", "Source file '{}' does not exist", origin.source);
  }
  request.shown_source = redact_url(origin.source);
  request.format = checked_format(args, given);
  request.options = checked_options(args, request.format);
  request.options.user = runner_of(args);
  if (request.options.user) request.options.keeps_owners = false;
  for (std::string& pattern : comma_list(args["excludes"]))
    request.options.selection.excluded.push_back(std::move(pattern));
  request.most_names = most_names_of(args);
  if (origin.hash.truthy() && !origin.skip_verify) request.expected = origin.checksum(context, "");
  return request;
}

// Holds the hash of the archive that was last extracted from this source to this folder.
std::string record_path(const Context& context, const Request& request) {
  return fmt::format("{}/archive_hash/{}", context.option("cachedir"),
                     hex_digest("sha256", request.name + '\0' + request.shown_source));
}

std::string bullets(const Strings& items) { return "\n\n- " + join(items, "\n- "); }

bool has_type_of(const Entry& entry, mode_t mode) {
  if (entry.type == Entry::Type::Folder) return S_ISDIR(mode);
  if (entry.type == Entry::Type::Symlink) return S_ISLNK(mode);
  return !S_ISDIR(mode) && (!S_ISLNK(mode) || entry.type == Entry::Type::HardLink);
}

// Compares an archive that is at hand with the destination, and brings the destination into line.
class Extraction {
 public:
  Extraction(Context& context, const Args& args, Request request, const std::string& path)
      : context_(context),
        args_(args),
        request_(std::move(request)),
        archive_{path, request_.format, file::text_if_set(args, "password")},
        target_(request_.name),
        entries_(read_entries(archive_, request_.options.selection)),
        listing_(entries_, request_.format) {
    check_contents();
    survey();
    if (request_.expected && args.flag("source_hash_update")) {
      digest_ = host::file_digest(path, str(context.option("hash_type")));
      is_outdated_ = host::try_read_file(record_path(context, request_)).value_or(digest_) != digest_;
    }
    // A download has been checked already.
    if (is_needed() && request_.expected && !file::is_remote(request_.origin.source) &&
        !request_.expected->matches(path)) {
      refuse("source_hash", "{} does not match the desired source_hash {}", request_.shown_source,
             request_.expected->hex);
    }
  }

  Outcome preview() const {
    if (is_needed()) {
      return would("Archive {} would be extracted to {}{}{}", request_.shown_source, request_.name,
                   args_.flag("clean") ? ", after cleaning destination path(s)" : "", reason());
    }
    if (wrongly_owned().empty()) return ok("All files in archive are already present");
    return would(
               "All files in archive are already present. Ownership would be updated on one or more "
               "files/directories.")
        .with_change("updated ownership", true);
  }

  Outcome apply() {
    Outcome outcome = ok("All files in archive are already present");
    Dict& changes = outcome.changes.as_dict();
    try {
      if (is_needed()) outcome.comment = unpack(changes);
      for (const host::TreeEntry& stray : wrongly_owned()) {
        request_.owner.enforce(stray.path, stray.info);
        changes.set("updated ownership", true);
      }
      require_owned_path();
      record_digest();
    } catch (const Error& error) {
      return failed("{}", error.message()).with_changes(changes);
    }
    return outcome;
  }

 private:
  void check_contents() const {
    for (const Entry& entry : entries_) {
      require_extractable(entry);
      if (entry.is_encrypted && !archive_.password) {
        refuse("source",
               "Archive {} is password-protected, but no password was specified. Please set the 'password' argument.",
               request_.shown_source);
      }
    }
    if (entries_.empty()) refuse("source", "No files were extracted from {}", request_.shown_source);
    if (args_.flag("enforce_toplevel") && (listing_.top_folders.size() > 1 || !listing_.top_files.empty())) {
      refuse("source",
             "Archive does not have a single top-level directory. To allow this archive to be extracted, set "
             "'enforce_toplevel' to False. To avoid a '{0}-bomb' it may also be advisable to set a top-level directory "
             "by adding it to the 'name' value (for example, setting 'name' to {1}some_dir instead of {1}).",
             request_.format == Format::Tar   ? "tar"
             : request_.format == Format::Zip ? "zip"
                                              : "rar",
             request_.name);
    }
  }

  void survey() {
    // Of several entries with one name, the last is the one that stays.
    std::map<std::string_view, const Entry*> latest;
    for (const Entry& entry : entries_) latest[trim_right(entry.name, "/")] = &entry;
    for (const auto& [name, entry] : latest) {
      const std::optional<std::string> path = target_.locate(name);
      const auto info = path ? host::lstat_of(*path) : std::nullopt;
      if (!info) lacks_entries_ = true;
      if (info && !has_type_of(*entry, info->st_mode)) wrong_type_.push_back(entry->name);
    }
    if (wrong_type_.empty() || args_.flag("force") || args_.flag("clean") || args_.flag("clean_parent")) return;
    refuse("name",
           "The below paths (relative to {}) exist, but are the incorrect type (file instead of directory, symlink "
           "instead of file, etc.). To proceed with extraction, set 'force' to True. Note that this will remove these "
           "paths before extracting.{}",
           request_.name, bullets(wrong_type_));
  }

  bool is_needed() const { return args_.flag("overwrite") || lacks_entries_ || !wrong_type_.empty() || is_outdated_; }

  std::string_view reason() const {
    if (lacks_entries_) return ", due to absence of one or more files/dirs";
    return is_outdated_ && !args_.flag("overwrite") ? ", due to source_hash update" : "";
  }

  // What the archive puts directly in the destination. Folders end with a slash.
  Strings top_names() const {
    std::set<std::string> names;
    for (const Entry& entry : entries_) {
      const std::string name = path::normalize(trim_left(entry.name, "/"));
      const Partition parts = partition(name, "/");
      if (name == ".") continue;
      names.insert(fmt::format("{}{}", parts.before, parts.found || entry.type == Entry::Type::Folder ? "/" : ""));
    }
    return {names.begin(), names.end()};
  }

  void make_room(Dict& changes) {
    if (args_.flag("clean_parent")) {
      const std::string folder = path::normalize(request_.name);
      if (!host::lstat_of(folder)) return;
      if (target_.root() == "/") refuse("clean_parent", "'clean_parent' would remove the root directory");
      host::remove_all(folder);
      changes.set("removed", fmt::format("Directory {} was removed prior to the extraction", request_.name));
      target_ = Target(request_.name);
      return;
    }
    for (const std::string& name : args_.flag("clean") ? top_names() : wrong_type_) {
      const std::optional<std::string> path = target_.locate(name);
      if (!path || *path == target_.root() || !host::lstat_of(*path)) continue;
      host::remove_all(*path);
      changes.ensure("removed", List()).as_list().emplace_back(request_.name + name);
    }
  }

  // Returns the comment.
  std::string unpack(Dict& changes) {
    make_room(changes);
    if (!host::is_directory(target_.root())) {
      file::Metadata(context_, args_[args_.flag("user") ? "user" : "runas"], {}).make_folders(target_.root());
      changes.set("directories_created", List{request_.name});
    }
    changes.set("extracted_files", reported(extract(archive_, target_, request_.options)));
    const std::string trimmed =
        request_.most_names ? fmt::format(". Output was trimmed to {} number of lines", request_.most_names) : "";
    return fmt::format("{} extracted to {}{}{}", request_.shown_source, request_.name, reason(), trimmed);
  }

  List reported(const Strings& names) const {
    const bool drops_slashes = request_.format == Format::Tar && args_["options"].is_none();
    List shown;
    for (const std::string& name : names) {
      if (request_.most_names && shown.size() == request_.most_names) {
        if (request_.format == Format::Zip)
          shown.emplace_back(fmt::format("List trimmed after {} files.", shown.size()));
        break;
      }
      shown.emplace_back(drops_slashes ? trim_right(name, "/") : name);
    }
    return shown;
  }

  bool sets_owner() const { return !request_.owner.user.is_none() || !request_.owner.group.is_none(); }

  Strings owned_roots() const {
    if (const std::optional<std::string> given = args_.optional_text("enforce_ownership_on")) {
      const std::string root = host::follow_links(*given);
      // The archive may have put a link there.
      const bool is_parent = path::normalize(*given) == path::dirname(path::normalize(request_.name));
      if (!is_parent && !path::is_within(root, target_.root())) {
        refuse("enforce_ownership_on", "A link leads {} outside {}", *given, request_.name);
      }
      return {root};
    }
    if (listing_.top_folders == Strings{"./"}) return {target_.root()};
    Strings roots;
    for (const std::string& name : top_names()) roots.push_back(path::join(target_.root(), trim_right(name, "/")));
    return roots;
  }

  std::vector<host::TreeEntry> wrongly_owned() const {
    std::vector<host::TreeEntry> strays;
    if (!sets_owner()) return strays;
    const auto inspect = [&](const host::TreeEntry& entry) {
      if (request_.owner.drift_of(entry.info).any()) strays.push_back(entry);
    };
    for (const std::string& root : owned_roots()) {
      const auto info = host::lstat_of(root);
      if (info) inspect({root, *info, 0});
      if (info && S_ISDIR(info->st_mode)) host::walk(root, inspect);
    }
    return strays;
  }

  void require_owned_path() const {
    const std::optional<std::string> path = args_.optional_text("enforce_ownership_on");
    if (!sets_owner() || !path || host::lstat_of(*path)) return;
    fail(Fault::Command, "While trying to enforce user/group ownership, the following paths were missing:{}",
         bullets({*path}));
  }

  void record_digest() const {
    const std::string record = record_path(context_, request_);
    if (digest_.empty() || host::try_read_file(record) == digest_) return;
    host::make_directories(path::dirname(record));
    host::write_file(record, digest_);
  }

  Context& context_;
  const Args& args_;
  Request request_;
  Archive archive_;
  Target target_;
  std::vector<Entry> entries_;
  Listing listing_;
  Strings wrong_type_;
  std::string digest_;  // Empty unless changes of hash are tracked.
  bool lacks_entries_ = false;
  bool is_outdated_ = false;
};

std::string obtain_archive(Context& context, const Args& args, const Request& request) {
  file::Origin origin = request.origin;
  // Hashing a local archive can wait until it is known to be needed.
  origin.hash = request.expected && !request.is_local ? Value(request.expected->hex) : Value();
  std::string path = file::obtain(context, origin, "");
  if (!args.flag("signature")) return path;
  try {
    file::verify_signature(context, path, args["signature"], origin.signers, origin.saltenv, origin.verify_ssl);
  } catch (const Error& error) {
    refuse("signature", "Failed verifying the source file's signature: {}", error.message());
  }
  return path;
}

Outcome fetch_and_extract(Context& context, const Args& args, const Request& request) {
  const std::string path = obtain_archive(context, args, request);
  Outcome outcome = Extraction(context, args, request, path).apply();
  if (!args.flag(args.given("keep_source") ? "keep_source" : "keep")) file::drop_download(context, path);
  return outcome;
}

Plan plan_extracted(Context& context, const Args& args) {
  for (const auto& [one, other] : {std::pair("skip_files_list_verify", "skip_verify"), {"clean", "clean_parent"}}) {
    if (args.flag(one) && args.flag(other)) refuse(one, "Only one of '{}' and '{}' can be set to True", one, other);
  }
  std::string name = checked_name(context, args);
  if (args.flag("if_missing") && host::exists(args.text("if_missing"))) return ok("Path {} exists", args["if_missing"]);
  const Request request = read_request(context, args, std::move(name));
  if (args.flag("skip_files_list_verify") && request.expected &&
      host::try_read_file(record_path(context, request)) == request.expected->hex) {
    return ok(
        "Archive {} existing source sum is the same as the expected one and skip_files_list_verify argument was set to "
        "True. Extraction is not needed",
        request.shown_source);
  }
  if (!request.is_local) {
    return {would("Archive {} would be cached (if necessary) and checked to discover if extraction is needed",
                  request.shown_source),
            [&context, &args, request] { return fetch_and_extract(context, args, request); }};
  }
  const auto extraction = std::make_shared<Extraction>(context, args, request, obtain_archive(context, args, request));
  return {[extraction] { return extraction->preview(); }, [extraction] { return extraction->apply(); }};
}

constexpr StateDef kStates[] = {
    {"archive.extracted",
     "Extract a tar, zip or rar file, unless all that it holds is there already.",
     {{"name", "The folder to extract to."},
      {"source", "The archive, or a list of which the first that exists is used."},
      {"source_hash=None", "Its hash, or the path or URL of a file of hashes."},
      {"source_hash_name=None", "Which line of a file of hashes to use."},
      {"source_hash_update=False", "Extract again when the hash has changed."},
      {"skip_files_list_verify=False", "Do nothing if `source_hash_update` last recorded this same hash."},
      {"skip_verify=False", "Do not check the hash."},
      {"password=None", "The password of a zip file."},
      {"options=None", "Options of tar or unzip, such as --strip-components=1. Those that Brine lacks are refused."},
      {"list_options=None", "A command that decompresses it. Brine tells the compression itself.", Support::NoEffect},
      {"force=False", "Remove what is in the way because it is of another type."},
      {"overwrite=False", "Extract on every run."},
      {"clean=False", "Remove the archive's top-level files and folders before extracting."},
      {"clean_parent=False", "Remove the whole of `name` before extracting."},
      {"user=None", "The owner of what is extracted."},
      {"group=None", "Its group."},
      {"if_missing=None", "Do nothing if this path exists."},
      {"trim_output=False", "Report only so many names; True means 100."},
      {"use_cmd_unzip=None", "Treat modes and times as the unzip command does."},
      {"extract_perms=True", "Keep the modes in a zip file."},
      {"enforce_toplevel=True", "Fail unless everything is in one top-level folder."},
      {"enforce_ownership_on=None", "The one path to which `user` and `group` apply, with all below it."},
      {"archive_format=None", "tar, zip or rar. By default it is told from the source's name."},
      {"use_etag=False", "Ask the server whether a cached download is still current."},
      {"signature=None", "True if the archive is signed, or the source of its detached signature."},
      file::kSourceHashSig,
      file::kSignedByAny,
      file::kSignedByAll,
      file::kKeyring,
      file::kGnupgHome,
      file::kSigBackend,
      {"keep_source=True", "Keep a download in the cache."},
      {"keep=True", "An older name for `keep_source`."},
      kExcludes,
      kRunas,
      kTemplate},
     plan_extracted},
};

}  // namespace
}  // namespace brine::archives

namespace brine {

void add_archive_states(Registry& registry) { registry.add(archives::kStates); }

}  // namespace brine
