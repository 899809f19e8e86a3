// {{ value }} is Python's str(), except that Salt quotes a dict's multi-line strings so that YAML can read them back.
#include <algorithm>
#include <charconv>
#include <climits>

#include "base/strings.h"
#include "codec/yaml.h"
#include "jinja/frame.h"
#include "value/text.h"

namespace brine::jinja {
namespace {

class ContainerPrinter {
 public:
  explicit ContainerPrinter(std::string& out) : out_(out) {}

  // Objects show their str() until a list has been entered, and their repr() below that.
  void print(const Value& value, int depth, bool in_list) {
    if (depth > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded");
    text::check_size(out_.size());
    if (value.is_dict()) return print_dict(value.as_dict(), depth, in_list);
    if (!value.is_sequence()) {
      out_ += in_list || value.is_str() ? repr(value) : str(value);
      return;
    }
    out_ += value.is_list() ? '[' : '(';
    std::string_view separator;
    for (const Value& item : value.as_list()) {
      out_ += std::exchange(separator, ", ");
      print(item, depth + 1, true);
    }
    out_ += value.is_list() ? "]" : value.as_list().size() == 1 ? ",)" : ")";
  }

 private:
  void print_dict(const Dict& entries, int depth, bool in_list) {
    out_ += '{';
    std::string_view separator;
    for (const auto& [key, value] : entries) {
      out_.append(std::exchange(separator, ", ")).append(repr(key)).append(": ");
      if (value.is_str() && value.as_str().find_first_of("\n\r\t") != std::string_view::npos) {
        out_ += trim_right(yaml::dump(value, {.scalar_style = '"', .width = INT_MAX}), "\n.");
      } else {
        print(value, depth + 1, in_list);
      }
    }
    out_ += '}';
  }

  std::string& out_;
};

}  // namespace

void print(std::string& out, const Value& value) {
  if (value.is_str()) {
    out += value.as_str();
  } else if (value.is_int()) {
    std::array<char, 24> digits{};
    out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value.as_int()).ptr - digits.data());
  } else {
    ContainerPrinter(out).print(value, 0, false);
  }
}

}  // namespace brine::jinja
