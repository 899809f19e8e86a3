// The logrotate execution module. An edit touches only the lines of one directive.
#include <algorithm>

#include "base/regex.h"
#include "base/shell.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/forecast.h"
#include "host/path.h"
#include "modules/answers.h"
#include "modules/one_line.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr std::string_view kScripts = "firstaction lastaction prerotate postrotate preremove";
constexpr int kMostIncludeDepth = 16;

struct Directive {
  std::string name;
  Value value;        // True for a lone word, and a list of lines for a script.
  size_t begin, end;  // Its lines.
};

// The directives between braces or, without logs, those of the file itself.
struct Block {
  Strings logs;
  std::vector<Directive> directives;
  size_t end = 0;  // Where a new directive goes.

  Dict settings() const {
    Dict all;
    for (const Directive& directive : directives) all.set(directive.name, directive.value);
    return all;
  }
};

struct ConfigFile {
  std::string path;
  Strings lines;
  std::vector<Block> blocks{1};

  explicit ConfigFile(std::string file) : path(std::move(file)) {
    const std::string text = host::read_file(path);
    for (const std::string_view line : split_lines(text, true)) lines.emplace_back(line);
    Strings logs;
    bool is_open = false;
    for (size_t number = 0; number < lines.size(); ++number) {
      const std::string_view line = trim(lines[number]);
      if (line.empty() || line.starts_with('#')) continue;
      if (is_open && line.starts_with('}')) {
        blocks.back().end = number;
        is_open = false;
      } else if (!is_open && contains("/~\"'{*", line.substr(0, 1))) {
        logs += shell::split(partition(line, "{").before);
        if (contains(line, "{")) blocks.push_back({std::exchange(logs, {}), {}, lines.size()});
        is_open = contains(line, "{") && !line.ends_with('}');
      } else {
        (is_open ? blocks.back() : blocks.front()).directives.push_back(read_directive(number));
      }
    }
  }

  // Leaves `number` at its last line.
  Directive read_directive(size_t& number) const {
    const std::string line = Regex(R"(^(\w+)\s*=)").substitute(trim(lines[number]), "\\1 ").text;
    const Views words = split_words(line);
    Directive directive{std::string(words[0]), true, number};
    if (is_among(words[0], kScripts)) {
      List script;
      while (++number < lines.size() && trim(lines[number]) != "endscript") script.emplace_back(trim(lines[number]));
      directive.value = script;
    } else if (words.size() > 1) {
      const std::string rest = join(std::span(words).subspan(1), " ");
      directive.value = parse_int(rest) ? Value(parse_int(rest)) : Value(rest);
    }
    directive.end = std::min(number + 1, lines.size());
    return directive;
  }

  const Block* block_for(const std::string& log) const {
    const auto found =
        std::ranges::find_if(blocks, [&](const Block& block) { return std::ranges::count(block.logs, log) > 0; });
    return found == blocks.end() ? nullptr : &*found;
  }
};

// The file, then those that it includes. logrotate passes over backups and what package managers leave behind.
void read_all(const std::string& path, std::vector<ConfigFile>& files, int depth = 0) {
  if (depth > kMostIncludeDepth) fail(Fault::Command, "The includes of {} form a loop", path);
  const Block own = files.emplace_back(path).blocks.front();
  const Regex taboo(R"((~|,v|\.(bak|cfsaved|disabled|swp|dpkg-\w+|rpm\w+|ucf-\w+))$)");
  for (const Directive& directive : own.directives) {
    if (directive.name != "include") continue;
    const std::string target = str(directive.value);
    for (const std::string& file : host::is_directory(target) ? host::glob(path::join(target, "*")) : Strings{target}) {
      if (host::is_file(file) && !taboo.search(file)) read_all(file, files, depth + 1);
    }
  }
}

std::vector<ConfigFile> files_of(const Args& args) {
  std::vector<ConfigFile> files;
  read_all(args.text("conf_file"), files);
  return files;
}

Dict everything(const Args& args) {
  const std::vector<ConfigFile> files = files_of(args);
  Dict all, included;
  for (const ConfigFile& file : files) {
    Dict own = file.blocks.front().settings();
    for (const Block& block : file.blocks) {
      for (const std::string& log : block.logs) own.set(log, block.settings());
    }
    if (&file != files.data()) included.set(path::basename(file.path), own.keys());
    all.update(own);
  }
  if (all.contains("include")) all.set("include files", included);
  return all;
}

Value get(Context& context, const Args& args) {
  struct ByFile : Dict {};
  Dict fresh;
  Dict& known = context.state ? until_a_change<ByFile>(context, host::foreseen_edits()) : fresh;
  if (!known.contains(args["conf_file"])) known.set(args["conf_file"], everything(args));
  Value found = deep_copy(known.at(args["conf_file"]).as_dict().get(args["key"], false));
  if (!args.flag("value")) return found;
  return found.is_dict() ? found.as_dict().get(args["value"], false) : Value(false);
}

// Empty for False, which removes it.
std::string directive_text(const std::string& name, const Args& args, std::string_view parameter,
                           const std::string& indent) {
  const Value& value = args[parameter];
  if (value.is_false() || value == "") return "";
  if (value.is_true()) return indent + name + "\n";
  if (!is_among(name, kScripts)) return fmt::format("{}{} {}\n", indent, name, one_line(args, parameter));
  std::string text = indent + name + "\n";
  const std::string script = join(to_strings(value), "\n");
  for (const std::string_view line : split_lines(script)) text += fmt::format("{0}{0}{1}\n", indent, line);
  return text + indent + "endscript\n";
}

// Puts the text in place of the block's directives of that name or, if there are none, at its end.
std::string with_directive(Strings lines, const Block& block, const std::string& name, std::string text) {
  for (const Directive& directive : block.directives) {
    if (directive.name != name) continue;
    std::fill(lines.begin() + directive.begin, lines.begin() + directive.end, "");
    lines[directive.begin] = std::exchange(text, "");
  }
  lines.insert(lines.begin() + block.end, text);
  return join(lines, "");
}

Value set(Context& context, const Args& args) {
  ++context.changes_made();
  const std::vector<ConfigFile> files = files_of(args);
  const std::string key = one_line(args, "key");
  const bool is_global = args["setting"].is_none();
  const auto holder = std::find_if(files.rbegin(), files.rend(), [&](const ConfigFile& file) {
    return file.block_for(key) || file.blocks.front().settings().contains(key);
  });
  const ConfigFile& file = holder == files.rend() ? files.front() : *holder;
  const Block* block = file.block_for(key);
  if (holder != files.rend() && is_global == (block != nullptr)) {
    Args::reject("key", fmt::format("'{}' is {}", key, is_global ? "a log, so 'setting' is needed" : "not a log"));
  }
  std::string text;
  if (is_global) {
    text = with_directive(file.lines, file.blocks.front(), key, directive_text(key, args, "value", ""));
  } else if (const std::string name = one_line(args, "value"); block) {
    const std::string_view sample =
        block->directives.empty() ? "    x" : std::string_view(file.lines[block->directives[0].begin]);
    const std::string indent(sample.substr(0, sample.find_first_not_of(" \t")));
    text = with_directive(file.lines, *block, name, directive_text(name, args, "setting", indent));
  } else {
    text = join(file.lines, "");
    const std::string directive = directive_text(name, args, "setting", "    ");
    if (!directive.empty())
      append_line(text, fmt::format("{} {{\n{}}}", contains(key, " ") ? double_quoted(key) : key, directive));
  }
  if (text != join(file.lines, "")) host::write_file(file.path, text);
  return true;
}

constexpr Param kKey{"key", "A global directive, or the path of a log as its block names it."};
constexpr Param kFile{"conf_file='/etc/logrotate.conf'", "The main file."};

constexpr FunctionDef kFunctions[] = {
    {"logrotate.show_conf",
     "The global directives and each log's, with those of the included files.",
     {kFile},
     [](Context&, const Args& args) { return Value(everything(args)); }},
    {"logrotate.get",
     "The value of a directive, or False.",
     {kKey, {"value=None", "For a log, the directive."}, kFile},
     get},
    {"logrotate.set",
     "Set a directive, in the file that has it. True is one without a value, and False removes it.",
     {kKey,
      {"value", "The global directive's value or, for a log, the directive."},
      {"setting=None", "For a log, the directive's value. It applies to every log that shares the block."},
      kFile},
     set},
};

}  // namespace

void add_logrotate_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
