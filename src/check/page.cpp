// A report as one HTML page, which loads nothing and runs no script.
#include "check/report.h"
#include "value/text.h"

namespace brine::check {
namespace {

constexpr size_t kMostNamed = 4;
constexpr size_t kMostUnfolded = 20;

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>brine-check</title>
<style>
:root { color-scheme: light dark; --rule: #8884; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; margin-bottom: 0; }
h2 { font-size: 1.15rem; margin-top: 2rem; }
section { border: 1px solid var(--rule); border-radius: 6px; margin: 1rem 0; }
section > * { margin: 0; padding: .4rem .8rem; overflow-wrap: anywhere; }
section > * + * { border-top: 1px solid var(--rule); }
summary { cursor: pointer; }
.minions { background: #8881; }
pre { font: 13px/1.45 ui-monospace, monospace; margin: .3rem 0; white-space: pre-wrap; }
pre > * { display: block; text-decoration: none; padding: 0 .3rem; }
ins, .added { background: #2a42; }
del, .removed, .error { background: #e332; }
.changed, .warning { background: #ea03; }
.hunk { opacity: .6; }
b { border-radius: 4px; padding: .1rem .4rem; font-size: .85em; }
</style>
<h1>brine-check</h1>
)";

std::string escaped(const Value& text) { return str(text::escape_html(text)); }

std::string minions_line(const Value& minions) {
  const size_t count = minions.as_list().size();
  if (count <= kMostNamed) return fmt::format("<p class=minions>{}</p>\n", escaped(name_some(minions, count)));
  return fmt::format("<details class=minions><summary>{}</summary>{}</details>\n",
                     escaped(name_some(minions, kMostNamed)), escaped(name_some(minions, count)));
}

std::string diff_block(std::string_view diff) {
  std::string html = "<pre>";
  for (const std::string_view line : split_lines(diff)) {
    const std::string_view tag = line.starts_with('+') ? "ins" : line.starts_with('-') ? "del" : "span";
    html += fmt::format("<{0}{1}>{2}</{0}>", tag, line.starts_with('@') ? " class=hunk" : "", escaped(line));
  }
  return html + "</pre>";
}

}  // namespace

std::string as_html(const Report& report) {
  std::string html = fmt::format("{}<p>{}</p>\n", kHead, escaped(report.summary()));
  if (!report.findings.empty()) html += "<h2>Findings</h2>\n";
  for (const Value& each : report.findings) {
    const Dict& finding = each.as_dict();
    html += fmt::format("<section>{0}<div><b class={1}>{1}</b> {2}<pre>{3}</pre></div></section>\n",
                        minions_line(finding.at("minions")), finding.at("severity"), finding.at("rule"),
                        escaped(finding.at("message")));
  }
  if (!report.changes.empty()) html += "<h2>Changes</h2>\n";
  for (const Value& change : report.changes) {
    html += "<section>" + minions_line(change.as_dict().at("minions"));
    const List& differences = change.as_dict().at("differences").as_list();
    for (const Value& each : differences) {
      const Dict& difference = each.as_dict();
      html += fmt::format("<details{0}><summary><b class={1}>{1}</b> {2} <code>{3}</code></summary>{4}</details>\n",
                          differences.size() <= kMostUnfolded ? " open" : "", difference.at("change"),
                          difference.at("kind"), escaped(difference.at("name")),
                          diff_block(difference.at("diff").as_str()));
    }
    html += "</section>\n";
  }
  return html + "</html>";
}

}  // namespace brine::check
