// Salt's filters that read and write YAML and JSON.
#include <climits>
#include <unordered_map>

#include "base/charset.h"
#include "codec/jmespath.h"
#include "codec/json.h"
#include "codec/yaml.h"
#include "func/context.h"
#include "jinja/builtins.h"
#include "jinja/objects.h"
#include "value/pprint.h"
#include "value/text.h"

namespace brine::jinja {
namespace {

// An undefined subject passes through a serializer, so that a `default` after it still works.
bool passes_through(const Value& value) { return is_undefined(value) && value.as<Undefined>()->is_strict(); }

Value to_yaml(const Value& value, const Value& flow_style) {
  if (passes_through(value)) return value;
  using yaml::Flow;
  const Flow flow = flow_style.is_none() ? Flow::ForLeaves : flow_style.truthy() ? Flow::Always : Flow::Never;
  const std::string document = yaml::dump(value, {.flow = flow});
  const std::string_view body = text::strip(document);
  return Value::markup(body.ends_with("\n...") ? body.substr(0, body.size() - 4) : body);
}

Value to_state_arguments(const Value& value, const Value& flow_style) {
  if (passes_through(value)) return value;
  List arguments;
  for (const Dict::Entry& entry : value.as_dict()) arguments.emplace_back(Dict{entry});
  return to_yaml(arguments, flow_style);
}

Value to_json(const Value& value, bool sort_keys, const Value& indent) {
  if (passes_through(value)) return value;
  json::DumpOptions options{.sort_keys = sort_keys};
  if (!indent.is_none()) options.set({{"indent", indent}});
  return Value::markup(json::dump(value, options));
}

Value to_html_safe_json(const Value& value, const Value& indent, const TemplateCall& call) {
  if (passes_through(value)) return value;
  json::DumpOptions options{.ensure_ascii = true};
  if (!indent.is_none()) options.set({{"indent", indent}});
  options.set(call.extra());
  std::string out;
  for (const char c : json::dump(value, options)) {
    c == '<' || c == '>' || c == '&' || c == '\'' ? out += fmt::format("\\u{:04x}", +c) : out += c;
  }
  return out;
}

Value to_python(const Value& value) { return passes_through(value) ? value : Value::markup(pretty_print(value)); }

std::string double_quoted(const Text& text) {
  return std::string(
      trim_right(yaml::dump(text.value, {.allow_unicode = false, .scalar_style = '"', .width = INT_MAX}), "\n."));
}

// Between single quotes, a lone line end reads as a space, so each run of them needs one more.
std::string single_quoted(const Text& text) {
  std::string out = "'";
  for (const char c : text.view()) out.append(c == '\'' || (c == '\n' && out.back() != '\n') ? 2 : 1, c);
  return out + '\'';
}

std::string yaml_scalar(const Value& data) {
  check_defined(data);
  if (data.is_str()) return double_quoted(data);
  if (data.is_dict() || data.is_sequence()) {
    fail(Fault::Type, "yaml_encode() only works with YAML scalar data; failed for <class '{}'>", data.type_name());
  }
  return str(to_yaml(data, true));
}

// An imported file has a source map, so that a fault in it is reported at its own line.
template <typename Load>
Value load_with(const Value& value, std::string_view preamble, Load load) {
  if (passes_through(value)) return value;
  const auto* module = value.as<Module>();
  const std::string_view text = module ? "" : value.as_str();
  try {
    return module ? load(module->body) : load(text);
  } catch (const Error& error) {
    throw Error(Error(Fault::TemplateRuntime, std::string(preamble) + error.message()).at(error.trace()));
  }
}

// A formula's defaults are imported by each of its files and templates.
struct ImportedYaml {
  std::unordered_map<std::string, Value> by_text;
};

Value load_yaml(const Value& value, const TemplateCall& call) {
  const auto load = [&] {
    return load_with(value, "Encountered error loading yaml: ", [](const auto& input) { return yaml::load(input); });
  };
  if (!value.as<Module>()) return load();
  const std::string text = str(value);
  if (contains(text, "&")) return load();  // A copy would part what an anchor has joined.
  auto& known = call.context().memo.get<ImportedYaml>().by_text;
  const auto found = known.find(text);
  return deep_copy((found != known.end() ? found : known.emplace(text, load()).first)->second);
}

Value load_json(const Value& value) {
  return load_with(value, "Unable to load json: ", [](const auto& input) { return json::load(input); });
}

// Turns every string inside into bytes.
struct Encoder {
  Value operator()(const Value& data, int depth) const {
    if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded");
    if (data.is_str()) return Value::bytes(charset::encode(data.as_str(), encoding, errors));
    if (data.is_dict()) {
      Dict entries;
      for (const auto& [key, value] : data.as_dict()) entries.set((*this)(key, depth + 1), (*this)(value, depth + 1));
      return entries;
    }
    if (!data.is_sequence()) return data;
    List items;
    for (const Value& item : data.as_list()) items.push_back((*this)(item, depth + 1));
    return Value(std::move(items));
  }

  std::string_view encoding, errors;
};

Value encode_all(const Value& data, const Value& encoding, std::string_view errors) {
  check_defined(data);
  return Encoder{encoding.is_none() ? "utf-8" : encoding.as_str(), errors}(data, 0);
}

Value query(const Value& data, std::string_view expression) {
  return jmespath::search(expression, data.is_object() ? data.as_object().to_data() : data);
}

constexpr Filter kFilters[] = {
    {"dict_to_sls_yaml_params(value, flow_style=False)", use<to_state_arguments>},
    {"json(value, sort_keys=True, indent=None)", use<to_json>},
    {"json_decode_dict(data, encoding=None, errors='strict')", use<encode_all>},
    {"json_decode_list(data, encoding=None, errors='strict')", use<encode_all>},
    {"json_encode_dict(data, encoding=None, errors='strict')", use<encode_all>},
    {"json_encode_list(data, encoding=None, errors='strict')", use<encode_all>},
    {"json_query(data, expr)", use<query>},
    {"load_json(value)", use<load_json>},
    {"load_text(value)", [](const Value& value) { return value.as<Module>() ? str(value) : value; }},
    {"load_yaml(value)", use<load_yaml>},
    {"python(value)", use<to_python>},
    {"tojson(val, indent=None, **options)", use<to_html_safe_json>},
    {"yaml(value, flow_style=True)", use<to_yaml>},
    {"yaml_dquote(text)", use<double_quoted>},
    {"yaml_encode(data)", use<yaml_scalar>},
    {"yaml_squote(text)", use<single_quoted>},
};

}  // namespace

std::span<const Filter> serializer_filters() { return kFilters; }

}  // namespace brine::jinja
