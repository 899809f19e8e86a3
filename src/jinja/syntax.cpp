#include "jinja/syntax.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "codec/json.h"

namespace brine::jinja {
namespace {

template <typename Type>
struct Option {
  std::string_view name;
  Type Syntax::* member;
};

constexpr Option<std::string> kTextOptions[] = {
    {"block_start_string", &Syntax::block_start},
    {"block_end_string", &Syntax::block_end},
    {"variable_start_string", &Syntax::variable_start},
    {"variable_end_string", &Syntax::variable_end},
    {"comment_start_string", &Syntax::comment_start},
    {"comment_end_string", &Syntax::comment_end},
    {"line_statement_prefix", &Syntax::line_statement_prefix},
    {"line_comment_prefix", &Syntax::line_comment_prefix},
    {"newline_sequence", &Syntax::newline},
};

constexpr Option<bool> kFlagOptions[] = {
    {"trim_blocks", &Syntax::trim_blocks},
    {"lstrip_blocks", &Syntax::lstrip_blocks},
    {"keep_trailing_newline", &Syntax::keep_trailing_newline},
};

size_t end_of_line(std::string_view text, size_t start) {
  const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
  return std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size());
}

}  // namespace

Syntax Syntax::configured(const Dict& opts, bool is_sls) {
  Syntax syntax;
  const std::string_view name = is_sls ? "jinja_sls_env" : "jinja_env";
  if (const Value options = opts.get(name); options.is_dict()) syntax.set(options.as_dict(), name);
  if (opts.get("jinja_trim_blocks").truthy()) syntax.trim_blocks = true;
  if (opts.get("jinja_lstrip_blocks").truthy()) syntax.lstrip_blocks = true;
  return syntax;
}

void Syntax::set(const Dict& options, std::string_view origin) {
  for (const auto& [key, value] : options) {
    const std::string name = ascii_lower(str(key));
    const auto* flag = std::ranges::find(kFlagOptions, name, &Option<bool>::name);
    const auto* text = std::ranges::find(kTextOptions, name, &Option<std::string>::name);
    if (flag != std::end(kFlagOptions)) {
      this->*flag->member = value.truthy();
    } else if (text == std::end(kTextOptions)) {
      fail(Fault::Config, "'{}' in {} is not a Jinja option that Salt can set", key, origin);
    } else if (value.truthy() ? value.is_str() : name.ends_with("prefix")) {
      this->*text->member = value.truthy() ? value.as_str() : "";
    } else {
      fail(Fault::Config, "'{}' in {} must be a string that is not empty", key, origin);
    }
  }
  if (newline != "\n" && newline != "\r\n" && newline != "\r") {
    fail(Fault::Config, R"('newline_sequence' in {} must be "\n", "\r\n" or "\r")", origin);
  }
}

Header Header::find(std::string_view text) {
  constexpr std::string_view kMarker = "#jinja2:";
  const size_t begin = text.starts_with("#!") && !text.starts_with("#!/") ? end_of_line(text, 0) : 0;
  if (!text.substr(begin).starts_with(kMarker)) return {};
  const size_t end = end_of_line(text, begin);
  const std::string_view payload = trim(text.substr(0, end).substr(begin + kMarker.size()));
  if (payload.empty()) return {};
  try {
    return {begin, end, json::load(payload).as_dict()};
  } catch (const Error& error) {
    log::warning("Ignoring a '#jinja2:' header that is not a JSON object: {}: {}", payload, error.message());
    return {};
  }
}

}  // namespace brine::jinja
