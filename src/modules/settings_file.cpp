#include "modules/settings_file.h"

#include <fmt/core.h>

#include "host/files.h"
#include "host/path.h"

namespace brine {
namespace {

constexpr std::string_view kSpecialInQuotes = "\"\\$`";

std::optional<std::string_view> assigned_on(std::string_view line, std::string_view name) {
  const auto [before, value, found] = partition(trim(line), "=");
  return found && before == name ? std::optional(value) : std::nullopt;
}

// Unlike shell::split, it never fails, and leaves the rest of the line unread: that may be a comment.
std::string first_word(std::string_view text) {
  std::string word;
  char quote = '\0';
  for (size_t i = 0; i < text.size() && (quote || !contains(kWhitespace, text.substr(i, 1))); ++i) {
    const std::string_view next = text.substr(i + 1, 1);
    if (text[i] == '\\' && !next.empty() && (!quote || (quote == '"' && contains(kSpecialInQuotes, next)))) {
      word += text[++i];
    } else if (quote ? text[i] == quote : text[i] == '"' || text[i] == '\'') {
      quote = quote ? '\0' : text[i];
    } else {
      word += text[i];
    }
  }
  return word;
}

}  // namespace

std::string read_settings(const std::string& path) { return host::exists(path) ? host::read_file(path) : ""; }

void write_settings(const std::string& path, std::string_view text) {
  host::make_directories(path::dirname(path::absolute(path)));
  host::write_file(path, text);
}

void append_line(std::string& text, std::string_view line) {
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  text.append(line) += '\n';
}

std::optional<std::string> shell_variable(std::string_view text, std::string_view name) {
  std::optional<std::string> value;
  for (const std::string_view line : split_lines(text)) {
    if (const auto written = assigned_on(line, name)) value = first_word(*written);
  }
  return value;
}

std::string with_shell_variable(std::string_view text, std::string_view name, std::string_view value) {
  const std::string wanted = fmt::format("{}={}", name, value);
  std::string edited;
  bool found = false;
  for (const std::string_view line : split_lines(text, true)) {
    const bool is_ours = assigned_on(line, name).has_value();
    found |= is_ours;
    edited += is_ours ? wanted + "\n" : std::string(line);
  }
  if (!found) append_line(edited, wanted);
  return edited;
}

std::string double_quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (contains(kSpecialInQuotes, {&letter, 1})) quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

}  // namespace brine
