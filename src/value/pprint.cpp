#include "value/pprint.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "value/order.h"

namespace brine {
namespace {

// Keys of kinds that have no order between them sort by the name of their type.
bool key_before(const Dict::Entry& left, const Dict::Entry& right) {
  const bool comparable = (left.key.is_number() && right.key.is_number()) ||
                          (left.key.kind() == right.key.kind() && !left.key.is_none() && !left.key.is_object());
  return comparable ? less(left.key, right.key) : left.key.type_name() < right.key.type_name();
}

Value with_sorted_keys(const Value& value, int depth) {
  if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded in pprint");
  if (value.is_sequence()) {
    List items = value.as_list();
    for (Value& item : items) item = with_sorted_keys(item, depth + 1);
    return value.is_tuple() ? Value::tuple(std::move(items)) : Value(std::move(items));
  }
  if (!value.is_dict()) return value;
  std::vector<Dict::Entry> entries(value.as_dict().begin(), value.as_dict().end());
  std::ranges::stable_sort(entries, key_before);
  Dict result;
  for (const auto& [key, item] : entries) result.set(key, with_sorted_keys(item, depth + 1));
  return result;
}

int columns(std::string_view text) { return static_cast<int>(utf8::length(text)); }

// Each word with the whitespace after it.
Views words_with_spaces(std::string_view line) {
  Views words;
  while (!line.empty()) {
    words.push_back(line.substr(0, line.find_first_not_of(kWhitespace, line.find_first_of(kWhitespace))));
    line.remove_prefix(words.back().size());
  }
  return words;
}

// In each method, `margin` is the column where the value starts, and `reserved` the closing brackets that follow it.
class PrettyPrinter {
 public:
  PrettyPrinter(int indent, int width) : indent_(indent), width_(width) {}

  std::string run(const Value& value) {
    print(value, 0, 0);
    return std::move(out_);
  }

 private:
  void print(const Value& value, int margin, int reserved) {
    const std::string flat = repr(value);
    const bool can_break = value.kind() >= Kind::Str && !value.is_object() && value.truthy();
    if (!can_break || margin + columns(flat) + reserved <= width_) {
      out_ += flat;
    } else if (value.is_dict()) {
      print_dict(value.as_dict(), margin, reserved);
    } else if (value.is_sequence()) {
      const bool is_single = value.is_tuple() && value.as_list().size() == 1;
      print_items(value.as_list(), value.is_list() ? "[]" : is_single ? "(,)" : "()", margin, reserved);
    } else {
      print_text(value, margin, reserved);
    }
  }

  void open(char bracket) { out_.append(1, bracket).append(std::max(indent_ - 1, 0), ' '); }
  void next_line(int margin) { out_.append(1, '\n').append(margin, ' '); }

  void print_dict(const Dict& entries, int margin, int reserved) {
    open('{');
    for (const Dict::Entry& entry : entries) {
      const bool is_last = &entry + 1 == entries.end();
      const std::string label = repr(entry.key) + ": ";
      out_ += label;
      print(entry.value, margin + indent_ + columns(label), is_last ? reserved + 1 : 1);
      out_ += is_last ? '}' : ',';
      if (!is_last) next_line(margin + indent_);
    }
  }

  void print_items(const List& items, std::string_view brackets, int margin, int reserved) {
    const std::string_view closer = brackets.substr(1);
    open(brackets.front());
    for (const Value& item : items) {
      const bool is_last = &item == &items.back();
      print(item, margin + indent_, is_last ? reserved + columns(closer) : 1);
      out_ += is_last ? closer : ",";
      if (!is_last) next_line(margin + indent_);
    }
  }

  // Adjacent literals, one for each line of the text or each run of words that fits.
  void print_text(const Value& value, int margin, int reserved) {
    const int parenthesis = out_.empty() ? 1 : 0;
    const int room = width_ - margin - parenthesis;
    const std::string_view text = value.as_str();
    const auto literal = [&](std::string_view part) { return repr(value.is_str() ? Value(part) : Value::bytes(part)); };
    Strings literals;
    for (const std::string_view line : value.is_str() ? split_lines(text, true) : Views{text}) {
      std::string_view run = line.substr(0, 0);
      for (const std::string_view word : value.is_str() ? words_with_spaces(line) : in_fours(line)) {
        const std::string_view longer(run.begin(), word.end());
        const int after = word.end() == text.end() ? reserved + parenthesis : 0;
        const bool fits = run.empty() || columns(literal(longer)) + after <= room;
        if (!fits) literals.push_back(literal(run));
        run = fits ? longer : word;
      }
      literals.push_back(literal(run));
    }
    const std::string joined = join(literals, "\n" + std::string(margin + parenthesis, ' '));
    out_ += parenthesis && literals.size() > 1 ? "(" + joined + ")" : joined;
  }

  static Views in_fours(std::string_view bytes) {
    Views parts;
    for (size_t at = 0; at < bytes.size(); at += 4) parts.push_back(bytes.substr(at, 4));
    return parts;
  }

  int indent_, width_;
  std::string out_;
};

}  // namespace

std::string pretty_print(const Value& value, int indent, int width) {
  return PrettyPrinter(indent, width).run(with_sorted_keys(value, 0));
}

}  // namespace brine
