#include "roots/git/remote.h"

#include <algorithm>

#include "base/digest.h"
#include "base/error.h"
#include "base/one_of.h"
#include "base/regex.h"
#include "base/secrets.h"
#include "host/path.h"
#include "host/url.h"
#include "roots/local_roots.h"
#include "value/order.h"

namespace brine::git {
namespace {

// The names of the settings: those that are both options and a remote's own, then those that are only one of these.
struct Vocabulary {
  std::string_view prefix, either, option_only, remote_only;
};

constexpr std::string_view kForBothRoles =
    "base fallback root refspecs ref_types disable_saltenv_mapping depth ssl_verify proxy user password insecure_auth "
    "pubkey privkey passphrase";
constexpr Vocabulary kVocabularies[] = {
    {"gitfs_", "mountpoint saltenv saltenv_whitelist saltenv_blacklist update_interval", "remotes provider global_lock",
     "name all_saltenvs"},
    {"git_pillar_", "env", "branch includes update_interval provider global_lock verify_config",
     "name all_saltenvs mountpoint"}};

bool has_word(std::string_view words, std::string_view word) {
  return std::ranges::count(split_words(words), word) > 0;
}

// Salt's list of mappings with one key each.
Dict as_mapping(const Value& items, std::string_view what) {
  Dict all;
  for (const Value& item : listify(items)) {
    if (!item.is_dict()) fail(Fault::Config, "The settings of {} must be a list of mappings", what);
    for (const auto& [key, value] : item.as_dict()) all.set(str(key), value);
  }
  return all;
}

List split_at_commas(const Value& setting) {
  List items;
  for (const std::string& item : to_strings(setting)) {
    for (const std::string_view part : setting.is_list() ? Views{item} : split(item, ",")) {
      if (!trim(part).empty()) items.emplace_back(trim(part));
    }
  }
  return items;
}

// A root or a mount point, as a plain path from the top.
std::string plain_folder(const Value& setting) {
  const std::string text = setting.truthy() ? str(setting) : "";
  const std::optional<std::string> plain =
      confined(trim(contains(text, "://") ? partition(text, "://").after : text, "/"));
  if (!plain) fail(Fault::Config, "{} cannot be the root or the mount point of a git remote", repr(setting));
  return *plain;
}

void add_environments(Dict& all, const Value& setting, const std::string& title) {
  for (const auto& [saltenv, items] : as_mapping(setting, title)) {
    for (const auto& [key, value] : as_mapping(items, title)) {
      if (!is_one_of(key.as_str(), {"ref", "root", "mountpoint"}))
        fail(Fault::Config, "Invalid parameter '{}' for the saltenv '{}' of the git remote {}", key, saltenv, title);
      all.ensure(saltenv, Dict()).as_dict().set(key, key == "ref" ? str(value) : plain_folder(value));
    }
  }
}

Dict common_settings(const Dict& options, const Vocabulary& words) {
  Dict settings{{"connect_timeout", options.get("http_connect_timeout")}, {"ca_bundle", options.get("ca_bundle")}};
  for (const auto& [option, value] : options) {
    if (!option.is_str() || !option.as_str().starts_with(words.prefix)) continue;
    const std::string_view name = option.as_str().substr(words.prefix.size());
    if (!has_word(kForBothRoles, name) && !has_word(words.either, name) && !has_word(words.option_only, name))
      fail(Fault::Unsupported, "Brine does not support the '{}' option", option);
    settings.set(name, value);
  }
  return settings;
}

}  // namespace

Remote::Remote(const Dict& options, Role role, const Value& entry) {
  const Vocabulary& words = kVocabularies[static_cast<size_t>(role)];
  if (!entry.is_str() && !(entry.is_dict() && entry.as_dict().size() == 1))
    fail(Fault::Config, "A git remote must be a URL, or map one URL to a list of settings");
  const std::string id(trim(str(entry.is_dict() ? entry.as_dict().begin()->key : entry)));
  settings_ = common_settings(options, words);
  const Partition branch = role == Role::Pillar ? partition(id, " ") : Partition();
  if (branch.found) settings_.set("branch", branch.before);
  url_ = branch.found ? trim(branch.after) : id;
  title_ = is_ssh() ? id : redact_url(id);

  add_environments(environments_, setting("saltenv"), title_);
  const Dict own = entry.is_dict() ? as_mapping(entry.as_dict().begin()->value, title_) : Dict();
  for (const auto& [key, value] : own) {
    const std::string_view name = key.as_str();
    if (!has_word(kForBothRoles, name) && !has_word(words.either, name) && !has_word(words.remote_only, name))
      fail(Fault::Config, "Invalid parameter '{}' for the git remote {}", key, title_);
    settings_.set(key, value);
  }
  add_environments(environments_, own.get("saltenv"), title_);
  // The ref of `base` in gitfs_saltenv counts for nothing, as in Salt.
  if (const Value base = as_mapping(as_mapping(own.get("saltenv"), title_).get("base"), title_).get("ref");
      base.truthy())
    settings_.set("base", base);

  for (const std::string_view name : {"root", "mountpoint"}) settings_.set(name, plain_folder(setting(name)));
  for (const std::string_view name : {"refspecs", "ref_types", "saltenv_whitelist", "saltenv_blacklist"})
    settings_.set(name, split_at_commas(setting(name)));
  for (Value& type : settings_.at("ref_types").as_list()) {
    type = ascii_lower(type.as_str());
    if (!is_one_of(type.as_str(), {"branch", "tag", "sha"}))
      fail(Fault::Config, "The ref_types of the git remote {} may be branch, tag and sha, not {}", title_, type);
  }
  if (!(interval() > 0))
    fail(Fault::Config, "The update_interval of the git remote {} must be a number of seconds", title_);
  check_credentials();
  const std::string identity = (is_ssh() ? url_ : redact_url(url_)) + repr(setting("refspecs"));
  folder_ = fmt::format("{}/git/{}", options.at("cachedir"), hex_digest("sha256", identity).substr(0, 16));
}

void Remote::check_credentials() const {
  const Url parts = Url::parse(url_);
  for (const std::string& secret :
       {text("password"), text("passphrase"), std::string(partition(parts.credentials, ":").after),
        std::string(partition(Url::parse(text("proxy")).credentials, ":").after)}) {
    if (!secret.empty()) known_secrets().add(secret);
  }
  if (!parts.scheme.starts_with("http")) return;
  if (text("user").empty() != text("password").empty())
    fail(Fault::Config, "The git remote {} needs both a user and a password, or neither", title_);
  if (parts.scheme == "http" && !text("password").empty() && !setting("insecure_auth").truthy())
    fail(Fault::Config,
         "The password of the git remote {} would cross the network in clear. Use https, or set insecure_auth", title_);
}

std::string Remote::text(std::string_view name) const {
  const Value value = setting(name);
  return value.is_none() ? "" : str(value);
}

// Without a scheme, "host:path" is, but not "/a:b".
bool Remote::is_ssh() const {
  const Partition host = partition(url_, ":");
  return contains(url_, "://") ? contains(Url::parse(url_).scheme, "ssh") : host.found && !contains(host.before, "/");
}

std::string Remote::text_for(const std::string& saltenv, std::string_view name) const {
  const Value own = environments_.get(saltenv, Dict()).as_dict().get(name);
  if (name != "ref") return own.is_none() ? text(name) : str(own);
  if (!text("all_saltenvs").empty()) return text("all_saltenvs");
  if (saltenv == "base") return text("base");
  return !own.is_none() ? str(own) : setting("disable_saltenv_mapping").truthy() ? "" : saltenv;
}

Strings Remote::environments(const Strings& refs) const {
  Strings names, taken{text("base")};
  if (is_hash(taken.front()) || std::ranges::count(refs, taken.front())) names.emplace_back("base");
  for (const auto& [saltenv, own] : environments_) {
    if (!own.as_dict().contains("ref")) continue;
    names.push_back(str(saltenv));
    taken.push_back(str(own.as_dict().at("ref")));
  }
  for (const std::string& ref : setting("disable_saltenv_mapping").truthy() ? Strings() : refs) {
    if (!std::ranges::count(taken, ref)) names.push_back(ref);
  }
  std::erase_if(names, [&](const std::string& name) { return !exposes(name); });
  return names;
}

bool Remote::exposes(const std::string& saltenv) const {
  const auto matches = [&](const Value& pattern) {
    try {
      return glob_match(pattern.as_str(), saltenv) || Regex(pattern.as_str()).full_match(saltenv).has_value();
    } catch (const Error&) {
      return false;  // It is only a glob.
    }
  };
  const Value allowed = setting("saltenv_whitelist");
  return (!allowed.truthy() || std::ranges::any_of(allowed.as_list(), matches)) &&
         std::ranges::none_of(setting("saltenv_blacklist").as_list(), matches);
}

Remotes read_remotes(const Dict& options, Role role, const Value& entries) {
  Remotes remotes;
  for (const Value& entry : listify(entries)) remotes.emplace_back(options, role, entry);
  return remotes;
}

Remotes configured_remotes(const Dict& options, Role role) {
  List entries;
  if (role == Role::Files && std::ranges::any_of(to_strings(options.get("fileserver_backend")), is_backend))
    entries = listify(options.get("gitfs_remotes"));
  for (const Value& source : role == Role::Pillar ? listify(options.get("ext_pillar")) : List()) {
    if (source.is_dict()) std::ranges::copy(listify(source.as_dict().get("git")), std::back_inserter(entries));
  }
  return read_remotes(options, role, entries);
}

}  // namespace brine::git
