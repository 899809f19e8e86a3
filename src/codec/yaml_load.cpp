#include <map>

#include "base/digest.h"
#include "base/error.h"
#include "base/strings.h"
#include "codec/yaml.h"
#include "codec/yaml_events.h"
#include "codec/yaml_scalar.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine::yaml {
namespace {

// Aliases of aliases multiply, and everything downstream copies or prints them in full.
constexpr size_t kMostAliasedNodes = 10'000'000;
constexpr size_t kBytesPerNode = 32;  // A long text counts for many.

std::string_view text_of(const yaml_char_t* text) { return text ? reinterpret_cast<const char*>(text) : ""; }

class Loader {
 public:
  Loader(std::string_view text, const SourceMap* map, Mappings mappings) : events_(text, map), mappings_(mappings) {}

  bool reads_octal = false;

  Value document() {
    events_.next();
    if (events_.next() == YAML_STREAM_END_EVENT) return {};
    events_.next();
    Value root = node(0);
    events_.next();
    if (events_.next() != YAML_STREAM_END_EVENT) {
      events_.fail_at(events_.position(), "expected a single document in the stream, but found another");
    }
    return root;
  }

 private:
  struct Anchored {
    Value value;
    size_t nodes;
  };

  // Reads the node that starts at the current event.
  Value node(int depth) {
    const yaml_event_t& event = events_.current();
    if (event.type == YAML_ALIAS_EVENT) return alias();
    if (depth > kMostNesting) {
      events_.fail_at(events_.position(), fmt::format("nested more than {} levels deep", kMostNesting));
    }
    const size_t nodes_before = nodes_++;
    const bool is_scalar = event.type == YAML_SCALAR_EVENT;
    const bool is_mapping = event.type == YAML_MAPPING_START_EVENT;
    const bool aggregates = has_yamlex_tag("!aggregate");
    const std::string anchor(text_of(is_scalar    ? event.data.scalar.anchor
                                     : is_mapping ? event.data.mapping_start.anchor
                                                  : event.data.sequence_start.anchor));
    Value value = is_scalar ? scalar() : is_mapping ? mapping(depth) : sequence(depth);
    if (aggregates) value = as_aggregate(value);
    if (!anchor.empty()) anchors_[anchor] = {value, nodes_ - nodes_before};
    return value;
  }

  const yaml_char_t* written_tag() const {
    const yaml_event_t& event = events_.current();
    if (event.type == YAML_SCALAR_EVENT) return event.data.scalar.tag;
    if (event.type == YAML_MAPPING_START_EVENT) return event.data.mapping_start.tag;
    return event.type == YAML_SEQUENCE_START_EVENT ? event.data.sequence_start.tag : nullptr;
  }

  bool has_yamlex_tag(std::string_view name) const {
    return mappings_ == Mappings::Aggregating && text_of(written_tag()) == name;
  }

  // The tag that says what the current node is: "str" for tag:yaml.org,2002:str, or nothing.
  std::string type_tag() const {
    constexpr std::string_view kStandard = "tag:yaml.org,2002:";
    const std::string_view text = text_of(written_tag());
    if (text == "!" || has_yamlex_tag("!aggregate") || has_yamlex_tag("!reset")) return "";
    return std::string(text.starts_with(kStandard) ? text.substr(kStandard.size()) : text);
  }

  static Value as_aggregate(const Value& value) {
    return (value.is_dict() ? value : Value(listify(value))).mark_aggregate();
  }

  Value alias() {
    const std::string name(text_of(events_.current().data.alias.anchor));
    const auto found = anchors_.find(name);
    if (found == anchors_.end()) {
      events_.fail_at(events_.position(),
                      fmt::format("found undefined alias '{}'; quote a value that starts with *", name));
    }
    nodes_ += found->second.nodes;
    aliased_nodes_ += found->second.nodes;
    if (aliased_nodes_ > kMostAliasedNodes) {
      events_.fail_at(events_.position(), fmt::format("aliases expand to more than {} values", kMostAliasedNodes));
    }
    return found->second.value;
  }

  Value scalar() {
    const auto& scalar = events_.current().data.scalar;
    const std::string_view text = events_.scalar();
    nodes_ += text.size() / kBytesPerNode;
    if (scalar.tag && !type_tag().empty()) return tagged_scalar(type_tag(), text);
    // In Salt, the bare tag `!` undoes quotes.
    const bool is_plain = scalar.style == YAML_PLAIN_SCALAR_STYLE || scalar.plain_implicit;
    std::optional<Value> typed = is_plain ? resolve_plain(text) : std::nullopt;
    // With a sign, Salt's dialect reads a leading zero as the standard does.
    if (reads_octal && typed && typed->is_int() && text.starts_with('0'))
      typed = resolve_plain("+" + std::string(text));
    if (scalar.style == YAML_PLAIN_SCALAR_STYLE && events_.has_map()) advise_on_plain(text, typed);
    return typed ? std::move(*typed) : Value(text);
  }

  void advise_on_plain(std::string_view text, const std::optional<Value>& typed) const {
    if (typed && loses_spelling(text, *typed, key_.is_str() ? key_.as_str() : "")) {
      events_.warn(fmt::format("YAML reads {} as {}. Quote it, if it is text", text, repr(*typed)));
    } else if (events_.folds_computed_lines()) {
      events_.warn(
          "YAML joins the lines of this value into one. Pass it through `| json`, or use contents_pillar for a file's "
          "text");
    }
  }

  Value tagged_scalar(const std::string& tag, std::string_view text) {
    if (tag == "str" || tag == "python/unicode" || tag == "timestamp") return text;
    if (tag == "null") return {};
    std::optional<Value> value;
    if (tag == "binary") {
      std::string padded = join(split_words(text), "");
      padded.append((4 - padded.size() % 4) % 4, '=');
      if (const auto bytes = base64_decode(padded)) value = Value::bytes(*bytes);
    } else if (tag == "int" || tag == "bool" || tag == "float") {
      value = resolve_plain(tag == "bool" ? ascii_lower(text) : text);
      if (tag == "float" && parse_float(trim(text))) value = *parse_float(trim(text));
      if (value && value->type_name() != tag) value.reset();
    } else {
      reject_tag(tag);
    }
    if (!value) events_.fail_at(events_.position(), fmt::format("the value is not a valid !!{}", tag));
    return *value;
  }

  Value sequence(int depth) {
    const std::string tag = type_tag();
    if (!tag.empty() && tag != "seq" && tag != "omap" && tag != "pairs") reject_tag(tag);
    List items;
    while (events_.next() != YAML_SEQUENCE_END_EVENT) {
      items.push_back(node(depth + 1));
      if ((tag == "omap" || tag == "pairs") && items.back().is_dict() && items.back().as_dict().size() == 1) {
        const Dict::Entry pair = *items.back().as_dict().begin();
        items.back() = Value::tuple({pair.key, pair.value});
      }
    }
    return items;
  }

  Value mapping(int depth) {
    const std::string tag = type_tag();
    if (!tag.empty() && tag != "map" && tag != "omap" && tag != "set") reject_tag(tag);
    Dict own;
    Dict inherited;
    while (events_.next() != YAML_MAPPING_END_EVENT) {
      const size_t position = events_.position();
      const yaml_event_t& event = events_.current();
      const bool merges =
          event.type == YAML_SCALAR_EVENT && event.data.scalar.plain_implicit && events_.scalar() == "<<";
      // On a key, both of yamlex's tags are about its value.
      const bool resets = has_yamlex_tag("!reset");
      const bool aggregates = has_yamlex_tag("!aggregate");
      Value key = node(depth + 1);
      if (aggregates && key.is_list() && key.truthy()) key = key.as_list().front();
      if (key.is_dict() || key.is_list()) {
        events_.fail_at(position, "found unacceptable key: a mapping or list, perhaps from double curly braces");
      }
      events_.next();
      key_ = key;
      if (merges) {
        inherit(inherited, node(depth + 1), position);
        continue;
      }
      if (mappings_ == Mappings::Aggregating) {
        const Value value = aggregates ? as_aggregate(node(depth + 1)) : node(depth + 1);
        own.set(key, resets ? value : aggregate(own.get(key), value));
        continue;
      }
      const size_t size = own.size();
      own.set(key, node(depth + 1));
      if (own.size() == size && mappings_ != Mappings::LastKeyWins) {
        events_.fail_at(position, fmt::format("found conflicting ID '{}'", key));
      }
    }
    if (!inherited.empty()) own = with_inherited(own, inherited);
    own.set_ordered(mappings_ == Mappings::Ordered || mappings_ == Mappings::Aggregating);
    return tag == "set" ? Value(own.keys()) : Value(std::move(own));
  }

  // In a list of mappings to merge, the earlier ones win.
  void inherit(Dict& inherited, const Value& source, size_t position) {
    const List sources = source.is_list() ? source.as_list() : List(1, source);
    for (auto each = sources.rbegin(); each != sources.rend(); ++each) {
      if (!each->is_dict()) events_.fail_at(position, "expected a mapping or list of mappings for merging");
      inherited.update(each->as_dict());
    }
  }

  static Dict with_inherited(const Dict& own, const Dict& inherited) {
    Dict all;
    for (const auto& [key, value] : inherited) {
      if (!own.contains(key)) all.set(key, value);
    }
    all.update(own);
    return all;
  }

  [[noreturn]] void reject_tag(std::string_view tag) const {
    events_.fail_at(
        events_.position(),
        fmt::format("could not determine a constructor for the tag '{}'; quote a value that starts with !", tag));
  }

  Events events_;
  Mappings mappings_;
  std::map<std::string, Anchored> anchors_;
  Value key_;  // The latest.
  size_t nodes_ = 0;
  size_t aliased_nodes_ = 0;
};

}  // namespace

Value load(std::string_view text) { return Loader(text, nullptr, Mappings::Plain).document(); }

Value load_with_octal(std::string_view text) {
  Loader loader(text, nullptr, Mappings::Plain);
  loader.reads_octal = true;
  return loader.document();
}

Value load(const Rendered& rendered, Mappings mappings) {
  return Loader(rendered.text, &rendered.map, mappings).document();
}

Value load_argument(std::string_view word) {
  if (word == "None") return {};
  const std::string_view bare = trim(word);
  const bool is_grouped_digits = contains(bare, "_") && bare.find_first_not_of("0123456789_") == bare.npos;
  if (bare.empty() || bare == "---" || bare == "..." || word == "|" || word == "!" || is_grouped_digits ||
      word.find_first_of("\t\r\n") != word.npos) {
    return word;
  }
  Value value;
  try {
    value = load(word);
  } catch (const Error&) {
    return word;
  }
  // YAML would take the rest of the word for a comment.
  if (contains(word, "#")) return value.is_str() || value.is_none() ? Value(word) : value;
  if ((value.is_dict() && !word.starts_with('{')) || (value.is_list() && !word.starts_with('['))) return word;
  return value.is_bytes() ? Value(word) : value;
}

}  // namespace brine::yaml
