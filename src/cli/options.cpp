#include "cli/options.h"

#include <getopt.h>

#include <algorithm>
#include <deque>

#include "base/error.h"
#include "value/wrap.h"

namespace brine::cli {
namespace {

constexpr int kFirstLongCode = 256;

// The tables that getopt_long wants.
struct GetoptTables {
  explicit GetoptTables(std::span<const Option> options) {
    for (size_t i = 0; i < options.size(); ++i) {
      const bool takes_value = !options[i].value.empty();
      for (const std::string_view flag : split_words(options[i].flags)) {
        if (flag.starts_with("--")) {
          names.emplace_back(flag.substr(2));
          longs.push_back({names.back().c_str(), takes_value, nullptr, kFirstLongCode + static_cast<int>(i)});
        } else {
          shorts.append(flag.substr(1)).append(takes_value ? ":" : "");
        }
      }
    }
    longs.emplace_back();
  }

  std::string shorts = "-:";  // Keep words in their order, and tell a missing value from an unknown option.
  std::deque<std::string> names;
  std::vector<option> longs;
};

}  // namespace

CommandLine parse_command_line(std::span<const Option> options, const Strings& arguments) {
  const GetoptTables tables(options);
  Strings copies = arguments;
  std::vector<char*> argv{const_cast<char*>("")};
  for (std::string& argument : copies) argv.push_back(argument.data());
  const int argc = static_cast<int>(argv.size());

  CommandLine parsed;
  optind = 0;
  for (int code = 0;
       (code = getopt_long(argc, argv.data(), tables.shorts.c_str(), tables.longs.data(), nullptr)) != -1;) {
    if (code == 1) {
      parsed.words.emplace_back(optarg);
      continue;
    }
    const std::string flag =
        optopt > 0 && optopt < kFirstLongCode ? std::string{'-', static_cast<char>(optopt)} : argv[optind - 1];
    if (code == '?') fail(Fault::Config, "no such option: {}", flag);
    if (code == ':') fail(Fault::Config, "{} option requires an argument", flag);
    const Option& chosen = code >= kFirstLongCode
                               ? options[code - kFirstLongCode]
                               : *std::ranges::find_if(options, [&](const Option& each) {
                                   return each.flags.starts_with(std::string{'-', static_cast<char>(code), ' '});
                                 });
    if (chosen.repeats) {
      parsed.settings.ensure(chosen.key, List()).as_list().emplace_back(optarg);
    } else {
      parsed.settings.set(chosen.key, optarg ? Value(optarg) : Value(true));
    }
  }
  parsed.words.insert(parsed.words.end(), argv.begin() + optind, argv.end());
  return parsed;
}

std::string describe_options(std::span<const Option> options) {
  std::string out;
  for (const Option& option : options) {
    out +=
        fmt::format("  {}{}{}\n", join(split_words(option.flags), ", "), option.value.empty() ? "" : "=", option.value);
    for (const std::string& line : text::wrap(option.help, {.width = 72})) out += fmt::format("        {}\n", line);
  }
  return out;
}

}  // namespace brine::cli
