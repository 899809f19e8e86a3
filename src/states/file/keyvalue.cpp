#include <algorithm>

#include "host/forecast.h"
#include "modules/file/edits.h"
#include "modules/indexed_text.h"
#include "states/file/common.h"
#include "value/order.h"

namespace brine::file {
namespace {

class Settings {
 public:
  Settings(const Args& args, const Dict& wanted)
      : args_(args),
        separator_(args.text("separator")),
        uncomment_(args.optional_text("uncomment").value_or(std::string(kWhitespace))),
        fold_keys_(args.flag("key_ignore_case")) {
    if (separator_.empty()) refuse("separator", "'separator' cannot be empty");
    for (const auto& [key, value] : wanted) {
      positions_.set(folded(str(key), fold_keys_), settings_.size());
      settings_.push_back({str(key), value, args.integer("count")});
    }
  }

  void rewrite(std::string_view text, bool is_new) {
    Views pruned;
    for (const std::string_view line : split_lines(text, true)) {
      const std::string_view bare = trim_left(line, uncomment_);
      const Partition parts = partition(bare, separator_);
      const Value* position = parts.found ? positions_.find(folded(parts.before, fold_keys_)) : nullptr;
      if (position) {
        settle(settings_[position->as_int()], line, parts, bare.size() < line.size());
      } else if (args_.flag("prune")) {
        pruned.push_back(line);
      } else {
        result += line;
      }
    }
    if (is_new || args_.flag("append_if_not_found")) {
      append_missing();
    } else if (args_.flag("prepend_if_not_found")) {
      prepend_missing();
    }
    deleted = pruned.size();
    Strings removals;
    for (const std::string_view line : pruned) (diff.empty() ? diff : removals).push_back(fmt::format("- {}", line));
    if (!diff.empty()) diff.insert(diff.begin() + 1, removals.rbegin(), removals.rend());
  }

  // Whether the file is as it should be, going by the lines of the keys alone.
  bool is_settled(Context& context, const std::string& path) const {
    if (args_.flag("prune")) return false;
    const auto file =
        indexed_file(context, fmt::format("keyvalue {} {} {}", repr(separator_), repr(uncomment_), fold_keys_), path,
                     [&] { return host::try_read_file(path).value_or(""); });
    const auto index_line = [&](std::string_view line, const IndexedText::Add& add) {
      add(folded(partition(trim_left(line, uncomment_), separator_).before, fold_keys_), line);
    };
    Settings trial = *this;
    trial.rewrite(join(file->pieces(to_strings(positions_.keys()), IndexedText::by_line(index_line)), ""), false);
    return trial.modified == 0 && !file->text().empty();
  }

  std::string result;
  Strings diff;  // In this state's own format.
  size_t modified = 0, deleted = 0;

 private:
  struct Setting {
    std::string key;
    Value value;
    int64_t lines_left;  // Negative for any number.
    bool is_found = false;

    bool is_missing() const { return lines_left > 0 || (lines_left < 0 && !is_found); }
  };

  static std::string folded(std::string_view text, bool fold) { return fold ? ascii_lower(text) : std::string(text); }
  std::string line_for(std::string_view key, const Value& value) const {
    return fmt::format("{}{}{}\n", key, separator_, value);
  }

  // A line beyond the count goes, unless it is a comment.
  void settle(Setting& setting, std::string_view line, const Partition& parts, bool is_comment) {
    const bool fold = args_.flag("value_ignore_case");
    const bool has_value = folded(trim(parts.after), fold) == folded(trim(str(setting.value)), fold);
    const bool is_surplus = setting.lines_left == 0;
    if (is_comment ? setting.lines_left <= 0 : has_value && !is_surplus) {
      result += line;
    } else {
      ++modified;
      diff.push_back(fmt::format("- {}", line));
      if (is_surplus) return;
      const std::string replacement = line_for(parts.before, setting.value);
      result += replacement;
      diff.push_back(setting.value.is_str()
                         ? "+ " + replacement
                         : fmt::format("+ {} (from {} type)\n", trim_right(replacement), setting.value.type_name()));
    }
    setting.is_found = setting.is_found || !is_comment;
    if (setting.lines_left > 0) --setting.lines_left;
  }

  Strings missing_lines() {
    Strings lines;
    for (const Setting& setting : settings_) {
      if (setting.is_missing()) lines.push_back(line_for(setting.key, setting.value));
    }
    modified += lines.size();
    return lines;
  }

  void append_missing() {
    const Strings lines = missing_lines();
    if (lines.empty()) return;
    end_line(result);
    diff.emplace_back("- <EOF>\n");
    for (const std::string& line : lines) {
      result += line;
      diff.push_back("+ " + line);
    }
    diff.emplace_back("+ <EOF>\n");
  }

  void prepend_missing() {
    const Strings lines = missing_lines();
    for (const std::string& line : lines) {
      result.insert(0, line);
      diff.insert(diff.begin(), "+ " + line);
    }
    if (!lines.empty()) diff.insert(diff.begin(), "  <SOF>\n");
  }

  const Args& args_;
  const std::string separator_, uncomment_;
  const bool fold_keys_;
  std::vector<Setting> settings_;
  Dict positions_;
};

Dict wanted_settings(const Args& args) {
  if (!args["key"].is_none() && !args["value"].is_none()) {
    if (args["key_values"].is_dict())
      refuse("key_values", "file.keyvalue can not combine key_values with key and value");
    return {{args["key"], args["value"]}};
  }
  if (!args["key_values"].is_dict() || !args.flag("key_values")) {
    refuse("key_values", "file.keyvalue key and value not supplied and key_values {}",
           args.flag("key_values") ? "is not a dictionary" : "is empty");
  }
  return args["key_values"].as_dict();
}

Plan plan_keyvalue(Context& context, const Args& args) {
  const std::string name = name_of(args, "file.keyvalue");
  Settings settings(args, wanted_settings(args));
  if (settings.is_settled(context, name)) return ok("");
  const std::optional<std::string> text = host::try_read_file(name);
  if (!text && (host::exists(name) || !args.flag("create_if_missing"))) {
    return args.flag("ignore_if_missing") ? ok("unable to open {}", name)
                                          : failed("unable to open {}", name).blame("name");
  }
  settings.rewrite(text.value_or(""), !text);
  if (settings.modified + settings.deleted == 0) return ok("");

  Outcome preview =
      would("File {} is set to be changed ({} lines modified, {} deleted)", name, settings.modified, settings.deleted);
  // Without a change to show, the states that watch this one would not run.
  const Dict changes{{"diff", args.flag("show_changes") ? join(settings.diff, "") : "<show_changes=False>"}};
  if (args.flag("show_changes"))
    preview.comment = fmt::format("{}\nPredicted diff:\n\r\t\t{}", preview.comment, join(settings.diff, "\r\t\t"));
  host::foresee_edit(name, settings.result);
  return {std::move(preview).with_changes(changes), [=] {
            host::write_file(name, settings.result);
            return ok("Changed {}, deleted {} lines", settings.modified, settings.deleted).with_changes(changes);
          }};
}

constexpr StateDef kStates[] = {
    {"file.keyvalue",
     "Keep keys in a file of settings at the given values.",
     {{"name", "The file."},
      {"key=None", "One key."},
      {"value=None", "Its value."},
      {"key_values=None", "Several keys and values, as a dict."},
      {"separator='='", "What stands between a key and its value."},
      kAppendIfNotFound,
      kPrependIfNotFound,
      {"search_only=False", "As in Salt, the file is changed all the same.", Support::NoEffect},
      kShowChanges,
      kIgnoreIfMissing,
      {"count=1", "How many lines a key may have; the rest are removed. -1 is any number."},
      {"uncomment=None", "Characters to strip from the start of a line, so that a commented key is used."},
      {"key_ignore_case=False", "Match keys in any case."},
      {"value_ignore_case=False", "Accept values in any case."},
      {"create_if_missing=False", "Whether a missing file is made."},
      {"prune=False", "Remove every line that is not for one of the keys."}},
     plan_keyvalue},
};

}  // namespace

void add_keyvalue_state(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
