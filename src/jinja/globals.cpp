// The functions that every template can call.
#include "base/random.h"
#include "jinja/session.h"
#include "value/text.h"

namespace brine::jinja {
namespace {

// The limit is that of Jinja's sandbox.
List range(int64_t first, const Value& second, int64_t step) {
  constexpr size_t kMostItems = 100000;
  if (step == 0) fail(Fault::Value, "range() arg 3 must not be zero");
  const int64_t stop = second.is_none() ? first : second.as_int();
  List numbers;
  for (int64_t next = second.is_none() ? 0 : first; step > 0 ? next < stop : next > stop;) {
    if (numbers.size() == kMostItems) {
      fail(Fault::Overflow, "Range too big. The sandbox blocks ranges larger than MAX_RANGE ({}).", kMostItems);
    }
    numbers.emplace_back(next);
    if (__builtin_add_overflow(next, step, &next)) break;
  }
  return numbers;
}

Dict make_dict(const TemplateCall& call) {
  if (call.rest().size() > 1) fail(Fault::Type, "dict expected at most 1 argument, got {}", call.rest().size());
  Dict entries;
  for (const Value& source : call.rest()) update_from(entries, source);
  entries.update(call.extra());
  return entries;
}

Dict make_ordered_dict(const TemplateCall& call) {
  Dict entries = make_dict(call);
  entries.set_ordered(true);
  return entries;
}

class Cycler final : public Machinery {
 public:
  explicit Cycler(std::span<const Value> items) : items_(items.begin(), items.end()) {
    if (items.empty()) fail(Fault::Value, "at least one item has to be provided");
  }

  std::string_view type_name() const override { return "jinja2.utils.Cycler"; }

  std::optional<Value> attribute(std::string_view name) override {
    if (name == "current") return items_[position_];
    if (name == "items") return Value::tuple(items_);
    if (name == "pos") return position_;
    if (name == "next") return make_function(self(), [this](Arguments) { return items_[move_to(position_ + 1)]; });
    if (name != "reset") return std::nullopt;
    return make_function(self(), [this](Arguments) {
      move_to(0);
      return Value();
    });
  }

 private:
  // Returns where it was.
  size_t move_to(size_t position) { return std::exchange(position_, position % items_.size()); }

  List items_;
  size_t position_ = 0;
};

Value make_joiner(const Value& separator, const TemplateCall& call) {
  return make_function({}, [glue = call.given(0) ? separator : ", ", is_used = false](Arguments) mutable {
    return std::exchange(is_used, true) ? glue : "";
  });
}

Value filler_text(int64_t paragraphs, bool as_html, int64_t fewest_words, int64_t most_words) {
  const Views words = split_words(
      "lorem ipsum dolor sit amet consectetur adipiscing elit sed do eiusmod tempor incididunt ut labore et dolore "
      "magna aliqua enim ad minim veniam quis nostrud exercitation ullamco laboris nisi aliquip ex ea commodo");
  if (fewest_words < 0 || most_words <= fewest_words) fail(Fault::Value, "lipsum needs 0 <= min < max");
  text::check_size(paragraphs, std::min<int64_t>(most_words, INT32_MAX) * 16);
  Random random;
  Strings all(paragraphs);
  for (std::string& paragraph : all) {
    Views chosen(fewest_words + random.below(most_words - fewest_words));
    for (std::string_view& word : chosen) word = words[random.below(words.size())];
    paragraph = text::capitalize(join(chosen, " ")) + '.';
    if (as_html) paragraph = "<p>" + paragraph + "</p>";
  }
  return as_html ? Value::markup(join(all, "\n")) : Value(join(all, "\n\n"));
}

Dict full_context(const TemplateCall& call) {
  Dict all = call.frame.session().variables();
  all.update(call.frame.instance().variables);
  for (Dict::Entry& entry : all) {
    if (entry.value.is_object()) entry.value = repr(entry.value);
  }
  return all;
}

Value if_else(const TemplateCall& call) {
  return call.context().call("match.ifelse", List(call.rest().begin(), call.rest().end()), call.extra());
}

constexpr Filter kGlobals[] = {
    {"cycler(*items)", [](const TemplateCall& call) { return Value::make<Cycler>(call.rest()); }},
    {"dict(*args, **kwargs)", use<make_dict>},
    {"joiner(sep=None)", use<make_joiner>},
    {"lipsum(n=5, html=True, min=20, max=100)", use<filler_text>},
    {"namespace(*args, **kwargs)", [](const TemplateCall& call) { return Value::make<Namespace>(make_dict(call)); }},
    {"range(start, stop=None, step=1)", use<range>},

    {"ifelse(*args, **kwargs)", use<if_else>},
    {"odict(*args, **kwargs)", use<make_ordered_dict>},
    {"raise(msg)", [](const Value& message) { fail(Fault::Value, "{}", message); }},
    {"show_full_context()", use<full_context>},
};

}  // namespace

std::span<const Filter> globals() { return kGlobals; }

}  // namespace brine::jinja
