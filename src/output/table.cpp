// Shows each list in the data as a table.
#include <algorithm>

#include "base/utf8.h"
#include "output/outputters.h"
#include "value/order.h"
#include "value/text.h"

namespace brine::output {
namespace {

class Tables {
 public:
  explicit Tables(const Dict& options) : options_(options), palette_(options) {}

  std::string show_all(const Value& data) {
    show(data, setting("nested_indent", 0).as_int());
    return std::move(out_);
  }

 private:
  Value setting(std::string_view name, const Value& fallback = {}) const {
    const Value value = options_.get(fmt::format("out.table.{}", name));
    return value.is_none() ? fallback : value;
  }

  void show(const Value& data, size_t indent) {
    if (!data.is_dict()) return;
    const Value only = setting("rows_key");
    const bool has_only = only.truthy() && data.as_dict().contains(only);
    for (const auto& [key, value] : sorted_by_key(data.as_dict())) {
      if (has_only && key != only) continue;
      if (!only.truthy()) {
        out_ += std::string(indent, ' ') + palette_.paint("DARK_GRAY", palette_.defused(str(key))) + ":\n";
        line(indent, "DARK_GRAY", "----------");
      }
      if (!value.is_sequence()) {
        show(value, indent + (only.truthy() && !has_only ? 0 : 4));
      } else if (value.truthy() && (has_only || !only.truthy())) {
        show_rows(value.as_list(), data.as_dict().get(setting("labels_key")), indent + 4);
      }
    }
  }

  static Strings cells_of(const Value& row) {
    if (!row.is_dict()) return to_strings(row);
    Strings cells;
    for (const auto& [key, value] : sorted_by_key(row.as_dict())) cells.push_back(str(value));
    return cells;
  }

  // Breaks at spaces so that lines stay under the width.
  Strings wrapped(const std::string& cell) const {
    const auto width = static_cast<size_t>(setting("width", 50).as_int());
    std::string all;
    for (const std::string_view word : split(cell, " ")) {
      const size_t needed = utf8::length(all.substr(all.rfind('\n') + 1)) + utf8::length(partition(word, "\n").before);
      all.append(word.data() == cell.data() ? "" : needed >= width ? "\n" : " ").append(word);
    }
    const Views lines = split(all, "\n");
    return {lines.begin(), lines.end()};
  }

  void show_rows(const List& items, const Value& given_labels, size_t indent) {
    Strings labels = cells_of(given_labels);
    if (labels.empty() && items.front().is_dict()) {
      for (const Value& key : sorted(iterate(items.front())))
        labels.push_back(text::title(replace_all(str(key), "_", " ")));
    }
    std::vector<std::vector<Strings>> rows;  // Row, then column, then line.
    std::vector<size_t> widths;
    const auto add_row = [&](const Strings& cells) {
      rows.emplace_back();
      widths.resize(std::max(widths.size(), cells.size()));
      for (size_t column = 0; column < cells.size(); ++column) {
        for (const std::string& each : rows.back().emplace_back(wrapped(palette_.defused(cells[column])))) {
          widths[column] = std::max(widths[column], utf8::length(each));
        }
      }
    };
    if (!labels.empty()) add_row(labels);
    for (const Value& item : items) add_row(cells_of(item));

    const bool separates = setting("separate_rows", true).truthy();
    const auto length = static_cast<int64_t>(utf8::length(text_line({}, widths, 0)));
    const std::string rule = text::repeat(str(setting("row_delimiter", "-")), length);
    if (separates) line(indent, "LIGHT_GRAY", rule);
    for (const std::vector<Strings>& row : rows) {
      const size_t height = row.empty() ? 0 : std::ranges::max(row, {}, &Strings::size).size();
      for (size_t number = 0; number < height; ++number) line(indent, "WHITE", text_line(row, widths, number));
      const bool is_header = &row == rows.data() && !labels.empty() && setting("has_header", true).truthy();
      if (separates || is_header) line(indent, "LIGHT_GRAY", rule);
    }
  }

  std::string text_line(const std::vector<Strings>& row, const std::vector<size_t>& widths, size_t number) const {
    const std::string justify = ascii_lower(str(setting("justify")));
    const text::Side padded = justify == "left"    ? text::Side::Right
                              : justify == "right" ? text::Side::Left
                                                   : text::Side::Both;
    Strings cells;
    for (size_t column = 0; column < widths.size(); ++column) {
      const bool is_filled = column < row.size() && number < row[column].size();
      cells.push_back(text::pad(is_filled ? row[column][number] : "", static_cast<int64_t>(widths[column]), padded));
    }
    return str(setting("prefix", "| ")) + join(cells, str(setting("delim", " | "))) + str(setting("suffix", " |"));
  }

  void line(size_t indent, std::string_view color, std::string_view content) {
    out_.append(indent, ' ').append(palette_.paint(color, content)) += '\n';
  }

  const Dict& options_;
  Palette palette_;
  std::string out_;
};

}  // namespace

std::string table(const Request& request) { return Tables(request.options).show_all(request.data); }

}  // namespace brine::output
