// Jinja's filters on sequences and mappings.
#include <algorithm>

#include "base/random.h"
#include "jinja/frame.h"
#include "value/operators.h"
#include "value/order.h"
#include "value/text.h"

namespace brine::jinja {
namespace {

// The items of an iterable, without a copy if it is a list or tuple.
Value items_of(const Value& iterable) { return iterable.is_sequence() ? iterable : iterate(iterable); }

Value ignoring_case(const Value& value, bool case_sensitive) {
  return value.is_str() && !case_sensitive ? text::lower(value.as_str()) : value;
}

// Follows an `attribute` argument such as "address.ports.0". None gives the item itself.
class Getter {
 public:
  Getter(const Value& path, const TemplateCall& call, Value fallback = {})
      : frame_(call.frame), fallback_(std::move(fallback)) {
    if (!path.is_str()) {
      if (!path.is_none()) steps_.push_back(path);
      return;
    }
    for (const std::string_view step : split(path.as_str(), ".")) {
      steps_.push_back(is_digits(step) ? Value(parse_int(step)) : Value(step));
    }
  }

  Value operator()(Value item) const {
    for (const Value& step : steps_) {
      item = frame_.item(item, step);
      if (!fallback_.is_none() && is_undefined(item)) item = fallback_;
    }
    return item;
  }

 private:
  const Frame& frame_;
  Value fallback_;
  List steps_;
};

// A filter or test that is named by an argument, with the arguments after its name.
class NamedBuiltin {
 public:
  NamedBuiltin(std::span<const Value> words, bool is_test, const TemplateCall& call)
      : builtin_(require_builtin(words.front(), is_test)), frame_(call.frame), values_(words.begin(), words.end()) {
    for (const auto& [name, value] : call.extra()) {
      names_.push_back(name);
      values_.push_back(value);
    }
  }

  Value operator()(Value subject) {
    values_.front() = std::move(subject);
    return apply(builtin_, {values_, names_}, frame_);
  }

 private:
  const Filter& builtin_;
  Frame& frame_;
  List values_, names_;
};

Value map_items(const Value& value, const TemplateCall& call) {
  return Generator::from([&](List& out) {
    if (!value.truthy()) return;
    const auto map_with = [&](auto&& convert) {
      const Value items = items_of(value);
      out.reserve(items.as_list().size());
      for (size_t i = 0; i < items.as_list().size(); ++i) out.push_back(convert(items.as_list()[i]));
    };
    if (!call.rest().empty()) return map_with(NamedBuiltin(call.rest(), false, call));
    Dict keywords = call.extra();
    const std::optional<Value> path = keywords.take("attribute"), fallback = keywords.take("default");
    if (!path) fail(Fault::TemplateRuntime, "map requires a filter argument");
    if (!keywords.empty()) fail(Fault::TemplateRuntime, "Unexpected keyword argument '{}'", keywords.begin()->key);
    map_with(Getter(*path, call, fallback));
  });
}

template <bool kKeeps, bool kByAttribute>
Value select_items(const Value& value, const TemplateCall& call) {
  return Generator::from([&](List& out) {
    if (!value.truthy()) return;
    if (kByAttribute && call.rest().empty()) fail(Fault::TemplateRuntime, "Missing parameter for attribute name");
    const Getter get(kByAttribute ? call.rest().front() : Value(), call);
    const std::span<const Value> words = call.rest().subspan(kByAttribute ? 1 : 0);
    std::optional<NamedBuiltin> test;
    if (!words.empty()) test.emplace(words, true, call);
    const Value items = items_of(value);
    for (const Value& item : items.as_list()) {
      if ((test ? (*test)(get(item)) : get(item)).truthy() == kKeeps) out.push_back(item);
    }
  });
}

Value join_items(const Value& value, const Text& separator, const Value& attribute, const TemplateCall& call) {
  Value items = items_of(value);
  if (!attribute.is_none()) {
    items = iterate(items);
    std::ranges::transform(items.as_list(), items.as_list().begin(), Getter(attribute, call));
  }
  const bool escapes =
      call.autoescape() && (separator.value.is_markup() || std::ranges::any_of(items.as_list(), &Value::is_markup));
  const Value glue = escapes ? text::escape_html(separator.value) : separator.value;
  std::string out;
  for (const Value& item : items.as_list()) {
    if (&item != items.as_list().data()) out += glue.as_str();
    append_str(out, escapes ? text::escape_html(item) : item);
    text::check_size(out.size());
  }
  return escapes ? Value::markup(out) : Value(out);
}

List sort_items(const Value& value, bool reverse, bool case_sensitive, const Value& attribute,
                const TemplateCall& call) {
  const Value paths = attribute.is_str() ? Value::list_of(split(attribute.as_str(), ",")) : List{attribute};
  std::vector<Getter> getters;
  for (const Value& path : paths.as_list()) getters.emplace_back(path, call);
  const List items = iterate(value);
  List keys = items;
  for (Value& key : keys) {
    List parts;
    for (const Getter& get : getters) parts.push_back(ignoring_case(get(key), case_sensitive));
    key = std::move(parts);
  }
  return sort_by_keys(items, keys, reverse);
}

List sort_dict(const Dict& value, bool case_sensitive, std::string_view by, bool reverse) {
  if (by != "key" && by != "value") fail(Fault::TemplateRuntime, R"(You can only sort by either "key" or "value")");
  List keys;
  for (const Dict::Entry& entry : value)
    keys.push_back(ignoring_case(by == "key" ? entry.key : entry.value, case_sensitive));
  return sort_by_keys(pairs_of(value), keys, reverse);
}

// A pair whose parts also have names.
class Group final : public Object {
 public:
  Group(Value grouper, Value members) : pair_(Value::tuple({std::move(grouper), std::move(members)})) {}

  std::string_view type_name() const override { return "tuple"; }
  std::string repr() const override { return brine::repr(pair_); }
  bool equals(const Value& other) const override { return pair_ == other; }
  std::optional<List> elements() const override { return pair_.as_list(); }
  std::optional<Value> item(const Value& key) override { return op::subscript(pair_, key); }
  std::optional<Value> attribute(std::string_view name) override {
    return name == "grouper" ? item(0) : name == "list" ? item(1) : std::nullopt;
  }

 private:
  Value pair_;
};

List group_by(const Value& value, const Value& attribute, const Value& fallback, bool case_sensitive,
              const TemplateCall& call) {
  const Getter get(attribute, call, fallback);
  const auto key_of = [&](const Value& item) { return ignoring_case(get(item), case_sensitive); };
  const List items = iterate(value);
  List keys(items.size()), groups;
  std::ranges::transform(items, keys.begin(), key_of);
  Value members;
  for (const Value& item : sort_by_keys(items, keys, false)) {
    if (groups.empty() || key_of(item) != key_of(members.as_list().front())) {
      groups.push_back(Value::make<Group>(get(item), members = List()));
    }
    members.as_list().push_back(item);
  }
  return groups;
}

Value batch(const Value& value, int64_t size, const Value& filler) {
  if (size < 1) fail(Fault::Value, "batch takes a size of at least 1");
  List rows;
  for (const Value& item : iterate(value)) {
    if (rows.empty() || std::ssize(rows.back().as_list()) == size) rows.emplace_back(List());
    rows.back().as_list().push_back(item);
  }
  if (!rows.empty() && !filler.is_none()) {
    text::check_size(size, sizeof(Value));
    rows.back().as_list().resize(size, filler);
  }
  return Generator::of(std::move(rows));
}

Value slice(const Value& value, int64_t count, const Value& filler) {
  if (count < 1) fail(Fault::Value, "slice takes a count of at least 1");
  text::check_size(count, sizeof(List));
  const List items = iterate(value);
  const int64_t longer = std::ssize(items) % count;
  List columns;
  auto next = items.begin();
  for (int64_t i = 0; i < count; ++i) {
    const auto start = std::exchange(next, next + std::ssize(items) / count + (i < longer ? 1 : 0));
    columns.emplace_back(List(start, next));
    if (i >= longer && !filler.is_none()) columns.back().as_list().push_back(filler);
  }
  return Generator::of(std::move(columns));
}

Value length(const Value& value) {
  auto* loop = value.as<Loop>();
  return loop ? *loop->attribute("length") : Value(op::length(value));
}

Value first(const Value& sequence, const TemplateCall& call) {
  const auto* generator = sequence.as<Generator>();
  const std::optional<Value> item = generator ? generator->next() : op::subscript(items_of(sequence), 0);
  return item ? *item : call.undefined("No first item, sequence was empty.");
}

Value last(const Value& sequence, const TemplateCall& call) {
  const std::optional<Value> item = op::subscript(items_of(sequence), -1);
  return item ? *item : call.undefined("No last item, sequence was empty.");
}

Value random_item(const Value& sequence, const TemplateCall& call) {
  const List items = iterate(sequence);
  return items.empty() ? call.undefined("No random item, sequence was empty.") : items[Random().below(items.size())];
}

Value reverse(const Value& value) {
  if (value.is_str()) return op::slice(value, {}, {}, -1);
  List items = iterate(value);
  std::ranges::reverse(items);
  return value.is_object() ? Value(std::move(items)) : Generator::of(std::move(items));
}

Value sum(const Value& iterable, const Value& attribute, const Value& start, const TemplateCall& call) {
  const Getter get(attribute, call);
  Value total = start;
  for (const Value& item : iterate(iterable)) total = op::add(total, get(item));
  return total;
}

Value dict_items(const Value& value) {
  if (!value.is_dict() && !is_undefined(value)) fail(Fault::Type, "Can only get item pairs from a mapping.");
  return Generator::of(value.is_dict() ? pairs_of(value.as_dict()) : List());
}

Value default_value(const Value& value, const Value& fallback, bool if_false) {
  return is_undefined(value) || (if_false && !value.truthy()) ? fallback : value;
}

Value own_attribute(const Value& owner, const Text& name, const TemplateCall& call) {
  const std::optional<Value> found = Frame::own_attribute(owner, name.value, MethodFamily::named(name));
  return found ? *found : call.frame.undefined({Undefined::Cause::Member, name.value, owner.type_name()});
}

Value method_call(const Value& owner, const Text& name, const TemplateCall& call) {
  const std::optional<Value> method = Frame::own_attribute(owner, name.value, MethodFamily::named(name));
  if (!method) return {};
  return call.frame.call(*method, ArgumentList({List(call.rest().begin(), call.rest().end()), call.extra()}).view());
}

constexpr Filter kFilters[] = {
    {"attr(obj, name)", use<own_attribute>},
    {"batch(value, linecount, fill_with=None)", use<batch>},
    {"count(obj)", use<length>},
    {"d(value, default_value='', boolean=False)", use<default_value>},
    {"default(value, default_value='', boolean=False)", use<default_value>},
    {"dictsort(value, case_sensitive=False, by='key', reverse=False)", use<sort_dict>},
    {"first(seq)", use<first>},
    {"groupby(value, attribute, default=None, case_sensitive=False)", use<group_by>},
    {"items(value)", use<dict_items>},
    {"join(value, d='', attribute=None)", use<join_items>},
    {"last(seq)", use<last>},
    {"length(obj)", use<length>},
    {"list(value)", use<iterate>},
    {"map(value, *args, **kwargs)", use<map_items>},
    {"random(seq)", use<random_item>},
    {"reject(value, *args, **kwargs)", use<select_items<false, false>>},
    {"rejectattr(value, *args, **kwargs)", use<select_items<false, true>>},
    {"reverse(value)", use<reverse>},
    {"select(value, *args, **kwargs)", use<select_items<true, false>>},
    {"selectattr(value, *args, **kwargs)", use<select_items<true, true>>},
    {"slice(value, slices, fill_with=None)", use<slice>},
    {"sort(value, reverse=False, case_sensitive=False, attribute=None)", use<sort_items>},
    {"sum(iterable, attribute=None, start=0)", use<sum>},

    {"method_call(obj, f_name, *args, **kwargs)", use<method_call>},
};

}  // namespace

std::span<const Filter> sequence_filters() { return kFilters; }

}  // namespace brine::jinja
