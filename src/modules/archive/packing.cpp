// The archive functions that pack and unpack.
#include <archive.h>
#include <archive_entry.h>

#include "func/registry.h"
#include "host/atomic_file.h"
#include "host/effective_user.h"
#include "host/library.h"
#include "host/path.h"
#include "host/process.h"
#include "host/tree.h"
#include "modules/archive/options.h"
#include "modules/archive/utf8_scope.h"
#include "modules/file/arguments.h"
#include "modules/setting.h"
#include "modules/user_tool.h"
#include "modules/words.h"

namespace brine::archives {
namespace {

// Nothing is at the path until finish().
class ZipWriter {
 public:
  explicit ZipWriter(const std::string& path) : file_(path) {
    check(archive_write_set_format_zip(handle_.get()));
    check(archive_write_set_bytes_in_last_block(handle_.get(), 1));
    check(archive_write_open(handle_.get(), this, nullptr, put, nullptr));
  }

  void add(const std::string& path, const std::string& name, const struct stat& info) {
    const std::unique_ptr<archive_entry, decltype(archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_copy_stat(entry.get(), &info);
    archive_entry_copy_pathname(entry.get(), name.c_str());
    check(archive_write_header(handle_.get(), entry.get()));
    if (!S_ISREG(info.st_mode)) return;
    host::read_blocks(path, [&](std::string_view block) {
      check(archive_write_data(handle_.get(), block.data(), block.size()));
      return true;
    });
  }

  void finish() {
    check(archive_write_close(handle_.get()));
    file_.commit();
  }

 private:
  static la_ssize_t put(archive*, void* self, const void* bytes, size_t size) {
    auto& writer = *static_cast<ZipWriter*>(self);
    try {
      writer.file_.write({static_cast<const char*>(bytes), size});
      return static_cast<la_ssize_t>(size);
    } catch (const Error& error) {
      writer.failure_ = error.message();
      return -1;
    }
  }

  void check(la_ssize_t status) const {
    if (status >= ARCHIVE_WARN) return;
    const char* reason = archive_error_string(handle_.get());
    fail(Fault::Command, "Exception encountered creating zipfile: {}", failure_.empty() && reason ? reason : failure_);
  }

  host::Library library_{"libarchive.so.13"};
  BRINE_LOADED(library_, archive_write_new);
  BRINE_LOADED(library_, archive_write_free);
  BRINE_LOADED(library_, archive_write_set_format_zip);
  BRINE_LOADED(library_, archive_write_set_bytes_in_last_block);
  BRINE_LOADED(library_, archive_write_open);
  BRINE_LOADED(library_, archive_write_header);
  BRINE_LOADED(library_, archive_write_data);
  BRINE_LOADED(library_, archive_write_close);
  BRINE_LOADED(library_, archive_error_string);
  BRINE_LOADED(library_, archive_entry_new);
  BRINE_LOADED(library_, archive_entry_free);
  BRINE_LOADED(library_, archive_entry_copy_stat);
  BRINE_LOADED(library_, archive_entry_copy_pathname);

  Utf8Scope utf8_;
  host::AtomicFile file_;
  std::string failure_;
  std::unique_ptr<archive, decltype(archive_write_free)> handle_{archive_write_new(), archive_write_free};
};

std::string path_in(Context& context, const Args& args, std::string_view parameter) {
  return rendered(context, args, args.text(parameter));
}

// With globs expanded. Relative ones start at `cwd`, and stay relative.
Strings sources_of(Context& context, const Args& args) {
  const std::string folder = args.flag("cwd") ? path::join(path_in(context, args, "cwd"), "") : "";
  Strings paths;
  for (const std::string& given :
       comma_list(args["sources"].is_str() ? path_in(context, args, "sources") : args["sources"])) {
    const std::string source = args["sources"].is_str() ? given : rendered(context, args, given);
    const Strings matches = is_glob(source) ? host::glob(path::join(folder, source)) : Strings();
    for (const std::string& match : matches)
      paths.push_back(match.substr(path::is_absolute(source) ? 0 : folder.size()));
    if (matches.empty()) paths.push_back(source);
  }
  return paths;
}

ToolOutput run(Context& context, const Args& args, const Strings& argv) {
  const Value folder = setting(args, "cwd").truthy() ? path_in(context, args, "cwd") : Value();
  return run_user_tool(
      context, argv,
      {{"runas", args["runas"]}, {"cwd", folder}, {"redirect_stderr", true}, {"env", Dict{{"LC_CTYPE", "C.UTF-8"}}}});
}

// A failure shows in them, and in the job's exit status.
Value lines_from(Context& context, const Args& args, const Strings& argv) {
  const ToolOutput done = run(context, args, argv);
  return Value::list_of(split_lines(done.out));
}

Value trimmed(const Args& args, const Value& all) {
  const size_t most = most_names_of(args);
  List& lines = all.as_list();
  if (most == 0 || lines.size() <= most) return all;
  lines.resize(most);
  lines.emplace_back(fmt::format("List trimmed after {} files.", most));
  return all;
}

Value tar(Context& context, const Args& args) {
  if (!args.flag("options")) Args::reject("options", "Tar options can not be empty");
  return lines_from(context, args,
                    Strings{"tar"} + words_in(args["options"]) + Strings{path_in(context, args, "tarfile")} +
                        (args.flag("dest") ? Strings{"-C", path_in(context, args, "dest")} : Strings()) +
                        Strings{"--"} + sources_of(context, args));
}

Value gzip(Context& context, const Args& args) {
  return lines_from(context, args,
                    Strings{"gzip"} + words_in(args["options"]) + Strings{"--", path_in(context, args, "sourcefile")});
}

Value gunzip(Context& context, const Args& args) {
  return lines_from(context, args,
                    Strings{"gunzip"} + words_in(args["options"]) + Strings{"--", path_in(context, args, "gzipfile")});
}

Value cmd_zip(Context& context, const Args& args) {
  return lines_from(
      context, args,
      Strings{"zip", "-r", operand("zip_file", path_in(context, args, "zip_file")), "--"} + sources_of(context, args));
}

Value rar(Context& context, const Args& args) {
  return lines_from(context, args,
                    Strings{"rar", "a", "-idp", "--", path_in(context, args, "rarfile")} + sources_of(context, args));
}

Value zip(Context& context, const Args& args) {
  const std::string folder = args.flag("cwd") ? path::normalize(path_in(context, args, "cwd")) : "/";
  if (!path::is_absolute(folder)) Args::reject("cwd", "cwd must be absolute");
  const std::string destination = path::resolve(path_in(context, args, "zip_file"));
  const Strings sources = sources_of(context, args);
  const host::EffectiveUser user(runner_of(args));
  ZipWriter writer(destination);
  List names;
  // A link stands for the file that it leads to.
  const auto add = [&](const std::string& file) {
    const std::optional<struct stat> info = host::stat_of(file);
    if (!info) fail_for("sources", fmt::format("{} does not exist", file));
    const std::string name(trim_left(file.substr(path::is_within(file, folder) ? folder.size() : 0), "/"));
    if (name.empty() || file == destination) return;
    writer.add(file, name, *info);
    names.emplace_back(S_ISDIR(info->st_mode) ? name + "/" : name);
  };
  for (const std::string& source : sources) {
    if (!args.flag("cwd") && !path::is_absolute(source))
      Args::reject("sources", "Relative paths require the 'cwd' parameter");
    const std::string top = path::normalize(path::join(folder, source));
    add(top);
    if (host::is_directory(top)) host::walk(top, [&](const host::TreeEntry& entry) { add(entry.path); });
  }
  writer.finish();
  return names;
}

Value unpack(Context& context, const Args& args, const Archive& archive, ExtractOptions options) {
  options.selection.excluded += comma_list(args["excludes"]);
  options.user = runner_of(args);
  for (const Entry& entry : read_entries(archive, options.selection)) require_extractable(entry);
  return trimmed(args, Value::list_of(extract(archive, Target(path_in(context, args, "dest")), options)));
}

Archive zip_in(Context& context, const Args& args) {
  return {path_in(context, args, "zip_file"), Format::Zip, file::text_if_set(args, "password")};
}

Value unzip(Context& context, const Args& args) {
  return unpack(context, args, zip_in(context, args),
                {.modes = args.flag("extract_perms") ? Modes::Exact : Modes::Default, .keeps_times = false});
}

Value cmd_unzip(Context& context, const Args& args) {
  // unzip takes a password only as an argument, where other users could read it.
  if (args.flag("password"))
    return unpack(context, args, zip_in(context, args),
                  parse_unzip_options(args.optional_text("options").value_or("")));
  const Strings excluded = comma_list(args["excludes"]);
  const ToolOutput done =
      run(context, args,
          Strings{"unzip"} + words_in(args["options"]) +
              Strings{operand("zip_file", path_in(context, args, "zip_file")), "-d", path_in(context, args, "dest")} +
              words_if(!excluded.empty(), Strings{"-x"} + excluded));
  if (!done.ok()) fail(Fault::Command, "{}", done.out);
  return trimmed(args, Value::list_of(split_lines(done.out)));
}

Value unrar(Context& context, const Args& args) {
  return unpack(context, args, {path_in(context, args, "rarfile"), Format::Rar}, {.modes = Modes::Masked});
}

constexpr char kZip[] = "zip", kUnzip[] = "unzip", kRar[] = "rar";

template <const char* kProgram>
std::optional<std::string> without(Context&) {
  if (host::which(kProgram)) return std::nullopt;
  return fmt::format("The '{}' binary was not found in $PATH.", kProgram);
}

constexpr Param kSources{"sources", "Paths or globs, as a list or with commas between them."};
constexpr Param kZipFile{"zip_file", "The zip file."};
constexpr Param kRarFile{"rarfile", "The rar file."};
constexpr Param kDest{"dest", "The folder to extract to."};
constexpr Param kCwd{"cwd=None", "The folder that relative paths start at."};
constexpr Param kOptions{"options=None", "Options of the program."};
constexpr Param kTrim{"trim_output=False", "Report only so many names; True means 100."};
constexpr Param kPassword{"password=None", "Its password."};

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"archive.tar", "Run tar, and return the lines that it prints.",
     {{"options", "Its options, ending in the one that takes the file, as in `czf`."}, {"tarfile", "The tar file."},
      {"sources=None", "What to pack, or which members to extract."}, {"dest=None", "The folder for tar to change to."},
      kCwd, kTemplate, kRunas},
     tar},
    {"archive.gzip", "Run gzip on a file, and return the lines that it prints.",
     {{"sourcefile", "The file."}, kTemplate, kRunas, kOptions}, gzip},
    {"archive.gunzip", "Run gunzip on a file, and return the lines that it prints.",
     {{"gzipfile", "The file."}, kTemplate, kRunas, kOptions}, gunzip},
    {"archive.cmd_zip", "Run zip, and return the lines that it prints.", {kZipFile, kSources, kTemplate, kCwd, kRunas},
     cmd_zip, {}, without<kZip>},
    {"archive.zip", "Write a zip file, and return the names in it.",
     {kZipFile, kSources, kTemplate, kCwd, kRunas, {"zip64=False", "It is used whenever it is needed.", Support::NoEffect}},
     zip},
    {"archive.cmd_unzip", "Run unzip, and return the lines that it prints. With a password, as archive.unzip.",
     {kZipFile, kDest, kExcludes, kOptions, kTemplate, kRunas, kTrim, kPassword}, cmd_unzip, {}, without<kUnzip>},
    {"archive.unzip", "Extract a zip file, and return the names in it.",
     {kZipFile, kDest, kExcludes, {"options=None", "Only archive.cmd_unzip reads them.", Support::NoEffect}, kTemplate,
      kRunas, kTrim, kPassword, {"extract_perms=True", "Keep the modes."}},
     unzip},
    {"archive.rar", "Run rar, and return the lines that it prints. Not tried on the real thing.",
     {kRarFile, kSources, kTemplate, kCwd, kRunas}, rar, {}, without<kRar>},
    {"archive.unrar", "Extract a rar file, and return the names in it.",
     {kRarFile, kDest, kExcludes, kTemplate, kRunas, kTrim}, unrar},
};
// clang-format on

}  // namespace
}  // namespace brine::archives

namespace brine {

void add_archive_packing_functions(Registry& registry) { registry.add(archives::kFunctions); }

}  // namespace brine
