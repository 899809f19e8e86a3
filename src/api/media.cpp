#include "api/media.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "codec/yaml.h"
#include "host/files.h"
#include "host/path.h"
#include "value/order.h"

namespace brine::api {
namespace {

constexpr std::string_view kJson = "application/json", kYaml = "application/x-yaml";

std::string form_decode(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto is_hex = [&](size_t at) { return at < text.size() && std::isxdigit(text[at] & 0xFF); };
    if (text[i] == '%' && is_hex(i + 1) && is_hex(i + 2)) {
      decoded += static_cast<char>(parse_int(text.substr(i + 1, 2), 16).value());
      i += 2;
    } else {
      decoded += text[i] == '+' ? ' ' : text[i];
    }
  }
  return utf8::replace_invalid(decoded);
}

// A field that is repeated gives a list. `arg` always does, and it and `kwarg` are read as on a command line.
Dict form_in(std::string_view body) {
  Dict form;
  for (const std::string_view field : split(body, "&")) {
    const std::string name = form_decode(partition(field, "=").before), text = form_decode(partition(field, "=").after);
    if (text.empty()) continue;
    form.ensure(name, List()).as_list().push_back(name == "arg" || name == "kwarg" ? yaml::load_argument(text) : text);
  }
  for (auto& [name, values] : form) {
    if (name != "arg" && values.as_list().size() == 1) values = values.as_list().front();
  }
  return form;
}

// YAML's aliases can make a short text stand for more data than there is memory to spell out.
bool fits_within(const Value& data, int64_t& bytes) {
  bytes -= 1 + (data.is_str() || data.is_bytes() ? std::ssize(data.as_str()) : 0);
  const auto fits = [&](const Value& part) { return fits_within(part, bytes); };
  if (bytes < 0) return false;
  if (data.is_sequence()) return std::ranges::all_of(data.as_list(), fits);
  return !data.is_dict() || std::ranges::all_of(data.as_dict(), [&](const Dict::Entry& entry) {
    return fits(entry.key) && fits(entry.value);
  });
}

std::string media_type(std::string_view header) { return ascii_lower(trim(partition(header, ";").before)); }

Value document_in(const Request& request, const std::string& type) {
  const bool is_yaml = type == kYaml || type == "text/yaml";
  try {
    return is_yaml ? yaml::load(request.body) : json::load(request.body);
  } catch (const Error&) {
    if (type == "text/plain") return request.body;
    throw Failure(400, fmt::format("Invalid {} document", is_yaml ? "YAML" : "JSON"));
  }
}

}  // namespace

Value data_in(const Request& request) {
  constexpr std::string_view kForm = "application/x-www-form-urlencoded";
  constexpr std::string_view kTypes[] = {kForm, kJson, kYaml, "text/yaml", "text/plain"};
  constexpr int64_t kMostGrowth = 16;
  if (request.body.empty()) return {};
  const std::string type = media_type(request.header("Content-Type"));
  if (!std::ranges::count(kTypes, type)) throw Failure(406, "Content type not supported");
  if (!utf8::is_valid(request.body)) throw Failure(400, "The body is not UTF-8 text");
  Value data = type == kForm ? form_in(request.body) : document_in(request, type);
  if (int64_t bytes = kMostGrowth * std::ssize(request.body); !fits_within(data, bytes))
    throw Failure(413, "The document's aliases make it too large");
  return data;
}

std::optional<std::string_view> accepted_type(const Request& request) {
  const std::string header = request.header("Accept");
  std::optional<std::string_view> best;
  double best_quality = 0;
  for (const std::string_view range : split(header.empty() ? kJson : header, ",")) {
    const std::string type = media_type(range);
    const bool is_any = type == "*/*" || type == "application/*";
    const double quality = parse_float(trim(partition(range, "q=").after)).value_or(1) * (is_any ? 0.999 : 1);
    if ((!is_any && type != kJson && type != kYaml) || quality <= best_quality) continue;
    best = type == kYaml ? kYaml : kJson;
    best_quality = quality;
  }
  return best;
}

Response respond_with(const Request& request, const Value& data, int status) {
  const std::string_view type = accepted_type(request).value_or(kJson);
  return {status,
          {{"Content-Type", type}, {"Cache-Control", "no-store"}},
          type == kYaml ? yaml::dump(data) : json::dump(data, {.ensure_ascii = true})};
}

Response respond_with_file(const std::string& path) {
  if (!host::is_file(path)) throw Failure(404, "There is no such file");
  const Dict types{
      {".css", "text/css"},     {".gif", "image/gif"},         {".htm", "text/html"},   {".html", "text/html"},
      {".ico", "image/x-icon"}, {".jpeg", "image/jpeg"},       {".jpg", "image/jpeg"},  {".js", "text/javascript"},
      {".json", kJson},         {".mjs", "text/javascript"},   {".png", "image/png"},   {".svg", "image/svg+xml"},
      {".txt", "text/plain"},   {".wasm", "application/wasm"}, {".webp", "image/webp"}, {".woff2", "font/woff2"}};
  const std::string type = str(types.get(ascii_lower(path::extension(path)), "application/octet-stream"));
  return {200, {{"Content-Type", type.starts_with("text/") ? type + ";charset=utf-8" : type}}, host::read_file(path)};
}

std::string tar_of(const Dict& files) {
  constexpr size_t kBlock = 512, kChecksumAt = 148;
  std::string archive;
  const auto pad = [](std::string& bytes, size_t unit) { bytes.resize((bytes.size() + unit - 1) / unit * unit); };
  for (const auto& [name, text] : files) {
    std::string header = str(name);
    pad(header, 100);
    // The mode, owner, group, size and time, room for the checksum, and the kind of file.
    header += fmt::format("{0:07o} {1:07o} {1:07o} {2:011o} {3:011o} {4:8}0", 0600, 0, text.as_str().size(),
                          time(nullptr), "");
    const int sum = std::accumulate(header.begin(), header.end(), 0);
    header.replace(kChecksumAt, 7, fmt::format("{:06o}{}", sum, '\0'));
    pad(header, kBlock);
    pad(archive.append(header).append(text.as_str()), kBlock);
  }
  return archive.append(2 * kBlock, '\0');
}

}  // namespace brine::api
