#include "engine/dry_run.h"

#include <algorithm>

#include "base/regex.h"

namespace brine {
namespace {

// By its wording, as that is all that a Python state or another program gives. The tree and the pillar are not the
// machine's to provide.
bool is_about_something_missing(std::string_view complaint) {
  return Regex("(?i)not (be )?found|not exist|not present|not available|not installed|No such|unable to open")
             .search(complaint) &&
         !Regex("salt://|saltenv|Pillar|Grain|Pattern|Requisite|requisite|Jinja|Brine").search(complaint);
}

// Whether all that it would do is in the forecast, or touches nothing that another state could need.
bool is_foreseeable(const Dict& low) {
  const std::string function = fmt::format("{}.{}", low.get("state"), low.get("fun"));
  return Regex(
             R"((test|service|sysctl|cron|host|group)\..*|file\.(?!patch|copy|rename|decode|hardlink|mknod|cached).*|.*\.(absent|removed|purged))")
      .full_match(function)
      .has_value();
}

}  // namespace

std::optional<std::string> DryRun::provider_of(const std::string& complaint) const {
  for (const auto& [name, id] : names_) {
    if (Regex(fmt::format(R"((?<![\w/.-]){}(?![\w/-]))", Regex::escape(str(name)))).search(complaint)) return str(id);
  }
  return last_opaque_;
}

void DryRun::review(const Dict& low, Outcome& outcome, bool is_for_real) {
  is_for_real && !outcome.result ? forecast_.commit() : forecast_.discard();
  const std::string comment = str(outcome.comment);
  const bool is_in_doubt = outcome.result == false && low.get("state") != "test" && is_about_something_missing(comment);
  if (const std::optional<std::string> provider = is_in_doubt ? provider_of(comment) : std::nullopt) {
    outcome = would("A dry run cannot tell, as earlier states such as '{}' may provide what it lacks now: {}",
                    *provider, trim(comment));
  }
  if (!is_for_real || outcome.result) return;
  const Value module = low.get("state"), id = low.get("__id__");
  if ((module == "user" || module == "group") && low.get("fun") == "present") names_.set(str(low.get("name")), id);
  if (!is_foreseeable(low)) last_opaque_ = str(id);
}

}  // namespace brine
