// The states that change part of a file: replace, blockreplace, line, comment and uncomment.
#include "base/regex.h"
#include "host/forecast.h"
#include "modules/file/body.h"
#include "modules/file/edits.h"
#include "states/file/accumulators.h"
#include "states/file/fragments.h"

namespace brine::file {
namespace {

constexpr std::string_view kUnchanged = "No changes needed to be made";

std::string existing_name(const Args& args, std::string_view function) {
  std::string name = absolute_name_of(args, function);
  if (!host::exists(name)) refuse("name", "{}: file not found", name);
  return name;
}

Dict changes_of(const Edit& edit, const Args& args) {
  if (!edit.changes()) return {};
  return {{"diff", args.flag("show_changes") ? Value(edit.diff()) : Value(true)}};
}

Plan plan_edit(Edit edit, const Args& args, std::string_view promise) {
  if (!edit.changes()) return ok("{}", kUnchanged);
  const Dict changes = changes_of(edit, args);
  if (!edit.encoding) host::foresee_edit(edit.path, edit.after);
  return {would("{}", promise).with_changes(changes), [changes, &args, edit = std::move(edit)] {
            edit.commit(text_if_set(args, "backup"));
            return ok("Changes were made").with_changes(changes);
          }};
}

Plan plan_replace(Context& context, const Args& args) {
  if (args.flag("ignore_if_missing") && !host::exists(absolute_name_of(args, "file.replace")))
    return ok("{}", kUnchanged);
  return plan_edit(replace_edit(context, args, existing_name(args, "file.replace")), args,
                   "Changes would have been made");
}

Plan plan_blockreplace(Context& context, const Args& args) {
  const std::string name = existing_name(args, "file.blockreplace");
  if (args["content"].is_sequence() || args["content"].is_dict())
    refuse("content", "'content' must be text, not {}", args["content"].type_name());
  std::string content = args["content"].is_none() ? "" : text_as_written(context, args, "content");
  for (const std::string& line : accumulated_lines(context, name))
    content.append(content.empty() ? "" : "\n").append(line);
  content += join(render_fragments(context, args, name), "");
  try {
    return plan_edit(block_edit(args, name, content), args, "Changes would be made");
  } catch (const Error& error) {
    return failed("Encountered error managing block: {}. See the log for details.", error.message())
        .blame(error.argument());
  }
}

Plan plan_line(Context& context, const Args& args) {
  const std::string name = absolute_name_of(args, "file.line");
  const std::optional<struct stat> info = host::stat_of(name);
  Edit edit = info || !args.flag("create") ? Edit::open(existing_name(args, "file.line")) : Edit{name, name};
  edit.after = edit_line(context, args, edit.before);
  const Metadata wanted(context, args["user"], args["group"], parse_mode(args["file_mode"], "file_mode"));
  Dict changes = changes_of(edit, args);
  if (info) wanted.report(wanted.drift_of(*info), changes);
  if (!info && changes.empty()) changes.set("new", name);
  if (changes.empty()) return ok("{}", kUnchanged);
  host::foresee_edit(name, edit.after);
  return {would("Changes would be made").with_changes(changes), [=, &args] {
            wanted.require_accounts();
            if (info) {
              wanted.enforce(name, *info, true);
              edit.commit(line_backup_suffix(args));
            } else {
              host::write_file(name, edit.after, wanted.permissions);
            }
            return ok("Changes were made").with_changes(changes);
          }};
}

class Commenting {
 public:
  Commenting(const Args& args, std::string_view function)
      : args_(args),
        edit_(Edit::open(existing_name(args, function))),
        regex_(args.text("regex")),
        bare_(regex_),
        mark_(args.text("char")) {}

  Plan comment() {
    const std::string mark = Regex::escape(mark_);
    if (finds(edit_.before, fmt::format(R"(^(?!\s*{})\s*)", mark), false)) return plan(true, mark);
    if (finds(edit_.before, mark, false)) return ok("Pattern already commented");
    if (args_.flag("ignore_missing")) return ok("Pattern not found and ignore_missing set to True");
    return failed("{}: Pattern not found", bare_.body).blame("regex");
  }

  Plan uncomment() {
    if (finds(edit_.before, Regex::escape(mark_) + "[ \t]*", true)) return plan(false, "^[ \t]*");
    if (finds(edit_.before, "^[ \t]*", true)) return ok("Pattern already uncommented");
    return failed("{}: Pattern not found", regex_).blame("regex");
  }

 private:
  bool finds(std::string_view text, std::string_view lead, bool to_line_end) const {
    const std::string pattern =
        fmt::format("{}{}(?:{}){}", bare_.flags, lead, bare_.body, to_line_end && bare_.at_line_end ? "$" : "");
    return Regex(pattern, Regex::kMultiline, Regex::Subject::Bytes).search(text).has_value();
  }

  // Afterwards the pattern must be found behind `lead`.
  Plan plan(bool comment_out, std::string_view lead) {
    edit_.after = edit_comments(edit_.before, regex_, mark_, comment_out);
    Outcome done =
        finds(edit_.after, lead, !comment_out)
            ? ok("{} lines successfully", comment_out ? "Commented" : "Uncommented")
            : failed("Expected {} lines not found", comment_out ? "commented" : "uncommented").blame("regex");
    if (!edit_.changes()) return done;
    host::foresee_edit(edit_.path, edit_.after);
    return {would("File {} is set to be updated", edit_.given_path).with_change(edit_.given_path, "updated"),
            [edit = edit_, done, backup = text_if_set(args_, "backup")] {
              edit.commit(backup);
              return Outcome(done).with_change("diff", edit.diff());
            }};
  }

  const Args& args_;
  Edit edit_;
  const std::string regex_;
  const BarePattern bare_;
  const std::string mark_;
};

constexpr Param kName{"name", "The file's absolute path."};
constexpr Param kLineStateParams[] = {kLineParams[0],
                                      kLineParams[1],
                                      kLineParams[2],
                                      kLineParams[3],
                                      kLineParams[4],
                                      kLineParams[5],
                                      kLineParams[6],
                                      kLineParams[7],
                                      kLineParams[8],
                                      kLineParams[9],
                                      {"create=False", "Whether a missing file is made."},
                                      kUser,
                                      kGroup,
                                      {"file_mode=None", "The permissions, in octal."}};

constexpr StateDef kStates[] = {
    {"file.replace",
     "Replace the matches of a regular expression in a file.",
     {kName, kPattern, kReplacement, kCount, kRegexFlags, kBufferSize, kAppendIfNotFound, kPrependIfNotFound,
      kNotFoundContent, kBackupSuffix, kShowChanges, kIgnoreIfMissing, kBackslashLiteral, kEncoding},
     plan_replace},
    {"file.blockreplace",
     "Keep the text between two markers as given.",
     {kName,
      kMarkerStart,
      kMarkerEnd,
      kFragmentSource,
      kSourceHash,
      kFragmentTemplate,
      kFragmentSources,
      kFragmentHashes,
      kTemplateDefaults,
      kTemplateContext,
      kBlockContent,
      kAppendIfNotFound,
      kPrependIfNotFound,
      kBackupSuffix,
      kShowChanges,
      {"append_newline=None", "Add a newline to the block. The default adds one if it has none."},
      kInsertBefore,
      kInsertAfter},
     plan_blockreplace},
    {.name = "file.line",
     .doc = "Insert, replace or delete one line of a file.",
     .params = {kName},
     .plan = plan_line,
     .more_params = kLineStateParams},
    {"file.comment",
     "Comment out the lines that match.",
     {kName,
      kCommentRegex,
      kCommentMark,
      kBackupSuffix,
      {"ignore_missing=False", "It is no error if nothing matches."}},
     [](Context&, const Args& args) { return Commenting(args, "file.comment").comment(); }},
    {"file.uncomment",
     "Uncomment the lines that match.",
     {kName, kCommentRegex, kCommentMark, kBackupSuffix},
     [](Context&, const Args& args) { return Commenting(args, "file.uncomment").uncomment(); }},
};

}  // namespace

void add_edit_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
