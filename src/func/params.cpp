#include "func/params.h"

#include <stdexcept>

#include "value/literal.h"

namespace brine {

Args::Args(const Signature& signature) : signature_(&signature), values_(signature.named().size()) {}

const Value& Args::operator[](std::string_view name) const {
  const std::optional<size_t> position = signature_->position_of(name);
  if (!position) throw std::logic_error(fmt::format("no parameter is named '{}'", name));
  return at(*position);
}

const Value& Args::at(size_t position) const {
  return values_[position] ? *values_[position] : *signature_->named()[position].fallback;
}

bool Args::given(std::string_view name) const {
  const std::optional<size_t> position = signature_->position_of(name);
  return position ? values_[*position].has_value() : extra_.contains(name);
}

std::string Args::text(std::string_view name) const {
  const Value& value = (*this)[name];
  if (value.is_none() || value.is_sequence() || value.is_dict()) {
    reject(name, fmt::format("'{}' must be a string, not {}", name, value.is_none() ? "None" : value.type_name()));
  }
  return value.is_bytes() ? std::string(value.as_str()) : str(value);
}

std::optional<std::string> Args::optional_text(std::string_view name) const {
  if ((*this)[name].is_none()) return std::nullopt;
  return text(name);
}

int64_t Args::integer(std::string_view name) const {
  const Value& value = (*this)[name];
  if (value.is_int() || value.is_bool()) return value.as_int();
  const std::optional<int64_t> parsed = value.is_str() ? parse_int(trim(value.as_str())) : std::nullopt;
  if (!parsed) reject(name, fmt::format("'{}' must be an integer, not {}", name, repr(value)));
  return *parsed;
}

double Args::number(std::string_view name) const {
  const Value& value = (*this)[name];
  if (value.is_number()) return value.as_float();
  const std::optional<double> parsed = value.is_str() ? parse_float(trim(value.as_str())) : std::nullopt;
  if (!parsed) reject(name, fmt::format("'{}' must be a number, not {}", name, repr(value)));
  return *parsed;
}

std::string_view Args::function() const { return signature_->function(); }

Dict Args::keywords() const {
  Dict all;
  for (size_t i = 0; i < values_.size(); ++i) {
    if (values_[i]) all.set(signature_->named()[i].name, *values_[i]);
  }
  all.update(extra_);
  return all;
}

void Args::reject(std::string_view name, std::string message) {
  throw Error(Error(Fault::Invocation, std::move(message)).blame(name));
}

Signature::Signature(std::string_view function, std::span<const Param> params, std::span<const Param> more_params)
    : function_(function) {
  for (const std::span<const Param> group : {params, more_params}) {
    for (const Param& param : group) {
      if (param.spec.starts_with('*')) {
        (param.spec.starts_with("**") ? takes_extra_ : takes_rest_) = true;
        continue;
      }
      const Partition spec = partition(param.spec, "=");
      if (positions_.contains(spec.before)) continue;  // A record's own parameter hides a shared one.
      positions_.set(spec.before, named_.size());
      named_.push_back({spec.before, std::nullopt, param.support});
      if (spec.found) named_.back().fallback = parse_literal(spec.after);
      if (!takes_rest_ && !takes_extra_) ++positional_count_;
    }
  }
}

std::optional<size_t> Signature::position_of(std::string_view name) const {
  const Value* position = positions_.find(name);
  return position ? std::optional<size_t>(position->as_int()) : std::nullopt;
}

void Signature::assign(Args& args, size_t position, Value value) const {
  const Named& param = named_[position];
  if (param.support == Support::Refused && !value.is_none() && !(param.fallback && value == *param.fallback)) {
    const std::string message = fmt::format("Brine does not support the '{}' argument of {}", param.name, function_);
    throw Error(Error(Fault::Unsupported, message).blame(param.name));
  }
  args.values_[position].emplace(std::move(value));
}

Args Signature::bind(CallArgs call) const {
  Args args(*this);
  if (call.positional.size() > positional_count_ && !takes_rest_) {
    fail(Fault::Type, "{}() takes at most {} positional arguments but {} were given", function_, positional_count_,
         call.positional.size());
  }
  for (size_t i = 0; i < call.positional.size(); ++i) {
    if (i < positional_count_) {
      assign(args, i, std::move(call.positional[i]));
    } else {
      args.rest_.push_back(std::move(call.positional[i]));
    }
  }
  for (auto& [key, value] : call.keywords) {
    if (const Value* position = positions_.find(key)) {
      if (args.values_[position->as_int()]) {
        fail(Fault::Type, "{}() got multiple values for argument '{}'", function_, key);
      }
      assign(args, position->as_int(), std::move(value));
    } else if (takes_extra_) {
      args.extra_.set(key, std::move(value));
    } else {
      fail(Fault::Type, "{}() got an unexpected keyword argument '{}'", function_, key);
    }
  }
  for (size_t i = 0; i < named_.size(); ++i) {
    if (!args.values_[i] && !named_[i].fallback) {
      fail(Fault::Type, "{}() missing 1 required positional argument: '{}'", function_, named_[i].name);
    }
  }
  return args;
}

Args Signature::bind_by_name(const Dict& data) const {
  Args args(*this);
  for (const auto& [key, value] : data) {
    if (const Value* position = positions_.find(key)) {
      assign(args, position->as_int(), value);
    } else {
      args.extra_.set(key, value);
    }
  }
  for (size_t i = 0; i < named_.size(); ++i) {
    if (!args.values_[i] && !named_[i].fallback) {
      fail(Fault::Invocation, "Missing parameter {} for state {}", named_[i].name, function_);
    }
  }
  return args;
}

}  // namespace brine
