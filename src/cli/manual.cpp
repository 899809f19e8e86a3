#include "cli/manual.h"

#include "base/shell.h"
#include "base/version.h"
#include "modules/modules.h"
#include "runners/runners.h"
#include "sls/renderers.h"
#include "states/states.h"

namespace brine::cli {
namespace {

std::string roff(std::string_view text) {
  return "\\&" + replace_all(replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"), "\n", " ");
}

std::string manual_page(std::string_view name, const Program& program, std::span<const Option> options) {
  const std::string_view purpose = partition(partition(program.summary, ".\n").before, ". ").before;
  std::string page = fmt::format(
      ".TH {} 1 \"\" \"Brine {}\"\n.SH NAME\n{} \\- {}\n.SH SYNOPSIS\n.B {}\n{}\n.SH DESCRIPTION\n{}\n.SH OPTIONS\n",
      ascii_upper(name), brine_version(), name, roff(trim_right(purpose, ".")), name, roff(program.usage),
      roff(program.summary));
  for (const Option& option : options) {
    page += fmt::format(".TP\n\\fB{}\\fR{}\n{}\n", roff(join(split_words(option.flags), ", ")),
                        option.value.empty() ? "" : fmt::format("=\\fI{}\\fR", option.value), roff(option.help));
  }
  return page + ".SH SEE ALSO\nThe manual, in /usr/share/doc/brine.\n";
}

// The built-in functions that the program can be given. `brine` takes a target before them.
Strings functions_of(const Program& program) {
  const bool is_runner = program.suffix == "-run";
  if (!is_runner && !program.suffix.empty() && program.suffix != "-call") return {};
  Registry registry;
  is_runner ? add_runners(registry) : add_modules(registry);
  add_states(registry);  // Some functions come with them.
  Renderers renderers;
  Memo memo;
  Context context{.registry = registry, .renderer = renderers, .memo = memo};
  return registry.names(context, is_runner ? Plugin::Runner : Plugin::Module, {}, /*with_unavailable=*/true);
}

bool is_offered(const Option& option) { return option.help != kLacking && option.help != kNoEffect; }

std::string bash_completion(std::string_view name, const Program& program, std::span<const Option> options) {
  Views flags, with_value{"="};
  for (const Option& option : options) {
    for (const std::string_view flag : is_offered(option) ? split_words(option.flags) : Views()) {
      flags.push_back(flag);
      if (!option.value.empty()) with_value.push_back(flag);
    }
  }
  return fmt::format(R"(_{0}() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words='{3}'
  case ${{COMP_WORDS[COMP_CWORD - 1]}} in {1}) return ;; esac
  [[ $word == -* ]] && words='{2}'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _{0} {0})",
                     name, join(with_value, "|"), join(flags, " "), join(functions_of(program), " "));
}

std::string zsh_completion(std::string_view name, const Program& program, std::span<const Option> options) {
  Strings specs;
  for (const Option& option : options) {
    const std::string help = replace_all(replace_all(partition(option.help, ". ").before, "[", "\\["), "]", "\\]");
    const std::string_view action = option.value == "DIR"                              ? "_files -/"
                                    : option.value == "FILE" || option.value == "PATH" ? "_files"
                                                                                       : " ";
    for (const std::string_view flag : is_offered(option) ? split_words(option.flags) : Views()) {
      const std::string_view joint = option.value.empty() ? "" : flag.starts_with("--") ? "=" : "+";
      const std::string value =
          option.value.empty() ? "" : fmt::format(":{}:{}", replace_all(option.value, ":", "\\:"), action);
      specs.push_back(fmt::format("{}{}{}[{}]{}", option.repeats ? "*" : "", flag, joint, help, value));
    }
  }
  if (const Strings functions = functions_of(program); !functions.empty())
    specs.push_back(fmt::format("{}:function:({})", program.suffix.empty() ? 2 : 1, join(functions, " ")));
  specs.emplace_back("*:argument:_files");
  for (std::string& spec : specs) spec = shell::quote(spec);
  return fmt::format("#compdef {}\n_arguments -S \\\n  {}", name, join(specs, " \\\n  "));
}

}  // namespace

std::string help_as(std::string_view form, std::string_view name, const Program& program,
                    std::span<const Option> options) {
  if (form == "man") return std::string(trim_right(manual_page(name, program, options)));
  if (form == "bash") return bash_completion(name, program, options);
  if (form == "zsh") return zsh_completion(name, program, options);
  throw UsageError("--help-as must be man, bash or zsh");
}

}  // namespace brine::cli
