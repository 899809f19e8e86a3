#include "cli/options.h"

#include <getopt.h>

#include <algorithm>
#include <deque>

#include "base/error.h"
#include "codec/yaml.h"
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

// The key of "key=value", or nothing. "a==b" and "1=2" are not keywords.
std::string_view keyword_of(std::string_view word) {
  const auto is_word_character = [](char c) { return std::isalnum(c & 0xFF) || c == '_' || (c & 0x80); };
  const auto [key, value, found] = partition(word, "=");
  const bool is_name = !key.empty() && is_word_character(key[0]) && !is_digits(key.substr(0, 1)) &&
                       std::ranges::all_of(key, [&](char c) { return is_word_character(c) || c == '.' || c == '-'; });
  return found && is_name && !value.starts_with('=') ? key : "";
}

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

CallArgs parse_call_arguments(std::span<const std::string> words, const Strings& verbatim) {
  CallArgs args;
  for (const std::string_view word : words) {
    if (const std::string_view key = keyword_of(word); !key.empty()) {
      const std::string_view value = word.substr(key.size() + 1);
      args.keywords.set(key, std::ranges::count(verbatim, key) ? Value(value) : yaml::load_argument(value));
      continue;
    }
    const Value value = yaml::load_argument(word);
    if (value.is_dict() && Value(value.as_dict().take("__kwarg__")).is_true()) {
      args.keywords.update(value.as_dict());
    } else {
      args.positional.push_back(value);
    }
  }
  return args;
}

}  // namespace brine::cli
