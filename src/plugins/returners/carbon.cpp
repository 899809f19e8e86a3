// Sends each number in a return to Graphite's carbon, under its path of keys.
#include <algorithm>
#include <ctime>

#include "host/socket.h"
#include "plugins/returners/settings.h"

namespace brine {
namespace {

constexpr int kTimeoutSeconds = 30;

struct Metric {
  std::string path;
  Value number;
};

void collect(std::vector<Metric>& metrics, std::string path, const Value& value, bool skips_text) {
  // A space or a line break would start another field or another metric.
  std::ranges::replace_if(path, [](unsigned char c) { return c <= ' '; }, '_');
  if (value.is_dict()) {
    for (const auto& [key, inner] : value.as_dict())
      collect(metrics, fmt::format("{}.{}", path, key), inner, skips_text);
  } else if (value.is_sequence()) {
    for (const Value& item : value.as_list()) collect(metrics, fmt::format("{}.{}", path, item), item, skips_text);
  } else if (const std::optional<double> number =
                 value.is_number() ? value.as_float() : parse_float(trim(str(value)))) {
    metrics.push_back({std::move(path), *number});
  } else if (!skips_text) {
    fail(Fault::Value, "{} is not a number: {}. Set carbon.skip_on_error to leave such values out", path, repr(value));
  }
}

std::string as_lines(const std::vector<Metric>& metrics, std::time_t now) {
  std::string text;
  for (const Metric& metric : metrics) text += fmt::format("{} {} {}\n", metric.path, metric.number, now);
  return text;
}

// Each message is its length, then a pickle in protocol 0 of [(path, (time, number))].
std::string as_pickles(const std::vector<Metric>& metrics, std::time_t now) {
  std::string messages;
  for (const Metric& metric : metrics) {
    const std::string pickle =
        fmt::format("((V{}\n(I{}\nF{}\nttl.", replace_all(metric.path, "\\", "\\u005c"), now, metric.number);
    for (const int shift : {24, 16, 8, 0}) messages += static_cast<char>(pickle.size() >> shift);
    messages += pickle;
  }
  return messages;
}

Value to_carbon(Context& context, const Args& args) {
  const ReturnerSettings settings(context, "carbon");
  const Dict& job = args["ret"].as_dict();
  std::string base = str(job.at("fun"));
  if (!base.starts_with("virt.")) base += '.' + replace_all(str(job.at("id")), ".", "_");
  std::vector<Metric> metrics;
  collect(metrics, base, job.at("return"), settings.get("skip_on_error").truthy());
  const auto encode = ascii_lower(settings.text("mode", "text")) == "pickle" ? as_pickles : as_lines;
  host::send_over_tcp(settings.required("host"), settings.required("port"), encode(metrics, std::time(nullptr)),
                      kTimeoutSeconds);
  return {};
}

constexpr FunctionDef kReturners[] = {
    {"carbon.returner", "Send the numbers in the return as metrics.", {kReturn}, to_carbon}};

}  // namespace

void add_carbon_returner(Registry& registry) { registry.add(kReturners, Plugin::Returner); }

}  // namespace brine
