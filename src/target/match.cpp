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

// A compound expression: terms such as G@os:Debian, joined by and, or, not and parentheses.
class Compound {
 public:
  Compound(const Minion& minion, Strings words, int depth)
      : minion_(&minion), words_(std::move(words)), depth_(depth) {}

  bool evaluate() {
    const bool result = any_of();
    if (next_ != words_.size()) reject();
    return result;
  }

  bool in_nodegroup(std::string_view name) const {
    const Value group = minion_->nodegroups.is_dict() ? minion_->nodegroups.as_dict().get(name) : Value();
    if (group.is_none()) {
      log::error("Failed nodegroup expansion: unknown nodegroup \"{}\"", name);
      return false;
    }
    if (depth_ > kMostDepth) fail(Fault::Value, "The nodegroup '{}' contains itself", name);
    Strings words = words_of(group);
    const bool only_names = std::ranges::none_of(words, [](const std::string& word) {
      return is_operator(word) || contains(word, "*") || (word.size() > 1 && word[1] == '@');
    });
    if (only_names) {
      const std::string joined = join(words, ",");
      words = {(joined.find_first_of("([{\\?}])") == joined.npos ? "L@" : "E@") + joined};
    }
    return Compound(*minion_, std::move(words), depth_ + 1).evaluate();
  }

 private:
  bool next_is(std::string_view word) const { return next_ < words_.size() && words_[next_] == word; }
  bool take(std::string_view word) { return next_is(word) && ++next_; }

  // A part that cannot change the outcome is still checked for faults, but reads no grains or pillar.
  bool unless_settled(bool is_settled, bool (Compound::*part)()) {
    if (!is_settled) return (this->*part)();
    const Minion blank{minion_->id, Dict(), Dict(), minion_->nodegroups, minion_->custom};
    const Minion* real = std::exchange(minion_, &blank);
    (this->*part)();
    minion_ = real;
    return false;
  }

  bool any_of() {
    bool result = all_of();
    while (take("or")) result = unless_settled(result, &Compound::all_of) || result;
    return result;
  }

  bool all_of() {
    bool result = operand();
    while (take("and") || next_is("not"))
      result = unless_settled(!result, &Compound::operand) && result;  // "a not b" means "a and not b".
    return result;
  }

  bool operand() {
    bool negated = false;
    while (take("not")) negated = !negated;
    if (take("(")) {
      if (++depth_ > kMostDepth) reject();
      const bool result = any_of();
      if (!take(")")) reject();
      --depth_;
      return result != negated;
    }
    if (next_ == words_.size() || is_operator(words_[next_])) reject();
    return term(words_[next_++]) != negated;
  }

  bool term(std::string_view word) const {
    constexpr std::string_view kLetters = "GPIJLSENRTM";
    constexpr std::string_view kTypes[] = {"grain", "grain_pcre", "pillar", "pillar_pcre", "list",           "ipcidr",
                                           "pcre",  "nodegroup",  "range",  "resource",    "managing_minion"};
    const size_t engine = kLetters.find(word.front());
    // The first four may name their delimiter: G;@key;value.
    const size_t at = engine < 4 && word.size() > 3 && word[2] == '@' ? 2 : 1;
    if (engine == kLetters.npos || word.size() < 3 || word[at] != '@') return matches(*minion_, "glob", word);
    const std::string_view pattern = word.substr(at + 1);
    if (kTypes[engine] == "nodegroup") return in_nodegroup(pattern);
    return matches(*minion_, kTypes[engine], pattern, at == 2 ? word.substr(1, 1) : ":");
  }

  [[noreturn]] void reject() const { fail(Fault::Value, "Invalid compound target: {}", join(words_, " ")); }

  const Minion* minion_;
  Strings words_;
  size_t next_ = 0;
  int depth_;
};

}  // namespace

bool matches(const Minion& minion, std::string_view type, const Value& expression, std::string_view delimiter) {
  if (const auto verdict = minion.custom ? minion.custom(minion, type, expression, delimiter) : std::nullopt)
    return *verdict;
  if (type == "compound") return Compound(minion, words_of(expression), 0).evaluate();
  const std::string text = str(expression);
  if (type == "glob") return glob_match(text, minion.id);
  if (type == "pcre") return Regex(text).match(minion.id).has_value();
  if (type == "list") {
    const Strings ids = to_strings(expression.is_sequence() ? expression : Value::list_of(split(text, ",")));
    return std::ranges::find(ids, minion.id) != ids.end();
  }
  if (type == "grain") return subdict_match(minion.grains, text, delimiter);
  if (type == "grain_pcre") return subdict_match(minion.grains, text, delimiter, Pattern::Regex);
  if (type == "pillar") return subdict_match(minion.pillar, text, delimiter);
  if (type == "pillar_pcre") return subdict_match(minion.pillar, text, delimiter, Pattern::Regex);
  if (type == "pillar_exact") return subdict_match(minion.pillar, text, delimiter, Pattern::Exact);
  if (type == "ipcidr") return in_subnet(minion, text);
  if (type == "nodegroup") return Compound(minion, {}, 0).in_nodegroup(text);
  fail(Fault::Value, "The matcher '{}' is not available", type);
}

}  // namespace brine::target
