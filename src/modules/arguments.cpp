#include "modules/arguments.h"

#include "base/log.h"
#include "value/order.h"

namespace brine {

std::string text_as_written(const Context& context, const Args& args, std::string_view parameter) {
  const Value& value = args[parameter];
  if (value.is_str() || value.is_bytes()) return std::string(value.as_str());
  const auto spelling = value.is_number() && context.state ? context.state->spelling(parameter) : std::nullopt;
  return spelling.value_or(str(value));
}

void fail_for(std::string_view parameter, std::string message) {
  throw Error(Error(Fault::Command, std::move(message)).blame(parameter));
}

Strings comma_list(const Value& value) {
  if (!value.is_str()) return to_strings(value);
  Strings items;
  for (const std::string_view item : split(value.as_str(), ",")) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

bool means_true(const Value& value) {
  if (value.is_number()) return value.as_float() > 0;
  if (!value.is_str()) return value.truthy();
  return parse_float(trim(value.as_str())).value_or(0) > 0 || ascii_lower(value.as_str()) == "true";
}

Dict repack_dictlist(const Value& items, std::string_view parameter) {
  if (!items.is_sequence())
    Args::reject(parameter, fmt::format("Invalidly formatted '{}' parameter: not a list", parameter));
  Dict packed;
  for (const Value& item : items.as_list()) {
    if (item.is_dict() && item.as_dict().size() == 1) {
      packed.update(item.as_dict());
    } else if (item.is_str() || item.is_number()) {
      packed.set(item, Value());
    } else {
      Args::reject(parameter,
                   fmt::format("Invalidly formatted '{}' parameter: {} is neither a name nor one key with a value",
                               parameter, repr(item)));
    }
  }
  return packed;
}

std::map<std::string, std::string> variables_in(const Value& env) {
  std::map<std::string, std::string> variables;
  if (!env.truthy()) return variables;
  for (const auto& [name, value] : env.is_dict() ? env.as_dict() : repack_dictlist(env, "env")) {
    if (value.is_none())
      log::error("Environment variable '{}' passed without a value. Setting value to an empty string", name);
    variables[str(name)] = value.is_none() ? "" : str(value);
  }
  return variables;
}

Dict given_keywords(const Args& args, std::span<const Param> params) {
  Dict keywords;
  for (const Param& param : params) {
    const std::string_view name = partition(param.spec, "=").before;
    if (!name.starts_with('*') && args.given(name)) keywords.set(name, args[name]);
  }
  return keywords;
}

CallArgs call_from_list(const Value& arguments) {
  CallArgs call;
  for (const Value& argument : listify(arguments)) {
    if (argument.is_dict()) {
      call.keywords.update(argument.as_dict());
    } else {
      call.positional.push_back(argument);
    }
  }
  return call;
}

Dict user_keywords(const Dict& keywords) {
  Dict kept;
  for (const auto& [key, value] : keywords) {
    if (!key.is_str() || !key.as_str().starts_with("__")) kept.set(key, value);
  }
  return kept;
}

}  // namespace brine
