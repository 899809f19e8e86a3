// file.append and file.prepend.
#include <algorithm>

#include "host/forecast.h"
#include "host/path.h"
#include "modules/file/body.h"
#include "modules/file/text_file.h"
#include "states/file/fragments.h"
#include "value/order.h"

namespace brine::file {
namespace {

// Whether some whole lines of the text are these words, with any or no space around them.
bool has_words(std::string_view text, std::string_view chunk) {
  const Views words = split_words(chunk);
  if (words.empty()) return text.empty() || text.ends_with('\n');
  for (const std::string_view line : lines_with_ends(text)) {
    if (!trim_left(line).starts_with(words[0])) continue;
    std::string_view rest = text.substr(line.data() - text.data());
    const bool has_all = std::all_of(words.begin(), words.end(), [&](std::string_view word) {
      rest = trim_left(rest);
      if (!rest.starts_with(word)) return false;
      rest.remove_prefix(word.size());
      return true;
    });
    if (has_all && trim(partition(rest, "\n").before).empty()) return true;
  }
  return false;
}

class Addition {
 public:
  Addition(Context& context, const Args& args, std::string_view function)
      : args_(args),
        name_(absolute_name_of(args, function)),
        exists_(host::exists(name_)),
        chunks_(render_fragments(context, args, name_)) {
    if (exists_) text_ = Edit::open(name_).before;
    if (!chunks_.empty()) return;
    if (args["text"].is_none()) refuse("text", "No text found to append. Nothing appended");
    chunks_ = args["text"].is_sequence() ? to_strings(args["text"]) : Strings{text_as_written(context, args, "text")};
  }

  Plan append() const {
    const bool loosely = args_.flag("ignore_whitespace");
    const Strings lines = lines_unless(
        [&](const std::string& chunk) { return loosely ? has_words(text_, chunk) : contains(text_, chunk); });
    const Views before = split_lines(text_);
    Views after = before;
    after.insert(after.end(), lines.begin(), lines.end());
    const std::string separator = text_.empty() || text_.ends_with('\n') ? "" : "\n";
    if (!lines.empty() || !exists_) host::foresee_edit(name_, text_ + separator + as_text(lines));
    return plan(
        lines, "Appended", [&] { return join(diff_lines(before, after), "\n"); },
        [name = name_, added = separator + as_text(lines)] { host::append_to_file(name, added); });
  }

  Plan prepend() const {
    const bool is_header = args_.flag("header");
    Strings lines = lines_unless([&](const std::string& chunk) { return !is_header && has_words(text_, chunk); });
    const Views present = split_lines(text_);
    if (is_header && present.size() >= lines.size() && std::equal(lines.begin(), lines.end(), present.begin()))
      lines.clear();
    const std::string after = as_text(lines) + text_;
    if (!lines.empty() || !exists_) host::foresee_edit(name_, after);
    return plan(
        lines, "Prepended", [&] { return diff_texts(text_, after); },
        [name = name_, after] { host::write_file(name, after); });
  }

 private:
  static std::string as_text(const Strings& lines) { return lines.empty() ? "" : join(lines, "\n") + "\n"; }

  Strings lines_unless(const std::function<bool(const std::string&)>& is_present) const {
    Strings lines;
    for (const std::string& chunk : chunks_) {
      if (is_present(chunk)) continue;
      for (const std::string_view line : split_lines(chunk)) lines.emplace_back(line);
    }
    return lines;
  }

  Plan plan(const Strings& lines, std::string_view verb, const std::function<std::string()>& diff,
            std::function<void()> write) const {
    const Outcome unchanged = ok("File {} is in correct state", name_);
    if (lines.empty() && exists_) return unchanged;
    Dict changes;
    if (lines.empty()) {
      changes.set("new", name_);
    } else {
      changes.set("diff", args_.flag("show_changes") ? diff() : "<show_changes=False>");
    }
    Outcome preview = exists_ ? would("File {} is set to be updated", name_).with_changes(changes)
                              : would("File {} is set to be created", name_).with_change("new", name_);
    return {std::move(preview),
            [name = name_, makedirs = args_.flag("makedirs"), write = std::move(write),
             done = ok("{} {} lines", verb, lines.size()).with_changes(changes)]() -> Outcome {
              if (makedirs) host::make_directories(path::dirname(name));
              if (!host::is_directory(path::dirname(name))) return failed("{}: file not found", name).blame("name");
              write();
              return done;
            }};
  }

  const Args& args_;
  const std::string name_;
  const bool exists_;
  Strings chunks_;
  std::string text_;
};

constexpr Param kName{"name", "The file's absolute path. A missing file is made."};
constexpr Param kText{"text=None", "The text, or a list of texts. Each is added unless the file has it."};

constexpr StateDef kStates[] = {
    {"file.append",
     "Keep some text in a file, adding it at the end.",
     {kName,
      kText,
      kMakedirs,
      kFragmentSource,
      kSourceHash,
      kFragmentTemplate,
      kFragmentSources,
      kFragmentHashes,
      kTemplateDefaults,
      kTemplateContext,
      {"ignore_whitespace=True", "Text that differs only in spacing counts as present."},
      kShowChanges},
     [](Context& context, const Args& args) { return Addition(context, args, "file.append").append(); }},
    {"file.prepend",
     "Keep some text in a file, adding it at the start.",
     {kName,
      kText,
      kMakedirs,
      kFragmentSource,
      kSourceHash,
      kFragmentTemplate,
      kFragmentSources,
      kFragmentHashes,
      kTemplateDefaults,
      kTemplateContext,
      {"header=None", "The text counts as present only at the very start."},
      kShowChanges},
     [](Context& context, const Args& args) { return Addition(context, args, "file.prepend").prepend(); }},
};

}  // namespace

void add_append_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
