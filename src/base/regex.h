// Regular expressions in Python's dialect.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace brine {

class Regex {
 public:
  // The values of Python's re.IGNORECASE and so on, which users also give as numbers.
  enum Flag : unsigned { kIgnoreCase = 2, kMultiline = 8, kDotAll = 16, kUnicode = 32, kVerbose = 64, kAscii = 256 };
  enum class Subject { Text, Bytes };

  // Its groups are views into the subject. Group 0 is the whole match; one that took no part is nullopt.
  struct Match {
    size_t begin = 0, end = 0;
    std::vector<std::optional<std::string_view>> groups;

    std::string_view group(size_t number) const { return groups.at(number).value_or(""); }
  };

  // Compiled patterns are cached, so making one again is cheap. Fails with Fault::Value on a bad pattern.
  explicit Regex(std::string_view pattern, unsigned flags = 0, Subject subject = Subject::Text);

  std::optional<Match> search(std::string_view subject, size_t from = 0) const;
  // Only at the start, as re.match.
  std::optional<Match> match(std::string_view subject) const;
  std::optional<Match> full_match(std::string_view subject) const;
  // As re.finditer. `visit` returns whether to go on.
  void for_each(std::string_view subject, const std::function<bool(const Match&)>& visit) const;

  struct Substitution {
    std::string text;
    size_t count = 0;
  };
  // As re.subn: `replacement` may hold \1, \g<name> and escapes, and a limit of 0 is none.
  Substitution substitute(std::string_view subject, std::string_view replacement, size_t limit = 0) const;

  static std::string escape(std::string_view text);

 private:
  struct Compiled;
  std::optional<Match> find(std::string_view subject, size_t from, uint32_t options) const;

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace brine
