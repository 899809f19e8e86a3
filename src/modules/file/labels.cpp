#include "modules/file/labels.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#include <algorithm>

#include "base/regex.h"
#include "host/files.h"
#include "host/process.h"
#include "modules/file/arguments.h"

namespace brine::file {
namespace {

constexpr std::pair<char, int> kFlags[] = {
    {'s', FS_SECRM_FL},  {'u', FS_UNRM_FL},   {'S', FS_SYNC_FL},    {'D', FS_DIRSYNC_FL}, {'i', FS_IMMUTABLE_FL},
    {'a', FS_APPEND_FL}, {'d', FS_NODUMP_FL}, {'A', FS_NOATIME_FL}, {'c', FS_COMPR_FL},   {'j', FS_JOURNAL_DATA_FL},
    {'t', FS_NOTAIL_FL}, {'T', FS_TOPDIR_FL}, {'e', FS_EXTENT_FL},  {'C', FS_NOCOW_FL},   {'P', FS_PROJINHERIT_FL}};

host::Descriptor open_for_flags(const std::string& path) { return host::open_file(path, O_RDONLY | O_NONBLOCK); }

std::optional<int> flag_bits(const host::Descriptor& file) {
  int bits = 0;
  return ::ioctl(file.get(), FS_IOC_GETFLAGS, &bits) == 0 ? std::optional(bits) : std::nullopt;
}

int with_letters(int bits, std::string_view letters) {
  std::string unknown(letters);
  for (const auto& [letter, bit] : kFlags) {
    if (letter != 'e') bits &= ~bit;
    if (std::erase(unknown, letter) > 0) bits |= bit;
  }
  if (!unknown.empty()) refuse("attrs", "'{}' is not among the attributes aAcCdDeijPsStTu", unknown);
  return bits;
}

void run_or_refuse(Strings argv) {
  const host::Finished done = host::run({.argv = argv, .merge_stderr = true});
  if (done.status != 0) refuse("selinux", "{} failed: {}", argv[0], trim(done.out));
}

}  // namespace

std::optional<std::string> read_flags(const std::string& path) {
  const std::optional<int> bits = flag_bits(open_for_flags(path));
  if (!bits) return std::nullopt;
  std::string letters;
  for (const auto& [letter, bit] : kFlags) {
    if (*bits & bit) letters += letter;
  }
  return letters;
}

bool has_flags(const std::string& path, std::string_view letters) {
  const int bits = flag_bits(open_for_flags(path)).value_or(0);
  return bits == with_letters(bits, letters);
}

void set_flags(const std::string& path, std::string_view letters) {
  const host::Descriptor file = open_for_flags(path);
  int bits = with_letters(flag_bits(file).value_or(0), letters);
  if (::ioctl(file.get(), FS_IOC_SETFLAGS, &bits) != 0 || !has_flags(path, letters)) {
    refuse("attrs", "Failed to change attributes to {}", letters);
  }
}

SelinuxContext SelinuxContext::from_argument(const Value& argument) {
  SelinuxContext wanted;
  if (!argument.truthy()) return wanted;
  if (!argument.is_dict()) refuse("selinux", "'selinux' must be a dict of seuser, serole, setype and serange");
  size_t position = 0;
  for (const std::string_view key : {"seuser", "serole", "setype", "serange"}) {
    const Value field = argument.as_dict().get(key);
    wanted.fields[position++] = field.truthy() ? str(field) : "";
  }
  return wanted;
}

Dict SelinuxContext::describe_change(const std::string& path) const {
  constexpr std::string_view kTitles[] = {"User", "Role", "Type", "Range"};
  const std::optional<SelinuxContext> old = of(path);
  if (!old) refuse("selinux", "Failed to get selinux attributes");
  Strings before, after;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].empty()) continue;
    before.push_back(fmt::format("{}: {}", kTitles[i], old->fields[i]));
    after.push_back(fmt::format("{}: {}", kTitles[i], fields[i]));
  }
  return {{"Old", join(before, " ")}, {"New", join(after, " ")}};
}

std::optional<SelinuxContext> SelinuxContext::of(const std::string& path) {
  char label[4096] = {};
  if (::getxattr(path.c_str(), "security.selinux", label, sizeof label - 1) <= 0) return std::nullopt;
  const Views parts = split(label, ":", 3);
  SelinuxContext current;
  std::copy(parts.begin(), parts.end(), current.fields.begin());
  return current;
}

SelinuxContext SelinuxContext::missing_from(const SelinuxContext& current) const {
  SelinuxContext missing;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i] != current.fields[i]) missing.fields[i] = fields[i];
  }
  return missing;
}

void SelinuxContext::put_on(const std::string& path, bool persist) const {
  const auto with_options = [&](Strings argv, std::array<std::string_view, 4> options) {
    for (size_t i = 0; i < fields.size(); ++i) {
      if (!fields[i].empty() && !options[i].empty()) argv.insert(argv.end(), {std::string(options[i]), fields[i]});
    }
    return argv;
  };
  if (persist) {
    Strings argv = with_options({"semanage", "fcontext", "--add"}, {"--seuser", "", "--type", "--range"});
    if (fields[2].empty()) argv.insert(argv.end(), {"--type", of(path).value_or(*this).fields[2]});
    argv.insert(argv.end(), {"--", Regex::escape(path)});
    if (host::run({.argv = argv}).status != 0) {
      argv[2] = "--modify";
      run_or_refuse(argv);
    }
  }
  Strings argv = with_options({"chcon"}, {"-u", "-r", "-t", "-l"});
  argv.insert(argv.end(), {"--", path});
  run_or_refuse(argv);
}

void restore_selinux_context(const std::string& path) {
  static const bool enforcing = host::try_read_file("/sys/fs/selinux/enforce") == "1" && host::which("restorecon");
  if (enforcing) host::run({.argv = {*host::which("restorecon"), "--", path}});
}

}  // namespace brine::file
