// A report on a state run that changed something or failed, in a file or by mail.
#include <algorithm>

#include "base/digest.h"
#include "base/time.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "codec/yaml.h"
#include "host/files.h"
#include "host/http.h"
#include "modules/arguments.h"
#include "plugins/returners/settings.h"
#include "value/order.h"
#include "value/text.h"

namespace brine {
namespace {

// The report is a list of rows. A row maps one name to a value or to further rows, and may have a style.
constexpr std::string_view kStyle = "__style__";

Value row(const Value& name, const Value& value, std::string_view style = {}) {
  return style.empty() ? Dict{{name, value}} : Dict{{name, value}, {kStyle, style}};
}

Value rows_of(const Value& data) {
  if (!data.is_dict()) return data;
  List rows;
  for (const auto& [name, value] : sorted_by_key(data.as_dict())) rows.push_back(row(name, rows_of(value)));
  return rows;
}

struct Summary {
  int64_t failed = 0, changed = 0;
  double duration = 0;
  List states;

  void add(const std::string& tag, const Dict& state) {
    const Views parts = split(tag, "_|-");
    const bool has_failed = state.get("result").is_false();
    const bool has_changed = state.get("changes").truthy();
    failed += has_failed;
    changed += has_changed && !has_failed;
    duration += state.get("duration", 0).as_float();
    List details{row("function", fmt::format("{}.{}", parts.front(), parts.back())), row("name", state.get("name")),
                 row("result", state.get("result")), row("duration", state.get("duration", 0.0)),
                 row("comment", str(state.get("comment", "")))};
    if (has_changed) details.push_back(row("changes", rows_of(state.get("changes"))));
    if (state.contains("start_time")) details.push_back(row("started", state.at("start_time")));
    states.push_back(row(parts.at(std::min<size_t>(1, parts.size() - 1)), std::move(details),
                         has_failed    ? "failed"
                         : has_changed ? "changed"
                                       : "unchanged"));
  }
};

// A run that did not compile returns its errors, and counts as failed.
Summary summarize(const Value& returned) {
  Summary summary;
  if (!returned.is_dict()) {
    for (const std::string& error : to_strings(returned))
      summary.add("state_|-error_|-compile", {{"result", false}, {"comment", error}});
    return summary;
  }
  std::vector<Dict::Entry> states(returned.as_dict().begin(), returned.as_dict().end());
  std::ranges::stable_sort(
      states, {}, [](const Dict::Entry& state) { return state.value.as_dict().get("__run_num__", 0).as_int(); });
  for (const auto& [tag, state] : states) summary.add(str(tag), state.as_dict());
  return summary;
}

std::string as_table(const List& rows) {
  const Dict colors{{"failed", "red"}, {"changed", "green"}, {"unchanged", "blue"}};
  std::string html = "<table style=\"border-collapse: collapse; font: 9pt sans-serif\">\n";
  for (const Value& each : rows) {
    const Dict cells = each.is_dict() && each.truthy() ? each.as_dict() : Dict{{"", each}};
    const auto& [name, value] = *cells.begin();
    html += fmt::format(
        "<tr style=\"vertical-align: top; color: {}\"><th align=\"left\">{}</th><td style=\"white-space: "
        "pre-wrap\">{}</td></tr>\n",
        colors.get(str(cells.get(kStyle)), "inherit"), text::escape_html(name),
        value.is_list() ? as_table(value.as_list()) : str(text::escape_html(value)));
  }
  return html + "</table>";
}

// "{id}" stands for that grain.
std::string with_grains(const Context& context, std::string_view text) {
  std::string filled;
  for (Partition open = partition(text, "{");; open = partition(text, "{")) {
    filled += open.before;
    if (!open.found) return filled;
    const Partition close = partition(open.after, "}");
    filled += str(context.grains.as_dict().get(close.before, ""));
    text = close.after;
  }
}

void mail(Context& context, const ReturnerSettings& settings, const std::string& subject, std::string_view type,
          const std::string& text) {
  http::Request request(fmt::format("smtp://{}:{}", settings.required("smtp_server"), settings.get("smtp_port", 25)),
                        context.opts.as_dict());
  request.mail = {settings.required("smtp_sender"), comma_list(settings.required("smtp_recipients")),
                  settings.get("smtp_tls").truthy()};
  request.proxy.reset();
  if (settings.get("smtp_username").truthy()) {
    request.username = settings.required("smtp_username");
    request.password = settings.required("smtp_password");
  }
  const bool is_plain = utf8::is_ascii(subject) && split_lines(subject).size() == 1 && trim(subject) == subject;
  request.body = fmt::format(
      "From: {}\r\nTo: {}\r\nSubject: {}\r\nDate: {}\r\nMIME-Version: 1.0\r\nContent-Type: text/{}; charset=utf-8\r\n"
      "Content-Transfer-Encoding: base64\r\n\r\n",
      request.mail->sender, join(request.mail->recipients, ", "),
      is_plain ? subject : "=?utf-8?b?" + base64_encode(subject) + "?=",
      format_time(Clock::now(), "%d %b %Y %H:%M:%S %z"), type);
  constexpr size_t kBytesPerLine = 57;
  for (size_t at = 0; at < text.size(); at += kBytesPerLine)
    *request.body += base64_encode(text.substr(at, kBytesPerLine)) + "\r\n";
  if (const http::Response response = http::send(request); !response.error.empty())
    fail(Fault::Command, "{}", response.error);
}

Value report(Context& context, const Args& args) {
  const ReturnerSettings settings(context, "highstate");
  const Dict& job = args["ret"].as_dict();
  const Summary summary = summarize(job.at("return"));
  if (!settings.get("report_everything").truthy() &&
      !(summary.changed > 0 && settings.get("report_changes", true).truthy()) &&
      !(summary.failed > 0 && settings.get("report_failures", true).truthy())) {
    return {};
  }
  const auto total = std::ssize(summary.states);
  List rows{row("stats", List{row("total", total), row("failed", summary.failed, "failed"),
                              row("unchanged", total - summary.failed - summary.changed, "unchanged"),
                              row("changed", summary.changed, "changed"), row("duration", summary.duration)}),
            row("job",
                List{row("function", job.get("fun")), row("arguments", job.get("fun_args")), row("jid", job.get("jid")),
                     row("success", job.get("success")), row("retcode", job.get("retcode"))}),
            row("states", summary.states)};
  const std::string outcome = summary.failed > 0 ? "failure" : "success";
  if (const Value function = settings.get(outcome + "_function"); function.truthy()) {
    rows.insert(rows.begin(), row("extra", List{row(function, rows_of(context.call(str(function))))}));
  }

  const std::string format = settings.text("report_format", "yaml");
  const std::string text = format == "json"   ? json::dump(rows)
                           : format == "yaml" ? yaml::dump(rows)
                                              : "<html><body>\n" + as_table(rows) + "\n</body></html>\n";
  if (settings.get("report_delivery", "file") == "file") {
    host::write_file(with_grains(context, settings.required("file_output")), text, {.mode = 0640});
  } else {
    mail(context, settings,
         with_grains(context, settings.text("smtp_" + outcome + "_subject", "Installation " + outcome)), format, text);
  }
  return {};
}

constexpr FunctionDef kReturners[] = {{"highstate.returner", "Report on a state run.", {kReturn}, report}};

}  // namespace

void add_highstate_returner(Registry& registry) { registry.add(kReturners, Plugin::Returner); }

}  // namespace brine
