#include "target/match.h"

#include <algorithm>

#include "base/error.h"
#include "base/ip.h"
#include "base/log.h"
#include "base/regex.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine::target {
namespace {

constexpr int kMostDepth = 100;

bool in_subnet(const Minion& minion, const std::string& subnet) {
  const std::optional<ip::Network> network = ip::Network::parse_strict(subnet);
  if (!network) fail(Fault::Value, "Invalid IP/CIDR target: {}", subnet);
  const Value addresses = minion.grains.as_dict().get(network->address.version == 4 ? "ipv4" : "ipv6");
  return std::ranges::any_of(to_strings(addresses), [&](const std::string& text) {
    const std::optional<ip::Address> address = ip::Address::parse(text);
    return address && network->contains(*address);
  });
}

Strings words_of(const Value& expression) {
  return to_strings(expression.is_str() ? Value::list_of(split_words(expression.as_str())) : expression);
}

bool is_operator(std::string_view word) {
  return word == "and" || word == "or" || word == "not" || word == "(" || word == ")";
}

// A part that cannot change the outcome is still checked for faults, but reads no grains or pillar.
Matcher joined(std::vector<Matcher> parts, bool decisive) {
  if (parts.size() == 1) return std::move(parts.front());
  return [parts = std::move(parts), decisive](const Minion& minion) {
    std::optional<Minion> blank;
    for (const Matcher& part : parts) {
      if (part(blank ? *blank : minion) == decisive && !blank)
        blank = {minion.id, Dict(), Dict(), minion.nodegroups, minion.custom};
    }
    return blank ? decisive : !decisive;
  };
}

// The site's own matcher of that type comes first.
Matcher overridable(std::string_view type, const Value& expression, std::string_view delimiter, Matcher built_in) {
  return [=, type = std::string(type), delimiter = std::string(delimiter),
          built_in = std::move(built_in)](const Minion& minion) {
    const auto verdict = minion.custom ? minion.custom(minion, type, expression, delimiter) : std::nullopt;
    return verdict ? *verdict : built_in(minion);
  };
}

bool matches_text(const Minion& minion, std::string_view type, const std::string& text, std::string_view delimiter) {
  if (type == "glob") return glob_match(text, minion.id);
  if (type == "pcre") return Regex(text).match(minion.id).has_value();
  if (type == "grain") return subdict_match(minion.grains, text, delimiter);
  if (type == "grain_pcre") return subdict_match(minion.grains, text, delimiter, Pattern::Regex);
  if (type == "pillar") return subdict_match(minion.pillar, text, delimiter);
  if (type == "pillar_pcre") return subdict_match(minion.pillar, text, delimiter, Pattern::Regex);
  if (type == "pillar_exact") return subdict_match(minion.pillar, text, delimiter, Pattern::Exact);
  if (type == "ipcidr") return in_subnet(minion, text);
  fail(Fault::Value, "The matcher '{}' is not available", type);
}

// A compound expression: terms such as G@os:Debian, joined by and, or, not and parentheses.
class Compound {
 public:
  Compound(const Value& nodegroups, Strings words, int depth)
      : nodegroups_(nodegroups), words_(std::move(words)), depth_(depth) {}

  Matcher parse() {
    Matcher whole = any_of();
    if (next_ != words_.size()) reject();
    return whole;
  }

  Matcher nodegroup(std::string_view name) const {
    const Value group = nodegroups_.is_dict() ? nodegroups_.as_dict().get(name) : Value();
    if (group.is_none()) {
      log::error("Failed nodegroup expansion: unknown nodegroup \"{}\"", name);
      return [](const Minion&) { return false; };
    }
    if (depth_ > kMostDepth) fail(Fault::Value, "The nodegroup '{}' contains itself", name);
    Strings words = words_of(group);
    const bool only_names = std::ranges::none_of(words, [](const std::string& word) {
      return is_operator(word) || contains(word, "*") || (word.size() > 1 && word[1] == '@');
    });
    if (only_names) {
      const std::string names = join(words, ",");
      words = {(names.find_first_of("([{\\?}])") == names.npos ? "L@" : "E@") + names};
    }
    return Compound(nodegroups_, std::move(words), depth_ + 1).parse();
  }

 private:
  bool next_is(std::string_view word) const { return next_ < words_.size() && words_[next_] == word; }
  bool take(std::string_view word) { return next_is(word) && ++next_; }

  Matcher any_of() {
    std::vector<Matcher> parts{all_of()};
    while (take("or")) parts.push_back(all_of());
    return joined(std::move(parts), /*decisive=*/true);
  }

  Matcher all_of() {
    std::vector<Matcher> parts{operand()};
    while (take("and") || next_is("not")) parts.push_back(operand());  // "a not b" means "a and not b".
    return joined(std::move(parts), /*decisive=*/false);
  }

  Matcher operand() {
    bool negated = false;
    while (take("not")) negated = !negated;
    Matcher inner;
    if (take("(")) {
      if (++depth_ > kMostDepth) reject();
      inner = any_of();
      if (!take(")")) reject();
      --depth_;
    } else {
      if (next_ == words_.size() || is_operator(words_[next_])) reject();
      inner = term(words_[next_++]);
    }
    if (negated) return std::not_fn(std::move(inner));
    return inner;
  }

  Matcher term(std::string_view word) const {
    constexpr std::string_view kLetters = "GPIJLSENRTM";
    constexpr std::string_view kTypes[] = {"grain", "grain_pcre", "pillar", "pillar_pcre", "list",           "ipcidr",
                                           "pcre",  "nodegroup",  "range",  "resource",    "managing_minion"};
    const size_t engine = kLetters.find(word.front());
    // The first four may name their delimiter: G;@key;value.
    const size_t at = engine < 4 && word.size() > 3 && word[2] == '@' ? 2 : 1;
    const bool is_glob = engine == kLetters.npos || word.size() < 3 || word[at] != '@';
    const std::string_view type = is_glob ? "glob" : kTypes[engine], pattern = is_glob ? word : word.substr(at + 1);
    if (type == "nodegroup") return nodegroup(pattern);
    const std::string_view delimiter = at == 2 ? word.substr(1, 1) : ":";
    return overridable(type, pattern, delimiter, matcher_for(type, pattern, delimiter, nodegroups_));
  }

  [[noreturn]] void reject() const { fail(Fault::Value, "Invalid compound target: {}", join(words_, " ")); }

  const Value& nodegroups_;
  Strings words_;
  size_t next_ = 0;
  int depth_;
};

}  // namespace

std::set<std::string> listed_ids(const Value& expression) {
  const Strings ids = to_strings(expression.is_sequence() ? expression : Value::list_of(split(str(expression), ",")));
  return {ids.begin(), ids.end()};
}

Matcher matcher_for(std::string_view type, const Value& expression, std::string_view delimiter,
                    const Value& nodegroups) {
  if (type == "compound") return Compound(nodegroups, words_of(expression), 0).parse();
  if (type == "nodegroup") return Compound(nodegroups, {}, 0).nodegroup(str(expression));
  if (type == "list") return [ids = listed_ids(expression)](const Minion& minion) { return ids.contains(minion.id); };
  return [type = std::string(type), text = str(expression), delimiter = std::string(delimiter)](const Minion& minion) {
    return matches_text(minion, type, text, delimiter);
  };
}

bool matches(const Minion& minion, std::string_view type, const Value& expression, std::string_view delimiter) {
  const auto verdict = minion.custom ? minion.custom(minion, type, expression, delimiter) : std::nullopt;
  return verdict ? *verdict : matcher_for(type, expression, delimiter, minion.nodegroups)(minion);
}

}  // namespace brine::target
