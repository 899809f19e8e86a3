#include "output/output.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "codec/json.h"
#include "codec/yaml.h"
#include "output/outputters.h"
#include "value/order.h"
#include "value/pprint.h"

namespace brine::output {
namespace {

std::string nested(const Request& request) {
  std::string out;
  append_nested(out, request.data, Palette(request.options), request.options.get("nested_indent", 0).as_int(),
                request.retcode != 0);
  return out;
}

std::string as_json(const Request& request) {
  const Value indent = request.options.get("output_indent", 4);
  json::DumpOptions options{.sort_keys = indent == "pretty"};
  if (indent == "pretty" || (indent.is_int() && indent.as_int() >= 0))
    options.set({{"indent", indent.is_int() ? indent : 4}});
  return json::dump(request.data, options);
}

// A copy, so that data which occurs twice is written out twice, and with every mapping in the order of its keys.
Value unordered(const Value& value) {
  if (value.is_dict()) value.as_dict().set_ordered(false);
  if (value.is_dict()) std::ranges::for_each(value.as_dict(), unordered, &Dict::Entry::value);
  if (value.is_sequence()) std::ranges::for_each(value.as_list(), unordered);
  return value;
}

std::string as_yaml(const Request& request) {
  const auto indent = static_cast<int>(request.options.get("output_indent", 2).as_int());
  return yaml::dump(unordered(deep_copy(request.data)),
                    {.flow = indent < 0 ? yaml::Flow::Always : yaml::Flow::Never, .indent = indent});
}

std::string pretty(const Request& request) {
  const auto indent = static_cast<int>(request.options.get("output_indent", 1).as_int());
  return pretty_print(request.data, indent < 0 ? 1 : indent);
}

std::string text(const Request& request) {
  if (!request.data.is_dict()) return str(request.data);
  std::string out;
  for (const auto& [minion, value] : request.data.as_dict()) {
    const std::string all = str(value);
    for (const std::string_view line : split_lines(all)) out += fmt::format("{}: {}\n", minion, line);
  }
  return out;
}

std::string values_only(const Request& request) {
  if (!request.data.is_dict()) return join(to_strings(request.data), "\n");
  Strings lines;
  for (const auto& [minion, value] : request.data.as_dict()) {
    std::ranges::copy(value.is_list() ? to_strings(value) : Strings{str(value)}, std::back_inserter(lines));
  }
  return join(lines, "\n");
}

std::string keys(const Request& request) {
  struct Group {
    std::string_view name, heading, color;
  };
  constexpr Group kGroups[] = {{"local", "Local", "MAGENTA"},
                               {"minions", "Accepted", "GREEN"},
                               {"minions_denied", "Denied", "MAGENTA"},
                               {"minions_pre", "Unaccepted", "RED"},
                               {"minions_rejected", "Rejected", "BLUE"}};
  const Palette palette(request.options);
  std::string out;
  for (const Group& group : kGroups) {
    const Value* members = request.data.as_dict().find(group.name);
    if (!members) continue;
    if (!members->is_dict() && !members->is_list()) return nested(request);
    out += palette.paint(fmt::format("LIGHT_{}", group.color), fmt::format("{} Keys:", group.heading)) + '\n';
    for (const Value& name : sorted(iterate(*members))) {
      const std::string line =
          members->is_dict() ? fmt::format("{}:  {}", name, members->as_dict().at(name)) : str(name);
      out += palette.paint(group.color, palette.defused(line)) + '\n';
    }
  }
  return out;
}

using Outputter = std::string (*)(const Request&);

constexpr std::pair<std::string_view, Outputter> kOutputters[] = {
    {"nested", nested},
    {"highstate", highstate},
    {"json", as_json},
    {"yaml", as_yaml},
    {"pprint", pretty},
    {"raw", [](const Request& request) { return repr(request.data); }},
    {"txt", text},
    {"text", text},
    {"table", table},
    {"key", keys},
    {"newline_values_only", values_only},
    {"quiet", [](const Request&) { return std::string(); }},
    {"grains", nested}};

}  // namespace

bool is_built_in(std::string_view outputter) {
  return std::ranges::count(kOutputters, outputter, &std::pair<std::string_view, Outputter>::first) > 0;
}

std::string format(std::string_view outputter, const Request& request) {
  const auto* found = std::ranges::find(kOutputters, outputter, &std::pair<std::string_view, Outputter>::first);
  std::string out;
  try {
    if (found == std::end(kOutputters)) fail(Fault::Value, "Invalid outputter {} specified", outputter);
    out = found->second(request);
  } catch (const Error& error) {
    // The job has run, so its result must reach the user in some form.
    log::error("{}, fall back to nested", error.message());
    out = nested(request);
  }
  out.resize(trim_right(out).size());
  return out;
}

}  // namespace brine::output
