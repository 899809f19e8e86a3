// The options that change how a template is read.
#pragma once

#include "value/value.h"

namespace brine::jinja {

struct Syntax {
  std::string block_start = "{%", block_end = "%}";
  std::string variable_start = "{{", variable_end = "}}";
  std::string comment_start = "{#", comment_end = "#}";
  std::string line_statement_prefix, line_comment_prefix;  // Empty for none.
  std::string newline = "\n";
  bool trim_blocks = false;
  bool lstrip_blocks = false;
  bool keep_trailing_newline = false;

  // From `jinja_sls_env` or `jinja_env`, and the two older options.
  static Syntax configured(const Dict& opts, bool is_sls);
  // Takes Jinja's names for the options, and fails by name on any other. `origin` is for the error.
  void set(const Dict& options, std::string_view origin);

  bool operator==(const Syntax&) const = default;
};

// A line such as `#jinja2: {"trim_blocks": true}`, first in a template or under its shebang.
struct Header {
  size_t begin = 0, end = 0;  // Both 0 if there is none.
  Dict options;

  static Header find(std::string_view text);
};

}  // namespace brine::jinja
