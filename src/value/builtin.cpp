#include "value/builtin.h"

#include <algorithm>

#include "base/error.h"
#include "value/literal.h"

namespace brine {

CallArgs Arguments::copy() const {
  CallArgs call{.positional = List(positional().begin(), positional().end())};
  for (size_t i = 0; i < names.size(); ++i) call.keywords.set(names[i], keyword(i));
  return call;
}

ArgumentList::ArgumentList(CallArgs call) : values_(std::move(call.positional)) {
  for (const auto& [name, value] : call.keywords) add(name, value);
}

void ArgumentList::add(Value name, Value value) {
  if (!name.is_str()) fail(Fault::Type, "keywords must be strings");
  names_.push_back(std::move(name));
  values_.push_back(std::move(value));
}

void ArgumentList::add_all(Arguments more) {
  for (const Value& value : more.positional()) add(value);
  for (size_t i = 0; i < more.names.size(); ++i) add(more.names[i], more.keyword(i));
}

std::string_view Prototype::name_of(size_t position) const {
  return text_.substr(parameters_[position].begin, parameters_[position].name_size);
}

size_t Prototype::position_of(std::string_view parameter) const {
  size_t position = 0;
  while (position < count_ && name_of(position) != parameter) ++position;
  return position;
}

Value Prototype::default_of(size_t position) const {
  const Parameter& parameter = parameters_[position];
  const std::string_view spelling = text_.substr(parameter.begin, parameter.size).substr(parameter.name_size + 1);
  switch (spelling.front()) {
    case 'N': return {};
    case 'T': return true;
    case 'F': return false;
    default: return parse_literal(spelling);
  }
}

Call::Call(const Prototype& prototype, Arguments arguments) : prototype_(prototype), arguments_(arguments) {
  const size_t given = arguments.values.size() - arguments.names.size(), count = prototype.count_;
  if (given > count && !prototype.takes_rest_) {
    fail(Fault::Type, "{}() takes at most {} positional arguments but {} were given", prototype.name(), count, given);
  }
  for (size_t i = 0; i < given && i < count; ++i) bound_[i] = &arguments.values[i];
  for (size_t i = 0; i < arguments.names.size(); ++i) {
    const std::string_view name = arguments.names[i].as_str();
    const size_t position = prototype.position_of(name);
    if (position < count) {
      if (bound_[position]) fail(Fault::Type, "{}() got multiple values for argument '{}'", prototype.name(), name);
      bound_[position] = &arguments.keyword(i);
    } else if (!prototype.takes_extra_) {
      fail(Fault::Type, "{}() got an unexpected keyword argument '{}'", prototype.name(), name);
    }
  }
  for (size_t i = given; i < count; ++i) {
    if (!bound_[i] && !prototype.parameters_[i].has_default()) {
      fail(Fault::Type, "{}() missing 1 required positional argument: '{}'", prototype.name(), prototype.name_of(i));
    }
  }
}

std::span<const Value> Call::rest() const {
  const std::span<const Value> all = arguments_.positional();
  return all.subspan(std::min<size_t>(prototype_.count_, all.size()));
}

Dict Call::extra() const {
  Dict unmatched;
  for (size_t i = 0; i < arguments_.names.size(); ++i) {
    const Value& name = arguments_.names[i];
    if (prototype_.position_of(name.as_str()) == prototype_.count_) unmatched.set(name, arguments_.keyword(i));
  }
  return unmatched;
}

}  // namespace brine
