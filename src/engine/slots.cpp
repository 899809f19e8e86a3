#include "engine/slots.h"

#include <algorithm>

#include "base/error.h"
#include "value/nested.h"

namespace brine {
namespace {

constexpr std::string_view kMarker = "__slot__:";
constexpr std::string_view kPrefix = "__slot__:salt:";

bool is_slot(const Value& value) { return value.is_str() && value.as_str().starts_with(kMarker); }

bool holds_slot(const Value& value, int depth) {
  if (value.is_dict()) return std::ranges::any_of(value.as_dict(), is_slot, &Dict::Entry::value);
  if (!value.is_list() || depth > 0) return is_slot(value);
  return std::ranges::any_of(value.as_list(), [](const Value& item) { return holds_slot(item, 1); });
}

// Reads up to and past the closing parenthesis. Every argument is text, with its quotes and loose spaces dropped.
std::optional<CallArgs> read_arguments(std::string_view& text) {
  CallArgs args;
  std::optional<std::string> key;
  std::optional<std::string> word;
  int depth = 0;
  char quote = '\0';
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool is_escape = c == '\\' && i + 1 < text.size() && (!quote || text[i + 1] == quote || text[i + 1] == c);
    if (!is_escape && !quote && depth == 0 && (c == ',' || c == ')')) {
      if (key) args.keywords.set(*key, word.value_or(""));
      if (!key && word) args.positional.emplace_back(*word);
      key.reset();
      word.reset();
      if (c == ',') continue;
      text.remove_prefix(i + 1);
      return args;
    }
    if (!is_escape && !quote && depth == 0 && c == '=') {
      key = std::exchange(word, std::nullopt);
    } else if (quote || !contains(kWhitespace, {&c, 1})) {
      if (!word) word.emplace();
      if (!is_escape && (quote ? c == quote : c == '"' || c == '\'')) {
        quote = quote ? '\0' : c;
        continue;
      }
      if (!is_escape && !quote) depth += contains("([{", {&c, 1}) - contains(")]}", {&c, 1});
      *word += text[is_escape ? ++i : i];
    }
  }
  return std::nullopt;
}

// After the call may come ".a.path" into its result, and "~ text" to append.
Value evaluate(Context& context, std::string_view slot) {
  auto [function, rest, is_call] = partition(slot.substr(std::min(kPrefix.size(), slot.size())), "(");
  std::optional<CallArgs> args = slot.starts_with(kPrefix) && is_call ? read_arguments(rest) : std::nullopt;
  if (!args) fail(Fault::Invocation, "Malformed slot: {}. Write it as {}module.function(arguments)", slot, kPrefix);
  Value result = context.call(trim(function), std::move(args->positional), std::move(args->keywords));

  const Partition tail = partition(rest, "~");
  if (const Partition path = partition(tail.before, "."); path.found) result = traverse(result, trim(path.after), ".");
  if (!tail.found) return result;
  if (!result.is_str())
    fail(Fault::Invocation, "Cannot append to the {} that this slot returns: {}", result.type_name(), slot);
  std::string_view suffix = trim(tail.after);
  if (suffix.size() >= 2 && suffix.front() == suffix.back() && contains("\"'", suffix.substr(0, 1))) {
    suffix = suffix.substr(1, suffix.size() - 2);
  }
  return str(result).append(suffix);
}

}  // namespace

Value fill_slots(Context& context, const Value& argument) {
  if (!holds_slot(argument, 0)) return argument;
  if (argument.is_str()) return evaluate(context, argument.as_str());
  if (argument.is_list()) {
    List items = argument.as_list();
    for (Value& item : items) item = item.is_list() ? item : fill_slots(context, item);
    return items;
  }
  Dict entries = argument.as_dict();
  for (auto& [key, value] : entries) value = is_slot(value) ? evaluate(context, value.as_str()) : value;
  return entries;
}

}  // namespace brine
