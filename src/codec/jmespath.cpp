// Compiles an expression to nested functions, by precedence climbing.
#include "codec/jmespath.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "codec/json.h"
#include "value/methods.h"
#include "value/operators.h"

namespace brine::jmespath {
namespace {

using Query = std::function<Value(const Value&)>;

// How tightly each operator binds. A projection takes in everything to its right that binds tighter than flattening.
enum Power { kEnd, kPipe, kOr, kAnd, kCompare, kFlatten, kStar, kFilter, kDot, kNot, kBracket };

constexpr std::pair<std::string_view, Power> kOperators[] = {
    {"||", kOr},      {"|", kPipe},     {"&&", kAnd},    {"==", kCompare}, {"!=", kCompare},
    {"<=", kCompare}, {">=", kCompare}, {"<", kCompare}, {">", kCompare},  {"[]", kFlatten},
    {"[?", kFilter},  {"[", kBracket},  {".", kDot}};

constexpr std::string_view kNameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
constexpr int kMostSteps = 500;

class Reference final : public Object {
 public:
  explicit Reference(Query query) : query_(std::move(query)) {}

  std::string_view type_name() const override { return "expref"; }
  Value call(CallArgs args) override { return query_(args.positional.at(0)); }

 private:
  Query query_;
};

Value identity(const Value& value) { return value; }
bool is_true(const Value& value) { return value.truthy() || value.is_int() || value.is_float(); }

Query constant(Value value) {
  return [value = std::move(value)](const Value&) { return value; };
}

Query then(Query first, Query second) {
  return [first = std::move(first), second = std::move(second)](const Value& data) { return second(first(data)); };
}

// Applies `each` to the items of a list that pass, and drops null results.
Query project(Query each, Query passes = constant(true)) {
  return [each = std::move(each), passes = std::move(passes)](const Value& items) -> Value {
    if (!items.is_list()) return {};
    List results;
    for (const Value& item : items.as_list()) {
      if (Value result = is_true(passes(item)) ? each(item) : Value(); !result.is_none())
        results.push_back(std::move(result));
    }
    return results;
  };
}

Value flatten(const Value& items) {
  if (!items.is_list()) return {};
  List flat;
  for (const Value& item : items.as_list()) {
    item.is_list() ? void(flat.insert(flat.end(), item.as_list().begin(), item.as_list().end())) : flat.push_back(item);
  }
  return flat;
}

Value compare(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "==" || symbol == "!=") return (left == right && left.is_bool() == right.is_bool()) == (symbol == "==");
  const auto has_order = [](const Value& value) { return value.is_int() || value.is_float() || value.is_str(); };
  if (!has_order(left) || !has_order(right)) return {};
  if (symbol.starts_with('<')) return symbol == "<" ? op::less_than(left, right) : op::at_most(left, right);
  return symbol == ">" ? op::greater_than(left, right) : op::at_least(left, right);
}

List apply_all(const std::vector<Query>& queries, const Value& data) {
  List results;
  for (const Query& query : queries) results.push_back(query(data));
  return results;
}

class Compiler {
 public:
  explicit Compiler(std::string_view text) : text_(text), rest_(trim(text)) {}

  Query run() {
    Query query = expression(kEnd);
    if (!rest_.empty()) reject();
    return query;
  }

 private:
  [[noreturn]] void reject() const {
    fail(Fault::Value, "Invalid JMESPath expression {}: unexpected {}", repr(text_),
         rest_.empty() ? "end" : repr(rest_));
  }

  std::string_view take(size_t size) { return std::exchange(rest_, trim_left(rest_.substr(size))).substr(0, size); }
  bool skip(std::string_view symbol) { return rest_.starts_with(symbol) && !take(symbol.size()).empty(); }
  void expect(std::string_view symbol) {
    if (!skip(symbol)) reject();
  }

  // What lies between the quotes that start here, with escaped quotes restored.
  std::string quoted() {
    const std::string quote(1, rest_.front());
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != quote.front()) end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) reject();
    const std::string_view inside = take(end + 1).substr(1, end - 1);
    return quote == "\"" ? str(json::load(fmt::format("\"{}\"", inside))) : replace_all(inside, "\\" + quote, quote);
  }

  std::string name() {
    if (rest_.starts_with('"')) return quoted();
    const std::string_view word = rest_.substr(0, rest_.find_first_not_of(kNameCharacters));
    if (word.empty() || is_digits(word.substr(0, 1))) reject();
    return std::string(take(word.size()));
  }

  // None if there is no number here.
  Value number() {
    const size_t size = std::min(rest_.find_first_not_of("-0123456789"), rest_.size());
    const std::optional<int64_t> parsed = parse_int(rest_.substr(0, size));
    if (parsed) take(size);
    return parsed;
  }

  std::pair<std::string_view, Power> next_operator() const {
    const auto* found =
        std::ranges::find_if(kOperators, [&](const auto& entry) { return rest_.starts_with(entry.first); });
    return found == std::end(kOperators) ? std::pair("", kEnd) : *found;
  }

  // The functions nest as deep as the expression is long.
  void count_step() {
    if (++steps_ > kMostSteps) fail(Fault::Value, "a JMESPath expression may have at most {} parts", kMostSteps);
  }

  Query expression(Power floor) {
    count_step();
    Query left = operand();
    while (next_operator().second > floor) left = extend(std::move(left));
    return left;
  }

  Query operand() {
    if (skip("@")) return identity;
    if (rest_.starts_with('\'')) return constant(quoted());
    if (rest_.starts_with('`')) return literal();
    if (skip("!")) return then(expression(kNot), [](const Value& value) { return Value(!is_true(value)); });
    if (skip("&")) return constant(Value::make<Reference>(expression(kEnd)));
    if (skip("*")) return values(kStar);
    if (skip("{")) return select_dict();
    if (skip("(")) {
      Query inner = expression(kEnd);
      expect(")");
      return inner;
    }
    if (rest_.starts_with('[')) return starts_list() && skip("[") ? select_list() : extend(identity);
    const Value key = name();
    if (!skip("(")) return [key](const Value& data) { return data.is_dict() ? data.as_dict().get(key) : Value(); };
    return [key, all = items(")")](const Value& data) { return call_function(key.as_str(), apply_all(all, data)); };
  }

  // For old queries, `text` that is not JSON stands for that string.
  Query literal() {
    const std::string spelling = quoted();
    try {
      return constant(json::load(spelling));
    } catch (const Error&) {
      return constant(trim_left(spelling));
    }
  }

  bool starts_list() const {
    const std::string_view inside = trim_left(rest_.substr(1));
    if (inside.starts_with('*')) return !trim_left(inside.substr(1)).starts_with(']');
    return inside.find_first_of("]?:-0123456789") != 0;
  }

  Query extend(Query left) {
    count_step();
    const auto [symbol, power] = next_operator();
    take(symbol.size());
    switch (power) {
      case kPipe: return then(std::move(left), expression(kPipe));
      case kDot: return then(std::move(left), skip("*") ? values(kDot) : after_dot(kDot));
      case kFlatten: return then(then(std::move(left), flatten), project(projected(kFlatten)));
      case kBracket: return then(std::move(left), subscript());
      case kFilter: {
        Query condition = expression(kEnd);
        expect("]");
        return then(std::move(left), project(projected(kFilter), std::move(condition)));
      }
      case kCompare:
        return [left = std::move(left), right = expression(power), symbol = symbol](const Value& data) {
          return compare(symbol, left(data), right(data));
        };
      default:
        return [left = std::move(left), right = expression(power), is_or = power == kOr](const Value& data) {
          const Value first = left(data);
          return is_true(first) == is_or ? first : right(data);
        };
    }
  }

  Query after_dot(Power floor) {
    if (skip("[")) return select_list();
    if (skip("{")) return select_dict();
    if (rest_.find_first_of("@'`!&(") == 0) reject();
    return expression(floor);
  }

  // What a projection does to each item.
  Query projected(Power floor) {
    if (next_operator().second <= kFlatten) return identity;
    return skip(".") ? after_dot(floor) : expression(floor);
  }

  Query values(Power floor) {
    const auto of_dict = [](const Value& data) { return data.is_dict() ? values_of(data.as_dict()) : Value(); };
    return then(of_dict, project(projected(floor)));
  }

  Query subscript() {
    if (skip("*")) {
      expect("]");
      return project(projected(kStar));
    }
    const Value start = number();
    if (start.is_int() && skip("]")) {
      return [start](const Value& data) { return data.is_list() ? Value(op::subscript(data, start)) : Value(); };
    }
    expect(":");
    const Value stop = number(), step = skip(":") ? number() : Value();
    expect("]");
    const auto slice = [=](const Value& data) { return data.is_list() ? op::slice(data, start, stop, step) : Value(); };
    return then(slice, project(projected(kStar)));
  }

  std::vector<Query> items(std::string_view closer) {
    std::vector<Query> all;
    while (!skip(closer)) {
      if (!all.empty()) expect(",");
      all.push_back(expression(kEnd));
    }
    return all;
  }

  Query select_list() {
    return [all = items("]")](const Value& data) { return data.is_none() ? data : Value(apply_all(all, data)); };
  }

  Query select_dict() {
    std::vector<std::pair<Value, Query>> fields;
    do {
      const Value key = name();
      expect(":");
      fields.emplace_back(key, expression(kEnd));
    } while (skip(","));
    expect("}");
    return [fields = std::move(fields)](const Value& data) -> Value {
      if (data.is_none()) return {};
      Dict selected;
      for (const auto& [key, query] : fields) selected.set(key, query(data));
      return selected;
    };
  }

  std::string_view text_, rest_;
  int steps_ = 0;
};

}  // namespace

Value search(std::string_view expression, const Value& data) { return Compiler(expression).run()(data); }

}  // namespace brine::jmespath
