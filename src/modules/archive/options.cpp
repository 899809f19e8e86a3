#include "modules/archive/options.h"

#include <unistd.h>

#include <algorithm>

#include "base/regex.h"
#include "base/shell.h"
#include "modules/file/arguments.h"

namespace brine::archives {
namespace {

// These ask for what is done anyway: the compression is told from the contents.
constexpr std::string_view kImpliedLetters = "xvfzjJZa";
constexpr std::string_view kImpliedWords[] = {
    "--extract",   "--get",          "--verbose",   "--gzip",    "--gunzip",    "--ungzip",
    "--bzip2",     "--xz",           "--lzma",      "--lzip",    "--zstd",      "--auto-compress",
    "--overwrite", "--no-wildcards", "--no-xattrs", "--no-acls", "--no-selinux"};
// These take a value, which plays no part in extraction.
constexpr std::string_view kIdleSettings[] = {"--owner", "--group", "--warning", "--use-compress-program", "-I"};

[[noreturn]] void refuse_option(std::string_view program, std::string_view option) {
  file::refuse("options", "Brine does not support the {} option '{}'", program, option);
}

void apply_tar_flag(std::string_view flag, ExtractOptions& options) {
  if (flag == "-o" || flag == "--no-same-owner") {
    options.keeps_owners = false;
  } else if (flag == "--same-owner") {
    options.keeps_owners = true;
  } else if (flag == "-p" || flag == "--preserve-permissions" || flag == "--same-permissions") {
    options.modes = Modes::Exact;
  } else if (flag == "--no-same-permissions") {
    options.modes = Modes::Masked;
  } else if (flag == "-m" || flag == "--touch") {
    options.keeps_times = false;
  } else if (flag == "--numeric-owner") {
    options.names_owners = false;
  } else if (flag == "--skip-old-files") {
    options.keeps_old_files = true;
  } else if (flag == "--wildcards") {
    options.selection.has_wildcards = true;
  } else if (std::ranges::count(kImpliedWords, flag) == 0) {
    refuse_option("tar", flag);
  }
}

size_t parse_count(std::string_view text) {
  const std::optional<int64_t> count = parse_int(text);
  if (!count || *count < 0) file::refuse("options", "--strip-components needs a number, not '{}'", text);
  return *count;
}

// Expressions of the form s/PATTERN/REPLACEMENT/FLAGS, with semicolons between them.
void add_transforms(std::string_view text, Selection& selection) {
  const Regex expression(R"(s(.)((?:\\.|(?!\1).)*)\1((?:\\.|(?!\1).)*)\1([gixS]*)(?:;|$))");
  for (std::string_view rest = text; !rest.empty();) {
    const std::optional<Regex::Match> match = expression.match(rest);
    if (!match) refuse_option("tar", fmt::format("--transform={}", text));
    selection.transforms.push_back(
        {std::string(match->group(2)), std::string(match->group(3)), std::string(match->group(4))});
    rest.remove_prefix(match->end);
  }
}

}  // namespace

std::optional<host::User> runner_of(const Args& args) {
  if (!args.flag("runas")) return std::nullopt;
  std::optional<host::User> user = host::user_named(args.text("runas"));
  if (!user) file::refuse("runas", "User '{}' does not exist", args["runas"]);
  return user;
}

std::string rendered(Context& context, const Args& args, const std::string& text) {
  if (!args.flag("template")) return text;
  return context.renderer.render_text(context, args.text("template"), make_source("<path>", text), {},
                                      context.saltenv());
}

size_t most_names_of(const Args& args) {
  constexpr size_t kDefaultTrim = 100;
  return !args.flag("trim_output") ? 0 : args["trim_output"].is_true() ? kDefaultTrim : args.integer("trim_output");
}

ExtractOptions parse_tar_options(std::string_view text) {
  const bool is_root = geteuid() == 0;
  ExtractOptions options{.modes = is_root ? Modes::Exact : Modes::Masked, .keeps_owners = is_root};
  Strings words = shell::split(text);
  std::erase_if(words, [](const std::string& word) { return word == "v" || word == "-v" || word == "--verbose"; });
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const Partition parts = partition(word, "=");
    const auto take_value = [&]() -> std::string {
      if (parts.found) return std::string(parts.after);
      if (++i == words.size()) file::refuse("options", "The tar option '{}' needs a value", word);
      return words[i];
    };
    if (parts.before == "--strip-components" || parts.before == "--strip") {
      options.selection.strip_components = parse_count(take_value());
    } else if (parts.before == "--exclude") {
      options.selection.excluded.push_back(take_value());
    } else if (parts.before == "--transform" || parts.before == "--xform") {
      add_transforms(take_value(), options.selection);
    } else if (std::ranges::count(kIdleSettings, parts.before) > 0) {
      take_value();
    } else if (word.starts_with("--")) {
      apply_tar_flag(word, options);
    } else if (i == 0 || word.starts_with('-')) {
      for (const char letter : trim_left(word, "-")) {
        if (!contains(kImpliedLetters, {&letter, 1})) apply_tar_flag(std::string{'-', letter}, options);
      }
    } else {
      options.selection.members.push_back(word);
    }
  }
  return options;
}

ExtractOptions parse_unzip_options(std::string_view text) {
  ExtractOptions options{.modes = Modes::Plain};
  for (const std::string& word : shell::split(text)) {
    // Overwriting and keeping quiet are done anyway.
    if (!word.starts_with('-') || !trim(word.substr(1), "oqjn").empty()) refuse_option("unzip", word);
    options.selection.drops_folders |= contains(word, "j");
    options.keeps_old_files |= contains(word, "n");
  }
  return options;
}

}  // namespace brine::archives
