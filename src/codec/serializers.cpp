#include "codec/serializers.h"

#include "base/digest.h"
#include "base/shell.h"
#include "codec/ini.h"
#include "codec/json.h"
#include "codec/msgpack.h"
#include "codec/options.h"
#include "codec/toml.h"
#include "codec/yaml.h"
#include "value/order.h"
#include "value/pprint.h"

namespace brine {
namespace {

Value to_yaml(const Value& data, const Dict& options) {
  yaml::DumpOptions settings{.flow = yaml::Flow::ForLeaves, .sort_ordered = true, .allow_unicode = false};
  settings.set(options);
  const std::string text = yaml::dump(data, settings);
  const std::string_view end = text.ends_with("\n...\n") ? "\n...\n" : text.ends_with('\n') ? "\n" : "";
  return text.substr(0, text.size() - end.size());
}

Value to_json(const Value& data, const Dict& options) {
  json::DumpOptions settings;
  settings.set(options);
  return json::dump(data, settings);
}

// By way of JSON, so that only plain literals are left.
Value to_python(const Value& data, const Dict& options) {
  allow_options("python", options, {"indent", "width"});
  return pretty_print(json::load(json::dump(data)), static_cast<int>(options.get("indent", 1).as_int()),
                      static_cast<int>(options.get("width", 80).as_int()));
}

Value to_key_values(const Value& data, const Dict& options) {
  allow_options("keyvalue", options, {"separator", "line_ending", "quoting"});
  const std::string separator = str(options.get("separator", "="));
  Strings lines;
  for (const Value& item : iterate(data)) {
    const List pair = data.is_dict() ? List{item, data.as_dict().at(item)} : item.as_list();
    if (pair.size() != 2) fail(Fault::Value, "The keyvalue serializer takes pairs, not {}", repr(item));
    const std::string value = str(pair[1]);
    lines.push_back(str(pair[0]) + separator + (options.get("quoting").truthy() ? shell::quote(value) : value));
  }
  return join(lines, str(options.get("line_ending", "\n")));
}

Value from_key_values(std::string_view text, const Dict& options) {
  allow_options("keyvalue", options, {"separator", "line_ending", "quoting"});
  const std::string separator = str(options.get("separator", "="));
  Dict data;
  size_t number = 0;
  for (const std::string_view line : split_lines(text)) {
    ++number;
    auto [key, value, found] = partition(line, separator);
    if (!found) fail(Fault::Render, "Line {} has no '{}'", number, separator);
    const bool is_quoted = value.size() > 1 && value.front() == value.back() && contains("'\"", value.substr(0, 1));
    if (is_quoted && options.get("quoting").is_false()) value = value.substr(1, value.size() - 2);
    data.set(key, value);
  }
  return data;
}

Value load_yamlex(std::string_view text) {
  return yaml::load(Rendered::verbatim(make_source("<yamlex>", std::string(text))), yaml::Mappings::Aggregating);
}

void append_plist(std::string& out, const Value& value, size_t depth) {
  if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded in a property list");
  const auto line = [&](std::string_view text, size_t deeper = 0) {
    out.append(depth + deeper, '\t').append(text) += '\n';
  };
  const auto element = [](std::string_view tag, std::string_view text) {
    return fmt::format("<{0}>{1}</{0}>", tag,
                       replace_all(replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;"));
  };
  if (value.is_bool()) return line(value.is_true() ? "<true/>" : "<false/>");
  if (value.is_bytes()) return line(element("data", base64_encode(value.as_str())));
  if (value.is_number() || value.is_str())
    return line(element(value.is_str() ? "string" : value.is_int() ? "integer" : "real", str(value)));
  if (!value.is_dict() && !value.is_sequence()) fail(Fault::Type, "A property list cannot hold {}", repr(value));
  const std::string_view tag = value.is_dict() ? "dict" : "array";
  if (!value.truthy()) return line(fmt::format("<{}/>", tag));
  line(fmt::format("<{}>", tag));
  for (const Value& item : value.is_dict() ? sorted(iterate(value)) : iterate(value)) {
    if (value.is_dict()) line(element("key", item.as_str()), 1);
    append_plist(out, value.is_dict() ? value.as_dict().at(item) : item, depth + 1);
  }
  line(fmt::format("</{}>", tag));
}

Value to_plist(const Value& data, const Dict& options) {
  allow_options("plist", options, {"fmt"});
  if (options.get("fmt", "FMT_XML") != "FMT_XML")
    fail(Fault::Unsupported, "Brine writes property lists only as FMT_XML");
  std::string text =
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE plist PUBLIC \"-//Apple//DTD PLIST 1.0//EN\" "
      "\"http://www.apple.com/DTDs/PropertyList-1.0.dtd\">\n<plist version=\"1.0\">\n";
  append_plist(text, data, 0);
  return Value::bytes(text + "</plist>\n");
}

template <Value (*kLoad)(std::string_view)>
Value load_plainly(std::string_view text, const Dict& options) {
  allow_options("chosen", options, {});
  return kLoad(text);
}

constexpr Serializer kSerializers[] = {
    {"yaml", to_yaml, load_plainly<yaml::load_with_octal>},
    {"yamlex", to_yaml, load_plainly<load_yamlex>},
    {"plist", to_plist, nullptr},
    {"json", to_json, load_plainly<json::load>},
    {"python", to_python, nullptr},
    {"keyvalue", to_key_values, from_key_values},
    {"configparser", [](const Value& data, const Dict& options) -> Value { return ini::dump(data, options); },
     ini::load},
    {"toml",
     [](const Value& data, const Dict& options) -> Value {
       allow_options("toml", options, {});
       return toml::dump(data);
     },
     load_plainly<toml::load>},
    {"msgpack",
     [](const Value& data, const Dict& options) {
       allow_options("msgpack", options, {});
       return Value::bytes(msgpack::dump(data));
     },
     load_plainly<msgpack::load>},
};

}  // namespace

const Serializer* find_serializer(std::string_view name) {
  for (const Serializer& serializer : kSerializers) {
    if (serializer.name == name) return &serializer;
  }
  return nullptr;
}

}  // namespace brine
