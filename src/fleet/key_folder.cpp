#include "fleet/key_folder.h"

#include "base/error.h"
#include "fleet/names.h"
#include "host/path.h"
#include "host/tree.h"
#include "store/shared_database.h"

namespace brine::fleet {
namespace {

std::vector<List> rows(std::string_view statement, const List& parameters) {
  return SharedDatabase::instance().rows(statement, parameters);
}

void check_id(std::string_view id) {
  if (!is_minion_id(id)) fail(Fault::Value, "{} cannot be a minion id", repr(id));
}

void put_row(std::string_view group, std::string_view id, const Value& pem) {
  rows("INSERT INTO keys VALUES (?, ?, ?) ON CONFLICT (folder, minion) DO UPDATE SET pem = excluded.pem",
       {group, id, pem});
}

Value take_row(std::string_view group, std::string_view id) {
  const std::vector<List> taken = rows("DELETE FROM keys WHERE folder = ? AND minion = ? RETURNING pem", {group, id});
  if (taken.empty()) fail(Fault::Command, "There is no key for {} in {}", id, group);
  return taken[0][0];
}

// The masters are told in the same transaction, so none can miss it.
void change_shared(std::string_view id, const std::function<void()>& change) {
  check_id(id);
  SharedDatabase& database = SharedDatabase::instance();
  database.transaction([&] {
    change();
    database.send_mail(SharedDatabase::kEveryone, SharedDatabase::kKeyKeeper, id);
  });
}

}  // namespace

KeyFolder::KeyFolder(const Dict& options) : root_(str(options.at("pki_dir"))), is_shared_(has_shared_store(options)) {}

std::string KeyFolder::path_of(std::string_view group, std::string_view id) const {
  if (!id.empty()) check_id(id);
  return path::join(path::join(root_, group), id);
}

Strings KeyFolder::ids(std::string_view group) const {
  if (is_shared_) {
    Strings names;
    for (const List& row : rows("SELECT minion FROM keys WHERE folder = ? ORDER BY minion", {group}))
      names.push_back(str(row[0]));
    return names;
  }
  const std::string folder = path_of(group);
  if (!host::exists(folder) && errno == ENOENT) return {};
  Strings names = host::list_directory(folder);
  std::erase_if(names, [](const std::string& name) { return !is_minion_id(name); });
  return names;
}

std::optional<std::string> KeyFolder::read(std::string_view group, std::string_view id) const {
  if (is_shared_) {
    const std::vector<List> found = rows("SELECT pem FROM keys WHERE folder = ? AND minion = ?", {group, id});
    return found.empty() ? std::nullopt : std::optional(str(found[0][0]));
  }
  const std::string path = path_of(group, id);
  if (!host::exists(path) && errno == ENOENT) return std::nullopt;
  return host::read_file(path);
}

void KeyFolder::write(std::string_view group, std::string_view id, std::string_view pem) const {
  if (is_shared_) return change_shared(id, [&] { put_row(group, id, pem); });
  host::make_directories(path_of(group));
  host::write_file(path_of(group, id), pem, {.mode = 0644});
}

void KeyFolder::move(std::string_view from, std::string_view to, std::string_view id) const {
  if (is_shared_) return change_shared(id, [&] { put_row(to, id, take_row(from, id)); });
  host::make_directories(path_of(to));
  host::move(path_of(from, id), path_of(to, id));
}

void KeyFolder::remove(std::string_view group, std::string_view id) const {
  if (is_shared_) return change_shared(id, [&] { take_row(group, id); });
  const std::string path = path_of(group, id);
  host::check(unlink(path.c_str()), path);
}

}  // namespace brine::fleet
