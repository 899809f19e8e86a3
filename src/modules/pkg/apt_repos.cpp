// The pkg functions for apt's repositories and their keys.
#include "modules/pkg/apt_repos.h"

#include "base/log.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/pkg/apt.h"
#include "modules/pkg/apt_keys.h"

namespace brine {
namespace apt {
namespace {

constexpr std::string_view kKeyFolder = "/etc/apt/keyrings";

// Text that would end its field, and so change the meaning of the entry, is rejected.
std::string checked_word(std::string word, std::string_view parameter) {
  if (word.empty() || word.find_first_of(" \t\r\n#[]") != std::string::npos)
    Args::reject(parameter, fmt::format("{} is not valid in '{}'", repr(word), parameter));
  return word;
}

Strings checked_words(const Args& args, std::string_view parameter) {
  Strings words;
  for (const std::string& item : comma_list(args[parameter])) {
    for (const std::string_view word : split_words(item)) words.push_back(checked_word(std::string(word), parameter));
  }
  return words;
}

void check_combinations(const Args& args) {
  for (const char* parameter : {"key_url", "key_text"}) {
    if (args.flag(parameter) && args.flag("keyid"))
      Args::reject(parameter, fmt::format(R"(You may not use both "keyid"/"keyserver" and "{}" argument.)", parameter));
  }
  if (args.flag("key_url") && args.flag("key_text"))
    Args::reject("key_text", R"(You may not use both "key_url" and "key_text" argument.)");
  if (!args["enabled"].is_none() && !args["disabled"].is_none())
    Args::reject("disabled", "Only one of enabled/disabled is allowed");
  if (args.flag("clean_file") && !args.flag("file")) Args::reject("clean_file", "'clean_file' needs 'file'");
  if (args.flag("file") && !path::is_absolute(args.text("file")))
    Args::reject("file", "'file' must be an absolute path");
}

bool uses_apt_key(const Args& args) { return args.flag("aptkey") && host::which("apt-key"); }

std::string file_name_in(std::string_view url) { return path::basename(partition(url, "?").before); }

void add_keys(Context& context, const Args& args, const Source& source) {
  if (!args.flag("keyid") && !args.flag("key_url") && !args.flag("key_text")) return;
  std::string keyring;
  if (!uses_apt_key(args)) {
    keyring = source.option("signed-by");
    if (keyring.empty() && args.flag("key_url")) keyring = path::join(kKeyFolder, file_name_in(args.text("key_url")));
    if (!path::is_absolute(keyring) || contains(keyring, ","))
      Args::reject("aptkey", "without apt-key, signed-by must name the one file that the key is to go to");
  }
  if (args.flag("key_url")) {
    install_key(context, fetch_key(context, args.text("key_url"), args.text("saltenv")), keyring);
  } else if (args.flag("key_text")) {
    install_key(context, args.text("key_text"), keyring);
  } else {
    if (!args.flag("keyserver")) Args::reject("keyid", "both keyserver and keyid options required.");
    for (const std::string& id : comma_list(args["keyid"])) receive_key(context, id, args.text("keyserver"), keyring);
  }
}

Value list_repos(Context&, const Args&) {
  const SourceLists lists;
  Dict by_uri;
  for (const Source* source : lists.all())
    by_uri.ensure(source->uri, List()).as_list().emplace_back(source->describe());
  return by_uri;
}

Value get_repo(Context&, const Args& args) {
  const SourceLists lists;
  const Source* source = lists.find(named_source(args, "repo"));
  return source ? source->describe() : Dict();
}

Value mod_repo(Context& context, const Args& args) {
  const Source named = named_source(args, "repo");
  Source wanted = wanted_source(args, "repo");
  if (!uses_apt_key(args) && wanted.option("signed-by").empty() && wanted.option("trusted") != "yes" &&
      !current_source(SourceLists(wanted.file), named, wanted)) {
    Args::reject("aptkey", "missing 'signedby' or 'trusted' option when apt-key is missing");
  }
  // First, so that the lists stay as they are if a key cannot be had.
  add_keys(context, args, wanted);
  SourceLists lists(wanted.file);
  if (args.flag("clean_file")) lists.clear(wanted.file);
  const Source* old = current_source(lists, named, wanted);
  if (old) wanted.inherit_from(*old);
  lists.put(wanted, old);
  lists.save();
  if (args.flag(args["refresh_db"].is_none() ? "refresh" : "refresh_db")) context.call("pkg.refresh_db");
  return Dict{{args["repo"], lists.find(wanted)->describe()}};
}

Value del_repo(Context& context, const Args& args) {
  SourceLists lists;
  const Strings files = lists.remove(named_source(args, "repo"));
  if (files.empty()) fail(Fault::Command, "Repo {} doesn't exist in the sources.list(s)", args["repo"]);
  lists.save();
  std::string report;
  for (const std::string& file : files) {
    report += host::exists(file) ? fmt::format("Repo '{}' has been removed from {}.\n", args["repo"], file)
                                 : fmt::format("File {} containing repo '{}' has been removed.", file, args["repo"]);
  }
  context.call("pkg.refresh_db");
  return report;
}

Value add_repo_key(Context& context, const Args& args) {
  if (!args.flag("path") && !args.flag("text") && !(args.flag("keyid") && args.flag("keyserver")))
    Args::reject("path", "Give 'path', 'text', or both 'keyid' and 'keyserver'");
  std::string keyring;
  if (!uses_apt_key(args)) {
    if (!args.flag("keyfile") && !args.flag("path")) Args::reject("keyfile", "Without apt-key, 'keyfile' is needed");
    keyring = path::join(args.optional_text("keydir").value_or(std::string(kKeyFolder)),
                         args.flag("keyfile") ? args.text("keyfile") : file_name_in(args.text("path")));
  }
  try {
    if (args.flag("path"))
      install_key(context, fetch_key(context, args.text("path"), args.text("saltenv")), keyring);
    else if (args.flag("text"))
      install_key(context, args.text("text"), keyring);
    else
      receive_key(context, args.text("keyid"), args.text("keyserver"), keyring);
  } catch (const Error& error) {
    log::error("Unable to add repo key: {}", error.message());
    return false;
  }
  return true;
}

constexpr Param kRepo{"repo", "The entry, as a line of sources.list."};
constexpr Param kSaltenv{"saltenv='base'", "The environment of a salt:// key."};
constexpr Param kOthers{"**kwargs", "For other package managers.", Support::NoEffect};

constexpr FunctionDef kFunctions[] = {
    {"pkg.list_repos", "Every repository, enabled or not, by URI.", {kOthers}, list_repos, {}, unavailable},
    {"pkg.get_repo", "The repository that matches an entry, or nothing.", {kRepo, kOthers}, get_repo, {}, unavailable},
    {"pkg.mod_repo", "Add or change a repository.", {kRepo, kSaltenv}, mod_repo, kRepoOptions, unavailable},
    {"pkg.del_repo",
     "Remove a repository, and refresh the package lists.",
     {kRepo, kOthers},
     del_repo,
     {},
     unavailable},
    {"pkg.add_repo_key",
     "Add a signing key. Returns whether that worked.",
     {{"path=None", "The path or URL of the key."},
      {"text=None", "The key itself, armoured."},
      {"keyserver=None", "The server to ask for `keyid`."},
      {"keyid=None", "The ID of the key."},
      kSaltenv,
      {"aptkey=True", "Give the key to apt-key, if there is one. Otherwise it goes to `keyfile`."},
      {"keydir=None", "The folder of `keyfile`. By default, /etc/apt/keyrings."},
      {"keyfile=None", "The keyring's name. By default, that of `path`."}},
     add_repo_key,
     {},
     unavailable},
};

}  // namespace

Source named_source(const Args& args, std::string_view parameter) {
  const std::string text(trim(args.text(parameter)));
  if (text.starts_with("ppa:"))
    Args::reject(parameter, fmt::format("PPAs are not supported: give the deb line of {}", text));
  const std::optional<Source> source = Source::parse(text);
  if (!source || split_lines(text).size() != 1) {
    Args::reject(
        parameter,
        fmt::format("Name {} is not valid. This must be the complete repo entry as seen in the sources file", text));
  }
  return *source;
}

Source wanted_source(const Args& args, std::string_view parameter) {
  check_combinations(args);
  Source source = named_source(args, parameter);
  if (args.flag("file")) source.file = path::normalize(args.text("file"));
  if (args.flag("dist")) source.dist = checked_word(args.text("dist"), "dist");
  if (args.flag("comps")) source.comps = checked_words(args, "comps");
  if (args.flag("architectures")) source.set_option("arch", join(checked_words(args, "architectures"), ","));
  if (args.flag("signedby")) source.set_option("signed-by", checked_word(args.text("signedby"), "signedby"));
  if (!args["trusted"].is_none())
    source.set_option("trusted", means_true(args["trusted"]) || args["trusted"] == "yes" ? "yes" : "");
  if (!args["enabled"].is_none()) source.disabled = !means_true(args["enabled"]);
  if (!args["disabled"].is_none()) source.disabled = means_true(args["disabled"]);
  if (args.flag("comments")) {
    const std::string text =
        args["comments"].is_sequence() ? join(comma_list(args["comments"]), " ") : args.text("comments");
    source.comment = join(split_lines(trim(text)), " ");
  }
  return source;
}

const Source* current_source(const SourceLists& lists, const Source& named, const Source& wanted) {
  const Source* source = lists.find(wanted);
  return source ? source : lists.find(named);
}

}  // namespace apt

void add_apt_repo_functions(Registry& registry) { registry.add(apt::kFunctions); }

}  // namespace brine
