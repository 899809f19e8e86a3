#include "plugins/returners/settings.h"

namespace brine {

Value ReturnerSettings::get(std::string_view name, const Value& fallback) const {
  const Value group = context_.call("config.option", {prefix_});
  const Value value = group.is_dict() && group.as_dict().contains(name)
                          ? group.as_dict().at(name)
                          : context_.call("config.option", {fmt::format("{}.{}", prefix_, name)});
  return value.is_none() || value == "" ? fallback : value;
}

std::string ReturnerSettings::required(std::string_view name) const {
  const Value value = get(name);
  if (value.is_none()) fail(Fault::Config, "The option \"{}.{}\" is missing", prefix_, name);
  return str(value);
}

}  // namespace brine
