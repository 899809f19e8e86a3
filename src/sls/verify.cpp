// Checks the shape of high data.
#include "sls/high.h"
#include "sls/requisite.h"

namespace brine {
namespace {

// Checks one module of one ID.
class Verifier {
 public:
  Verifier(HighData& high, const Value& id, const Value& sls, std::string module)
      : high_(high), id_(id), sls_(sls), module_(std::move(module)) {}

  void check(const Value& items) {
    if (items.is_none()) {
      return report({},
                    "ID '{}' in SLS '{}' contains a short declaration ({}) with a trailing colon. When not passing any "
                    "arguments to a state, the colon must be omitted.",
                    id_, sls_, module_);
    }
    if (!items.is_list()) return report({}, "State '{}' in SLS '{}' is not formed as a list", id_, sls_);
    Strings functions;
    if (const Partition name = partition(module_, "."); name.found) functions.emplace_back(name.after);
    for (const Value& item : items.as_list()) {
      if (argument_of(item)) check_argument(item.as_dict());
      if (!item.is_str()) continue;
      functions.push_back(str(item));
      if (contains(trim(item.as_str()), " ")) {
        report({str(item)},
               "The function \"{}\" in state \"{}\" in SLS \"{}\" has whitespace, a function with whitespace is not "
               "supported, perhaps this is an argument that is missing a \":\"",
               item, id_, sls_);
      }
    }
    if (functions.empty()) report({}, "No function declared in state '{}' in SLS '{}'", id_, sls_);
    if (functions.size() > 1) {
      report({functions.front()},
             "Too many functions declared in state '{}' in SLS '{}'. Please choose one of the following: {}", id_, sls_,
             join(functions, ", "));
    }
  }

 private:
  template <typename... Args>
  void report(const Strings& keys, fmt::format_string<Args...> message, Args&&... args) {
    high_.problems.add(fmt::format(message, std::forward<Args>(args)...),
                       high_.origins.locate(id_, partition(module_, ".").before, keys));
  }

  void check_argument(const Dict& argument) {
    const auto& [key, value] = *argument.begin();
    if (key == "names" && !value.is_list()) {
      report({"names"}, "The 'names' argument in state '{}' in SLS '{}' needs to be formed as a list", id_, sls_);
    }
    if (!key.is_str() || !requisite_named(key.as_str())) return;
    const std::string kind = str(key);
    if (value.is_list()) {
      for (const Value& reference : value.as_list()) check_reference(kind, reference);
    } else {
      report({kind}, "The {} statement in state '{}' in SLS '{}' needs to be formed as a list", kind, id_, sls_);
    }
    if (argument.size() != 1) {
      report({kind}, "Multiple dictionaries defined in argument of state '{}' in SLS '{}'", id_, sls_);
    }
  }

  void check_reference(const std::string& kind, const Value& reference) {
    if (reference.is_str()) return;
    if (!reference.is_dict() || reference.as_dict().size() != 1) {
      return report({kind}, "Requisite declaration {} in state {} in SLS {} is not formed as a single key dictionary",
                    reference, id_, sls_);
    }
    const std::string type = str(argument_of(reference)->key);
    const Value& name = argument_of(reference)->value;
    if (contains(type, ".")) {
      report({kind, type},
             "Invalid requisite type '{}' in state '{}', in SLS '{}'. Requisite types must not contain dots, did you "
             "mean '{}'?",
             type, id_, sls_, partition(type, ".").before);
    }
    if (name.is_dict() || name.is_list()) {
      report({kind, type}, "Illegal requisite \"{}\" in SLS \"{}\", please check your syntax.\n", name, sls_);
    }
  }

  HighData& high_;
  const Value& id_;
  const Value& sls_;
  std::string module_;
};

}  // namespace

void verify(HighData& high) {
  for (const auto& [id, body] : high.states) {
    if (is_bookkeeping(id)) continue;
    if (!body.is_dict()) {
      high.problems.add(fmt::format("The type {} in {} is not formatted as a dictionary", id, body));
      continue;
    }
    const Value sls = body.as_dict().get("__sls__");
    if (!id.is_str()) {
      high.problems.add(
          fmt::format("ID '{}' in SLS '{}' is not formed as a string, but is type {}. It may need to be quoted.", id,
                      sls, id.type_name()),
          high.origins.locate(id));
    }
    for (const auto& [module, items] : body.as_dict()) {
      if (!is_bookkeeping(module)) Verifier(high, id, sls, str(module)).check(items);
    }
  }
}

}  // namespace brine
