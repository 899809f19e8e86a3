#include "fleet/key_folder.h"

#include "base/error.h"
#include "fleet/names.h"
#include "host/path.h"
#include "host/tree.h"

namespace brine::fleet {

std::string KeyFolder::path_of(std::string_view group, std::string_view id) const {
  if (!id.empty() && !is_minion_id(id)) fail(Fault::Value, "{} cannot be a minion id", repr(id));
  return path::join(path::join(root_, group), id);
}

Strings KeyFolder::ids(std::string_view group) const {
  const std::string folder = path_of(group);
  if (!host::exists(folder) && errno == ENOENT) return {};
  Strings names = host::list_directory(folder);
  std::erase_if(names, [](const std::string& name) { return !is_minion_id(name); });
  return names;
}

std::optional<std::string> KeyFolder::read(std::string_view group, std::string_view id) const {
  const std::string path = path_of(group, id);
  if (!host::exists(path) && errno == ENOENT) return std::nullopt;
  return host::read_file(path);
}

void KeyFolder::write(std::string_view group, std::string_view id, std::string_view pem) const {
  host::make_directories(path_of(group));
  host::write_file(path_of(group, id), pem, {.mode = 0644});
}

void KeyFolder::move(std::string_view from, std::string_view to, std::string_view id) const {
  host::make_directories(path_of(to));
  host::move(path_of(from, id), path_of(to, id));
}

void KeyFolder::remove(std::string_view group, std::string_view id) const {
  const std::string path = path_of(group, id);
  host::check(unlink(path.c_str()), path);
}

}  // namespace brine::fleet
