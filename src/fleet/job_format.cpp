#include "fleet/job_format.h"

#include <algorithm>

#include "codec/yaml.h"
#include "value/order.h"

namespace brine::fleet {
namespace {

constexpr std::string_view kKeywordsMark = "__kwarg__";

// The key of "key=value", or nothing. "a==b" and "1=2" are not keywords.
std::string_view keyword_of(std::string_view word) {
  const auto is_word_character = [](char c) { return std::isalnum(c & 0xFF) || c == '_' || (c & 0x80); };
  const auto [key, value, found] = partition(word, "=");
  const bool is_name = !key.empty() && is_word_character(key[0]) && !is_digits(key.substr(0, 1)) &&
                       std::ranges::all_of(key, [&](char c) { return is_word_character(c) || c == '.' || c == '-'; });
  return found && is_name && !value.starts_with('=') ? key : "";
}

void add_argument(CallArgs& args, const Value& value) {
  if (value.is_dict() && value.as_dict().get(kKeywordsMark).is_true()) {
    args.keywords.update(value.as_dict());
    args.keywords.erase(kKeywordsMark);
  } else {
    args.positional.push_back(value);
  }
}

Call call_of(const Value& function, const Value& arguments) {
  Call call{std::string(function.as_str())};
  for (const Value& value : arguments.as_list()) add_argument(call.args, value);
  return call;
}

Dict keywords_in_low(const Dict& low) {
  const Value given = low.get("kwarg");
  if (given.truthy() && !given.is_dict()) fail(Fault::Invocation, "'kwarg' must be a mapping");
  Dict keywords = given.truthy() ? given.as_dict() : Dict();
  keywords.erase(kKeywordsMark);
  return keywords;
}

}  // namespace

CallArgs parse_arguments(const List& words, const Strings& verbatim) {
  CallArgs args;
  for (const Value& word : words) {
    if (const std::string_view key = word.is_str() ? keyword_of(word.as_str()) : ""; !key.empty()) {
      const std::string_view value = word.as_str().substr(key.size() + 1);
      args.keywords.set(key, std::ranges::count(verbatim, key) ? Value(value) : yaml::load_argument(value));
    } else {
      add_argument(args, word.is_str() ? yaml::load_argument(word.as_str()) : word);
    }
  }
  return args;
}

List job_arguments(CallArgs args) {
  if (!args.keywords.empty()) {
    Dict marked{{kKeywordsMark, true}};
    marked.update(args.keywords);
    args.positional.emplace_back(std::move(marked));
  }
  return std::move(args.positional);
}

std::vector<Call> calls_of(const Dict& job) {
  const Value functions = job.at("fun"), arguments = job.at("arg");
  if (!functions.is_list()) return {call_of(functions, arguments)};
  if (functions.as_list().empty() || functions.as_list().size() != arguments.as_list().size()) {
    fail(Fault::Invocation, "Cannot execute compound command without defining all arguments.");
  }
  std::vector<Call> calls;
  calls.reserve(functions.as_list().size());
  for (size_t i = 0; i < functions.as_list().size(); ++i)
    calls.push_back(call_of(functions.as_list()[i], arguments.as_list()[i]));
  return calls;
}

CallArgs arguments_in_low(const Dict& low) {
  CallArgs args;
  for (const Value& word : listify(low.get("arg"))) {
    if (word.is_str() && !keyword_of(word.as_str()).empty()) {
      args.keywords.update(parse_arguments(List(1, word)).keywords);
    } else {
      add_argument(args, word);
    }
  }
  args.keywords.update(keywords_in_low(low));
  return args;
}

CallArgs master_arguments_in_low(const Dict& low) {
  constexpr std::string_view kAboutRequest[] = {"client",   "fun",      "arg",     "kwarg",       "token",      "eauth",
                                                "username", "password", "timeout", "full_return", "print_event"};
  CallArgs args = parse_arguments(listify(low.get("arg")));
  args.keywords.update(keywords_in_low(low));
  for (const auto& [key, value] : low) {
    if (!std::ranges::count(kAboutRequest, str(key))) args.keywords.set(key, value);
  }
  return args;
}

Dict job_in_low(const Dict& low) {
  for (const std::string_view key : {"tgt", "fun"}) {
    if (low.get(key).is_none()) fail(Fault::Invocation, "A job needs a '{}'", key);
  }
  const auto arguments = [](const Dict& given) { return Value(job_arguments(arguments_in_low(given))); };
  Dict job{{"tgt", low.at("tgt").is_list() ? low.at("tgt") : Value(str(low.at("tgt")))},
           {"tgt_type", low.get("tgt_type", low.get("expr_form", "glob"))},
           {"fun", low.at("fun")},
           {"arg", arguments(low)}};
  if (low.at("fun").is_list()) {
    if (low.get("kwarg").truthy()) fail(Fault::Invocation, "A job with several functions cannot have a 'kwarg'");
    List each = listify(low.get("arg"));
    if (each.empty()) each.resize(low.at("fun").as_list().size());
    for (Value& own : each) own = arguments({{"arg", own}});
    job.set("arg", std::move(each));
  }
  for (const std::string_view key : {"delimiter", "ret", "ret_config", "ret_kwargs", "jid", "metadata", "start_event",
                                     "module_executors", "executor_opts"}) {
    if (low.get(key).truthy()) job.set(key, low.at(key));
  }
  return job;
}

}  // namespace brine::fleet
