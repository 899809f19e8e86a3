// file.append and file.prepend.
#include <algorithm>

#include "host/forecast.h"
#include "host/path.h"
#include "modules/file/body.h"
#include "modules/file/text_file.h"
#include "modules/indexed_text.h"
#include "states/file/fragments.h"
#include "value/order.h"

namespace brine::file {
namespace {

// Whether the text starts with whole lines that are these words, with any or no space around them.
bool starts_with_words(std::string_view rest, const Views& words) {
  const bool has_all = std::all_of(words.begin(), words.end(), [&](std::string_view word) {
    rest = trim_left(rest);
    if (!rest.starts_with(word)) return false;
    rest.remove_prefix(word.size());
    return true;
  });
  return has_all && trim(partition(rest, "\n").before).empty();
}

// By its start, without spaces.
constexpr size_t kKeyLength = 200;

void index_lines(std::string_view text, const IndexedText::Add& add) {
  for (const std::string_view line : lines_with_ends(text))
    add(join(split_words(line), "").substr(0, kKeyLength), line);
}

// The text from each line on where these words may begin.
bool holds_at_some_line(const IndexedText& file, const Views& words,
                        const std::function<bool(std::string_view)>& holds) {
  Strings keys;
  std::string start;
  for (auto word = words.begin(); word != words.end() && start.size() < kKeyLength; ++word)
    keys.push_back(start.append(*word).substr(0, kKeyLength));
  const std::string_view text = file.text();
  for (const std::string_view piece : file.pieces(keys, index_lines)) {
    for (const std::string_view line : lines_with_ends(piece)) {
      if (trim_left(line).starts_with(words[0]) && holds(text.substr(line.data() - text.data()))) return true;
    }
  }
  return false;
}

bool has_words(const IndexedText& file, std::string_view chunk) {
  const Views words = split_words(chunk);
  if (words.empty()) return file.text().empty() || file.text().ends_with('\n');
  return holds_at_some_line(file, words, [&](std::string_view rest) { return starts_with_words(rest, words); });
}

// Most often it is at the start of a line, where it is quick to find.
bool has_text(const IndexedText& file, std::string_view chunk) {
  const Views words = split_words(chunk);
  const auto starts_with_it = [&](std::string_view rest) { return rest.starts_with(chunk); };
  return (!words.empty() && holds_at_some_line(file, words, starts_with_it)) || contains(file.text(), chunk);
}

class Addition {
 public:
  Addition(Context& context, const Args& args, std::string_view function)
      : args_(args),
        name_(absolute_name_of(args, function)),
        exists_(host::exists(name_)),
        chunks_(render_fragments(context, args, name_)),
        file_(indexed_file(context, "append", name_, [&] { return exists_ ? Edit::open(name_).before : ""; })) {
    if (!chunks_.empty()) return;
    if (args["text"].is_none()) refuse("text", "No text found to append. Nothing appended");
    chunks_ = args["text"].is_sequence() ? to_strings(args["text"]) : Strings{text_as_written(context, args, "text")};
  }

  Plan append() const {
    const bool loosely = args_.flag("ignore_whitespace");
    const Strings lines =
        lines_unless([&](const std::string& chunk) { return (loosely ? has_words : has_text)(*file_, chunk); });
    if (lines.empty() && exists_) return unchanged();
    const Views before = split_lines(text_);
    Views after = before;
    after.insert(after.end(), lines.begin(), lines.end());
    const std::string separator = text_.empty() || text_.ends_with('\n') ? "" : "\n";
    host::foresee_edit(name_, text_ + separator + as_text(lines));
    return plan(
        lines, "Appended", [&] { return join(diff_lines(before, after), "\n"); },
        [name = name_, added = separator + as_text(lines)] { host::append_to_file(name, added); });
  }

  Plan prepend() const {
    const bool is_header = args_.flag("header");
    const Strings lines =
        lines_unless([&](const std::string& chunk) { return !is_header && has_words(*file_, chunk); });
    if (lines.empty() && exists_) return unchanged();
    const Views present = split_lines(text_);
    if (is_header && exists_ && present.size() >= lines.size() &&
        std::equal(lines.begin(), lines.end(), present.begin()))
      return unchanged();
    const std::string after = as_text(lines) + text_;
    host::foresee_edit(name_, after);
    return plan(
        lines, "Prepended", [&] { return diff_texts(text_, after); },
        [name = name_, after] { host::write_file(name, after); });
  }

 private:
  static std::string as_text(const Strings& lines) { return lines.empty() ? "" : join(lines, "\n") + "\n"; }

  Outcome unchanged() const { return ok("File {} is in correct state", name_); }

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
  std::shared_ptr<const IndexedText> file_;
  const std::string& text_ = file_->text();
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
