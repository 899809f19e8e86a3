// Finds a site's Python modules, and guesses their names, without starting Python.
#pragma once

#include "func/context.h"

namespace brine::python {

struct ModuleFile {
  std::string path;  // Of the .py file, or of a package's __init__.py.
  std::string stem;
  // Its __virtual__ may give it another name. These are the likely ones.
  Strings other_names;
  bool may_rename = false;
  // On a master, one that is only in the state tree. It loads only by its own name, and replaces nothing built in.
  bool is_unsynced = false;

  bool may_be_called(std::string_view module) const;
};

// Whether `extmod_whitelist` and `extmod_blacklist` let a module of the state tree be used.
bool is_module_allowed(const Value& whitelist, const Value& blacklist, std::string_view folder, std::string_view name);

// Those that win come first: from the folders that the config names, from the state tree (later environments before
// earlier ones), from `extension_modules`, and from Brine's own package.
std::vector<ModuleFile> find_module_files(const Context& context, Plugin kind, const Strings& environments);

// Those in Brine's own package.
const std::vector<ModuleFile>& own_renderers();

}  // namespace brine::python
