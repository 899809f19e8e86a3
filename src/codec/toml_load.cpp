#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "codec/toml.h"

namespace brine::toml {
namespace {

// A date or time. It prints as TOML spells it, so it survives being read and written again.
class Moment : public Object {
 public:
  template <typename T>
  explicit Moment(const T& moment) : text_((std::ostringstream() << moment).str()) {}

  std::string_view type_name() const override { return "datetime"; }
  std::string repr() const override { return text_; }
  bool equals(const Value& other) const override { return other.as<Moment>() && other.as<Moment>()->text_ == text_; }
  Value to_data() const override { return text_; }

 private:
  std::string text_;
};

Value convert(const ::toml::node& node);

Dict convert_table(const ::toml::table& table) {
  std::vector<const ::toml::key*> keys;
  for (const auto& [key, value] : table) keys.push_back(&key);
  std::sort(keys.begin(), keys.end(),
            [](auto* left, auto* right) { return left->source().begin < right->source().begin; });
  Dict entries;
  for (const ::toml::key* key : keys) entries.set(key->str(), convert(*table.get(*key)));
  return entries;
}

Value convert(const ::toml::node& node) {
  if (const auto* table = node.as_table()) return convert_table(*table);
  if (const auto* array = node.as_array()) {
    List items;
    for (const ::toml::node& item : *array) items.push_back(convert(item));
    return items;
  }
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* real = node.as_floating_point()) return real->get();
  if (const auto* flag = node.as_boolean()) return flag->get();
  if (const auto* date = node.as_date()) return Value::make<Moment>(date->get());
  if (const auto* time = node.as_time()) return Value::make<Moment>(time->get());
  return Value::make<Moment>(node.as_date_time()->get());
}

}  // namespace

Value load(std::string_view text) {
  try {
    return convert_table(::toml::parse(text));
  } catch (const ::toml::parse_error& error) {
    fail(Fault::Render, "{} (line {} column {})", error.description(), error.source().begin.line,
         error.source().begin.column);
  }
}

Value load(const Rendered& rendered) {
  try {
    return convert_table(::toml::parse(rendered.text));
  } catch (const ::toml::parse_error& error) {
    const Views lines = split(rendered.text, "\n");
    const std::string_view line = lines.at(std::clamp<size_t>(error.source().begin.line, 1, lines.size()) - 1);
    const size_t offset = line.data() - rendered.text.data() + utf8::offset_of(line, error.source().begin.column - 1);
    throw Error(Error(Fault::Render, std::string(error.description())).at(rendered.map.locate(offset)));
  }
}

}  // namespace brine::toml
