#include "modules/pkg/dpkg.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "host/files.h"

namespace brine::dpkg {
namespace {

constexpr const char* kStatusFile = "/var/lib/dpkg/status";
// What dpkg has done since it last rewrote the status file.
constexpr const char* kJournalFolder = "/var/lib/dpkg/updates";

using Stamp = std::array<int64_t, 4>;

Stamp stamp_of(const char* path) {
  const std::optional<struct stat> info = host::stat_of(path);
  if (!info) return {};
  return {static_cast<int64_t>(info->st_ino), info->st_size, info->st_mtim.tv_sec, info->st_mtim.tv_nsec};
}

struct Database {
  std::array<Stamp, 2> stamps{};
  Packages packages;
};

void read_stanzas(std::string_view text, std::string_view native_architecture, Packages& packages) {
  std::string_view name, architecture, version, status;
  const auto finish_stanza = [&] {
    const Views words = split_words(status);
    if (words.size() == 3) {
      const bool is_native = architecture.empty() || architecture == "all" || architecture == native_architecture;
      packages[is_native ? std::string(name) : fmt::format("{}:{}", name, architecture)] = {
          std::string(version), std::string(words[0]), std::string(words[2])};
    }
    name = architecture = version = status = {};
  };
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.empty()) finish_stanza();
    if (line.empty() || line[0] == ' ') continue;
    if (line.starts_with("Package: ")) name = partition(line, " ").after;
    if (line.starts_with("Status: ")) status = partition(line, " ").after;
    if (line.starts_with("Version: ")) version = partition(line, " ").after;
    if (line.starts_with("Architecture: ")) architecture = partition(line, " ").after;
  }
  finish_stanza();
}

constexpr std::string_view kDigits = "0123456789";

std::string_view take_front(std::string_view& text, size_t size) {
  const std::string_view front = text.substr(0, size);
  text.remove_prefix(front.size());
  return front;
}

// A tilde sorts before the end of the text, which sorts before letters, which sort before everything else.
int weight(std::string_view text, size_t index) {
  if (index >= text.size()) return 0;
  const auto character = static_cast<unsigned char>(text[index]);
  return character == '~' ? -1 : std::isalpha(character) ? character : character + 256;
}

// Runs of other characters and runs of digits are compared in turn.
std::strong_ordering compare_part(std::string_view left, std::string_view right) {
  while (!left.empty() || !right.empty()) {
    const std::string_view left_text = take_front(left, left.find_first_of(kDigits));
    const std::string_view right_text = take_front(right, right.find_first_of(kDigits));
    for (size_t i = 0; i < std::max(left_text.size(), right_text.size()); ++i) {
      if (const auto order = weight(left_text, i) <=> weight(right_text, i); order != 0) return order;
    }
    const std::string_view left_number = trim_left(take_front(left, left.find_first_not_of(kDigits)), "0");
    const std::string_view right_number = trim_left(take_front(right, right.find_first_not_of(kDigits)), "0");
    const auto order = std::pair(left_number.size(), left_number) <=> std::pair(right_number.size(), right_number);
    if (order != 0) return order;
  }
  return std::strong_ordering::equal;
}

// Epoch, upstream version and revision.
std::optional<std::array<std::string_view, 3>> parts_of(std::string_view version) {
  const Partition epoch = partition(version, ":");
  if (contains(version, " ") || (epoch.found && !is_digits(epoch.before))) return std::nullopt;
  const std::string_view rest = epoch.found ? epoch.after : version;
  const size_t dash = rest.rfind('-');
  return {{epoch.found ? epoch.before : "", rest.substr(0, dash),
           dash == std::string_view::npos ? "" : rest.substr(dash + 1)}};
}

}  // namespace

const Packages& packages(Context& context) {
  Database& database = context.memo.get<Database>();
  const std::array<Stamp, 2> stamps = {stamp_of(kStatusFile), stamp_of(kJournalFolder)};
  if (stamps == database.stamps) return database.packages;
  const std::string architecture = str(context.grain("osarch"));
  Packages read;
  read_stanzas(host::read_file(kStatusFile), architecture, read);
  for (const std::string& entry : host::glob(fmt::format("{}/[0-9]*", kJournalFolder))) {
    read_stanzas(host::try_read_file(entry).value_or(""), architecture, read);
  }
  database = {stamps, std::move(read)};
  return database.packages;
}

std::optional<int> compare_versions(std::string_view left, std::string_view right) {
  left = trim(left);
  right = trim(right);
  if (left.empty() || right.empty()) return static_cast<int>(right.empty()) - static_cast<int>(left.empty());
  const auto left_parts = parts_of(left), right_parts = parts_of(right);
  if (!left_parts || !right_parts) return std::nullopt;
  for (size_t i = 0; i < left_parts->size(); ++i) {
    if (const auto order = compare_part((*left_parts)[i], (*right_parts)[i]); order != 0) return order < 0 ? -1 : 1;
  }
  return 0;
}

}  // namespace brine::dpkg
