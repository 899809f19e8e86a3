#include "check/findings.h"

#include "base/error.h"
#include "base/regex.h"
#include "base/secrets.h"

namespace brine::check {
namespace {

// Faults reach here as the text that a run would show, with their places as describe() writes them.
std::optional<Location> place_in(std::string_view text) {
  const auto match = Regex(R"(\n  at (.+):(\d+):(\d+)\n)").search(text);
  if (!match) return std::nullopt;
  const auto number = [&](int group) { return static_cast<size_t>(parse_int(match->group(group)).value_or(1)); };
  return Location{std::string(match->group(1)), number(2), number(3)};
}

}  // namespace

bool tells_of_a_lack(std::string_view message) { return contains(message, "Brine does not"); }

// Each logged error is also among the problems or the outcomes, unless the site's own code has only remarked on it.
Findings::Findings()
    : diversion_([this](log::Level level, std::string_view message) {
        if (level == log::Level::Warning) add(Severity::Warning, std::string(message));
        return level >= log::Level::Warning;
      }) {}

void Findings::begin(const Rule& rule, std::function<Trace()> locate) {
  rule_ = &rule;
  locate_ = std::move(locate);
}

const std::string* Findings::doubt_of(std::string_view text) const {
  for (const auto& [path, guess] : doubts_) {
    if (path.empty() || contains(text, path + ':')) return &guess;
  }
  return nullptr;
}

void Findings::add(const Rule& rule, Severity severity, std::string text) {
  const std::string own_place = locate_ ? describe(locate_()) : "";
  if (!own_place.empty() && !place_in(text)) text = fmt::format("{}\n{}", trim_right(text), own_place);
  const bool is_lacking = tells_of_a_lack(text);
  const bool is_certain = is_lacking || !rule.depends_on_data || contains(text, "Jinja syntax error");
  if (const std::string* guess = severity == Severity::Error && !is_certain ? doubt_of(text + own_place) : nullptr) {
    severity = Severity::Warning;
    text += fmt::format("\nThis may come from the guess at {}.", *guess);
  }
  text = for_output(text);
  if (!seen_.insert(text).second) return;
  Dict finding{{"rule", is_lacking ? kUnsupported.id : rule.id},
               {"severity", severity == Severity::Error ? "error" : "warning"},
               {"message", text}};
  if (const std::optional<Location> place = place_in(text))
    finding.update({{"file", place->path}, {"line", place->line}, {"column", place->column}});
  all_.emplace_back(std::move(finding));
}

bool Findings::take(Problems& problems) {
  const Problems taken = std::exchange(problems, {});
  for (const Value& problem : taken.all()) add(Severity::Error, str(problem));
  return !taken.empty();
}

}  // namespace brine::check
