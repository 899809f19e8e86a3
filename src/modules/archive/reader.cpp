#include "modules/archive/reader.h"

#include <archive.h>
#include <archive_entry.h>

#include "host/files.h"
#include "host/library.h"
#include "host/url.h"
#include "modules/archive/utf8_scope.h"

namespace brine::archives {
namespace {

constexpr size_t kBlockSize = 65536;

struct Api {
  host::Library library{"libarchive.so.13"};
  BRINE_LOADED(library, archive_read_new);
  BRINE_LOADED(library, archive_read_free);
  BRINE_LOADED(library, archive_read_support_filter_all);
  BRINE_LOADED(library, archive_read_support_format_tar);
  BRINE_LOADED(library, archive_read_support_format_cpio);
  BRINE_LOADED(library, archive_read_support_format_zip_seekable);
  BRINE_LOADED(library, archive_read_support_format_rar);
  BRINE_LOADED(library, archive_read_support_format_rar5);
  BRINE_LOADED(library, archive_read_add_passphrase);
  BRINE_LOADED(library, archive_read_open_filename);
  BRINE_LOADED(library, archive_read_next_header);
  BRINE_LOADED(library, archive_read_data_block);
  BRINE_LOADED(library, archive_error_string);
  BRINE_LOADED(library, archive_entry_pathname);
  BRINE_LOADED(library, archive_entry_hardlink);
  BRINE_LOADED(library, archive_entry_symlink);
  BRINE_LOADED(library, archive_entry_uname);
  BRINE_LOADED(library, archive_entry_gname);
  BRINE_LOADED(library, archive_entry_stat);
  BRINE_LOADED(library, archive_entry_is_encrypted);
};

std::string text_of(const char* text) { return text ? text : ""; }

Entry::Type type_of(mode_t mode) {
  if (S_ISDIR(mode)) return Entry::Type::Folder;
  if (S_ISLNK(mode)) return Entry::Type::Symlink;
  return S_ISREG(mode) ? Entry::Type::File : Entry::Type::Special;
}

}  // namespace

std::optional<std::string> guess_format(std::string_view source) {
  const Url url = Url::parse(source);
  const std::string name =
      ascii_lower(url.scheme.empty() ? std::string(source) : fmt::format("{}{}", url.host_and_port, url.path));
  for (const char* ending : {".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tbz", ".tar.xz", ".txz", ".tar.lzma",
                             ".tlz", ".tar.zst", ".tzst"}) {
    if (name.ends_with(ending)) return "tar";
  }
  if (name.ends_with(".zip")) return "zip";
  if (name.ends_with(".rar")) return "rar";
  return std::nullopt;
}

std::optional<Format> format_named(std::string_view name) {
  if (name == "tar") return Format::Tar;
  if (name == "zip") return Format::Zip;
  if (name == "rar") return Format::Rar;
  return std::nullopt;
}

struct Reader::State : Api {
  [[noreturn]] void report_failure() const {
    fail(Fault::Command, "Failed to read the archive {}: {}", path, text_of(archive_error_string(handle.get())));
  }

  std::string path;
  std::unique_ptr<archive, decltype(archive_read_free)> handle{archive_read_new(), archive_read_free};
  off_t entry_size = 0;
};

Reader::Reader(const Archive& archive) : state_(std::make_unique<State>()) {
  const Utf8Scope utf8;
  auto* const handle = state_->handle.get();
  state_->path = archive.path;
  if (archive.format == Format::Tar) {
    state_->archive_read_support_filter_all(handle);
    state_->archive_read_support_format_tar(handle);
  } else if (archive.format == Format::Rpm) {
    state_->archive_read_support_filter_all(handle);
    state_->archive_read_support_format_cpio(handle);
  } else if (archive.format == Format::Rar) {
    state_->archive_read_support_format_rar(handle);
    state_->archive_read_support_format_rar5(handle);
  } else {
    state_->archive_read_support_format_zip_seekable(handle);
  }
  if (archive.password) state_->archive_read_add_passphrase(handle, archive.password->c_str());
  if (state_->archive_read_open_filename(handle, host::c_path(archive.path), kBlockSize) != ARCHIVE_OK) {
    state_->report_failure();
  }
}

Reader::~Reader() = default;

std::optional<Entry> Reader::next() {
  const Utf8Scope utf8;
  archive_entry* header = nullptr;
  const int status = state_->archive_read_next_header(state_->handle.get(), &header);
  if (status == ARCHIVE_EOF) return std::nullopt;
  if ((status != ARCHIVE_OK && status != ARCHIVE_WARN) || !state_->archive_entry_pathname(header)) {
    state_->report_failure();
  }
  const struct stat& info = *state_->archive_entry_stat(header);
  const char* const hard_link = state_->archive_entry_hardlink(header);
  Entry entry{.name = state_->archive_entry_pathname(header),
              .type = hard_link ? Entry::Type::HardLink : type_of(info.st_mode),
              .link_target = text_of(hard_link ? hard_link : state_->archive_entry_symlink(header)),
              .mode = info.st_mode & ALLPERMS,
              .user = text_of(state_->archive_entry_uname(header)),
              .group = text_of(state_->archive_entry_gname(header)),
              .uid = info.st_uid,
              .gid = info.st_gid,
              .modified = info.st_mtim,
              .is_encrypted = state_->archive_entry_is_encrypted(header) != 0};
  if (entry.type == Entry::Type::Folder && !entry.name.ends_with('/')) entry.name += '/';
  state_->entry_size = info.st_size;
  return entry;
}

off_t Reader::read_contents(const std::function<void(std::string_view, off_t)>& take) {
  while (true) {
    const void* block = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    const int status = state_->archive_read_data_block(state_->handle.get(), &block, &size, &offset);
    if (status == ARCHIVE_EOF) return state_->entry_size;
    // A wrong CRC is only a warning to libarchive.
    if (status != ARCHIVE_OK) state_->report_failure();
    take({static_cast<const char*>(block), size}, offset);
  }
}

}  // namespace brine::archives
