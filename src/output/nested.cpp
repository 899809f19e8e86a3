#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "output/outputters.h"
#include "value/order.h"

namespace brine::output {
namespace {

class Nested {
 public:
  Nested(std::string& out, const Palette& palette, bool has_failed)
      : out_(out),
        palette_(palette),
        list_color_(has_failed ? "RED" : "GREEN"),
        key_color_(has_failed ? "RED" : "CYAN") {}

  void show(const Value& data, size_t indent, std::string_view bullet, int depth) {
    if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded in the output");
    if (data.is_dict()) return show_dict(data.as_dict(), indent, depth);
    if (data.is_sequence()) return show_list(data.as_list(), indent, depth);
    if (data.is_none() || data.is_number() || data.type_name() == "int") {
      return line(indent, "LIGHT_YELLOW", bullet, repr(data));
    }
    const std::string text = data.is_bytes() && utf8::is_valid(data.as_str()) ? std::string(data.as_str()) : str(data);
    const std::string padding(bullet.size(), ' ');
    for (const std::string_view each : split_lines(text)) {
      line(indent, "GREEN", std::exchange(bullet, padding), palette_.defused(each));
    }
  }

 private:
  void show_list(const List& items, size_t indent, int depth) {
    for (const Value& item : items) {
      const bool nests = item.is_dict() || item.is_sequence();
      if (nests) line(indent, list_color_, "", "|_");
      show(item, indent + (nests ? 2 : 0), "- ", depth + 1);
    }
  }

  void show_dict(const Dict& dict, size_t indent, int depth) {
    if (indent > 0) line(indent, key_color_, "", "----------");
    std::vector<Dict::Entry> entries(dict.begin(), dict.end());
    const bool are_numbers = std::ranges::all_of(entries, &Value::is_number, &Dict::Entry::key);
    for (Dict::Entry& entry : entries) entry.key = are_numbers || entry.key.is_str() ? entry.key : str(entry.key);
    std::ranges::sort(entries, less, &Dict::Entry::key);
    for (const auto& [key, value] : entries) {
      line(indent, key_color_, "", palette_.defused(str(key)), ":");
      show(value, indent + 4, "", depth + 1);
    }
  }

  void line(size_t indent, std::string_view color, std::string_view bullet, std::string_view text,
            std::string_view suffix = "") {
    out_.append(indent, ' ')
        .append(palette_[color])
        .append(bullet)
        .append(text)
        .append(palette_["ENDC"])
        .append(suffix);
    out_ += '\n';
  }

  std::string& out_;
  const Palette& palette_;
  std::string_view list_color_;
  std::string_view key_color_;
};

}  // namespace

void append_nested(std::string& out, const Value& data, const Palette& palette, size_t indent, bool has_failed) {
  Nested(out, palette, has_failed).show(data, indent, "", 0);
}

}  // namespace brine::output
