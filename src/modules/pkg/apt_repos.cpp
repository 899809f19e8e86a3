// The pkg functions for repositories, and their workings for apt.
#include "modules/pkg/apt_repos.h"

#include <algorithm>

#include "base/log.h"
#include "base/regex.h"
#include "codec/json.h"
#include "host/files.h"
#include "host/http.h"
#include "host/path.h"
#include "host/url.h"
#include "modules/arguments.h"
#include "modules/pkg/apt.h"
#include "modules/pkg/apt_keys.h"
#include "modules/pkg/rpm_repos.h"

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

// OWNER and NAME, from ppa:OWNER/NAME.
std::optional<std::pair<std::string, std::string>> ppa_in(const std::string& text) {
  if (!text.starts_with("ppa:")) return std::nullopt;
  const std::optional<Regex::Match> match = Regex(R"(ppa:([\w.+-]+)(?:/([\w.+-]+))?)").full_match(text);
  if (!match) Args::reject("ppa", fmt::format("'{}' is not of the form ppa:OWNER/NAME", text));
  return std::pair(std::string(match->group(1)), std::string(match->groups[2].value_or("ppa")));
}

// Launchpad has had several addresses, so the entry that is there, if any, is the one that is meant.
Source ppa_source(const Context& context, const Args& args, const std::string& owner, const std::string& name) {
  const std::string place = fmt::format("/{}/{}/ubuntu", owner, name), release = str(context.grain("oscodename"));
  const SourceLists lists;
  for (const Source* source : lists.all()) {
    const Url url = Url::parse(source->uri);
    if (source->type != "deb" || !contains(url.host(), "ppa.launchpad") || trim_right(url.path, "/") != place ||
        source->dist != release)
      continue;
    Source found = *source;
    found.disabled = false;
    return found;
  }
  const Value login = setting(args, "ppa_auth");
  const std::string host = login.truthy() ? checked_word(str(login), "ppa_auth") + "@private-ppa" : "ppa";
  return {.type = "deb",
          .uri = fmt::format("https://{}.launchpadcontent.net{}", host, place),
          .dist = release,
          .comps = {"main"},
          .file = fmt::format("/etc/apt/sources.list.d/{}-{}-{}.list", owner, name, release)};
}

std::string signing_key_of(const Context& context, const std::pair<std::string, std::string>& ppa) {
  const http::Response answer =
      http::send({fmt::format("https://api.launchpad.net/1.0/~{}/+archive/ubuntu/{}", ppa.first, ppa.second),
                  context.opts.as_dict()});
  const Value key = answer.error.empty() ? json::load(answer.body).as_dict().get("signing_key_fingerprint") : Value();
  if (!key.truthy()) fail(Fault::Command, "Launchpad names no key for {}/{}: {}", ppa.first, ppa.second, answer.error);
  return str(key);
}

// Has add-apt-repository add a new PPA, or else fetches its key for an entry of our own.
void prepare_ppa(Context& context, const Args& args, const std::string& text, std::vector<Source>& wanted) {
  const auto ppa = ppa_in(text);
  if (!ppa) return;
  if (const Value os = context.grain("os"); os != "Ubuntu" && os != "Mint" && os != "neon" && os != "Pop")
    Args::reject("ppa", fmt::format(R"(cannot parse "ppa:" style repo definitions: {})", text));
  if (SourceLists().find(wanted[0])) return;
  if (host::which("add-apt-repository") && !args.flag("ppa_auth")) {
    const host::Finished done = pkg::apt_manager().run(context, {{"add-apt-repository", "--yes", "--no-update", text}});
    if (done.status != 0) fail(Fault::Command, "Unable to add PPA '{}/{}': {}", ppa->first, ppa->second, done.err);
    wanted = wanted_sources(context, args, text);
    return;
  }
  const std::string keyring =
      uses_apt_key(args) ? "" : fmt::format("{}/{}-{}.gpg", kKeyFolder, ppa->first, ppa->second);
  for (Source& source : wanted) {
    if (source.option("signed-by").empty()) source.set_option("signed-by", keyring);
  }
  if (args.flag("keyid") || args.flag("key_url") || args.flag("key_text")) return;
  if (args.flag("ppa_auth")) Args::reject("ppa_auth", "Private PPAs require a keyid to be specified");
  receive_key(context, signing_key_of(context, *ppa), args.optional_text("keyserver").value_or("keyserver.ubuntu.com"),
              uses_apt_key(args) ? "" : wanted[0].option("signed-by"));
}

Value list_repos(Context&, const Args&) {
  const SourceLists lists;
  Dict by_uri;
  for (const Source* source : lists.all())
    by_uri.ensure(source->uri, List()).as_list().emplace_back(source->describe());
  return by_uri;
}

Value get_repo(Context& context, const Args& args) {
  const SourceLists lists;
  const Source* source = lists.find(named_source(context, args, args.text("repo")));
  return source ? source->describe() : Dict();
}

Value mod_repo(Context& context, const Args& args) {
  const std::string text = args.text("repo");
  std::vector<Source> wanted = wanted_sources(context, args, text);
  prepare_ppa(context, args, text, wanted);
  const std::string file = wanted[0].file;
  std::optional<Source> named = named_source(context, args, text);
  if (!uses_apt_key(args) && wanted[0].option("signed-by").empty() && wanted[0].option("trusted") != "yes") {
    if (const SourceLists lists(file); !lists.find(wanted[0]) && !lists.find(*named))
      Args::reject("aptkey", "missing 'signedby' or 'trusted' option when apt-key is missing");
  }
  // First, so that the lists stay as they are if a key cannot be had.
  add_keys(context, args, wanted[0]);
  SourceLists lists(file);
  if (args.flag("clean_file")) lists.clear(file);
  for (Source& source : wanted) {
    const Source* old = prepare_replacement(lists, args, std::exchange(named, std::nullopt), source);
    lists.put(source, old);
  }
  if (args.flag("consolidate")) lists.consolidate();
  lists.save();
  if (args.flag(args["refresh_db"].is_none() ? "refresh" : "refresh_db")) context.call("pkg.refresh_db");
  return Dict{{args["repo"], lists.find(wanted[0])->describe()}};
}

Value del_repo(Context& context, const Args& args) {
  SourceLists lists;
  Source unwanted = named_source(context, args, args.text("repo"));
  const Strings files = lists.remove(unwanted);
  if (files.empty()) fail(Fault::Command, "Repo {} doesn't exist in the sources.list(s)", args["repo"]);
  if (ppa_in(args.text("repo"))) {
    unwanted.type = "deb-src";
    lists.remove(unwanted);
  }
  lists.save();
  std::string report;
  for (const std::string& file : files) {
    report += host::exists(file) ? fmt::format("Repo '{}' has been removed from {}.\n", args["repo"], file)
                                 : fmt::format("File {} containing repo '{}' has been removed.", file, args["repo"]);
  }
  context.call("pkg.refresh_db");
  return report;
}

// An empty name stands for the keyrings of apt-key.
Strings keyrings(const Args& args) {
  if (uses_apt_key(args)) return {""};
  return host::glob(path::join(args.optional_text("keydir").value_or(std::string(kKeyFolder)), "*"));
}

Dict describe(const gpg::Key& key) {
  const auto typed = [](const std::string& field) {
    return field.empty() ? Value() : is_digits(field) ? Value(parse_int(field)) : field;
  };
  Dict fields{{"algorithm", typed(key.algorithm)},
              {"bits", typed(key.bits)},
              {"capability", key.capabilities},
              {"date_creation", typed(key.created)},
              {"date_expiration", typed(key.expires)},
              {"keyid", key.id},
              {"validity", key.validity},
              {"fingerprint", key.fingerprint}};
  if (!key.user_ids.empty()) fields.update({{"uid", key.user_ids.back()}, {"uid_hash", key.user_id_hash}});
  if (!key.subkeys.empty()) fields.set("subkey", describe(key.subkeys.back()));
  return fields;
}

Value get_repo_keys(Context&, const Args& args) {
  Dict by_id;
  for (const std::string& keyring : keyrings(args)) {
    for (const gpg::Key& key : keys_in(keyring)) by_id.set(key.id, describe(key));
  }
  return by_id;
}

Value del_repo_key(Context& context, const Args& args) {
  const auto ppa = ppa_in(args.optional_text("name").value_or(""));
  if (args.flag("keyid_ppa") && !ppa) Args::reject("keyid_ppa", "keyid_ppa requires that a PPA be passed");
  if (!args.flag("keyid_ppa") && !args.flag("keyid"))
    Args::reject("keyid", "keyid or keyid_ppa and PPA name must be passed");
  const std::string id = args.flag("keyid_ppa") ? signing_key_of(context, *ppa) : args.text("keyid");
  bool found = false;
  for (const std::string& keyring : keyrings(args)) found |= remove_key(context, id, keyring);
  return found ? Value(id) : false;
}

template <Value (*kForApt)(Context&, const Args&), Value (*kForRpm)(Context&, const Args&)>
Value either(Context& context, const Args& args) {
  const pkg::RootScope scope(context, args);
  return (pkg::manager(context).has(pkg::kApt) ? kForApt : kForRpm)(context, args);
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

constexpr Param kRepo{"repo", "For apt, a line of sources.list or ppa:OWNER/NAME. For dnf and zypper, an id."};
constexpr Param kSaltenv{"saltenv='base'", "The environment of a salt:// key."};
constexpr Param kWhere[] = {pkg::kOthers, kBaseDir, pkg::kRoot};
constexpr Availability kHasRepos = pkg::needs<pkg::kApt | pkg::kRpm>;

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"pkg.list_repos", "Every repository, enabled or not. apt's are by URI, and others by id.", {},
     either<list_repos, rpm::list_repos>, kWhere, kHasRepos},
    {"pkg.get_repo", "One repository, or nothing.", {kRepo}, either<get_repo, rpm::get_repo>, kWhere, kHasRepos},
    {"pkg.mod_repo", "Add or change a repository. Fetching a PPA's key from Launchpad is not tried on the real thing.",
     {kRepo, kSaltenv, kAptKey, {"**kwargs", "For dnf and zypper: any setting, such as baseurl. None removes it."},
      kBaseDir, pkg::kRoot},
     either<mod_repo, rpm::mod_repo>, kRepoOptions, kHasRepos},
    {"pkg.del_repo", "Remove a repository. apt then refreshes the package lists.", {kRepo},
     either<del_repo, rpm::del_repo>, kWhere, kHasRepos},
    {"pkg.get_repo_keys", "The signing keys, by id. Only for apt.", {kAptKey, kKeyDir}, get_repo_keys, {}, unavailable},
    {"pkg.del_repo_key", "Remove a signing key. Returns its id, or False if there was none. Only for apt.",
     {{"name=None", "The PPA, for `keyid_ppa`."}, kAptKey, kKeyDir, pkg::kOthers, {"keyid=None", "The key's id."},
      {"keyid_ppa=False", "Ask Launchpad for the id. Not tried on the real thing."}},
     del_repo_key, {}, unavailable},
    {"pkg.add_repo_key", "Add a signing key. Returns whether that worked. Only for apt.",
     {{"path=None", "The path or URL of the key."}, {"text=None", "The key itself, armoured."},
      {"keyserver=None", "The server to ask for `keyid`."}, {"keyid=None", "The ID of the key."}, kSaltenv, kAptKey,
      kKeyDir, {"keyfile=None", "The keyring's name. By default, that of `path`."}},
     add_repo_key, {}, unavailable},
};
// clang-format on

}  // namespace

Source named_source(const Context& context, const Args& args, const std::string& text) {
  if (const auto ppa = ppa_in(text)) return ppa_source(context, args, ppa->first, ppa->second);
  const std::optional<Source> source = Source::parse(text);
  if (!source || split_lines(trim(text)).size() != 1) {
    Args::reject("name",
                 fmt::format("Name {} is not valid. This must be the complete repo entry as seen in the sources file",
                             trim(text)));
  }
  return *source;
}

std::vector<Source> wanted_sources(const Context& context, const Args& args, const std::string& text) {
  check_combinations(args);
  Source source = named_source(context, args, text);
  if (args.flag("uri")) source.uri = checked_word(args.text("uri"), "uri");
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
    const std::string comments =
        args["comments"].is_sequence() ? join(comma_list(args["comments"]), " ") : args.text("comments");
    source.comment = join(split_lines(trim(comments)), " ");
  }
  const auto several = [&](std::string_view parameter, const std::string& one) {
    const Strings words = checked_words(args, parameter);
    return words.empty() ? Strings{one} : words;
  };
  return combinations(source, several("types", source.type), several("uris", source.uri),
                      several("suites", source.dist));
}

const Source* prepare_replacement(const SourceLists& lists, const Args& args, const std::optional<Source>& named,
                                  Source& wanted) {
  const Source* old = lists.find(wanted);
  if (!old && named) old = lists.find(*named);
  if (!old) return nullptr;
  wanted.inherit_from(*old);
  if (args.flag("consolidate")) wanted.add_components(old->comps);
  return old;
}

}  // namespace apt

void add_pkg_repo_functions(Registry& registry) { registry.add(apt::kFunctions); }

}  // namespace brine
