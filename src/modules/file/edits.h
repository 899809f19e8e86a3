// The edits that exist as both a function and a state. Each reads the arguments that the two share.
#pragma once

#include "func/context.h"
#include "modules/file/text_file.h"

namespace brine::file {

inline constexpr Param kPattern{"pattern", "A regular expression, in Python's dialect."};
inline constexpr Param kReplacement{"repl", R"(What each match becomes. \1 and \g<name> stand for its groups.)"};
inline constexpr Param kCount{"count=0", "Replace at most this many matches; 0 is all."};
inline constexpr Param kRegexFlags{"flags=8", "Flags by number or name, such as IGNORECASE. The default is MULTILINE."};
inline constexpr Param kBufferSize{"bufsize=1", "The whole file is always searched.", Support::NoEffect};
inline constexpr Param kAppendIfNotFound{"append_if_not_found=False", "If it is not found, add it at the end."};
inline constexpr Param kPrependIfNotFound{"prepend_if_not_found=False", "If it is not found, add it at the start."};
inline constexpr Param kNotFoundContent{"not_found_content=None", "What is added, if not `repl`."};
inline constexpr Param kBackupSuffix{"backup='.bak'", "The ending of a copy of the old file, or False for none."};
inline constexpr Param kIgnoreIfMissing{"ignore_if_missing=False", "A missing file is no error."};
inline constexpr Param kBackslashLiteral{"backslash_literal=False", "Backslashes in `repl` stand for themselves."};
inline constexpr Param kEncoding{"encoding=None", "The file's encoding, if it is not a superset of ASCII."};
Edit replace_edit(const Context& context, const Args& args, const std::string& path);

inline constexpr Param kMarkerStart{"marker_start='#-- start managed zone --'", "Text in the line before the block."};
inline constexpr Param kMarkerEnd{"marker_end='#-- end managed zone --'", "The text that follows the block."};
inline constexpr Param kBlockContent{"content=''", "The text of the block."};
inline constexpr Param kInsertBefore{"insert_before_match=None", "Put a new block before the first line that matches."};
inline constexpr Param kInsertAfter{"insert_after_match=None", "Put a new block after the first line that matches."};
Edit block_edit(const Args& args, const std::string& path, std::string_view content);

inline constexpr Param kLineParams[] = {
    {"content=None", "The line."},
    {"match=None", "Text or a regular expression that finds the line to replace or delete. The default is `content`."},
    {"mode=None", "ensure, replace, delete or insert."},
    {"location=None", "For insert: start or end."},
    {"before=None", "Finds the line that must follow it."},
    {"after=None", "Finds the line that must precede it."},
    {"show_changes=True", "Show the difference in the result."},
    {"backup=False", "Keep a dated copy beside the file."},
    {"quiet=False", "For the function, a missing file is no error."},
    {"indent=True", "Indent it like its neighbour."}};
std::string edit_line(const Context& context, const Args& args, std::string_view text);
std::optional<std::string> line_backup_suffix(const Args& args);

inline constexpr Param kCommentRegex{"regex", "Matches the lines from their start, without the comment mark."};
inline constexpr Param kCommentMark{"char='#'", "The comment mark."};
// A regular expression without its anchors, and the flags such as (?i) that led it.
struct BarePattern {
  explicit BarePattern(std::string_view regex);

  std::string flags, body;
  bool at_line_end = false;
};
std::string edit_comments(std::string_view text, std::string_view regex, std::string_view mark, bool comment_out);

// The command that file.patch runs, with its outcome as cmd.run_all gives it.
Value run_patch(Context& context, const std::string& target, const std::string& patch, Strings options, bool dry_run);

}  // namespace brine::file
