// Python's str() and repr().
#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "value/depth.h"
#include "value/text.h"
#include "value/value.h"

namespace brine {
namespace {

// fmt picks the same shortest digits and the same switch to exponents as Python.
void append_float(std::string& out, double number) {
  const std::string text = fmt::format("{}", number);
  out += text == "-nan" ? "nan" : text;
  if (text.find_first_of(".en") == std::string::npos) out += ".0";
}

void append_escaped(std::string& out, char32_t c) {
  const auto code = static_cast<uint32_t>(c);
  switch (c) {
    case '\n': out += "\\n"; break;
    case '\r': out += "\\r"; break;
    case '\t': out += "\\t"; break;
    default:
      out += c < 0x100     ? fmt::format("\\x{:02x}", code)
             : c < 0x10000 ? fmt::format("\\u{:04x}", code)
                           : fmt::format("\\U{:08x}", code);
  }
}

void append_quoted(std::string& out, std::string_view text, bool is_bytes) {
  const char quote = contains(text, "'") && !contains(text, "\"") ? '"' : '\'';
  if (is_bytes) out += 'b';
  out += quote;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    const char32_t c = is_bytes ? static_cast<unsigned char>(text[at++]) : utf8::decode(text, at);
    if (c == '\\' || c == static_cast<char32_t>(quote)) out += '\\';
    if (utf8::is_printable(c) && !(is_bytes && c >= 0x80)) {
      out.append(text, start, at - start);
    } else {
      append_escaped(out, c);
    }
  }
  out += quote;
}

class Printer {
 public:
  explicit Printer(std::string& out) : out_(out) {}

  void print(const Value& value) {
    switch (value.kind()) {
      case Kind::None: out_ += "None"; break;
      case Kind::Bool: out_ += value.is_true() ? "True" : "False"; break;
      case Kind::Int: out_ += std::to_string(value.as_int()); break;
      case Kind::Float: append_float(out_, value.as_float()); break;
      case Kind::Str:
      case Kind::Bytes: append_quoted(out_, value.as_str(), value.is_bytes()); break;
      case Kind::Tuple: print_container(value, "()"); break;
      case Kind::List: print_container(value, "[]"); break;
      case Kind::Dict: print_container(value, "{}"); break;
      case Kind::Object: out_ += value.as_object().repr(); break;
    }
  }

 private:
  void print_container(const Value& value, std::string_view brackets) {
    const DepthGuard guard;
    text::check_size(out_.size());
    out_ += brackets[0];
    if (std::ranges::any_of(open_, [&](const Value* outer) { return outer->is_same(value); })) {
      out_ += "...";
    } else {
      open_.push_back(&value);
      print_elements(value);
      open_.pop_back();
    }
    out_ += brackets[1];
  }

  void print_elements(const Value& value) {
    std::string_view separator;
    if (value.is_dict()) {
      for (const auto& [key, item] : value.as_dict()) {
        out_ += std::exchange(separator, ", ");
        print(key);
        out_ += ": ";
        print(item);
      }
      return;
    }
    for (const Value& item : value.as_list()) {
      out_ += std::exchange(separator, ", ");
      print(item);
    }
    if (value.is_tuple() && value.as_list().size() == 1) out_ += ',';
  }

  std::string& out_;
  std::vector<const Value*> open_;
};

}  // namespace

void append_str(std::string& out, const Value& value) {
  if (value.is_str()) {
    out += value.as_str();
  } else if (value.is_object()) {
    out += value.as_object().str();
  } else {
    Printer(out).print(value);
  }
}

std::string str(const Value& value) {
  std::string text;
  append_str(text, value);
  return text;
}

std::string repr(const Value& value) {
  std::string text;
  Printer(text).print(value);
  return text;
}

}  // namespace brine
