#include "modules/file/text_file.h"

#include <algorithm>

#include "base/binary.h"
#include "base/charset.h"
#include "base/regex.h"
#include "host/path.h"
#include "host/place.h"
#include "host/tree.h"
#include "modules/file/arguments.h"
#include "modules/file/backups.h"
#include "modules/file/body.h"
#include "value/order.h"

namespace brine::file {

Edit Edit::open(const std::string& path, std::optional<std::string> encoding) {
  Edit edit{path, host::is_symlink(path) ? path::resolve(path) : path, std::move(encoding)};
  if (!host::exists(edit.path)) refuse("name", "File not found: {}", edit.path);
  if (!host::is_file(edit.path) || (!edit.encoding && looks_binary(host::read_part(edit.path, 0, 512)))) {
    refuse("name", "Cannot perform string replacements on a binary file: {}", edit.path);
  }
  edit.before = host::read_file(edit.path);
  if (edit.encoding) edit.before = charset::decode(edit.before, *edit.encoding);
  return edit;
}

std::string Edit::diff() const { return changes() ? diff_texts(before, after) : ""; }

void Edit::commit(const std::optional<std::string>& backup_suffix) const {
  if (!changes()) return;
  if (given_path != path && host::follow_links(given_path) != path)
    fail(Fault::Command, "{} no longer leads to {}", given_path, path);
  const std::string encoded = encoding ? charset::encode(after, *encoding) : "";
  if (backup_suffix) {
    copy_exactly(path, path + *backup_suffix);
    if (given_path != path)
      host::put_symlink(host::read_link(given_path) + *backup_suffix, given_path + *backup_suffix);
  }
  host::write_file(path, encoding ? encoded : after);
}

unsigned regex_flags(const Value& flags) {
  if (flags.is_int()) return flags.as_int();
  constexpr std::tuple<std::string_view, std::string_view, unsigned> kNames[] = {
      {"I", "IGNORECASE", Regex::kIgnoreCase}, {"M", "MULTILINE", Regex::kMultiline}, {"S", "DOTALL", Regex::kDotAll},
      {"U", "UNICODE", Regex::kUnicode},       {"X", "VERBOSE", Regex::kVerbose},     {"A", "ASCII", Regex::kAscii}};
  unsigned bits = 0;
  for (const std::string& given : to_strings(flags)) {
    const std::string name = ascii_upper(given);
    const auto* found = std::find_if(std::begin(kNames), std::end(kNames), [&](const auto& known) {
      return name == std::get<0>(known) || name == std::get<1>(known);
    });
    if (found == std::end(kNames)) refuse("flags", "Invalid re flag given: {}", given);
    bits |= std::get<2>(*found);
  }
  return bits;
}

void end_line(std::string& text) {
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
}

}  // namespace brine::file
