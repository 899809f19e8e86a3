// Finding a method, and those of containers and numbers.
#include "value/methods.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "base/error.h"
#include "value/number.h"
#include "value/operators.h"
#include "value/order.h"
#include "value/set.h"
#include "value/text.h"

namespace brine {
namespace {

size_t index_of(const List& self, const Value& value, const Value& start, const Value& stop) {
  const size_t end = op::clamp_index(stop, self.size(), self.size());
  for (size_t at = op::clamp_index(start, self.size(), 0); at < end; ++at) {
    if (self[at] == value) return at;
  }
  fail(Fault::Value, "{} is not in list", repr(value));
}

constexpr Method kSequenceMethods[] = {
    {"count(self, value)", [](const List& self, const Value& value) { return std::ranges::count(self, value); }},
    {"index(self, value, start=None, stop=None)", use<index_of>},
};

void extend(List& self, const Value& iterable) {
  const List more = iterate(iterable);
  text::check_size(self.size() + more.size(), sizeof(Value));
  self.insert(self.end(), more.begin(), more.end());
}

void insert(List& self, const Value& index, const Value& value) {
  self.insert(self.begin() + op::clamp_index(index.as_int(), self.size(), 0), value);
}

Value pop_at(List& self, int64_t index) {
  if (self.empty()) fail(Fault::Index, "pop from empty list");
  if (index < 0) index += std::ssize(self);
  if (index < 0 || index >= std::ssize(self)) fail(Fault::Index, "pop index out of range");
  Value item = std::move(self[index]);
  self.erase(self.begin() + index);
  return item;
}

void remove_first(List& self, const Value& value) {
  const auto found = std::ranges::find(self, value);
  if (found == self.end()) fail(Fault::Value, "list.remove(x): x not in list");
  self.erase(found);
}

void sort_in_place(List& self, const Value& key, bool reverse) {
  const List items = self;
  List keys = items;
  if (!key.is_none()) {
    for (Value& item : keys) item = key.as_object().call({.positional = {item}});
  }
  self = sort_by_keys(items, keys, reverse);
}

constexpr Method kListMethods[] = {
    {"append(self, object)", [](List& self, const Value& object) { self.push_back(object); }},
    {"clear(self)", [](List& self) { self.clear(); }},
    {"copy(self)", [](List& self) { return self; }},
    {"extend(self, iterable)", use<extend>},
    {"insert(self, index, object)", use<insert>},
    {"pop(self, index=-1)", use<pop_at>},
    {"remove(self, value)", use<remove_first>},
    {"reverse(self)", [](List& self) { std::ranges::reverse(self); }},
    {"sort(self, key=None, reverse=False)", use<sort_in_place>},
};

List keys_of(const Dict& self) { return self.keys(); }

Value pop_key(Dict& self, const Value& key, const Value& fallback, const Call& call) {
  if (!self.contains(key) && !call.given(2)) fail(Fault::Key, "{}", repr(key));
  return self.take(key).value_or(fallback);
}

Value pop_item(Dict& self, bool last) {
  if (self.empty()) fail(Fault::Key, "'popitem(): dictionary is empty'");
  const Value key = last ? self.end()[-1].key : self.begin()->key;
  return Value::tuple({key, *self.take(key)});
}

void move_to_end(Dict& self, const Value& key, bool last) {
  const Value value = self.at(key);
  self.erase(key);
  const Dict others = self;
  if (!last) self.clear();
  self.set_ordered(true);
  self.set(key, value);
  self.update(others);
}

void update(const Call& call) {
  if (call.rest().size() > 1) fail(Fault::Type, "update expected at most 1 argument, got {}", call.rest().size());
  const Value self = call[0];
  for (const Value& source : call.rest()) update_from(self.as_dict(), source);
  self.as_dict().update(call.extra());
}

Dict from_keys(const Dict& /*self*/, const Value& iterable, const Value& value) {
  Dict entries;
  for (const Value& key : iterate(iterable)) entries.set(key, value);
  return entries;
}

// Views are lists, as in Python 2, whose iteritems and its kin are here too.
constexpr Method kDictMethods[] = {
    {"clear(self)", [](Dict& self) { self.clear(); }},
    {"copy(self)", [](Dict& self) { return self; }},
    {"fromkeys(self, iterable, value=None)", use<from_keys>},
    {"get(self, key, default=None)",
     [](Dict& self, const Value& key, const Value& other) { return self.get(key, other); }},
    {"has_key(self, key)", [](Dict& self, const Value& key) { return self.contains(key); }},
    {"items(self)", use<pairs_of>},
    {"iteritems(self)", use<pairs_of>},
    {"iterkeys(self)", use<keys_of>},
    {"itervalues(self)", use<values_of>},
    {"keys(self)", use<keys_of>},
    {"move_to_end(self, key, last=True)", use<move_to_end>},
    {"pop(self, key, default=None)", use<pop_key>},
    {"popitem(self, last=True)", use<pop_item>},
    {"setdefault(self, key, default=None)",
     [](Dict& self, const Value& key, const Value& initial) { return self.ensure(key, initial); }},
    {"update(self, *args, **kwargs)", use<update>},
    {"values(self)", use<values_of>},
};

using SetOperation = Value (*)(const Value&, const Value&);

template <SetOperation kOperation>
Value combined(const Value& self, const Call& call) {
  Value result = Value::make<Set>(self);
  for (const Value& other : call.rest()) result = kOperation(result, other);
  return result;
}

template <SetOperation kOperation>
void combine(const Value& self, const Call& call) {
  self.as<Set>()->assign(*combined<kOperation>(self, call).template as<Set>());
}

void remove_member(const Value& self, const Value& element) {
  if (!self.as<Set>()->remove(element)) fail(Fault::Key, "{}", repr(element));
}

Value pop_member(const Value& self) {
  if (!self.truthy()) fail(Fault::Key, "'pop from an empty set'");
  Value first = iterate(self).front();
  remove_member(self, first);
  return first;
}

constexpr Method kSetMethods[] = {
    {"add(self, element)", [](const Value& self, const Value& element) { self.as<Set>()->add(element); }},
    {"clear(self)", [](const Value& self) { self.as<Set>()->assign(Set(List())); }},
    {"copy(self)", use<combined<Set::union_of>>},
    {"difference(self, *others)", use<combined<Set::difference>>},
    {"difference_update(self, *others)", use<combine<Set::difference>>},
    {"discard(self, element)", [](const Value& self, const Value& element) { self.as<Set>()->remove(element); }},
    {"intersection(self, *others)", use<combined<Set::intersection>>},
    {"intersection_update(self, *others)", use<combine<Set::intersection>>},
    {"isdisjoint(self, other)", [](const Value& a, const Value& b) { return !Set::intersection(a, b).truthy(); }},
    {"issubset(self, other)", [](const Value& a, const Value& b) { return Set(a).is_subset_of(Set(b)); }},
    {"issuperset(self, other)", [](const Value& a, const Value& b) { return Set(b).is_subset_of(Set(a)); }},
    {"pop(self)", use<pop_member>},
    {"remove(self, element)", use<remove_member>},
    {"symmetric_difference(self, *others)", use<combined<Set::symmetric_difference>>},
    {"symmetric_difference_update(self, *others)", use<combine<Set::symmetric_difference>>},
    {"union(self, *others)", use<combined<Set::union_of>>},
    {"update(self, *others)", use<combine<Set::union_of>>},
};

uint64_t magnitude(int64_t number) { return number < 0 ? -static_cast<uint64_t>(number) : number; }

Value to_bytes(int64_t self, int64_t length, std::string_view byte_order, bool is_signed) {
  if (self < 0 && !is_signed) fail(Fault::Overflow, "can't convert negative int to unsigned");
  if (byte_order != "big" && byte_order != "little") fail(Fault::Value, "byteorder must be either 'little' or 'big'");
  text::check_size(length);
  std::string bytes(length, '\0');
  const int64_t sign = self < 0 ? -1 : 0;
  for (char& byte : bytes) byte = static_cast<char>(std::exchange(self, self >> 8));
  if (self != sign || (is_signed && !bytes.empty() && ((bytes.back() & 0x80) != 0) != (sign != 0))) {
    fail(Fault::Overflow, "int too big to convert");
  }
  if (byte_order == "big") std::ranges::reverse(bytes);
  return Value::bytes(bytes);
}

constexpr Method kIntMethods[] = {
    {"bit_count(self)", [](int64_t self) { return std::popcount(magnitude(self)); }},
    {"bit_length(self)", [](int64_t self) { return std::bit_width(magnitude(self)); }},
    {"to_bytes(self, length=1, byteorder='big', signed=False)", use<to_bytes>},
};

Value as_integer_ratio(const Value& self) {
  if (!self.is_float()) return Value::tuple({self.as_int(), 1});
  double numerator = self.as_float();
  Value denominator = 1;
  while (numerator != static_cast<double>(truncate(numerator))) {
    numerator *= 2;
    denominator = op::multiply(denominator, 2);
  }
  return Value::tuple({truncate(numerator), denominator});
}

constexpr Method kNumberMethods[] = {
    {"as_integer_ratio(self)", use<as_integer_ratio>},
    {"conjugate(self)", use<op::plus>},
    {"is_integer(self)", [](double self) { return std::isfinite(self) && std::trunc(self) == self; }},
};

}  // namespace

const MethodFamily* MethodFamily::named(std::string_view name) {
  static const auto families = [] {
    std::unordered_map<std::string_view, MethodFamily> all(256);
    const auto add = [&](std::span<const Method> methods, std::initializer_list<Kind> kinds) {
      for (const Method& method : methods) {
        for (const Kind kind : kinds) all[method.prototype.name()].by_kind_[static_cast<size_t>(kind)] = &method;
      }
    };
    add(text_methods(), {Kind::Str, Kind::Bytes});
    add(str_only_methods(), {Kind::Str});
    add(bytes_only_methods(), {Kind::Bytes});
    add(kSequenceMethods, {Kind::List, Kind::Tuple});
    add(kListMethods, {Kind::List});
    add(kDictMethods, {Kind::Dict});
    add(kSetMethods, {Kind::Object});
    add(kIntMethods, {Kind::Int, Kind::Bool});
    add(kNumberMethods, {Kind::Int, Kind::Bool, Kind::Float});
    return all;
  }();
  const auto found = families.find(name);
  return found == families.end() ? nullptr : &found->second;
}

const Method* MethodFamily::of(const Value& self) const {
  return self.is_object() && !self.as<Set>() ? nullptr : by_kind_[static_cast<size_t>(self.kind())];
}

void update_from(Dict& target, const Value& source) {
  if (source.is_dict()) return target.update(source.as_dict());
  size_t position = 0;
  for (const Value& item : iterate(source)) {
    const List pair = iterate(item);
    if (pair.size() != 2) {
      fail(Fault::Value, "dictionary update sequence element #{} has length {}; 2 is required", position, pair.size());
    }
    target.set(pair[0], pair[1]);
    ++position;
  }
}

List sort_by_keys(const List& items, const List& keys, bool reverse) {
  std::vector<size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order,
                           [&](size_t a, size_t b) { return less(keys[reverse ? b : a], keys[reverse ? a : b]); });
  List result;
  result.reserve(items.size());
  for (const size_t position : order) result.push_back(items[position]);
  return result;
}

List values_of(const Dict& entries) {
  List values;
  values.reserve(entries.size());
  for (const Dict::Entry& entry : entries) values.push_back(entry.value);
  return values;
}

List pairs_of(const Dict& entries) {
  List pairs;
  pairs.reserve(entries.size());
  for (const auto& [key, value] : entries) pairs.push_back(Value::tuple({key, value}));
  return pairs;
}

}  // namespace brine
