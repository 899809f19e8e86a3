#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "value/big_int.h"
#include "value/order.h"
#include "value/text.h"

namespace brine::json {
namespace {

class Writer {
 public:
  explicit Writer(const DumpOptions& options)
      : options_(options), item_separator_(options.item_separator.value_or(options.indent ? "," : ", ")) {}

  std::string document(const Value& root) {
    write(root, 0);
    return std::move(out_);
  }

 private:
  void write(const Value& value, int depth) {
    if (depth > kMostNesting) fail(Fault::Value, "Circular reference detected");
    text::check_size(out_.size());
    switch (value.kind()) {
      case Kind::None: out_ += "null"; break;
      case Kind::Bool: out_ += value.is_true() ? "true" : "false"; break;
      case Kind::Int: append_str(out_, value); break;
      case Kind::Float: write_float(value); break;
      case Kind::Str: write_string(value.as_str()); break;
      case Kind::Bytes: write_string(utf8::is_valid(value.as_str()) ? value.as_str() : repr(value)); break;
      case Kind::Tuple:
      case Kind::List:
        write_all("[]", value.as_list(), depth, [&](const Value& item) { write(item, depth + 1); });
        break;
      case Kind::Dict: write_dict(value.as_dict(), depth); break;
      case Kind::Object: value.as<BigInt>() ? append_str(out_, value) : write(value.as_object().to_data(), depth + 1);
    }
  }

  void write_float(const Value& value) {
    const double number = value.as_float();
    out_ += std::isnan(number) ? "NaN" : !std::isinf(number) ? repr(value) : number < 0 ? "-Infinity" : "Infinity";
  }

  void write_dict(const Dict& dict, int depth) {
    const auto write_entry = [&](const Dict::Entry& entry) {
      if (entry.key.is_tuple()) fail(Fault::Type, "keys must be str, int, float, bool or None, not tuple");
      if (entry.key.is_str() || entry.key.is_bytes()) {
        write(entry.key, depth);
      } else {
        write_string(entry.key.is_object() ? str(entry.key) : dump(entry.key));
      }
      out_ += options_.key_separator;
      write(entry.value, depth + 1);
    };
    if (!options_.sort_keys) return write_all("{}", dict, depth, write_entry);
    std::vector<Dict::Entry> entries(dict.begin(), dict.end());
    std::ranges::sort(entries, less, &Dict::Entry::key);
    write_all("{}", entries, depth, write_entry);
  }

  void write_all(std::string_view brackets, const auto& items, int depth, const auto& write_item) {
    out_ += brackets[0];
    std::string_view separator;
    for (const auto& item : items) {
      out_ += std::exchange(separator, item_separator_);
      break_line(depth + 1);
      write_item(item);
    }
    if (!items.empty()) break_line(depth);
    out_ += brackets[1];
  }

  void break_line(int depth) {
    if (!options_.indent) return;
    out_ += '\n';
    for (int level = 0; level < depth; ++level) out_ += *options_.indent;
  }

  void write_string(std::string_view text) {
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    out_ += '"';
    for (size_t at = 0; at < text.size();) {
      const size_t run = std::find_if_not(text.begin() + at, text.end(), is_plain) - text.begin() - at;
      out_.append(text, at, run);
      at += run;
      if (at < text.size()) write_special(utf8::decode(text, at));
    }
    out_ += '"';
  }

  void write_special(uint32_t c) {
    constexpr std::string_view kShort = "\"\\\n\r\t\b\f";
    if (const size_t found = c < 0x80 ? kShort.find(static_cast<char>(c)) : kShort.npos; found != kShort.npos) {
      out_ += {'\\', "\"\\nrtbf"[found]};
    } else if (c >= ' ' && !options_.ensure_ascii) {
      utf8::append(out_, c);
    } else if (c < 0x10000) {
      out_ += fmt::format("\\u{:04x}", c);
    } else {
      out_ += fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((c - 0x10000) >> 10), 0xDC00 + (c & 0x3FF));
    }
  }

  const DumpOptions& options_;
  std::string item_separator_;
  std::string out_;
};

}  // namespace

void DumpOptions::set(const Dict& keywords) {
  constexpr int64_t kWidestIndent = 1000;
  for (const auto& [name, value] : keywords) {
    if (name == "indent" && value.is_none()) {
      indent.reset();
    } else if (name == "indent") {
      indent = value.is_str() ? str(value) : std::string(std::clamp<int64_t>(value.as_int(), 0, kWidestIndent), ' ');
    } else if (name == "sort_keys") {
      sort_keys = value.truthy();
    } else if (name == "ensure_ascii") {
      ensure_ascii = value.truthy();
    } else if (name == "separators" && value.is_sequence() && value.as_list().size() == 2) {
      item_separator = str(value.as_list()[0]);
      key_separator = str(value.as_list()[1]);
    } else if (!value.is_none()) {
      fail(Fault::Unsupported, "Brine does not support the JSON option {}={}", name, repr(value));
    }
  }
}

std::string dump(const Value& value, const DumpOptions& options) { return Writer(options).document(value); }

}  // namespace brine::json
