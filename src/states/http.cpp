// The http states.
#include "modules/http.h"

#include <algorithm>

#include "base/regex.h"
#include "func/registry.h"
#include "modules/arguments.h"
#include "value/order.h"

namespace brine {
namespace {

struct Finding {
  bool holds;
  std::string comment;
};

Finding finding(bool holds, const std::string& subject) {
  return {holds, fmt::format("{} was {}found.", subject, holds ? "" : "not ")};
}

Finding check_text(const Args& args, const std::string& text) {
  const std::string wanted = args.text("match");
  if (args["match_type"] == "pcre")
    return finding(Regex(wanted).search(text).has_value(), fmt::format("Match pattern \"{}\"", wanted));
  if (args["match_type"] != "string") Args::reject("match_type", "'match_type' must be string or pcre");
  return finding(contains(text, wanted), fmt::format("Match text \"{}\"", wanted));
}

Finding check_status(const Args& args, const std::string& status) {
  const Value& wanted = args["status"];
  if (args["status_type"] == "list" || wanted.is_sequence()) {
    if (std::ranges::count(to_strings(wanted), status) > 0) return finding(true, "Status " + status);
    return {false, fmt::format("Statuses {} were not found.", wanted)};
  }
  if (args["status_type"] == "pcre")
    return finding(Regex(str(wanted)).search(status).has_value(), fmt::format("Status pattern \"{}\"", wanted));
  if (args["status_type"] != "string") Args::reject("status_type", "'status_type' must be string, list or pcre");
  return finding(str(wanted) == status, "Status " + str(wanted));
}

Outcome judge(const Args& args, const Dict& response) {
  std::vector<Finding> findings;
  // A response with a status of 400 or more has only a body.
  if (!args["match"].is_none())
    findings.push_back(check_text(args, str(response.get("text", response.get("body", "")))));
  if (!args["status"].is_none()) findings.push_back(check_status(args, str(response.get("status", ""))));
  Strings comments;
  for (const Finding& each : findings) comments.push_back(each.comment);
  const bool is_unexpected_error = response.contains("error") && args["status"].is_none();
  if (is_unexpected_error && findings[0].holds) comments.push_back(str(response.at("error")));
  return {.result = !is_unexpected_error && std::ranges::all_of(findings, &Finding::holds),
          .comment = join(comments, " "),
          .extra = {{"data", response}}};
}

Outcome ask(Context& context, const Args& args, bool is_test) {
  Dict keywords = given_keywords(args, kRequestParams);
  keywords.update({{"text", true}, {"status", true}, {"test", is_test}});
  return judge(args, context.call("http.query", {args["name"]}, keywords).as_dict());
}

// Any request may change something, so a dry run sends none, except to a `test_url`.
Plan plan_query(Context& context, const Args& args) {
  if (args["match"].is_none() && args["status"].is_none())
    return failed(" Either match text (match) or a status code (status) is required.");
  const auto preview = [&context, &args] {
    Outcome outcome = ask(context, args, true);
    outcome.result.reset();
    outcome.comment = fmt::format("{} (TEST MODE{})", outcome.comment,
                                  args.flag("test_url") ? ", TEST URL WAS: " + args.text("test_url") : "");
    return outcome;
  };
  return {Plan::Action(preview), [&context, &args] {
            Outcome outcome;
            keep_trying(args, [&] { return *(outcome = ask(context, args, false)).result; });
            return outcome;
          }};
}

constexpr Param kUrl{"name", "The URL."};
constexpr Param kMatch{"match=None", "What the body must hold."};
constexpr Param kMatchType{"match_type='string'", "string or pcre."};
constexpr Param kStatus{"status=None", "What the status must be."};
constexpr Param kStatusType{"status_type='string'", "string, list or pcre."};
constexpr std::string_view kWait = "Seconds for which to try again.";

constexpr StateDef kStates[] = {
    {"http.query",
     "A request gets the right response.",
     {kUrl, kMatch, kMatchType, kStatus, kStatusType, {"wait_for=None", kWait}},
     plan_query,
     nullptr,
     kRequestParams},
    {"http.wait_for_successful_query",
     "A request gets the right response before long.",
     {kUrl, {"wait_for=300", kWait}, kMatch, kMatchType, kStatus, kStatusType},
     plan_query,
     nullptr,
     kRequestParams},
};

}  // namespace

void add_http_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
