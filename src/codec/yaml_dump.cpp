#include <yaml.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/digest.h"
#include "base/error.h"
#include "base/strings.h"
#include "codec/yaml.h"
#include "codec/yaml_scalar.h"
#include "value/big_int.h"
#include "value/order.h"

namespace brine::yaml {
namespace {

const yaml_char_t* yaml_text(const std::string& text) { return reinterpret_cast<const yaml_char_t*>(text.c_str()); }

std::string float_text(const Value& value) {
  const double number = value.as_float();
  if (std::isnan(number)) return ".nan";
  if (std::isinf(number)) return number < 0 ? "-.inf" : ".inf";
  const std::string text = repr(value);
  return contains(text, ".") ? text : replace_all(text, "e", ".0e");  // YAML 1.1 has no float without a point.
}

std::string base64_lines(std::string_view bytes) {
  constexpr size_t kBytesPerLine = 57;
  std::string lines;
  for (size_t at = 0; at < bytes.size(); at += kBytesPerLine) {
    lines += base64_encode(bytes.substr(at, kBytesPerLine)) + '\n';
  }
  return lines;
}

yaml_scalar_style_t scalar_style(char indicator) {
  switch (indicator) {
    case '\'': return YAML_SINGLE_QUOTED_SCALAR_STYLE;
    case '"': return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    case '|': return YAML_LITERAL_SCALAR_STYLE;
    case '>': return YAML_FOLDED_SCALAR_STYLE;
    default: return YAML_PLAIN_SCALAR_STYLE;
  }
}

// Null for what is never written as an alias.
const void* identity(const Value& value) {
  if (value.is_dict()) return &value.as_dict();
  return value.is_list() || (value.is_tuple() && value.truthy()) ? &value.as_list() : nullptr;
}

class Dumper {
 public:
  explicit Dumper(const DumpOptions& options) : options_(options) {
    if (!yaml_emitter_initialize(&emitter_)) throw std::bad_alloc();
    const auto append = [](void* text, unsigned char* bytes, size_t size) {
      static_cast<std::string*>(text)->append(bytes, bytes + size);
      return 1;
    };
    yaml_emitter_set_output(&emitter_, append, &text_);
    yaml_emitter_set_canonical(&emitter_, options.canonical);
    yaml_emitter_set_indent(&emitter_, options.indent);
    yaml_emitter_set_width(&emitter_, options.width);
    yaml_emitter_set_unicode(&emitter_, options.allow_unicode);
    yaml_emitter_set_break(&emitter_, options.line_break == "\r\n" ? YAML_CRLN_BREAK
                                      : options.line_break == "\r" ? YAML_CR_BREAK
                                                                   : YAML_LN_BREAK);
  }
  Dumper(const Dumper&) = delete;
  Dumper& operator=(const Dumper&) = delete;
  ~Dumper() { yaml_emitter_delete(&emitter_); }

  std::string document(const Value& root) {
    find_repeats(root, 0);
    emit(yaml_stream_start_event_initialize(&event_, YAML_UTF8_ENCODING));
    emit(yaml_document_start_event_initialize(&event_, nullptr, nullptr, nullptr, !options_.explicit_start));
    node(root);
    emit(yaml_document_end_event_initialize(&event_, !options_.explicit_end));
    emit(yaml_stream_end_event_initialize(&event_));
    return std::move(text_);
  }

 private:
  struct Seen {
    std::string anchor;  // Empty unless it occurs again.
    bool written = false;
  };

  void emit(int initialised) {
    if (!initialised || !yaml_emitter_emit(&emitter_, &event_)) {
      fail(Fault::Value, "cannot write YAML: {}", emitter_.problem ? emitter_.problem : "the text is not UTF-8");
    }
  }

  // A collection's items, or its keys and values in turn.
  List children(const Value& value) const {
    if (!value.is_dict()) return value.as_list();
    const Dict& dict = value.as_dict();
    std::vector<Dict::Entry> entries(dict.begin(), dict.end());
    const bool sortable = std::ranges::all_of(entries, &Value::is_str, &Dict::Entry::key) ||
                          std::ranges::all_of(entries, &Value::is_number, &Dict::Entry::key);
    if (options_.sort_keys && (options_.sort_ordered || !dict.is_ordered()) && sortable)
      std::ranges::sort(entries, less, &Dict::Entry::key);
    List flat;
    flat.reserve(entries.size() * 2);
    for (auto& [key, item] : entries) {
      flat.push_back(std::move(key));
      flat.push_back(std::move(item));
    }
    return flat;
  }

  void find_repeats(const Value& value, int depth) {
    if (!identity(value)) return;
    if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded while writing YAML");
    const auto [seen, is_new] = seen_.try_emplace(identity(value));
    if (is_new) {
      for (const Value& child : children(value)) find_repeats(child, depth + 1);
    } else if (seen->second.anchor.empty()) {
      seen->second.anchor = fmt::format("id{:03}", ++anchors_);
    }
  }

  void node(const Value& value) {
    if (value.is_dict() || value.is_sequence()) return collection(value);
    if (value.is_object() && !value.as<BigInt>()) return node(value.as_object().to_data());
    switch (value.kind()) {
      case Kind::None: return scalar("null", "null");
      case Kind::Bool: return scalar("bool", value.is_true() ? "true" : "false");
      case Kind::Float: return scalar("float", float_text(value));
      case Kind::Str: return scalar("str", std::string(value.as_str()));
      case Kind::Bytes: return scalar("binary", base64_lines(value.as_str()));
      default: return scalar("int", repr(value));
    }
  }

  void scalar(std::string_view type, const std::string& text) {
    const bool is_text = type == "str";
    const bool is_binary = type == "binary";
    const std::string tag = fmt::format("tag:yaml.org,2002:{}", type);
    emit(yaml_scalar_event_initialize(&event_, nullptr, yaml_text(tag), yaml_text(text), static_cast<int>(text.size()),
                                      is_text ? !needs_quotes(text) : !is_binary, is_text,
                                      scalar_style(is_binary ? '|' : options_.scalar_style)));
  }

  void collection(const Value& value) {
    const auto seen = seen_.find(identity(value));
    const yaml_char_t* anchor = nullptr;
    if (seen != seen_.end() && !seen->second.anchor.empty()) {
      anchor = yaml_text(seen->second.anchor);
      if (std::exchange(seen->second.written, true)) return emit(yaml_alias_event_initialize(&event_, anchor));
    }
    const List items = children(value);
    const auto is_plain = [&](const Value& item) {
      return !item.is_dict() && !item.is_sequence() && !item.is_bytes() && !options_.scalar_style;
    };
    const bool flow =
        options_.flow == Flow::Always || (options_.flow == Flow::ForLeaves && std::ranges::all_of(items, is_plain));
    const std::string tag = value.is_dict() ? YAML_MAP_TAG : YAML_SEQ_TAG;
    emit(value.is_dict()
             ? yaml_mapping_start_event_initialize(&event_, anchor, yaml_text(tag), true,
                                                   flow ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE)
             : yaml_sequence_start_event_initialize(&event_, anchor, yaml_text(tag), true,
                                                    flow ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE));
    for (const Value& item : items) node(item);
    emit(value.is_dict() ? yaml_mapping_end_event_initialize(&event_) : yaml_sequence_end_event_initialize(&event_));
  }

  const DumpOptions& options_;
  yaml_emitter_t emitter_{};
  yaml_event_t event_{};
  std::string text_;
  std::unordered_map<const void*, Seen> seen_;
  int anchors_ = 0;
};

}  // namespace

void DumpOptions::set(const Dict& keywords) {
  for (const auto& [name, value] : keywords) {
    if (name == "default_flow_style") {
      flow = value.is_none() ? Flow::ForLeaves : value.truthy() ? Flow::Always : Flow::Never;
    } else if (name == "default_style") {
      scalar_style = value.truthy() ? value.as_str().front() : '\0';
    } else if (name == "sort_keys") {
      sort_keys = value.truthy();
    } else if (name == "allow_unicode") {
      allow_unicode = value.truthy();
    } else if (name == "explicit_start") {
      explicit_start = value.truthy();
    } else if (name == "explicit_end") {
      explicit_end = value.truthy();
    } else if (name == "canonical") {
      canonical = value.truthy();
    } else if (name == "indent" || name == "width") {
      const double wanted = value.is_none() ? 0 : std::clamp(value.as_float(), -1.0, 1e9);  // 0 is libyaml's default.
      (name == "indent" ? indent : width) = static_cast<int>(wanted);
    } else if (name == "line_break") {
      line_break = value.is_none() ? "\n" : str(value);
    } else if (!value.is_none()) {
      fail(Fault::Unsupported, "Brine does not support the YAML option '{}'", name);
    }
  }
}

std::string dump(const Value& value, const DumpOptions& options) { return Dumper(options).document(value); }

}  // namespace brine::yaml
