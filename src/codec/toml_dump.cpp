#include <algorithm>

#include "base/error.h"
#include "base/regex.h"
#include "base/strings.h"
#include "codec/json.h"
#include "codec/toml.h"

namespace brine::toml {
namespace {

struct Table {
  std::string name;  // Dotted, from the root.
  Value entries;
};

void check_depth(int depth) {
  if (depth > kMostNesting) fail(Fault::Recursion, "The data is nested too deeply for TOML");
}

// A JSON string is a TOML basic string.
std::string quoted(const Value& text) { return replace_all(json::dump(text), "\x7f", "\\u007f"); }

std::string key_text(const Value& key) {
  const std::string text = str(key);
  return Regex("[A-Za-z0-9_-]+").full_match(text) ? text : quoted(text);
}

std::string inline_text(const Value& value, int depth) {
  check_depth(depth);
  if (value.is_bool()) return value.is_true() ? "true" : "false";
  if (value.is_str() || value.is_bytes()) return quoted(value.as_str());
  if (value.is_none()) fail(Fault::Value, "TOML cannot hold None in a list");
  Strings parts;
  if (value.is_sequence()) {
    for (const Value& item : value.as_list()) parts.push_back(" " + inline_text(item, depth + 1) + ",");
    return "[" + join(parts, "") + "]";
  }
  if (!value.is_dict()) return str(value);
  for (const auto& [key, item] : value.as_dict()) parts.push_back(key_text(key) + " = " + inline_text(item, depth + 1));
  return "{ " + join(parts, ", ") + " }";
}

bool is_array_of_tables(const Value& value) {
  if (!value.is_sequence() || !value.truthy()) return false;
  return std::all_of(value.as_list().begin(), value.as_list().end(), [](const Value& item) { return item.is_dict(); });
}

std::string subtables_text(std::vector<Table> level, int depth, std::string out, bool in_array);

// A table's plain keys, then its arrays of tables. The tables inside it are added to `inner`.
std::string body_text(const Table& table, std::vector<Table>& inner, int depth) {
  check_depth(depth);
  std::string plain, arrays;
  for (const auto& [key, value] : table.entries.as_dict()) {
    const std::string name = table.name + (table.name.empty() ? "" : ".") + key_text(key);
    if (value.is_dict()) {
      inner.push_back({name, value});
    } else if (is_array_of_tables(value)) {
      for (const Value& item : value.as_list()) {
        std::vector<Table> below;
        arrays += "[[" + name + "]]\n" + body_text({name, item}, below, depth + 1) + "\n";
        arrays += subtables_text(std::move(below), depth + 1, "", true);
      }
    } else if (!value.is_none()) {
      plain += key_text(key) + " = " + inline_text(value, depth + 1) + "\n";
    }
  }
  return plain + arrays;
}

// Breadth first. A table that holds nothing but tables needs no header.
std::string subtables_text(std::vector<Table> level, int depth, std::string out, bool in_array) {
  for (; !level.empty(); ++depth) {
    std::vector<Table> next;
    for (const Table& table : level) {
      const size_t known = next.size();
      const std::string body = body_text(table, next, depth);
      if (body.empty() && next.size() > known) continue;
      if (!in_array && !out.empty() && !out.ends_with("\n\n")) out += '\n';
      out += "[" + table.name + "]\n" + body;
    }
    level = std::move(next);
  }
  return out;
}

}  // namespace

std::string dump(const Value& table) {
  if (!table.is_dict()) fail(Fault::Type, "TOML can only serialize dictionaries, not {}", table.type_name());
  std::vector<Table> inner;
  std::string top = body_text({"", table}, inner, 0);
  return subtables_text(std::move(inner), 1, std::move(top), false);
}

}  // namespace brine::toml
