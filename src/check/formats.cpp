// A report as text, JSON and SARIF.
#include "base/version.h"
#include "check/findings.h"
#include "check/report.h"
#include "codec/json.h"
#include "host/path.h"
#include "host/url.h"

namespace brine::check {
namespace {

constexpr size_t kMostNamed = 5;

std::string indented(std::string_view text, std::string_view margin) {
  std::string all;
  for (const std::string_view line : split_lines(text)) all.append(margin).append(line).append("\n");
  return all;
}

// Code hosts want paths from the top of the checkout, which is where a CI runs.
std::string uri_of(const std::string& file) {
  const std::string here = path::absolute(".");
  const bool is_below = path::is_within(file, here) && here != "/";
  return is_below ? percent_encode(file.substr(here.size() + 1), "/") : "file://" + percent_encode(file, "/");
}

Dict sarif_result(const Dict& finding) {
  const std::string text =
      fmt::format("{}\nFor {}.", finding.at("message"), name_some(finding.at("minions"), kMostNamed));
  Dict result{{"ruleId", finding.at("rule")},
              {"level", finding.at("severity")},
              {"message", Dict{{"text", text}}},
              {"properties", Dict{{"minions", finding.at("minions")}}}};
  if (!path::is_absolute(str(finding.get("file", "")))) return result;
  const Dict place{{"artifactLocation", Dict{{"uri", uri_of(str(finding.at("file")))}}},
                   {"region", Dict{{"startLine", finding.at("line")}, {"startColumn", finding.at("column")}}}};
  result.set("locations", List{Dict{{"physicalLocation", place}}});
  return result;
}

}  // namespace

std::string as_text(const Report& report) {
  std::string text;
  for (const Value& each : report.findings) {
    const Dict& finding = each.as_dict();
    text += fmt::format("{}[{}]: {}\n", finding.at("severity"), finding.at("rule"), finding.at("message"));
    if (finding.at("minions").truthy()) text += fmt::format("  for {}\n", name_some(finding.at("minions"), kMostNamed));
    text += '\n';
  }
  for (const Value& change : report.changes) {
    text += fmt::format("Changes for {}:\n", name_some(change.as_dict().at("minions"), kMostNamed));
    for (const Value& each : change.as_dict().at("differences").as_list()) {
      const Dict& difference = each.as_dict();
      text += fmt::format("  {} {} {}\n{}", difference.at("change"), difference.at("kind"), difference.at("name"),
                          indented(difference.at("diff").as_str(), "    "));
    }
    text += '\n';
  }
  return text + report.summary();
}

std::string as_json(const Report& report) {
  Dict all{{"minions", report.minion_count}, {"states", report.state_count}, {"findings", report.findings}};
  if (report.revision)
    all.update(
        {{"against", *report.revision}, {"affected", Value::list_of(report.affected)}, {"changes", report.changes}});
  return json::dump(all, {.indent = "  "});
}

std::string as_sarif(const Report& report) {
  List rules, results;
  for (const Rule& rule : kRules)
    rules.emplace_back(Dict{{"id", rule.id}, {"shortDescription", Dict{{"text", rule.meaning}}}});
  for (const Value& finding : report.findings) results.emplace_back(sarif_result(finding.as_dict()));
  const Dict driver{{"name", "brine-check"}, {"version", brine_version()}, {"rules", std::move(rules)}};
  const Dict run{
      {"tool", Dict{{"driver", driver}}}, {"columnKind", "unicodeCodePoints"}, {"results", std::move(results)}};
  return json::dump(
      Dict{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"}, {"version", "2.1.0"}, {"runs", List{run}}},
      {.indent = "  "});
}

}  // namespace brine::check
