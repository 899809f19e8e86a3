#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include "base/error.h"
#include "base/strings.h"
#include "codec/json.h"
#include "value/big_int.h"

namespace brine::json {
namespace {

// Collects values on one stack, and folds the top of it whenever a collection ends.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): that is how RapidJSON calls them.
class Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  bool Null() { return push({}); }
  bool Bool(bool flag) { return push(flag); }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) { return push(std::string_view(text, size)); }
  bool RawNumber(const char* digits, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view text(digits, size);
    if (const auto integer = parse_int(text)) return push(*integer);
    if (is_digits(trim_left(text, "-"))) return push(Value::make<BigInt>(text));
    const std::optional<double> real = parse_float(text);
    return real && push(*real);
  }
  bool StartObject() { return ++depth_ <= kMostNesting; }
  bool StartArray() { return StartObject(); }
  bool EndArray(rapidjson::SizeType count) { return push(pop(count)); }
  bool EndObject(rapidjson::SizeType count) {
    List flat = pop(size_t{count} * 2);
    Dict entries;
    entries.reserve(count);
    for (size_t i = 0; i < flat.size(); i += 2) entries.set(std::move(flat[i]), std::move(flat[i + 1]));
    return push(std::move(entries));
  }

  bool too_deep() const { return depth_ > kMostNesting; }
  const Value& result() const { return stack_.back(); }

 private:
  bool push(Value value) {
    stack_.push_back(std::move(value));
    return true;
  }
  List pop(size_t count) {
    --depth_;
    List items(std::make_move_iterator(stack_.end() - count), std::make_move_iterator(stack_.end()));
    stack_.resize(stack_.size() - count);
    return items;
  }

  List stack_;
  int depth_ = 0;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

Value parse(std::string_view text, const SourceMap* map) {
  const size_t skipped = text.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  rapidjson::MemoryStream stream(text.data() + skipped, text.size() - skipped);
  Builder builder;
  constexpr unsigned kFlags =
      rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag | rapidjson::kParseValidateEncodingFlag;
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, builder);
  if (result) return builder.result();
  const std::string problem = builder.too_deep() ? fmt::format("nested more than {} levels deep", kMostNesting)
                                                 : std::string(trim(rapidjson::GetParseError_En(result.Code()), "."));
  if (!map) fail(Fault::Render, "Invalid JSON: {} (byte {})", problem, result.Offset());
  throw Error(Error(Fault::Render, "Invalid JSON: " + problem).at(map->locate(skipped + result.Offset())));
}

}  // namespace

Value load(std::string_view text) { return parse(text, nullptr); }
Value load(const Rendered& rendered) { return parse(rendered.text, &rendered.map); }

}  // namespace brine::json
