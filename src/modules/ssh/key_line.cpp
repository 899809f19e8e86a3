#include "modules/ssh/key_line.h"

#include "base/digest.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/file/fetch.h"

namespace brine::ssh {
namespace {

// Spaces between double quotes, as in command="ssh-add -l", do not end a field.
std::string_view take_field(std::string_view& rest) {
  size_t end = 0;
  for (bool quoted = false; end < rest.size() && (quoted || !contains(kWhitespace, rest.substr(end, 1))); ++end) {
    if (rest.substr(end).starts_with("\\\"")) {
      ++end;
    } else if (rest[end] == '"') {
      quoted = !quoted;
    }
  }
  const std::string_view field = rest.substr(0, end);
  rest = trim_left(rest.substr(end));
  return field;
}

bool is_key_type(std::string_view field) {
  return field.starts_with("ssh-") || field.starts_with("ecdsa-") || field.starts_with("sk-") ||
         field.starts_with("rsa-sha2-");
}

}  // namespace

std::optional<KeyLine> KeyLine::parse(std::string_view line) {
  line = trim(line);
  if (line.starts_with('#')) return std::nullopt;
  for (std::string_view rest = line; !rest.empty();) {
    const std::string_view options = trim(line.substr(0, line.size() - rest.size()));
    const std::string_view type = take_field(rest);
    if (!is_key_type(type) || rest.empty()) continue;
    const std::string_view key = take_field(rest);
    return KeyLine{std::string(options), std::string(type), std::string(key), std::string(rest)};
  }
  return std::nullopt;
}

std::string KeyLine::text() const {
  return fmt::format("{}{}{} {} {}\n", options, options.empty() ? "" : " ", type, key, comment);
}

bool KeyLine::is_same_as(const KeyLine& other) const {
  return options == other.options && type == other.type && key == other.key &&
         split_words(comment) == split_words(other.comment);
}

std::optional<std::string> KeyLine::fingerprint(const Value& algorithm) const {
  const std::optional<std::string> bytes = base64_decode(key);
  if (!bytes) return std::nullopt;
  const std::string hex = hex_digest(algorithm.truthy() ? ascii_lower(str(algorithm)) : "sha256", *bytes);
  Views octets;
  for (size_t i = 0; i < hex.size(); i += 2) octets.push_back(std::string_view(hex).substr(i, 2));
  return join(octets, ":");
}

std::vector<KeyLine> keys_in_source(Context& context, const std::string& source, const std::string& saltenv) {
  const std::optional<std::string> path = file::fetch(context, source, saltenv);
  if (!path) fail_for("source", fmt::format("Source file {} is missing", source));
  const std::string contents = host::read_file(*path);
  std::vector<KeyLine> keys;
  for (const std::string_view text : split_lines(contents)) {
    std::optional<KeyLine> line = KeyLine::parse(text);
    if (!line) continue;
    std::erase_if(keys, [&](const KeyLine& earlier) { return earlier.key == line->key; });
    keys.push_back(std::move(*line));
  }
  if (keys.empty()) fail_for("source", fmt::format("No keys detected in {}. Is file properly formatted?", source));
  return keys;
}

}  // namespace brine::ssh
