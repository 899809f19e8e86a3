// A stock minion's requests to the file server.
#include <sys/stat.h>

#include "base/log.h"
#include "stock/commands.h"

namespace brine::stock {
namespace {

constexpr size_t kMostKnownHashes = 100'000;

// A path may end in its environment, unless a bar in front says that it is literal.
Dict file_in(const Fields& load) {
  const std::string_view path = load.bytes("path");
  const Partition parts = path.starts_with('|') ? Partition{path.substr(1)} : partition(path, "?saltenv=");
  return {{"saltenv", parts.found ? std::string(parts.after) : str(load.get("saltenv", "base"))},
          {"path", parts.before}};
}

// None if there is no such file.
Value piece_of(Inlet& inlet, Dict file, const Value& offset, const Value& unless = {}) {
  file.update({{"offset", offset}, {"unless", unless}});
  return inlet.call("file", std::move(file));
}

// The prefix is plain text, which may end in the middle of a name.
void list(const Request& request, std::string_view kind) {
  const std::string_view prefix = trim(request.load.bytes("prefix"), "/");
  const Value listing =
      request.member.inlet->call("list", {{"saltenv", str(request.load.get("saltenv", "base"))},
                                          {"path", contains(prefix, "/") ? prefix.substr(0, prefix.rfind('/')) : ""}});
  const Value all = listing.as_dict().at(kind);
  if (all.is_dict()) {
    Dict links;
    for (const auto& [name, target] : all.as_dict()) {
      if (name.as_str().starts_with(prefix)) links.set(name, target);
    }
    return request.reply(links);
  }
  List& names = all.as_list();
  std::erase_if(names, [&](const Value& name) { return !name.as_str().starts_with(prefix); });
  if (kind == "directories" && prefix.empty()) names.insert(names.begin(), ".");
  request.reply(all);
}

void hash(const Request& request) {
  const Value algorithm = request.options.at("hash_type");
  request.hashes.find(
      request.member.inlet, file_in(request.load),
      [algorithm, answer = request.answer](const std::optional<std::string>& found) {
        if (!found) return answer(std::nullopt);
        answer(net::pack(found->empty() ? Value("") : Dict{{"hsum", *found}, {"hash_type", algorithm}}));
      });
}

// Of the ten numbers in `stat`, a minion reads the mode.
void find(const Request& request) {
  constexpr int64_t kPastTheEnd = INT32_MAX;
  const Dict file = file_in(request.load);
  const Value piece = piece_of(*request.member.inlet, file, kPastTheEnd);
  if (piece.is_none()) return request.reply(Dict{{"path", ""}, {"rel", ""}});
  List status(10, 0);
  status.front() = S_IFREG | piece.as_dict().at("mode").as_int();
  request.reply(Dict{{"path", file.at("path")}, {"rel", file.at("path")}, {"back", "roots"}, {"stat", status}});
}

// A minion that asks for gzip takes plain data too.
void serve(const Request& request) {
  const Dict file = file_in(request.load);
  const Value piece = piece_of(*request.member.inlet, file, request.load.get("loc", 0));
  if (piece.is_none()) return request.reply(Dict{{"data", ""}, {"dest", ""}});
  request.reply(Dict{{"data", piece.as_dict().at("data")}, {"dest", file.at("path")}});
}

void receive(const Request& request) {
  const Value parts = request.load.get("path");
  Strings names;
  for (const Value& part : parts.as_list()) names.emplace_back(part.as_str());
  const std::string_view data = request.load.bytes("data");
  const int64_t offset = request.load.get("loc").as_int();
  const int64_t size = std::max<int64_t>(request.load.get("size").as_int(), 0);
  request.reply(request.member.inlet->attempt(
      "upload", {{"path", join(names, "/")}, {"offset", offset}, {"is_last", offset >= size - std::ssize(data)}},
      pack_bytes(data)));
}

constexpr Command kCommands[] = {
    {"_file_envs", [](const Request& request) { request.reply(request.member.inlet->call("environments")); }},
    {"_file_list", [](const Request& request) { list(request, "files"); }},
    {"_dir_list", [](const Request& request) { list(request, "directories"); }},
    {"_file_list_emptydirs", [](const Request& request) { list(request, "empty_directories"); }},
    {"_symlink_list", [](const Request& request) { list(request, "symlinks"); }},
    {"_file_hash", hash},
    {"_file_find", find},
    {"_serve_file", serve},
    {"_file_recv", receive},
};

}  // namespace

std::span<const Command> file_commands() { return kCommands; }

void FileHashes::find(const std::shared_ptr<Inlet>& inlet, const Dict& file, Listener listener) {
  const std::string name = hex_digest("sha256", net::pack(file));
  const auto [task, is_new] = tasks_.try_emplace(name, inlet, file);
  task->second.listeners.push_back(std::move(listener));
  if (is_new) advance(name);
}

// Nullopt while there is more to read.
std::optional<std::string> FileHashes::read_piece(const std::string& name, Task& task) {
  const auto known = task.offset == 0 ? known_.find(name) : known_.end();
  const Value found =
      piece_of(*task.inlet, task.file, task.offset, known == known_.end() ? Value() : known->second.version);
  if (found.is_none()) return "";
  const Dict& piece = found.as_dict();
  if (!piece.contains("data")) return known->second.hash;
  if (task.offset == 0) {
    task.version = piece.at("version");
    task.is_settled = piece.at("is_settled").truthy();
    task.digest.emplace(algorithm_);
  }
  if (piece.at("version") != task.version) fail(Fault::Command, "It changed while it was being read");
  const Value data = piece.at("data");
  task.digest->update(data.as_str());
  task.offset += std::ssize(data.as_str());
  if (!piece.at("is_last").truthy()) return std::nullopt;
  std::string hash = hex_encode(task.digest->finish());
  if (known_.size() >= kMostKnownHashes) known_.clear();
  if (task.is_settled) known_[name] = {task.version, hash};
  return hash;
}

void FileHashes::advance(const std::string& name) {
  std::optional<std::string> hash;
  try {
    hash = read_piece(name, tasks_.at(name));
    if (!hash) return worker_.after(0);
  } catch (const Error& error) {
    log::warning("Cannot hash {}: {}", repr(tasks_.at(name).file.at("path")), error.message());
  }
  const auto done = tasks_.extract(name);
  for (const Listener& listener : done.mapped().listeners) listener(hash);
}

}  // namespace brine::stock
