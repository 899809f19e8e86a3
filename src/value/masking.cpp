#include "value/masking.h"

#include <algorithm>

#include "base/error.h"

namespace brine {
namespace {

void check_depth(int depth) {
  if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded while looking for secrets");
}

bool is_text(const Value& value) { return value.is_str() || value.is_bytes(); }

class Learner {
 public:
  Learner(Secrets& secrets, const Strings& key_globs, size_t least_size) : secrets_(secrets), least_size_(least_size) {
    for (const std::string& glob : key_globs) {
      const std::string lower = ascii_lower(glob), word(trim(lower, "*"));
      lower == '*' + word + '*' && !is_glob(word) ? words_.push_back(word) : globs_.push_back(lower);
    }
  }

  void visit(const Value& data, bool is_secret, int depth = 0) {
    check_depth(depth);
    if (data.is_dict()) {
      for (const auto& [key, value] : data.as_dict())
        visit(value, is_secret || (may_hold_one(value) && names_secret(key)), depth + 1);
    } else if (data.is_sequence()) {
      for (const Value& item : data.as_list()) visit(item, is_secret, depth + 1);
    } else if (is_secret && may_hold_one(data)) {
      secrets_.add(is_text(data) ? std::string(data.as_str()) : str(data));
    }
  }

 private:
  // A password of digits is a number to YAML.
  bool may_hold_one(const Value& value) const {
    if (is_text(value)) return trim(value.as_str()).size() >= least_size_;
    return value.is_int() ? str(value).size() >= least_size_ : value.is_dict() || value.is_sequence();
  }

  bool names_secret(const Value& key) const {
    if (!key.is_str()) return false;
    const std::string name = ascii_lower(key.as_str());
    return std::ranges::any_of(words_, [&](const std::string& word) { return contains(name, word); }) ||
           std::ranges::any_of(globs_, [&](const std::string& glob) { return glob_match(glob, name); });
  }

  Secrets& secrets_;
  size_t least_size_;
  Strings words_, globs_;  // The first are the usual *word*, which needs no matcher.
};

struct Masker {
  Value of(const Value& data, bool is_change, int depth) const {
    check_depth(depth);
    if (data.is_dict()) return of_dict(data, is_change, depth);
    if (data.is_sequence()) {
      List items = data.as_list();
      for (Value& item : items) item = of(item, is_change, depth + 1);
      if (std::ranges::equal(items, data.as_list(), &Value::is_same)) return data;
      return data.is_tuple() ? Value::tuple(std::move(items)) : Value(std::move(items));
    }
    if (is_text(data)) {
      if (!secrets.occur_in(data.as_str(), found)) return data;
      return data.is_bytes() ? Value::bytes(secrets.masked(data.as_str())) : secrets.masked(data.as_str());
    }
    const bool may_be_secret = data.is_object() || (data.is_int() && str(data).size() >= Secrets::kDistinctSize);
    return may_be_secret && secrets.occur_in(str(data), found) ? secrets.masked(str(data)) : data;
  }

  // A state's result is keyed by module_|-ID_|-name_|-function.
  Value of_key(const Value& key, bool is_change, int depth) const {
    if (!key.is_str() || !secrets.occur_in(key.as_str())) return key;
    const Views parts = split(key.as_str(), "_|-", 2);
    if (parts.size() < 3) return is_change ? of(key, false, depth) : key;
    return fmt::format("{}_|-{}_|-{}", parts[0], parts[1], of(parts[2], false, depth));
  }

  Value of_dict(const Value& data, bool is_change, int depth) const {
    const Dict& original = data.as_dict();
    std::optional<Dict> copy;
    for (const Dict::Entry& entry : original) {
      const bool is_id = entry.key == "__id__" || entry.key == "__sls__";
      Value key = of_key(entry.key, is_change, depth + 1);
      Value value = is_id ? entry.value : of(entry.value, is_change || entry.key == "changes", depth + 1);
      if (!copy && key.is_same(entry.key) && value.is_same(entry.value)) continue;
      if (!copy) {
        copy.emplace().set_ordered(original.is_ordered());
        for (const Dict::Entry* earlier = original.begin(); earlier != &entry; ++earlier)
          copy->set(earlier->key, earlier->value);
      }
      // Two keys may differ only in their secrets.
      if (copy->contains(key)) key = replace_all(str(key), kMask, fmt::format("{}{}", kMask, copy->size()));
      copy->set(std::move(key), std::move(value));
    }
    return copy ? Value(std::move(*copy)) : data;
  }

  const Secrets& secrets;
  std::set<std::string>* found;
};

}  // namespace

void learn_secrets(Secrets& secrets, const Value& data, const Strings& key_globs) {
  Learner(secrets, key_globs, Secrets::kDistinctSize).visit(data, false);
}

void learn_all_secrets(Secrets& secrets, const Value& data) { Learner(secrets, {}, 1).visit(data, true); }

Value masked(const Secrets& secrets, const Value& data, std::set<std::string>* found) {
  return secrets.empty() ? data : Masker{secrets, found}.of(data, false, 0);
}

}  // namespace brine
