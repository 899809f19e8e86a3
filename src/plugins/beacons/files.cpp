// Beacons that watch files: for any change, and for new lines.
#include <sys/inotify.h>

#include <algorithm>
#include <array>

#include "base/regex.h"
#include "base/utf8.h"
#include "host/path.h"
#include "host/tree.h"
#include "plugins/beacons/config.h"
#include "value/order.h"

namespace brine {
namespace beacons {
namespace {

// clang-format off
constexpr std::pair<std::string_view, uint32_t> kChanges[] = {
    {"access", IN_ACCESS}, {"modify", IN_MODIFY}, {"attrib", IN_ATTRIB}, {"close_write", IN_CLOSE_WRITE},
    {"close_nowrite", IN_CLOSE_NOWRITE}, {"open", IN_OPEN}, {"moved_from", IN_MOVED_FROM}, {"moved_to", IN_MOVED_TO},
    {"create", IN_CREATE}, {"delete", IN_DELETE}, {"delete_self", IN_DELETE_SELF}, {"move_self", IN_MOVE_SELF},
    {"unmount", IN_UNMOUNT}, {"q_overflow", IN_Q_OVERFLOW}, {"ignored", IN_IGNORED}, {"onlydir", IN_ONLYDIR},
    {"excl_unlink", IN_EXCL_UNLINK}, {"oneshot", IN_ONESHOT}, {"isdir", IN_ISDIR}};
// clang-format on

uint32_t mask_in(const Dict& options) {
  uint32_t mask = 0;
  for (const Value& name : listify(options.get("mask", List{"create", "delete", "modify"}))) {
    const auto* known = std::ranges::find_if(kChanges, [&](const auto& change) { return name == change.first; });
    if (known == std::end(kChanges))
      fail(Fault::Config, "Configuration for inotify beacon invalid mask option {}.", name);
    mask |= known->second;
  }
  return mask;
}

std::string describe_change(uint32_t mask) {
  Strings names;
  for (const auto& [name, bit] : kChanges) {
    if (mask & bit) names.push_back("IN_" + ascii_upper(name));
  }
  return join(names, "|");
}

// An entry is the start of a path, a glob, or {pattern: {regex: True}}.
bool is_excluded(const Dict& options, const std::string& path) {
  return std::ranges::any_of(listify(options.get("exclude")), [&](const Value& entry) {
    const std::string pattern = str(entry.is_dict() ? entry.as_dict().keys().at(0) : entry);
    if (entry.is_dict() && mapping(entry.as_dict().at(pattern)).get("regex").truthy())
      return Regex(pattern).search(path).has_value();
    return contains(pattern, "*") ? glob_match(pattern, path) : path.starts_with(pattern);
  });
}

class Watches {
 public:
  // A path that is missing, or whose file has been replaced, is tried again at the next poll.
  void cover(const Dict& files) {
    for (const auto& [name, options] : files) {
      const std::string path = str(name);
      if (!host::exists(path) ||
          std::ranges::any_of(watched_, [&](const auto& entry) { return entry.second.path == path; }))
        continue;
      add({path, mapping(options)}, mapping(options).get("recurse").truthy());
    }
  }

  List events() {
    List found;
    alignas(inotify_event) std::array<char, 1 << 16> buffer;
    for (ssize_t size = 0; (size = read(kernel_.get(), buffer.data(), buffer.size())) > 0;) {
      for (const char* next = buffer.data(); next < buffer.data() + size;) {
        const auto* change = reinterpret_cast<const inotify_event*>(next);
        next += sizeof *change + change->len;
        take(*change, found);
      }
    }
    return found;
  }

 private:
  struct Watch {
    std::string path;
    Dict options;
  };

  void add(const Watch& watch, bool with_subfolders) {
    const uint32_t mask = mask_in(watch.options) | (watch.options.get("auto_add").truthy() ? IN_CREATE : 0);
    const int number = inotify_add_watch(kernel_.get(), watch.path.c_str(), mask);
    if (number < 0 && errno == ENOENT) return;
    watched_[host::check(number, watch.path)] = watch;
    if (!with_subfolders || !host::is_directory(watch.path)) return;
    host::walk(watch.path, [&](const host::TreeEntry& entry) {
      if (S_ISDIR(entry.info.st_mode) && !is_excluded(watch.options, entry.path))
        add({entry.path, watch.options}, false);
    });
  }

  void take(const inotify_event& change, List& found) {
    const Watch watch = watched_.contains(change.wd) ? watched_.at(change.wd) : Watch();
    const std::string path = change.len > 0 ? path::join(watch.path, change.name) : watch.path;
    if (change.mask & IN_IGNORED) watched_.erase(change.wd);
    if (is_excluded(watch.options, path)) return;
    const bool is_creation = change.mask & IN_CREATE;
    if (is_creation && (change.mask & IN_ISDIR) && watch.options.get("auto_add").truthy())
      add({path, watch.options}, true);
    if (!is_creation || (mask_in(watch.options) & IN_CREATE))
      found.emplace_back(Dict{{"tag", watch.path}, {"path", path}, {"change", describe_change(change.mask)}});
  }

  host::Descriptor kernel_{host::check(inotify_init1(IN_NONBLOCK | IN_CLOEXEC), "inotify")};
  std::map<int, Watch> watched_;
};

Value file_changes(Context& context, const Args& args) {
  const Dict settings = settings_in(args["config"]);
  auto& watches = remembered<std::optional<Watches>>(context, settings);
  if (!watches) watches.emplace();
  List events = watches->events();
  watches->cover(mapping(settings.get("files")));
  Dict seen;
  if (settings.get("coalesce").truthy()) {
    std::erase_if(events,
                  [&](const Value& event) { return std::exchange(seen.ensure(repr(event), false), true).truthy(); });
  }
  return events;
}

Value stop_watching(Context& context, const Args& args) {
  remembered<std::optional<Watches>>(context, settings_in(args["config"])).reset();
  return {};
}

struct Place {
  ino_t file;
  off_t offset;
};

// Whole lines only. A log that has been rotated or emptied is read from its start.
std::string new_lines(const std::string& path, std::optional<Place>& place) {
  constexpr off_t kMostBytes = 16 << 20;
  const std::optional<struct stat> info = host::stat_of(path);
  if (!info) fail_errno(path);
  if (!place) place = {info->st_ino, info->st_size};
  if (place->file != info->st_ino || place->offset > info->st_size) place = {info->st_ino, 0};
  std::string text = host::read_part(path, place->offset, std::min(info->st_size - place->offset, kMostBytes));
  if (contains(text, "\n") || std::ssize(text) < kMostBytes) text.resize(text.rfind('\n') + 1);
  place->offset += std::ssize(text);
  return utf8::replace_invalid(text);
}

Value log_lines(Context& context, const Args& args) {
  const Dict settings = settings_in(args["config"]), tags = mapping(settings.get("tags"));
  const std::string text = new_lines(str(settings.at("file")), remembered<std::optional<Place>>(context, settings));
  List events;
  for (const std::string_view line : split_lines(text)) {
    for (const auto& [tag, options] : tags) {
      const Value pattern = mapping(options).get("regex");
      if (pattern.truthy() && Regex(str(pattern)).match(line))
        events.emplace_back(Dict{{"tag", tag}, {"match", "yes"}, {"raw", line}, {"error", ""}});
    }
  }
  return events;
}

constexpr FunctionDef kBeacons[] = {
    {"inotify.beacon", "Report changes to files.", {kConfig}, file_changes},
    {"inotify.close", "Stop watching them.", {kConfig}, stop_watching},
    {"log.beacon", "Report the new lines of a file that match a pattern.", {kConfig}, log_lines},
    {"inotify.validate", kValidateDoc, {kConfig}, validate_settings},
    {"log.validate", kValidateDoc, {kConfig}, validate_settings},
};

}  // namespace
}  // namespace beacons

void add_file_beacons(Registry& registry) { registry.add(beacons::kBeacons, Plugin::Beacon); }

}  // namespace brine
