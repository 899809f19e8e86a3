#include "modules/storage/mounts.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <ranges>

#include "base/regex.h"
#include "codec/yaml.h"
#include "host/file_version.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine::storage {
namespace {

bool is_same_file(const std::string& first, const std::string& second) {
  const auto one = host::stat_of(first);
  const auto other = host::stat_of(second);
  return one && other && one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

bool is_mount_of_path(const Mount& mount, const std::string& device) {
  const std::string number = mount.major + ":" + mount.minor;
  const std::string real = path::resolve(device);
  const auto info = host::stat_of(real);
  if (info && S_ISBLK(info->st_mode)) {
    return number == fmt::format("{}:{}", major(info->st_rdev), minor(info->st_rdev)) ||
           real == path::resolve(mount.device);
  }
  if (is_same_file(real, mount.point)) return true;
  return trim(host::try_read_file("/sys/dev/block/" + number + "/loop/backing_file").value_or("")) == real;
}

constexpr const char* kMountTable = "/proc/self/mountinfo";

std::optional<Mount> mount_on(std::string_view line) {
  const Partition halves = partition(line, " - ");
  const Views own = split(halves.before, " ");
  const Views shared = split(halves.after, " ");
  if (own.size() < 6 || shared.size() < 3) return std::nullopt;
  const Partition number = partition(own[2], ":");
  return Mount{std::string(own[0]), std::string(own[1]),  std::string(number.before), std::string(number.after),
               unescaped(own[3]),   unescaped(own[4]),    std::string(shared[0]),     unescaped(shared[1]),
               options_in(own[5]),  options_in(shared[2])};
}

std::string records_path(const Value& opts) { return path::join(str(opts.as_dict().get("cachedir")), "mounts"); }

}  // namespace

std::string escaped(std::string_view field) {
  std::string text;
  for (const char letter : field) {
    text += contains(" \t\n\r\\", {&letter, 1}) ? fmt::format("\\{:03o}", letter) : std::string(1, letter);
  }
  return text;
}

std::string unescaped(std::string_view field) {
  std::string text;
  for (size_t i = 0; i < field.size(); ++i) {
    const std::string_view next = field[i] == '\\' ? field.substr(i + 1, 3) : "";
    if (const auto code = next.size() == 3 && is_digits(next) ? parse_int(next, 8) : std::nullopt) {
      text += static_cast<char>(*code);
      i += 3;
    } else if (!next.starts_with(' ')) {
      text += field[i];
    }
  }
  return text;
}

std::string without_final_slash(std::string_view path) {
  const std::string_view trimmed = trim_right(path, "/");
  return std::string(trimmed.empty() ? path.substr(0, 1) : trimmed);
}

Strings options_in(const Value& options) {
  Strings each(1);
  bool is_quoted = false;
  for (const char letter : unescaped(join(to_strings(options), ","))) {
    if (letter == '"') is_quoted = !is_quoted;
    if (letter == ',' && !is_quoted) {
      each.emplace_back();
    } else {
      each.back() += letter;
    }
  }
  for (std::string& option : each) option = std::string(trim(option));
  std::erase(each, "");
  return each;
}

Strings Mount::all_options() const {
  Strings all = options;
  for (const std::string& option : super_options) {
    if (option != "rw" && option != "ro") all.push_back(option);
  }
  // Either can forbid writing.
  if (!all.empty() && std::ranges::count(super_options, "ro")) all.front() = "ro";
  return all;
}

bool Mount::is_of(const std::string& wanted_device) const {
  if (without_final_slash(wanted_device) == without_final_slash(device)) return true;
  if (path::is_absolute(wanted_device)) return is_mount_of_path(*this, wanted_device);
  const Partition tag = partition(wanted_device, "=");
  if (const std::string kind = ascii_upper(tag.before); is_among(kind, "UUID LABEL PARTUUID PARTLABEL")) {
    if (!path::is_absolute(device)) return false;
    const std::string actual = str(block_device_tags({device}).get(device, Dict()).as_dict().get(kind, ""));
    const std::string_view wanted = trim(tag.after, "\"");
    return kind.ends_with("UUID") ? ascii_lower(actual) == ascii_lower(wanted) : actual == wanted;
  }
  const Partition helper = partition(wanted_device, "#");  // As in sshfs#user@host:
  return helper.found && helper.after == device;
}

std::vector<Mount> mounts() {
  std::vector<Mount> all;
  const std::string table = host::read_file(kMountTable);
  for (const std::string_view line : split(table, "\n")) {
    if (std::optional<Mount> mount = mount_on(line)) all.push_back(std::move(*mount));
  }
  return all;
}

std::optional<Mount> mount_at(const std::string& path) {
  const std::string table = host::read_file(kMountTable);
  const Views lines = split(table, "\n");
  const auto topmost = [&](const std::string& point) -> std::optional<Mount> {
    for (const std::string_view line : std::views::reverse(lines)) {
      // A host of containers has thousands, and few are worth parsing.
      if (!contains(line, point) && !contains(line, "\\")) continue;
      if (std::optional<Mount> mount = mount_on(line); mount && mount->point == point) return mount;
    }
    return std::nullopt;
  };
  // Following links would hang on a mount whose server is gone, so the path is first taken as it is.
  const std::optional<Mount> literal = topmost(without_final_slash(path));
  return literal ? literal : topmost(path::resolve(path));
}

std::optional<Mount> mount_holding(const std::string& path) {
  const std::string real = path::resolve(path);
  std::optional<Mount> deepest;
  for (const Mount& mount : mounts()) {
    if (path::is_within(real, mount.point) && (!deepest || mount.point.size() >= deepest->point.size()))
      deepest = mount;
  }
  return deepest;
}

std::optional<FstabEntry> FstabEntry::parse(std::string_view line) {
  Views fields = split_words(line);
  fields.erase(std::ranges::find_if(fields, [](std::string_view field) { return field.starts_with('#'); }),
               fields.end());
  if (fields.size() < 3) return std::nullopt;
  if (fields.size() == 3) fields.emplace_back("defaults");
  fields.resize(6, "0");
  return FstabEntry{unescaped(fields[0]),  unescaped(fields[1]),   std::string(fields[2]),
                    options_in(fields[3]), std::string(fields[4]), std::string(fields[5])};
}

std::string FstabEntry::line() const {
  return fmt::format("{}\t\t{}\t{}\t{}\t{} {}", escaped(device), escaped(point), escaped(fstype),
                     escaped(join(options, ",")), dump, pass);
}

std::vector<FstabEntry> read_fstab(const std::string& path) {
  std::vector<FstabEntry> entries;
  const std::string text = read_settings(path);
  for (const std::string_view line : split_lines(text)) {
    if (const auto entry = FstabEntry::parse(line)) entries.push_back(*entry);
  }
  return entries;
}

Dict block_device_tags(const Strings& arguments) {
  // Its cache can be two seconds behind.
  Strings argv = {"blkid", "--cache-file", "/dev/null"};
  argv += arguments;
  const std::string listing = ask_tool({argv}).out;
  Dict devices;
  for (const std::string_view line : split_lines(listing)) {
    const Partition parts = partition(line, ": ");
    Dict tags;
    Regex(R"re((\w+)="((?:\\.|[^"\\])*)")re").for_each(parts.after, [&](const Regex::Match& tag) {
      tags.set(tag.group(1), replace_all(tag.group(2), "\\\"", "\""));
      return true;
    });
    if (parts.found) devices.set(parts.before, tags);
  }
  return devices;
}

std::string swap_area(const std::string& name) {
  if (path::is_absolute(name) || !contains(name, "=")) return path::resolve(name);
  const List devices = block_device_tags({"--match-token", name}).keys();
  return devices.empty() ? name : path::resolve(str(devices.front()));
}

Dict read_mount_records(const Value& opts) {
  const Value cache = yaml::load(read_settings(records_path(opts)));
  const Value records = cache.is_dict() ? cache.as_dict().get("mounts") : Value();
  return records.is_dict() ? records.as_dict() : Dict();
}

Dict mount_record(const Context& context, const std::string& point) {
  struct Records {
    Dict by_point;
  };
  const auto read = [&] { return Records{read_mount_records(context.opts)}; };
  const Records& records = context.memo.get<host::ParsedFile<Records>>().of(records_path(context.opts), read);
  return deep_copy(records.by_point.get(point, Dict())).as_dict();
}

void write_mount_record(const Value& opts, const std::string& point, const Value& record) {
  Dict records = read_mount_records(opts);
  if (records.get(point) == record) return;
  record.is_none() ? records.erase(point) : records.set(point, record);
  const std::string file = records_path(opts);
  host::make_directories(path::dirname(file));
  // Options can hold a password.
  host::write_file(file, yaml::dump(Dict{{"mounts", records}}), {.mode = 0600});
}

}  // namespace brine::storage
