#include "modules/archive/options.h"

#include <unistd.h>

#include <algorithm>

#include "base/shell.h"
#include "modules/file/arguments.h"

namespace brine::archives {
namespace {

// These ask for what is done anyway: the compression is told from the contents.
constexpr std::string_view kImpliedLetters = "xvfzjJZa";
constexpr std::string_view kImpliedWords[] = {"--extract", "--get",           "--verbose",  "--gzip", "--gunzip",
                                              "--ungzip",  "--bzip2",         "--xz",       "--lzma", "--lzip",
                                              "--zstd",    "--auto-compress", "--overwrite"};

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
  } else if (std::ranges::count(kImpliedWords, flag) == 0) {
    refuse_option("tar", flag);
  }
}

size_t parse_count(std::string_view text) {
  const std::optional<int64_t> count = parse_int(text);
  if (!count || *count < 0) file::refuse("options", "--strip-components needs a number, not '{}'", text);
  return *count;
}

}  // namespace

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
  for (const std::string& word : shell::split(text)) {
    // Overwriting and keeping quiet are done anyway.
    if (!word.starts_with('-') || !trim(word.substr(1), "oq").empty()) refuse_option("unzip", word);
  }
  return {.modes = Modes::Plain};
}

}  // namespace brine::archives
