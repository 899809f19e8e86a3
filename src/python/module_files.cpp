#include "python/module_files.h"

#include <algorithm>

#include "base/regex.h"
#include "func/master.h"
#include "host/files.h"
#include "host/path.h"
#include "python/interpreter.h"
#include "value/order.h"

namespace brine::python {
namespace {

// The module that a path below a folder of modules is, if it is one.
std::optional<std::string> stem_of(std::string_view relative) {
  const Partition parts = partition(relative, "/");
  if (relative.starts_with('_') || relative.starts_with('.')) return std::nullopt;
  if (parts.found) return parts.after == "__init__.py" ? std::optional<std::string>(parts.before) : std::nullopt;
  return relative.ends_with(".py") ? std::optional<std::string>(relative.substr(0, relative.size() - 3)) : std::nullopt;
}

void guess_names(ModuleFile& file) {
  const std::string text = host::try_read_file(file.path).value_or("");
  file.may_rename = contains(text, "__virtual");
  if (!file.may_rename) return;
  // The words in quotes on the lines that name it, and in the returns of its __virtual__.
  const Regex naming(R"(^__virtual\w+ *=.*|^def __virtual__.*(?:\n(?:[ \t#].*|\r?$))*)", Regex::kMultiline,
                     Regex::Subject::Bytes);
  const Regex word(R"re((?:[=,(\[]|return)\s*["'](\w+)["'](?!\s*\]))re", 0, Regex::Subject::Bytes);
  naming.for_each(text, [&](const Regex::Match& passage) {
    word.for_each(passage.group(0),
                  [&](const Regex::Match& match) { return file.other_names.emplace_back(match.group(1)), true; });
    return true;
  });
}

bool is_built_in_renderer(std::string_view folder, std::string_view stem) {
  return folder == "renderers" &&
         std::ranges::count(split_words("jinja json mako py pyobjects stateconf toml yaml yamlex"), stem) > 0;
}

// Writing to the state tree must not by itself run code on a master. These kinds run only when something names them.
Strings environments_for_master(Plugin kind) {
  return kind == Plugin::Grain || kind == Plugin::State || kind == Plugin::Matcher || kind == Plugin::Output
             ? Strings()
             : Strings{"base"};
}

class Collector {
 public:
  // An unsynced file does not hide a trusted one, which may be needed in place of a built-in function.
  void add(const std::string& stem, const std::string& path, bool is_unsynced = false) {
    if (std::ranges::none_of(
            files, [&](const ModuleFile& file) { return file.stem == stem && (is_unsynced || !file.is_unsynced); })) {
      files.push_back({.path = path, .stem = stem, .is_unsynced = is_unsynced});
    }
  }

  void add_folder(const std::string& folder) {
    for (const std::string& name : host::is_directory(folder) ? host::list_directory(folder) : Strings()) {
      const std::string relative = name.ends_with(".py") ? name : name + "/__init__.py";
      const std::optional<std::string> stem = stem_of(relative);
      const std::string path = path::absolute(path::join(folder, relative));
      if (stem && host::is_file(path)) add(*stem, path);
    }
  }

  void add_tree(const Context& context, std::string_view folder, const std::string& saltenv) {
    const std::string prefix = fmt::format("_{}", folder);
    for (const std::string& name : context.files->list(saltenv, prefix).files) {
      const std::optional<std::string> stem = stem_of(std::string_view(name).substr(prefix.size() + 1));
      // Also fetches the other files of a package, if they are on a master.
      const std::optional<std::string> path =
          name.ends_with(".pyc") ? std::nullopt : context.files->find(saltenv, name);
      if (!path || !stem ||
          !is_module_allowed(context.option("extmod_whitelist"), context.option("extmod_blacklist"), folder, *stem))
        continue;
      if (!is_on_master(context) || !is_built_in_renderer(folder, *stem))
        add(*stem, path::absolute(*path), is_on_master(context));
    }
  }

  std::vector<ModuleFile> files;
};

}  // namespace

bool ModuleFile::may_be_called(std::string_view module) const {
  return stem == module || (!is_unsynced && std::ranges::count(other_names, module) > 0);
}

bool is_module_allowed(const Value& whitelist, const Value& blacklist, std::string_view folder, std::string_view name) {
  const auto lists = [&](const Value& table) -> std::optional<bool> {
    const Value names = table.is_str()    ? Value::list_of(split(table.as_str(), ","))
                        : table.is_dict() ? table.as_dict().get(folder)
                                          : Value();
    if (names.is_none()) return std::nullopt;
    return std::ranges::count(to_strings(names), name) > 0;
  };
  return lists(whitelist).value_or(true) && !lists(blacklist).value_or(false);
}

const std::vector<ModuleFile>& own_renderers() {
  static const std::vector<ModuleFile> files = [] {
    Collector collector;
    collector.add_folder(path::join(package_folder(), "brine_host/renderers"));
    return collector.files;
  }();
  return files;
}

std::vector<ModuleFile> find_module_files(const Context& context, Plugin kind, const Strings& environments) {
  const std::string_view folder = names_of(kind).folder;
  Collector collector;
  for (const std::string& parent : to_strings(context.option("module_dirs"))) {
    collector.add_folder(path::join(parent, folder));
    collector.add_folder(path::join(parent, fmt::format("_{}", folder)));
  }
  if (context.option("autoload_dynamic_modules").truthy()) {
    const Strings allowed = is_on_master(context) ? environments_for_master(kind) : environments;
    for (auto saltenv = allowed.rbegin(); saltenv != allowed.rend(); ++saltenv)
      collector.add_tree(context, folder, *saltenv);
  }
  collector.add_folder(path::join(str(context.option("extension_modules")), folder));
  for (const std::string& own : to_strings(context.option(names_of(kind).option))) collector.add_folder(own);
  std::ranges::for_each(collector.files, guess_names);
  if (kind == Plugin::Renderer) {
    for (const ModuleFile& own : own_renderers()) collector.add(own.stem, own.path);
  }
  return std::move(collector.files);
}

}  // namespace brine::python
