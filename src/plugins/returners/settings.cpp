#include "plugins/returners/settings.h"

namespace brine {

Value ReturnerSettings::get(std::string_view name, const Value& fallback) const {
  const Dict& job = context_.memo.get<JobBeingReturned>().job;
  if (const Value own = job.get("ret_kwargs"); own.is_dict() && own.as_dict().contains(name))
    return own.as_dict().at(name);
  Strings sections{prefix_};
  if (job.get("ret_config").truthy())
    sections.insert(sections.begin(), fmt::format("{}.{}", job.at("ret_config"), prefix_));
  for (const std::string& section : sections) {
    const Value group = context_.call("config.option", {section});
    Value value = group.is_dict() && group.as_dict().contains(name)
                      ? group.as_dict().at(name)
                      : context_.call("config.option", {fmt::format("{}.{}", section, name)});
    if (!value.is_none() && value != "") return value;
  }
  return fallback;
}

std::string ReturnerSettings::required(std::string_view name) const {
  const Value value = get(name);
  if (value.is_none()) fail(Fault::Config, "The option \"{}.{}\" is missing", prefix_, name);
  return str(value);
}

}  // namespace brine
