#include "fleet/tls_record.h"

#include <ctime>

#include "base/digest.h"
#include "host/files.h"
#include "host/path.h"

namespace brine::fleet {
namespace {

constexpr std::string_view kWaived = "waived\n";
constexpr std::time_t kWaiverSeconds = 86'400;

std::string mark_for(std::string_view key) { return hex_digest("sha256", join(split_words(key), "")) + '\n'; }

}  // namespace

TlsRecord::TlsRecord(const Dict& options, std::string_view folder)
    : folder_(path::join(str(options.at("pki_dir")), folder)) {}

std::string TlsRecord::path_of(std::string_view name) const { return path::join(folder_, replace_all(name, "/", "_")); }

// One that is there and cannot be read is an error, or it would let the peer through.
std::optional<std::string> TlsRecord::read(std::string_view name) const {
  const std::string path = path_of(name);
  if (!host::exists(path) && errno == ENOENT) return std::nullopt;
  return host::read_file(path);
}

void TlsRecord::write(std::string_view name, std::string_view text) const {
  host::make_directories(folder_, 0700);
  host::write_file(path_of(name), text, {.mode = 0644});
}

bool TlsRecord::has(std::string_view name, std::string_view key) const { return read(name) == mark_for(key); }

void TlsRecord::mark(std::string_view name, std::string_view key) const {
  if (!has(name, key)) write(name, mark_for(key));
}

void TlsRecord::forget(std::string_view name) const { host::remove_all(path_of(name)); }
void TlsRecord::forget_all() const { host::remove_all(folder_); }
void TlsRecord::waive(std::string_view name) const { write(name, kWaived); }

bool TlsRecord::is_waived(std::string_view name) const {
  const std::optional<struct stat> info = host::stat_of(path_of(name));
  return info && std::time(nullptr) - info->st_mtime < kWaiverSeconds && read(name) == kWaived;
}

}  // namespace brine::fleet
