#include "modules/pip/requirement.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/regex.h"
#include "host/path.h"

namespace brine::pip {
namespace {

constexpr std::array<std::string_view, 3> kPhases = {"a", "b", "rc"};

int64_t number_in(std::string_view digits) { return parse_int(digits).value_or(0); }

bool is_location(std::string_view line) {
  return Regex(R"([\w+.-]+://|[./~]|[^@;\s]*(/|\.(whl|zip|tgz|tar(\.\w+)?)$))").match(line).has_value();
}

Requirement from_location(std::string_view line) {
  Requirement requirement{std::string(line)};
  const std::string file = path::basename(partition(line, "#").before);
  if (const auto egg = Regex(R"([#&]egg=([\w.-]+))").search(line)) {
    requirement.name = normalize(egg->group(1));
  } else if (const Views parts = split(file, "-"); file.ends_with(".whl") && parts.size() > 2) {
    requirement.name = normalize(parts[0]);
    requirement.clauses.emplace_back("==", replace_all(parts[1], "%2B", "+"));
  }
  return requirement;
}

}  // namespace

std::string normalize(std::string_view name) { return ascii_lower(Regex("[-_.]+").substitute(name, "-").text); }

std::optional<Version> Version::parse(std::string_view text) {
  const std::string lower = ascii_lower(trim(text));
  const auto match = Regex(R"(v?(?:(\d+)!)?(\d+(?:\.\d+)*))"
                           R"((?:[-_.]?(alpha|a|beta|b|preview|pre|rc|c)[-_.]?(\d*))?)"
                           R"((?:-(\d+)|[-_.]?(?:post|rev|r)[-_.]?(\d*))?(?:[-_.]?dev[-_.]?(\d*))?(?:\+([\w.-]+))?)")
                         .full_match(lower);
  if (!match) return std::nullopt;
  Version version;
  version.epoch_ = number_in(match->group(1));
  for (const std::string_view part : split(match->group(2), ".")) version.release_.push_back(number_in(part));
  if (const std::string_view phase = match->group(3); !phase.empty())
    version.pre_ = {phase[0] == 'a' ? 0 : phase[0] == 'b' ? 1 : 2, number_in(match->group(4))};
  if (match->groups[5] || match->groups[6]) version.post_ = number_in(match->group(5)) + number_in(match->group(6));
  if (match->groups[7]) version.dev_ = number_in(match->group(7));
  version.local_ = normalize(match->group(8));
  return version;
}

std::string_view Version::phase() const { return pre_ ? kPhases.at(pre_->first) : ""; }

std::strong_ordering Version::operator<=>(const Version& other) const {
  const size_t parts = std::max(release_.size(), other.release_.size());
  const auto key = [&](const Version& version) {
    std::vector<int64_t> numbers = version.release_;
    numbers.resize(parts);
    numbers.insert(numbers.begin(), version.epoch_);
    // 1.0.dev1 < 1.0a1 < 1.0 < 1.0.post1.dev1 < 1.0.post1
    const int64_t without_phase = version.dev_ && !version.post_ ? -1 : INT64_MAX;
    numbers.insert(numbers.end(), {version.pre_ ? static_cast<int64_t>(version.pre_->first) : without_phase,
                                   version.pre_ ? version.pre_->second : 0, version.post_.value_or(-1),
                                   version.dev_.value_or(INT64_MAX)});
    return numbers;
  };
  return key(*this) <=> key(other);
}

bool Version::starts_with(const Version& prefix, size_t parts) const {
  std::vector<int64_t> mine = release_, theirs = prefix.release_;
  mine.resize(parts);
  theirs.resize(parts);
  return epoch_ == prefix.epoch_ && mine == theirs;
}

bool Version::has_release_of(const Version& other) const {
  return starts_with(other, std::max(release_.size(), other.release_.size()));
}

bool Version::meets(std::string_view comparison, std::string_view operand) const {
  const std::optional<Version> other = parse(trim_right(operand, ".*"));
  if (!other) return false;
  if (comparison == "==" || comparison == "!=") {
    const bool is_equal = operand.ends_with('*')
                              ? starts_with(*other, other->release_.size())
                              : *this == *other && (other->local_.empty() || local_ == other->local_);
    return is_equal == (comparison == "==");
  }
  if (comparison == "~=") return *this >= *other && starts_with(*other, other->release_.size() - 1);
  if (comparison == "<")
    return *this < *other && !(is_prerelease() && !other->is_prerelease() && has_release_of(*other));
  if (comparison == ">") return *this > *other && !(post_ && !other->post_ && has_release_of(*other));
  return comparison == "<=" ? *this <= *other : *this >= *other;
}

Requirement Requirement::parse(std::string_view line) {
  line = trim(line);
  if (is_location(line)) return from_location(line);
  const auto parts =
      Regex(R"(([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*(?:@.+|\(?([^;()]*)\)?\s*(?:;.*)?))").full_match(line);
  if (!parts) fail(Fault::Value, "pip raised an exception while parsing '{}': Invalid requirement", line);
  Requirement requirement{std::string(line), normalize(parts->group(1))};
  for (const std::string_view clause : split(parts->group(2), ",")) {
    if (trim(clause).empty()) continue;
    if (const auto match = Regex(R"((===|[=!<>~]=|[<>])\s*([^\s=]+))").full_match(trim(clause))) {
      requirement.clauses.emplace_back(match->group(1), match->group(2));
    } else if (trim(clause).starts_with('=')) {
      fail(Fault::Value, "Invalid version specification in package {}. '=' is not supported, use '==' instead.", line);
    } else {
      fail(Fault::Value, "pip raised an exception while parsing '{}': '{}' is no condition on a version", line, clause);
    }
  }
  return requirement;
}

bool Requirement::accepts(std::string_view version) const {
  const std::optional<Version> parsed = Version::parse(version);
  return std::ranges::all_of(clauses, [&](const auto& clause) {
    const auto& [comparison, operand] = clause;
    if (parsed && comparison != "===") return parsed->meets(comparison, operand);
    return comparison.starts_with("==") && version == operand;
  });
}

bool Requirement::names_prerelease() const {
  return std::ranges::any_of(clauses, [](const auto& clause) {
    const std::optional<Version> version = Version::parse(clause.second);
    return version && version->is_prerelease();
  });
}

}  // namespace brine::pip
