// The rsync execution module.
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"
#include "host/temporary_folder.h"
#include "host/tree.h"
#include "modules/arguments.h"
#include "modules/user_tool.h"
#include "modules/words.h"

namespace brine {
namespace {

std::optional<std::string> without_rsync(Context&) {
  if (host::which("rsync")) return std::nullopt;
  return "The rsync execution module cannot be loaded: the rsync binary is not in the path.";
}

// Copies a salt:// file or folder into `scratch`, and returns what to give rsync as its source.
std::string stage(Context& context, const SaltUrl& url, const std::string& scratch) {
  const std::string relative(trim_right(url.path, "/"));
  const std::string name = path::basename(relative);
  const std::optional<std::string> single = context.files->find(url.saltenv, relative);
  const Strings files = single ? Strings{relative} : context.files->list(url.saltenv, relative).files;
  if (files.empty()) fail_for("src", fmt::format("salt://{} does not exist", url.path));
  for (const std::string& file : files) {
    const std::string copy = path::join(scratch, name + file.substr(relative.size()));
    host::make_directories(path::dirname(copy));
    host::copy_file(context.files->find(url.saltenv, file).value(), copy);
  }
  return path::join(scratch, name);
}

Value rsync(Context& context, const Args& args) {
  const auto setting = [&](const std::string& name) {
    return args.flag(name) ? args[name] : context.call("config.option", {"rsync." + name});
  };
  if (!setting("src").truthy() || !setting("dst").truthy()) Args::reject("src", "src and dst cannot be empty");
  Strings argv = {"rsync", "-avz"};
  for (const auto& [name, option] :
       {std::pair{"delete", "--delete"}, {"force", "--force"}, {"update", "--update"}, {"dryrun", "--dry-run"}}) {
    if (setting(name).truthy()) argv.emplace_back(option);
  }
  for (const auto& [name, option] : {std::pair{"rsh", "--rsh"},
                                     {"passwordfile", "--password-file"},
                                     {"excludefrom", "--exclude-from"},
                                     {"exclude", "--exclude"}}) {
    for (const std::string& value : setting(name).truthy() ? to_strings(setting(name)) : Strings())
      argv += {option, value};
  }
  std::string source = str(setting("src"));
  std::optional<host::TemporaryFolder> scratch;
  if (const std::optional<SaltUrl> url = SaltUrl::parse(source, args.text("saltenv"))) {
    source = stage(context, *url, scratch.emplace().path());
    argv += {"--checksum", "--no-times"};  // The copies are new each time.
  }
  argv += words_in(args["additional_opts"]) + Strings{"--", source, str(setting("dst"))};
  return run_user_tool(context, argv, {}).record;
}

Value version(Context& context, const Args&) {
  const ToolOutput done = run_user_tool(context, {"rsync", "--version"}, {});
  const Views words = split_words(done.out);
  if (words.size() < 3) fail(Fault::Command, "Unable to determine rsync version");
  return words[2];
}

Value config(Context&, const Args& args) {
  const std::string file = args.text("conf_path");
  if (!host::exists(file)) fail_for("conf_path", file + " does not exist");
  return host::read_file(file);
}

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"rsync.rsync", "Run rsync -avz, and return its status and output. Arguments default to the options `rsync.*`.",
     {{"src", "The source, which may be a salt:// URL."}, {"dst", "The destination."},
      {"delete=False", "Delete what the source lacks."}, {"force=False", "Replace folders that are not empty."},
      {"update=False", "Skip files that are newer at the destination."},
      {"passwordfile=None", "A file with the password for an rsync daemon."},
      {"exclude=None", "A pattern to leave out, or a list of them."}, {"excludefrom=None", "A file of such patterns."},
      {"dryrun=False", "Only report."}, {"rsh=None", "The remote shell."},
      {"additional_opts=None", "A list of further options."}, {"saltenv='base'", "The environment of a salt:// URL."}},
     rsync, {}, without_rsync},
    {"rsync.version", "The version of rsync.", {}, version, {}, without_rsync},
    {"rsync.config", "The text of the daemon's config file.", {{"conf_path='/etc/rsyncd.conf'", "Its path."}}, config, {},
     without_rsync},
};
// clang-format on

}  // namespace

void add_rsync_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
