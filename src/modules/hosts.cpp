// The hosts execution module. It lays the file out as Salt does, so that either can take over from the other.
#include <algorithm>

#include "func/registry.h"
#include "host/files.h"
#include "modules/indexed_text.h"
#include "modules/one_line.h"
#include "value/order.h"

namespace brine {
namespace {

struct Line {
  explicit Line(std::string_view whole) {
    const Partition parts = partition(whole, "#");
    comment = trim(parts.after);
    names = split_words(parts.before);
    if (names.empty()) return;
    address = names.front();
    names.erase(names.begin());
  }

  std::string_view address;  // Empty on a blank line or a comment.
  Views names;
  std::string_view comment;
};

class HostsFile {
 public:
  explicit HostsFile(Context& context)
      : context_(context),
        path_(str(context.call("config.option", {"hosts.file"}))),
        file_(
            indexed_file(context, "hosts", path_, [&] { return host::exists(path_) ? host::read_file(path_) : ""; })) {}

  Views lines() const { return split_lines(file_->text(), true); }

  Strings names_of(std::string_view address) const {
    const auto index_line = [](std::string_view text, const IndexedText::Add& add) {
      add(std::string(Line(text).address), text);
    };
    const std::string excerpt = join(file_->pieces({std::string(address)}, IndexedText::by_line(index_line)), "");
    Strings names;
    for (const std::string_view text : split_lines(excerpt, true)) {
      if (const Line line(text); line.address == address)
        names.insert(names.end(), line.names.begin(), line.names.end());
    }
    return names;
  }

  void save(std::string_view text) const {
    if (text == file_->text()) return;
    ++context_.changes_made();
    host::write_file(path_, text);
  }

 private:
  Context& context_;
  std::string path_;
  std::shared_ptr<const IndexedText> file_;
};

// One word or several, none of which would start a comment.
std::string words_in(const Args& args, std::string_view parameter) {
  std::string text = one_line(args, parameter);
  if (contains(text, "#")) Args::reject(parameter, fmt::format("'{}' cannot be in a hosts file: it has a '#'", text));
  return text;
}

std::string address_in(const Args& args) {
  std::string address = words_in(args, "ip");
  if (split_words(address).size() != 1) Args::reject("ip", fmt::format("'{}' is not an address", address));
  return address;
}

std::string format_line(std::string_view address, std::string_view names, std::string_view comment) {
  const std::string line = fmt::format("{}\t\t{}{}{}", address, names, comment.empty() ? "" : "\t\t# ", comment);
  return fmt::format("{}\n", trim(line));
}

// The file with one line for each address, where it was first named, and with no blank lines.
class Table {
 public:
  struct Row {
    std::string_view address;
    Views names;
    Views comments;  // Without an address, the one whole line.
  };

  explicit Table(const HostsFile& file) {
    for (const std::string_view text : file.lines()) {
      const Line line(text);
      if (line.address.empty()) {
        if (!trim(text).empty()) rows_.push_back({.comments = {trim(text)}});
        continue;
      }
      Row& row = row_for(line.address);
      row.names.insert(row.names.end(), line.names.begin(), line.names.end());
      if (!line.comment.empty()) row.comments.push_back(line.comment);
    }
  }

  const std::vector<Row>& rows() const { return rows_; }
  bool has(std::string_view address) const { return positions_.contains(address); }

  Row& row_for(std::string_view address) {
    const auto [position, is_new] = positions_.try_emplace(address, rows_.size());
    if (is_new) rows_.push_back({.address = address});
    return rows_[position->second];
  }

  std::string text() const {
    std::string text;
    for (const auto& [address, names, comments] : rows_) {
      if (address.empty()) {
        text += fmt::format("{}\n", comments.front());
        continue;
      }
      // A line has room for one comment. Those of the lines that were merged into it go above.
      for (size_t index = 0; index + 1 < comments.size(); ++index) text += fmt::format("# {}\n", comments[index]);
      text += format_line(address, join(names, " "), comments.empty() ? "" : comments.back());
    }
    return text;
  }

 private:
  std::vector<Row> rows_;
  std::unordered_map<std::string_view, size_t> positions_;
};

Value list_hosts(Context& context, const Args&) {
  const HostsFile file(context);
  const Table table(file);
  Dict hosts;
  int comment_lines = 0;
  for (const auto& [address, names, comments] : table.rows()) {
    if (address.empty()) {
      hosts.set(fmt::format("comment-{}", comment_lines++), Value::list_of(comments));
      continue;
    }
    Dict entry{{"aliases", Value::list_of(names)}};
    if (!comments.empty()) entry.set("comment", comments.back());
    hosts.set(address, entry);
  }
  return hosts;
}

Value get_ip(Context& context, const Args& args) {
  const std::string name = str(args["host"]);
  const HostsFile file(context);
  const Table table(file);
  for (const Table::Row& row : table.rows()) {
    if (std::ranges::count(row.names, name) > 0) return row.address;
  }
  return "";
}

Value has_pair(Context& context, const Args& args) {
  const Strings names = HostsFile(context).names_of(str(args["ip"]));
  return !names.empty() && std::ranges::all_of(to_strings(args["alias"]), [&](const std::string& name) {
    return std::ranges::count(names, name) > 0;
  });
}

Value add_host(Context& context, const Args& args) {
  const std::string address = address_in(args);
  const std::string wanted = words_in(args, "alias");
  const HostsFile file(context);
  Table table(file);
  Views& names = table.row_for(address).names;
  const size_t count_before = names.size();
  for (const std::string_view name : split_words(wanted)) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  if (names.size() != count_before) file.save(table.text());
  return true;
}

Value set_comment(Context& context, const Args& args) {
  const std::string address = address_in(args);
  const std::string comment = one_line(args, "comment");
  const HostsFile file(context);
  Table table(file);
  if (!table.has(address)) return false;
  Views& comments = table.row_for(address).comments;
  if (comments.empty()) comments.emplace_back();
  if (std::exchange(comments.back(), comment) != comment) file.save(table.text());
  return true;
}

Value set_host(Context& context, const Args& args) {
  const std::string address = address_in(args);
  const std::string names = words_in(args, "alias");
  const std::string comment = args.flag("comment") ? one_line(args, "comment") : "";
  std::string unwritten = names.empty() ? "" : format_line(address, names, comment);
  const HostsFile file(context);
  std::string text;
  for (const std::string_view line : file.lines()) {
    text += Line(line).address == address ? std::exchange(unwritten, "") : std::string(line);
  }
  if (!unwritten.empty() && !text.empty() && !text.ends_with('\n')) text += '\n';
  file.save(text + unwritten);
  return true;
}

Value rm_host(Context& context, const Args& args) {
  const std::string address = address_in(args);
  const std::string name = args.text("alias");
  const HostsFile file(context);
  if (std::ranges::count(file.names_of(address), name) == 0) return true;
  std::string text;
  for (const std::string_view whole : file.lines()) {
    Line line(whole);
    if (line.address != address) {
      text += whole;
      continue;
    }
    std::erase(line.names, name);
    if (line.names.empty()) continue;
    // Salt leaves a space after the last name here, and nowhere else.
    text +=
        fmt::format("{}\t\t{} {}{}\n", address, join(line.names, " "), line.comment.empty() ? "" : "# ", line.comment);
  }
  file.save(text);
  return true;
}

constexpr Param kIp{"ip", "The address."};
constexpr Param kAlias{"alias", "The host name."};

constexpr FunctionDef kFunctions[] = {
    {"hosts.list_hosts", "The names and comment of each address in the hosts file.", {}, list_hosts},
    {"hosts.get_ip", "The first address that has a name, or ''.", {{"host", "The host name."}}, get_ip},
    {"hosts.get_alias",
     "The names of an address.",
     {kIp},
     [](Context& context, const Args& args) { return Value::list_of(HostsFile(context).names_of(str(args["ip"]))); }},
    {"hosts.has_pair", "Whether an address has a name.", {kIp, {"alias", "A name, or a list of them."}}, has_pair},
    {"hosts.add_host", "Give an address one more name.", {kIp, kAlias}, add_host},
    {"hosts.rm_host", "Take a name from an address, and remove a line that has none left.", {kIp, kAlias}, rm_host},
    {"hosts.set_host",
     "Replace all the names of an address.",
     {kIp,
      {"alias", "The names, with spaces between them. With '', the address is removed."},
      {"comment=None", "A comment for the end of the line."}},
     set_host},
    {"hosts.set_comment",
     "Set the comment at the end of an address's line. False if there is no such line.",
     {kIp, {"comment", "The text."}},
     set_comment},
};

}  // namespace

void add_hosts_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
