#include "base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <unordered_map>

#include "base/error.h"
#include "base/regex_dialect.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace brine {
namespace {

// Compiling to machine code costs about as much as interpreting this many bytes.
constexpr size_t kBytesBeforeJit = 8192;
constexpr size_t kCostOfCall = 32;
constexpr size_t kMostCached = 512;

using Code = std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)>;
using MatchData = std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)>;

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

std::string error_text(int code) {
  std::array<PCRE2_UCHAR, 256> buffer{};
  pcre2_get_error_message(code, buffer.data(), buffer.size());
  return reinterpret_cast<const char*>(buffer.data());
}

Code compile(std::string_view pattern, unsigned flags, Regex::Subject subject) {
  const std::string translated = regex_dialect::translate_pattern(pattern, flags);
  uint32_t options = PCRE2_ALT_CIRCUMFLEX;  // Python's multiline ^ also matches after a final newline.
  if (subject == Regex::Subject::Text) options |= PCRE2_UTF | (flags & Regex::kAscii ? 0 : PCRE2_UCP);
  if (flags & Regex::kIgnoreCase) options |= PCRE2_CASELESS;
  if (flags & Regex::kMultiline) options |= PCRE2_MULTILINE;
  if (flags & Regex::kDotAll) options |= PCRE2_DOTALL;
  if (flags & Regex::kVerbose) options |= PCRE2_EXTENDED;
  int error = 0;
  PCRE2_SIZE offset = 0;
  Code code(pcre2_compile(bytes_of(translated), translated.size(), options, &error, &offset, nullptr), pcre2_code_free);
  if (!code) fail(Fault::Value, "{} in regular expression '{}'", error_text(error), pattern);
  return code;
}

}  // namespace

// Each thread has its own, so the scratch space needs no lock.
struct Regex::Compiled {
  Compiled(std::string_view text, unsigned options, Subject kind)
      : pattern(text),
        flags(options),
        subject_kind(kind),
        code(compile(text, options, kind)),
        scratch(pcre2_match_data_create_from_pattern(code.get(), nullptr), pcre2_match_data_free) {}

  size_t group_count() const { return pcre2_get_ovector_count(scratch.get()); }

  // A subject that is not UTF-8 is matched byte by byte.
  std::shared_ptr<const Compiled> for_subject(std::string_view subject, std::shared_ptr<const Compiled> self) const {
    if (subject_kind == Subject::Bytes || utf8::is_valid(subject)) return self;
    return Regex(pattern, flags, Subject::Bytes).compiled_;
  }

  void expect_work(size_t bytes) const {
    const bool was_cold = work < kBytesBeforeJit;
    work += bytes + kCostOfCall;
    if (was_cold && work >= kBytesBeforeJit) pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
  }

  bool run(std::string_view subject, size_t from, uint32_t options, Match& match) const {
    const auto attempt = [&](uint32_t extra) {
      return pcre2_match(code.get(), bytes_of(subject), subject.size(), from, options | extra | PCRE2_NO_UTF_CHECK,
                         scratch.get(), nullptr);
    };
    int status = attempt(0);
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = attempt(PCRE2_NO_JIT);
    if (status == PCRE2_ERROR_NOMATCH) return false;
    if (status < 0) fail(Fault::Value, "{} in regular expression '{}'", error_text(status), pattern);
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(scratch.get());
    match.begin = bounds[0];
    match.end = bounds[1];
    match.groups.assign(group_count(), std::nullopt);
    for (size_t group = 0; group < static_cast<size_t>(status); ++group, bounds += 2) {
      if (bounds[0] != PCRE2_UNSET) match.groups[group] = subject.substr(bounds[0], bounds[1] - bounds[0]);
    }
    return true;
  }

  std::string pattern;
  unsigned flags;
  Subject subject_kind;
  Code code;
  MatchData scratch;
  mutable size_t work = 0;
};

Regex::Regex(std::string_view pattern, unsigned flags, Subject subject) {
  thread_local std::unordered_map<std::string, std::shared_ptr<const Compiled>> cache;
  std::string key = std::to_string(flags).append(subject == Subject::Text ? "t" : "b").append(pattern);
  if (const auto found = cache.find(key); found != cache.end()) {
    compiled_ = found->second;
    return;
  }
  compiled_ = std::make_shared<const Compiled>(pattern, flags, subject);
  if (cache.size() >= kMostCached) cache.clear();
  cache.emplace(std::move(key), compiled_);
}

std::optional<Regex::Match> Regex::find(std::string_view subject, size_t from, uint32_t options) const {
  if (from > subject.size()) return std::nullopt;
  const auto compiled = compiled_->for_subject(subject, compiled_);
  if (compiled->subject_kind == Subject::Text) {
    while (from < subject.size() && (subject[from] & 0xC0) == 0x80) ++from;  // To the start of a character.
  }
  if (options == 0) compiled->expect_work(subject.size() - from);  // Anchoring at match time rules out the JIT.
  Match match;
  return compiled->run(subject, from, options, match) ? std::optional(std::move(match)) : std::nullopt;
}

std::optional<Regex::Match> Regex::search(std::string_view subject, size_t from) const {
  return find(subject, from, 0);
}

std::optional<Regex::Match> Regex::match(std::string_view subject) const { return find(subject, 0, PCRE2_ANCHORED); }

std::optional<Regex::Match> Regex::full_match(std::string_view subject) const {
  return find(subject, 0, PCRE2_ANCHORED | PCRE2_ENDANCHORED);
}

void Regex::for_each(std::string_view subject, const std::function<bool(const Match&)>& visit) const {
  const auto compiled = compiled_->for_subject(subject, compiled_);
  compiled->expect_work(subject.size());
  Match match;
  uint32_t options = 0;
  while (compiled->run(subject, match.end, options, match) && visit(match)) {
    options = match.begin == match.end ? PCRE2_NOTEMPTY_ATSTART : 0;
  }
}

Regex::Substitution Regex::substitute(std::string_view subject, std::string_view replacement, size_t limit) const {
  const auto group_named = [&](const std::string& name) {
    return pcre2_substring_number_from_name(compiled_->code.get(), bytes_of(name));
  };
  const auto pieces = regex_dialect::parse_replacement(replacement, compiled_->group_count(), group_named);
  Substitution result;
  size_t copied = 0;
  for_each(subject, [&](const Match& match) {
    result.text += subject.substr(copied, match.begin - copied);
    for (const auto& [text, group] : pieces) {
      result.text += text;
      if (group) result.text += match.group(*group);
    }
    copied = match.end;
    return ++result.count != limit;
  });
  result.text += subject.substr(copied);
  return result;
}

std::string Regex::escape(std::string_view text) {
  constexpr std::string_view kSpecial = "()[]{}?*+-|^$\\.&~# \t\n\r\v\f";
  std::string escaped;
  for (const char c : text) {
    if (kSpecial.contains(c)) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace brine
