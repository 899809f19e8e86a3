#include "modules/pkg/rpm_repos.h"

#include <algorithm>

#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/ini/document.h"
#include "modules/pkg/rpm.h"
#include "modules/words.h"

namespace brine::rpm {
namespace {

constexpr std::string_view kLinks[] = {"baseurl", "mirrorlist", "metalink"};
// Keywords that say how to do the work, or that trees give for the sake of apt.
constexpr std::string_view kNotSettings[] = {
    "repo",      "saltenv",       "basedir",    "strict_config", "gpgautoimport", "comments", "file",     "dist",
    "comps",     "architectures", "signedby",   "trusted",       "clean_file",    "key_url",  "key_text", "keyid",
    "keyserver", "aptkey",        "refresh_db", "refresh",       "consolidate",   "ppa",      "ppa_auth", "root"};

bool is_zypper(const Context& context) { return pkg::manager(context).has(pkg::kZypper); }

Strings folders(const Context& context, const Args& args) {
  if (const Value given = setting(args, "basedir"); given.truthy()) return comma_list(given);
  if (is_zypper(context)) return {pkg::below_root("/etc/zypp/repos.d")};
  Strings found = {"/etc/yum.repos.d", "/etc/yum/repos.d"};
  for (const char* config : {"/etc/dnf/dnf.conf", "/etc/yum.conf", "/etc/tdnf/tdnf.conf"}) {
    const Value configured = ini::Document(pkg::below_root(config)).options_in("main").value_or(Dict()).get("reposdir");
    if (!configured.truthy()) continue;
    found = comma_list(replace_all(configured.as_str(), " ", ","));
    break;
  }
  for (std::string& folder : found) folder = pkg::below_root(folder);
  return found;
}

// A project at Copr is given as copr:OWNER/PROJECT.
std::optional<std::string> copr_project(const std::string& name) {
  return name.starts_with("copr:") && contains(name, "/") ? std::optional(name.substr(name.find(':') + 1))
                                                          : std::nullopt;
}

std::string id_of(const Args& args) {
  std::string name = args.text("repo");
  if (const std::optional<std::string> project = copr_project(name))
    return "copr:copr.fedorainfracloud.org:" + replace_all(replace_all(*project, "/", ":"), "@", "group_");
  return name;
}

// As it is written in the file. Empty for a setting that is to go.
std::string text_of(const Value& value) {
  if (value.is_bool()) return value.is_true() ? "1" : "0";
  Strings lines;
  for (const std::string& item : to_strings(value)) {
    for (const std::string_view line : split_lines(trim(item))) lines.emplace_back(trim(line));
  }
  return join(lines, "\n ");
}

Strings comments_in(const Value& comments) {
  Strings lines;
  for (const std::string& item : to_strings(comments)) {
    for (const std::string_view line : split_lines(item)) lines.emplace_back(trim(line, "# \t"));
  }
  return lines;
}

// The settings among some keywords, by the names that the file has for them.
Dict settings_in(const Context& context, const Dict& keywords) {
  Dict renamed{{"humanname", "name"}};
  if (is_zypper(context)) renamed.update({{"refresh", "autorefresh"}, {"cache", "keeppackages"}, {"url", "baseurl"}});
  Dict settings;
  for (const auto& [given, value] : user_keywords(keywords)) {
    const Value key = renamed.get(given, given);
    if (key == "disabled" || key == "enabled") {
      if (!value.is_none()) settings.set("enabled", means_true(value) == (key == "enabled"));
    } else if (std::ranges::count(kNotSettings, str(key)) == 0) {
      settings.set(key, value);
    }
  }
  const auto links = std::ranges::count_if(kLinks, [&](std::string_view link) { return settings.get(link).truthy(); });
  if (links > 1) Args::reject("baseurl", "One and only one of baseurl, mirrorlist, metalink can be used");
  for (const std::string_view link : kLinks) {
    if (links == 1) settings.ensure(link, Value());
  }
  return settings;
}

bool is_same(const Value& current, const Value& wanted) {
  if (!wanted.is_bool() || current.is_none()) return text_of(current) == text_of(wanted);
  const std::string text = ascii_lower(str(current));
  return wanted.truthy() == (means_true(text) || text == "yes" || text == "on");
}

Dict described(const Context& context, const ini::Document& document, const std::string& id) {
  Dict settings = document.options_in(id).value_or(Dict());
  for (auto& [key, value] : settings) {
    value = is_zypper(context) && (value == "0" || value == "1") ? Value(value == "1")
                                                                 : replace_all(text_of(value), "\n ", "\n");
  }
  if (is_zypper(context)) settings.set("alias", id);
  if (const Strings comments = document.comments_in(id); !comments.empty())
    settings.set("comments", Value::list_of(comments));
  return settings;
}

std::optional<std::string> file_with(Context& context, const Args& args, const std::string& id) {
  const Value repository = list_repos(context, args).as_dict().get(id);
  return repository.is_none() ? std::nullopt : std::optional(str(repository.as_dict().at("file")));
}

std::string new_file(Context& context, const Args& args, const std::string& id) {
  if (const std::optional<std::string> project = copr_project(args.text("repo"))) {
    const host::Finished done = pkg::manager(context).run(
        context, {{host::which("dnf") ? "dnf" : "yum", "-y", "copr", "enable", operand("copr", *project)}});
    if (std::optional<std::string> file = file_with(context, args, id)) return *file;
    fail(Fault::Command, "Unable to add COPR '{}': {}", *project, done.err);
  }
  const Strings all = folders(context, args);
  const auto existing = std::ranges::find_if(all, host::is_directory);
  if (existing == all.end()) host::make_directories(all.at(0));
  return path::join(existing == all.end() ? all[0] : *existing, id + ".repo");
}

}  // namespace

Value list_repos(Context& context, const Args& args) {
  Dict all;
  for (const std::string& folder : folders(context, args)) {
    for (const std::string& file : host::glob(path::join(folder, "*.repo"))) {
      const ini::Document document(file);
      for (const auto& [id, settings] : document.contents()) {
        if (settings.is_dict()) all.ensure(id, described(context, document, str(id))).as_dict().ensure("file", file);
      }
    }
  }
  return all;
}

Value get_repo(Context& context, const Args& args) {
  Value repository = list_repos(context, args).as_dict().get(id_of(args), Dict());
  repository.as_dict().erase("file");
  return repository;
}

Dict differences(const Context& context, const Dict& current, const Dict& keywords) {
  Dict changes;
  for (const auto& [key, value] : settings_in(context, keywords)) {
    // A repository is enabled unless it says otherwise.
    if (!is_same(current.get(key, key == "enabled" ? "1" : Value()), value))
      changes.set(key, Dict{{"old", current.get(key)}, {"new", value}});
  }
  const Value comments = keywords.get("comments");
  if (!comments.is_none() && comments_in(comments) != to_strings(current.get("comments")))
    changes.set("comments", Dict{{"old", current.get("comments")}, {"new", comments}});
  return changes;
}

Value mod_repo(Context& context, const Args& args) {
  const std::string id = id_of(args);
  if (id.empty() || id.find_first_of("/[]\r\n") != std::string::npos)
    Args::reject("name", fmt::format("{} cannot be the name of a repository", repr(id)));
  const Dict settings = settings_in(context, args.keywords());
  const std::optional<std::string> existing = file_with(context, args, id);
  const std::string file = existing ? *existing : new_file(context, args, id);
  ini::Document document(file);
  const Dict current = document.options_in(id).value_or(Dict());
  for (const auto& [key, value] : settings) {
    if (text_of(value).empty()) {
      document.remove(id, str(key));
    } else if (!is_same(current.get(key), value)) {
      document.update({{id, Dict{{key, text_of(value)}}}});
    }
  }
  if (!args["comments"].is_none()) document.set_comments(id, comments_in(args["comments"]));
  const Dict result = described(context, document, id);
  if (std::ranges::none_of(kLinks, [&](std::string_view link) { return result.contains(link); }))
    Args::reject("baseurl", "A repository needs one of baseurl, mirrorlist, metalink");
  if (!result.contains("name") && !is_zypper(context)) Args::reject("name", "A repository needs a name");
  document.save();
  if (!is_zypper(context)) return Dict{{file, Dict{{id, result}}}};
  // zypper is told not to refresh as it installs, so it has to learn of the repository now or at the next refresh.
  context.memo.get<pkg::RefreshStatus>().is_due = true;
  if (setting(args, "gpgautoimport").truthy())
    pkg::manager(context).run(context, {zypper({"--gpg-auto-import-keys", "refresh", "--repo", id})});
  return result;
}

Value del_repo(Context& context, const Args& args) {
  const std::string id = id_of(args);
  const std::optional<std::string> file = file_with(context, args, id);
  if (!file) fail(Fault::Command, "Repository '{}' not found.", id);
  ini::Document document(*file);
  document.remove_section(id);
  if (document.contents().empty()) {
    host::remove_all(*file);
    return fmt::format("File {} containing repo {} has been removed", *file, id);
  }
  document.save();
  return fmt::format("Repo {} has been removed from {}", id, *file);
}

}  // namespace brine::rpm
