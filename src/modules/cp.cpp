// Files from the file roots and from URLs.
#include <algorithm>

#include "base/digest.h"
#include "base/log.h"
#include "base/regex.h"
#include "base/utf8.h"
#include "func/master.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "host/source_file.h"
#include "host/tree.h"
#include "modules/arguments.h"
#include "modules/file/fetch.h"
#include "sls/catalogue.h"

namespace brine {
namespace {

std::string saltenv_of(const Context& context, const Args& args) {
  return args.flag("saltenv") ? args.text("saltenv") : context.saltenv();
}

SaltUrl salt_url(const std::string& text, std::string_view saltenv) {
  std::optional<SaltUrl> url = SaltUrl::parse(text, saltenv);
  if (!url) fail(Fault::Command, "Unsupported path: {}", text);
  return std::move(*url);
}

// Where Salt keeps its copy of a source. ".." in the source cannot lead out of the cache.
std::string cache_path(const Context& context, const std::string& source, const std::string& saltenv) {
  if (file::is_remote(source)) return file::download_path(context, source, saltenv);
  const std::optional<SaltUrl> url = SaltUrl::parse(source, saltenv);
  if (!url) return source.starts_with("file://") ? source.substr(7) : source;
  return path::join(str(context.option("cachedir")), "files") +
         path::normalize('/' + url->saltenv + path::normalize('/' + url->path));
}

void copy_to_cache(const std::string& from, const std::string& to) {
  if (from == to || (host::is_file(to) && host::same_contents(from, to))) return;
  host::make_directories(path::dirname(to), 0700);
  host::copy_file(from, to, {.mode = 0600});
}

Value cached(Context& context, const std::string& source, const std::string& saltenv,
             const file::FetchOptions& options = {}) {
  const std::optional<std::string> found = file::fetch(context, source, saltenv, options);
  if (!found) {
    log::error("Unable to cache file '{}' from saltenv '{}'.", source, saltenv);
    return false;
  }
  const std::string copy = cache_path(context, source, saltenv);
  copy_to_cache(*found, copy);
  return copy;
}

std::optional<file::Checksum> checksum_of(const Args& args) {
  return args.flag("source_hash") ? file::Checksum::from_hex(split(args.text("source_hash"), "=").back())
                                  : std::nullopt;
}

Value cache_file(Context& context, const Args& args) {
  return cached(context, args.text("path"), saltenv_of(context, args),
                {checksum_of(args), args.flag("verify_ssl"), args.flag("use_etag")});
}

Value cache_all(Context& context, const Strings& sources, const std::string& saltenv) {
  List paths;
  for (const std::string& source : sources) paths.push_back(cached(context, source, saltenv));
  return paths;
}

Value cache_files(Context& context, const Args& args) {
  return cache_all(context, comma_list(args["paths"]), saltenv_of(context, args));
}

Value cache_folder(Context& context, const SaltUrl& url, const std::function<bool(const std::string&)>& is_wanted) {
  Strings sources;
  for (const std::string& name : context.files->list(url.saltenv, url.path).files) {
    if (is_wanted(name)) sources.push_back("salt://" + name);
  }
  return cache_all(context, sources, url.saltenv);
}

Value cache_dir(Context& context, const Args& args) {
  const auto matches = [&](std::string_view parameter, const std::string& name) {
    const std::string pattern = args.text(parameter);
    return pattern.starts_with("E@") ? Regex(pattern.substr(2)).search(name).has_value() : glob_match(pattern, name);
  };
  const SaltUrl url = salt_url(args.text("path"), saltenv_of(context, args));
  Value paths = cache_folder(context, url, [&](const std::string& name) {
    return (!args.flag("include_pat") || matches("include_pat", name)) &&
           !(args.flag("exclude_pat") && matches("exclude_pat", name));
  });
  for (const std::string& name :
       args.flag("include_empty") ? context.files->list(url.saltenv, url.path).empty_directories : Strings()) {
    host::make_directories(str(paths.as_list().emplace_back(cache_path(context, "salt://" + name, url.saltenv))), 0700);
  }
  return paths;
}

// A path argument, rendered if the call asks for that.
std::string path_argument(Context& context, const Args& args, std::string_view parameter) {
  if (!args.flag("template")) return args.text(parameter);
  return context.renderer.render_text(context, args.text("template"),
                                      make_source(fmt::format("<{}>", parameter), args.text(parameter)), {},
                                      saltenv_of(context, args));
}

// Where a file goes: into `destination` if that is a folder. Nullopt if its parent is missing and may not be made.
std::optional<std::string> place_for(std::string_view source, std::string destination, bool makes_parents) {
  if (destination.ends_with('/') || host::is_directory(destination)) {
    destination = path::join(destination, path::basename(partition(source, "?").before));
  }
  if (makes_parents) host::make_directories(path::dirname(path::absolute(destination)));
  return host::is_directory(path::dirname(path::absolute(destination))) ? std::optional(destination) : std::nullopt;
}

Value deliver(const std::string& found, const std::optional<std::string>& destination) {
  if (destination) host::copy_file(found, *destination);
  return destination ? Value(*destination) : Value(false);
}

Value get_file(Context& context, const Args& args) {
  const std::string source = path_argument(context, args, "path");
  const std::optional<std::string> found = file::fetch(context, source, saltenv_of(context, args));
  return found ? deliver(*found, place_for(source, path_argument(context, args, "dest"), args.flag("makedirs"))) : "";
}

Value text_of(const std::string& path) {
  const std::string contents = host::read_file(path);
  return utf8::is_valid(contents) ? Value(contents) : Value::bytes(contents);
}

Value get_url(Context& context, const Args& args) {
  const std::string source = args.text("path");
  const file::FetchOptions options{checksum_of(args)};
  if (args["dest"] == "") return cached(context, source, saltenv_of(context, args), options);
  const std::optional<std::string> found = file::fetch(context, source, saltenv_of(context, args), options);
  if (!found) return false;
  return args["dest"].is_none() ? text_of(*found)
                                : deliver(*found, place_for(source, args.text("dest"), args.flag("makedirs")));
}

Value get_file_str(Context& context, const Args& args) {
  const std::optional<std::string> found = file::fetch(context, args.text("path"), saltenv_of(context, args));
  return found ? text_of(*found) : false;
}

Value get_template(Context& context, const Args& args) {
  const std::string source = args.text("path");
  const std::string saltenv = saltenv_of(context, args);
  const std::optional<std::string> found = file::fetch(context, source, saltenv);
  const std::optional<std::string> destination =
      found ? place_for(source, args.text("dest"), args.flag("makedirs")) : std::nullopt;
  if (!destination) return "";
  const SourceRef text = host::read_source(*found, SaltUrl::parse(source, saltenv).value_or(SaltUrl()).path);
  Dict variables = args.extra();
  if (const Value more = variables.take("context"); more.is_dict()) variables.update(more.as_dict());
  host::write_file(*destination,
                   context.renderer.render_text(context, args.text("template"), text, std::move(variables), saltenv));
  return *destination;
}

Value get_dir(Context& context, const Args& args) {
  const SaltUrl url = salt_url(path_argument(context, args, "path"), saltenv_of(context, args));
  const std::string destination = path_argument(context, args, "dest");
  const std::string parent = path::dirname(path::normalize(url.path));
  const auto target_of = [&](std::string_view name) {
    return path::join(destination, trim_left(name.substr(parent.size()), "/"));
  };
  const FileServer::Listing listing = context.files->list(url.saltenv, url.path);
  List paths;
  for (const std::string& name : listing.files) {
    if (const auto found = context.files->find(url.saltenv, name))
      paths.push_back(deliver(*found, place_for(name, target_of(name), true)));
  }
  for (const std::string& name : listing.empty_directories)
    host::make_directories(str(paths.emplace_back(target_of(name))));
  return paths;
}

// The prefix need not be a whole folder name.
template <auto kPart>
Value list_served(Context& context, const Args& args) {
  const std::string prefix(trim(args.text("prefix"), "/"));
  auto part = context.files->list(saltenv_of(context, args), path::dirname(prefix)).*kPart;
  if constexpr (std::same_as<decltype(part), Strings>) {
    std::erase_if(part, [&](const std::string& name) { return !name.starts_with(prefix); });
    return Value::list_of(part);
  } else {
    Dict links;
    for (const auto& [name, target] : part) {
      if (name.starts_with(prefix)) links.set(name, target);
    }
    return links;
  }
}

Value receive(Context& /*context*/, const Args& args) {
  const std::string destination = args.text("dest");
  const bool is_folder = host::is_directory(destination);
  if (!is_folder && (args["files"].as_dict().size() > 1 || !host::is_directory(path::dirname(destination))))
    fail(Fault::Command, "Destination unavailable");
  Dict written;
  for (const auto& [name, contents] : args["files"].as_dict()) {
    const std::string path = is_folder ? path::join(destination, path::basename(str(name))) : destination;
    host::write_file(path, contents.as_str());
    written.set(path, true);
  }
  return written;
}

Value receive_piece(Context& /*context*/, const Args& args) {
  const std::string path = args.text("dest");
  host::make_directories(args["chunk"].is_none() ? path : path::dirname(path));
  if (args["chunk"].is_none()) return true;
  if (args.flag("compressed")) Args::reject("compressed", "Brine does not support compressed pieces");
  const std::optional<std::string> piece = base64_decode(args["chunk"].as_str());
  if (!piece) Args::reject("chunk", "The piece is not base64");
  if (args.flag("append")) {
    host::append_to_file(path, *piece);
  } else {
    host::write_file(
        path, *piece,
        {.mode = args["mode"].is_none() ? std::nullopt : std::optional<mode_t>(args.integer("mode") & ALLPERMS)});
  }
  return true;
}

Value hash_file(Context& context, const Args& args) {
  const std::optional<std::string> found = file::fetch(context, args.text("path"), saltenv_of(context, args));
  const Value algorithm = context.option("hash_type");
  if (!found) return "";
  return Dict{{"hsum", host::file_digest(*found, str(algorithm))}, {"hash_type", algorithm}};
}

Value stat_file(Context& context, const Args& args) {
  const std::optional<std::string> found = file::fetch(context, args.text("path"), saltenv_of(context, args));
  const std::optional<struct stat> info = found ? host::stat_of(*found) : std::nullopt;
  return !info ? Value() : args.flag("octal") ? Value(fmt::format("{:04o}", info->st_mode & 07777)) : info->st_mode;
}

Value cache_dest(Context& context, const Args& args) {
  return cache_path(context, args.text("url"), saltenv_of(context, args));
}

Value is_cached(Context& context, const Args& args) {
  const std::string source = args.text("path");
  const std::string copy = cache_path(context, source, saltenv_of(context, args));
  return copy != source && host::is_file(copy) ? copy : "";
}

Value cache_local_file(Context& context, const Args& args) {
  const std::string source = path::absolute(args.text("path"));
  if (!host::is_file(source)) return "";
  const std::string copy = path::join(str(context.option("cachedir")), "localfiles") + source;
  copy_to_cache(source, copy);
  return copy;
}

Strings files_below(const std::string& folder) {
  Strings files;
  for (const host::TreeEntry& entry :
       host::is_directory(folder) ? host::list_tree(folder) : std::vector<host::TreeEntry>()) {
    if (host::is_file(entry.path)) files.push_back(entry.path);
  }
  return files;
}

Value list_cached(Context& context, const Args& args) {
  Strings files = files_below(cache_path(context, "salt://", saltenv_of(context, args)));
  for (std::string& file : files_below(path::join(str(context.option("cachedir")), "localfiles")))
    files.push_back(std::move(file));
  return Value::list_of(files);
}

void upload(Context& context, const std::string& file, const std::string& name) {
  constexpr size_t kPieceSize = 512 << 10;
  for (off_t offset = 0;; offset += kPieceSize) {
    const std::string piece = host::read_part(file, offset, kPieceSize);
    const bool is_last = piece.size() < kPieceSize;
    master_of(context).ask("upload", {{"path", name}, {"offset", offset}, {"is_last", is_last}}, Value::bytes(piece));
    if (is_last) return;
  }
}

std::string absolute_path(const Args& args) {
  if (!path::is_absolute(args.text("path"))) Args::reject("path", "The path must be absolute");
  return path::normalize(args.text("path"));
}

Value push(Context& context, const Args& args) {
  const std::string file = args.flag("keep_symlinks") ? absolute_path(args) : path::resolve(absolute_path(args));
  upload(context, file, args.optional_text("upload_path").value_or(file));
  if (args.flag("remove_source")) host::remove_all(file);
  return true;
}

Value push_folder(Context& context, const Args& args) {
  const std::string folder = path::resolve(absolute_path(args));
  Strings files = host::is_file(folder) ? Strings{folder} : files_below(folder);
  std::erase_if(files, [&](const std::string& file) {
    return args.flag("glob") && !glob_match(args.text("glob"), path::basename(file));
  });
  for (const std::string& file : files)
    upload(context, file, args.optional_text("upload_path").value_or(folder) + file.substr(folder.size()));
  return !files.empty();
}

constexpr Param kUploadPath = {"upload_path=None", "Its path there, if not the same."};
constexpr Param kPath = {"path", "A salt://, file://, http:// or https:// URL, or a local path."};
constexpr Param kFolder = {"path", "A salt:// URL of a folder."};
constexpr Param kDest = {"dest", "Where to put it."};
constexpr Param kSaltenv = {"saltenv=None", "The environment."};
constexpr Param kMakedirs = {"makedirs=False", "Create missing parent folders."};
constexpr Param kTemplate = {"template=None", "Render both paths with this engine."};
constexpr Param kGzip = {"gzip=None", "Nothing is transferred.", Support::NoEffect};
constexpr Param kHash = {"source_hash=None", "Skip the download if the cached copy has this hash."};
constexpr Param kListParams[] = {kSaltenv, {"prefix=''", "Only paths that start with this."}};

constexpr FunctionDef kFunctions[] = {
    {"cp.recv",
     "Write the files that brine-cp sends.",
     {{"files", "Their contents, by name."}, {"dest", "A folder, or the path of the one file."}},
     receive},
    {"cp.recv_chunked",
     "Write one piece of a file that brine-cp sends.",
     {{"dest", "The file."},
      {"chunk", "The piece in base64, or None to make a folder."},
      {"append=False", "It is not the first piece."},
      {"compressed=True", "It must be False."},
      {"mode=None", "The permissions, as a number."}},
     receive_piece},
    {"cp.get_file", "Copy a file to a path.", {kPath, kDest, kSaltenv, kMakedirs, kTemplate, kGzip}, get_file},
    {"cp.get_dir", "Copy a folder into another.", {kFolder, kDest, kSaltenv, kTemplate, kGzip}, get_dir},
    {"cp.get_url",
     "Copy a file to a path or to the cache, or return its text.",
     {kPath, {"dest=''", "Where to put it. Empty for the cache, None for the text."}, kSaltenv, kMakedirs, kHash},
     get_url},
    {"cp.get_file_str", "The text of a file.", {kPath, kSaltenv}, get_file_str},
    {"cp.get_template",
     "Render a template to a path.",
     {kPath,
      kDest,
      {"template='jinja'", "The engine."},
      kSaltenv,
      kMakedirs,
      {"**kwargs", "Variables for the template."}},
     get_template},
    {"cp.cache_file",
     "Copy a file to the cache, and return its path there.",
     {kPath,
      kSaltenv,
      kHash,
      {"verify_ssl=True", "Check the server's certificate."},
      {"use_etag=False", "Ask the server whether the cached copy is current."}},
     cache_file},
    {"cp.cache_files",
     "Copy several files to the cache.",
     {{"paths", "As a list or separated by commas."}, kSaltenv},
     cache_files},
    {"cp.cache_dir",
     "Copy a folder to the cache.",
     {kFolder,
      kSaltenv,
      {"include_empty=False", "With its empty folders."},
      {"include_pat=None", "Only paths that match this glob, or E@ and a regular expression."},
      {"exclude_pat=None", "Not those that match this."}},
     cache_dir},
    {"cp.cache_master",
     "Copy a whole environment to the cache.",
     {kSaltenv},
     [](Context& context, const Args& args) {
       return cache_folder(context, {"", saltenv_of(context, args)}, [](const std::string&) { return true; });
     }},
    {"cp.cache_local_file", "Copy a file of this machine to the cache.", {{"path", "The file."}}, cache_local_file},
    {"cp.list_minion", "The files in the cache.", {kSaltenv}, list_cached},
    {"cp.push",
     "Copy a file to `cachedir`/minions/ID/files on the master, if its `file_recv` is set.",
     {{"path", "The file."},
      {"keep_symlinks=False", "Name it as given, not as its links lead."},
      kUploadPath,
      {"remove_source=False", "Delete it afterwards."}},
     push},
    {"cp.push_dir",
     "The same for a folder.",
     {{"path", "The folder."}, {"glob=None", "Only files whose names match."}, kUploadPath},
     push_folder},
    {"cp.cache_dest", "Where a file would be cached.", {{"url", kPath.doc}, kSaltenv}, cache_dest},
    {"cp.is_cached", "The path of a file in the cache, or an empty string.", {kPath, kSaltenv}, is_cached},
    {"cp.hash_file", "The hash of a file, by `hash_type`.", {kPath, kSaltenv}, hash_file},
    {"cp.stat_file",
     "The mode of a file.",
     {kPath, kSaltenv, {"octal=True", "As four digits rather than st_mode."}},
     stat_file},
    {"cp.envs",
     "The environments of the file roots.",
     {},
     [](Context& context, const Args&) { return Value::list_of(context.files->environments()); }},
    {"cp.list_states",
     "The names of all SLS files.",
     {kSaltenv},
     [](Context& context, const Args& args) {
       return Value::list_of(list_sls(*context.files, saltenv_of(context, args)));
     }},
    {"cp.list_master", "The files in the file roots.", {}, list_served<&FileServer::Listing::files>, kListParams},
    {"cp.list_master_dirs",
     "The folders in the file roots.",
     {},
     list_served<&FileServer::Listing::directories>,
     kListParams},
    {"cp.list_master_symlinks",
     "The links in the file roots, with their targets.",
     {},
     list_served<&FileServer::Listing::symlinks>,
     kListParams},
};

}  // namespace

void add_cp_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
