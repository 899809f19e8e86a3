// saltutil.sync_*: copies a tree's Python to `extension_modules`. Brine loads modules straight from the tree, but
// scripts call these and read their reports, and the copy makes a module of any environment available to all.
#include <algorithm>
#include <map>

#include "func/registry.h"
#include "host/path.h"
#include "host/tree.h"
#include "host/umask.h"
#include "modules/arguments.h"
#include "python/module_files.h"
#include "sls/top.h"
#include "value/order.h"

namespace brine {
namespace {

// In the order of Salt's report.
constexpr std::string_view kKinds =
    "tops clouds beacons modules states sdb grains renderers returners output utils log_handlers executors "
    "proxymodules engines thorium serializers matchers resources pillar wrapper";

std::string_view folder_of(std::string_view kind) {
  return kind == "proxymodules" ? "proxy" : kind == "outputters" ? "output" : kind == "eauth_tokens" ? "tokens" : kind;
}

// Those named, or else those in which the top file gives this minion something.
Strings chosen_environments(Context& context, const Args& args) {
  if (args.flag("saltenv")) return comma_list(args["saltenv"]);
  if (context.files->environments() == Strings{"base"}) return {"base"};
  Problems problems;
  const Dict matches = match_state_top(context, problems);
  if (!problems.empty())
    fail(Fault::Command, "Unable to render top file(s): {}", join(to_strings(problems.all()), "\n"));
  return matches.empty() ? Strings{"base"} : to_strings(matches.keys());
}

// "package/part.py" is "package.part".
std::string dotted_name(std::string_view relative) {
  return replace_all(relative.substr(0, relative.rfind('.')), "/", ".");
}

// Where each file is, by its path below the folder. A later environment wins.
std::map<std::string, std::string> files_to_copy(Context& context, const Args& args, std::string_view folder,
                                                 const Strings& environments) {
  const auto list = [&](std::string_view name) { return args[name].is_none() ? context.option(name) : args[name]; };
  const std::string prefix = fmt::format("_{}", folder);
  std::map<std::string, std::string> files;
  for (const std::string& saltenv : environments) {
    for (const std::string& name : context.files->list(saltenv, prefix).files) {
      const std::string relative = name.substr(prefix.size() + 1);
      const bool is_code =
          name.ends_with(".py") || name.ends_with(".pyx") || name.ends_with(".so") || name.ends_with(".zip");
      if (!is_code ||
          !python::is_module_allowed(list("extmod_whitelist"), list("extmod_blacklist"), folder, dotted_name(relative)))
        continue;
      if (std::optional<std::string> found = context.files->find(saltenv, name)) files[relative] = std::move(*found);
    }
  }
  return files;
}

// Returns whether there were any.
bool remove_others(const std::string& target, const std::map<std::string, std::string>& kept) {
  bool has_removed = false;
  const std::vector<host::TreeEntry> entries = host::list_tree(target);
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    const bool is_stale = S_ISDIR(entry->info.st_mode) ? host::list_directory(entry->path).empty()
                                                       : !kept.contains(entry->path.substr(target.size() + 1));
    if (is_stale) host::remove_all(entry->path);
    has_removed |= is_stale;
  }
  return has_removed;
}

struct Synced {
  List copied;  // The names of the modules that were new or changed.
  bool has_changes = false;
};

Synced copy_modules(Context& context, const Args& args, std::string_view folder, const Strings& environments) {
  const std::string target = path::join(str(context.option("extension_modules")), folder);
  const std::map<std::string, std::string> files = files_to_copy(context, args, folder, environments);
  const host::UmaskScope private_files(077);
  host::make_directories(target);
  List copied;
  for (const auto& [relative, source] : files) {
    const std::string copy = path::join(target, relative);
    if (host::is_file(copy) && host::same_contents(source, copy)) continue;
    host::make_directories(path::dirname(copy));
    host::copy_file(source, copy);
    copied.emplace_back(fmt::format("{}.{}", folder, dotted_name(relative)));
  }
  // A link most likely leads into the state tree.
  const bool has_removed =
      context.option("clean_dynamic_modules").is_true() && !host::is_symlink(target) && remove_others(target, files);
  return {copied, has_removed || !copied.empty()};
}

void refresh(Context& context, const Args& args, std::string_view kind) {
  if (!args.flag("refresh")) return;
  context.call("saltutil.refresh_modules");
  if (kind == "all" || kind == "grains") context.call("saltutil.refresh_grains");
  if (kind == "pillar") context.call("saltutil.refresh_pillar");
  if (kind == "all" || kind == "beacons") context.call("saltutil.refresh_beacons");
}

Value sync_one(Context& context, const Args& args) {
  const std::string_view kind = partition(args.function(), "sync_").after;
  const Synced synced = copy_modules(context, args, folder_of(kind), chosen_environments(context, args));
  if (synced.has_changes) refresh(context, args, kind);
  return synced.copied;
}

Value sync_all(Context& context, const Args& args) {
  const Strings environments = chosen_environments(context, args);
  Dict copied;
  bool has_changes = false;
  for (const std::string_view kind : split_words(kKinds)) {
    const Synced synced = copy_modules(context, args, folder_of(kind), environments);
    copied.set(kind, synced.copied);
    has_changes |= synced.has_changes;
  }
  if (has_changes) refresh(context, args, "all");
  return copied;
}

Value list_extmods(Context& context, const Args& /*args*/) {
  const std::string root = str(context.option("extension_modules"));
  Dict kinds;
  for (const std::string& kind : host::is_directory(root) ? host::list_directory(root) : Strings()) {
    if (!host::is_directory(path::join(root, kind))) continue;
    Dict names;
    host::walk(path::join(root, kind), [&](const host::TreeEntry& entry) {
      if (!entry.leads_to_folder()) names.set(partition(path::basename(entry.path), ".").before, true);
    });
    kinds.set(kind, names.keys());
  }
  return kinds;
}

constexpr Param kSaltenv = {"saltenv=None", "Environments, separated by commas. By default, those of the top file."};
constexpr Param kRefresh = {"refresh=True", "Load what has changed for the rest of the job."};
constexpr Param kWhitelist = {"extmod_whitelist=None", "The only modules to copy: names, or lists of them by kind."};
constexpr Param kBlacklist = {"extmod_blacklist=None", "Modules not to copy."};
constexpr Param kParams[] = {kSaltenv,
                             kRefresh,
                             kWhitelist,
                             kBlacklist,
                             {"clean_pillar_cache=False", "No pillar is ever out of date.", Support::NoEffect}};

constexpr Param kParamsWithoutRefresh[] = {kSaltenv, {"refresh=False", kRefresh.doc}, kWhitelist, kBlacklist};

consteval FunctionDef syncing(std::string_view name) {
  return {name,
          "Copy one kind of Python module from the file roots, and list those that changed.",
          {},
          sync_one,
          std::span(kParams).first(name.ends_with("grains") || name.ends_with("pillar") ? 5 : 4)};
}

consteval FunctionDef syncing_without_refresh(std::string_view name) {
  FunctionDef record = syncing(name);
  record.more_params = kParamsWithoutRefresh;
  return record;
}

constexpr FunctionDef kFunctions[] = {
    {"saltutil.sync_all",
     "Copy every kind of Python module from the file roots, and list those that changed.",
     {},
     sync_all,
     kParams},
    {"saltutil.list_extmods", "The modules that have been copied, by kind.", {}, list_extmods},
    {"saltutil.sync_sdb",
     "Copy the sdb modules from the file roots, and list those that changed.",
     {kSaltenv, kWhitelist, kBlacklist, kRefresh},
     sync_one},
    syncing("saltutil.sync_beacons"),
    syncing("saltutil.sync_cache"),
    syncing("saltutil.sync_clouds"),
    syncing("saltutil.sync_eauth_tokens"),
    syncing("saltutil.sync_fileserver"),
    syncing("saltutil.sync_queues"),
    syncing("saltutil.sync_roster"),
    syncing("saltutil.sync_wheel"),
    syncing_without_refresh("saltutil.sync_engines"),
    syncing("saltutil.sync_executors"),
    syncing("saltutil.sync_grains"),
    syncing("saltutil.sync_log_handlers"),
    syncing_without_refresh("saltutil.sync_matchers"),
    syncing("saltutil.sync_modules"),
    syncing("saltutil.sync_output"),
    syncing("saltutil.sync_outputters"),
    syncing("saltutil.sync_pillar"),
    syncing_without_refresh("saltutil.sync_proxymodules"),
    syncing("saltutil.sync_renderers"),
    syncing("saltutil.sync_resources"),
    syncing("saltutil.sync_returners"),
    syncing("saltutil.sync_runners"),
    syncing("saltutil.sync_serializers"),
    syncing("saltutil.sync_states"),
    syncing_without_refresh("saltutil.sync_thorium"),
    syncing("saltutil.sync_tops"),
    syncing("saltutil.sync_utils"),
    syncing("saltutil.sync_wrapper"),
};

}  // namespace

void add_sync_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
