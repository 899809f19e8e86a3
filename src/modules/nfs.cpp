// The nfs3 execution module: what this machine exports.
#include "modules/nfs.h"

#include <algorithm>

#include "base/regex.h"
#include "func/registry.h"
#include "host/file_version.h"
#include "modules/arguments.h"
#include "modules/one_line.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"

namespace brine {
namespace nfs {
namespace {

// Up to any comment. A word may have double quotes, and octal escapes such as \040.
Strings words_of(std::string_view entry) {
  Strings words;
  const std::string line = Regex(R"(\\\r?\n)").substitute(entry, " ").text;
  Regex(R"((?:"[^"]*"|\S)+)").for_each(line, [&](const Regex::Match& match) {
    std::string_view rest = match.group(0);
    if (rest.starts_with('#')) return false;
    std::string& word = words.emplace_back();
    while (!rest.empty()) {
      const std::optional<int64_t> code =
          rest[0] == '\\' && rest.size() > 3 ? parse_int(rest.substr(1, 3), 8) : std::nullopt;
      if (code || rest[0] != '"') word += code ? static_cast<char>(*code) : rest[0];
      rest.remove_prefix(code ? 4 : 1);
    }
    return true;
  });
  return words;
}

std::string escaped(std::string_view path) {
  std::string word;
  for (const char letter : path)
    word +=
        contains(" \t\"#\\", {&letter, 1}) ? fmt::format("\\{:03o}", static_cast<int>(letter)) : std::string(1, letter);
  return word;
}

// A word that starts with a dash has options for all the clients after it.
List clients_in(std::span<const std::string> words) {
  List clients;
  Strings shared;
  for (const std::string& word : words) {
    const Partition parts = partition(trim_right(word, ")"), "(");
    if (word.starts_with('-')) {
      shared = comma_list(word.substr(1));
    } else {
      const Strings own = parts.after.empty() ? Strings() : comma_list(parts.after);
      clients.emplace_back(Dict{{"hosts", parts.before}, {"options", Value::list_of(shared + own)}});
    }
  }
  return clients;
}

std::string line_for(const std::string& path, const List& clients) {
  if (!path.starts_with('/')) Args::reject("name", fmt::format("'{}' is not an absolute path", path));
  std::string line = escaped(one_line("name", path));
  for (const Value& each : clients) {
    const std::string options = join(to_strings(each.as_dict().at("options")), ",");
    line += fmt::format(" {}{}", each.as_dict().at("hosts"), options.empty() ? "" : "(" + options + ")");
  }
  return line + '\n';
}

Value list_exports(Context&, const Args& args) { return Exports(args.text("exports")).clients_by_path(); }

Value add_export(Context&, const Args& args) {
  Exports exports(args.text("exports"));
  List clients = exports.clients_by_path().get(args["path"], List()).as_list();
  clients.emplace_back(client(args["hosts"], args["options"]));
  exports.replace(args.text("path"), clients);
  return clients.back();
}

Value del_export(Context&, const Args& args) {
  Exports exports(args.text("exports"));
  if (!exports.clients_by_path().contains(args["path"]))
    fail_for("path", fmt::format("{} is not exported", args["path"]));
  exports.replace(args.text("path"), {});
  return exports.clients_by_path();
}

// exportfs warns of harmless things, such as a missing subtree_check, so its status decides.
Value reload_exports(Context& context, const Args&) {
  const host::Finished done = run_tool(context, {{"exportfs", "-r"}});
  return Dict{{"stdout", done.out}, {"stderr", done.err}, {"result", done.status == 0}};
}

constexpr Param kFile{"exports='/etc/exports'", "The file of exports."};
constexpr Param kPath{"path=None", "The exported folder."};
constexpr Availability kNeedsNfs = needs<"showmount">;

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"nfs3.list_exports", "The hosts and options of each exported folder.", {kFile}, list_exports, {}, kNeedsNfs},
    {"nfs3.add_export", "Export a folder to further hosts, from the next reload.",
     {kFile, kPath, {"hosts=None", "A host, network, wildcard or netgroup."}, {"options=None", "A list, such as [rw]."}},
     add_export, {}, kNeedsNfs},
    {"nfs3.del_export", "Stop exporting a folder, from the next reload. Returns those that are left.", {kFile, kPath},
     del_export, {}, kNeedsNfs},
    {"nfs3.reload_exports", "Have the server follow its files of exports.", {}, reload_exports, {}, kNeedsNfs},
};
// clang-format on

}  // namespace

Exports::Exports(std::string file) : file_(std::move(file)) {
  const std::string text = read_settings(file_);
  bool continues = false;
  for (const std::string_view line : split_lines(text, true)) {
    (continues ? entries_.back() : entries_.emplace_back()).text += line;
    continues = !trim(line).starts_with('#') && trim_right(line, "\r\n").ends_with('\\');
  }
  for (Entry& entry : entries_) {
    const Strings words = words_of(entry.text);
    if (words.empty()) continue;
    entry.path = words[0];
    entry.clients = clients_in(std::span(words).subspan(1));
  }
}

Dict Exports::clients_by_path() const {
  Dict all;
  for (const Entry& entry : entries_) {
    if (entry.path.empty()) continue;
    List& clients = all.ensure(entry.path, List()).as_list();
    clients.insert(clients.end(), entry.clients.begin(), entry.clients.end());
  }
  return all;
}

void Exports::replace(const std::string& path, const List& clients) {
  std::string line = clients.empty() ? "" : line_for(path, clients), text;
  for (const Entry& entry : entries_) text += entry.path == path ? std::exchange(line, "") : entry.text;
  if (!line.empty()) append_line(text, trim_right(line));
  write_settings(file_, text);
  *this = Exports(file_);
}

Value clients_of(const Context& context, const std::string& file, const Value& path) {
  struct Clients {
    Dict by_path;
  };
  const auto read = [&] { return Clients{Exports(file).clients_by_path()}; };
  return deep_copy(context.memo.get<host::ParsedFile<Clients>>().of(file, read).by_path.get(path));
}

Dict client(const Value& hosts, const Value& options) {
  const Regex plain(R"re([^\s()"#\\-][^\s()"#\\]*)re");
  if (!hosts.is_str() || !plain.full_match(hosts.as_str()))
    Args::reject("hosts", fmt::format("{} is not one host, network, wildcard or netgroup", repr(hosts)));
  const Strings listed = comma_list(join(comma_list(options), ","));
  for (const std::string& option : listed) {
    if (!plain.full_match(option)) Args::reject("options", fmt::format("{} is not an option", repr(option)));
  }
  return {{"hosts", hosts}, {"options", Value::list_of(listed)}};
}

}  // namespace nfs

void add_nfs_functions(Registry& registry) { registry.add(nfs::kFunctions); }

}  // namespace brine
