// The ways in which one declaration changes another: extend, the _in requisites, use, and exclude.
#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "sls/high.h"
#include "sls/requisite.h"
#include "value/order.h"

namespace brine {
namespace {

// One module of one ID.
struct Declaration {
  Value id;
  Value module;
};

// Finds declarations by what a requisite or an extension may call them.
class Finder {
 public:
  explicit Finder(const HighData& high) : states_(high.states) {}

  List* items_of(const Declaration& declaration) const {
    const Value* body = states_.find(declaration.id);
    const Value* items = body && body->is_dict() ? body->as_dict().find(declaration.module) : nullptr;
    return items && items->is_list() ? &items->as_list() : nullptr;
  }

  // By ID, or else by the value of any argument, which in practice is the name.
  std::vector<Declaration> named(const Value& module, const Value& name) {
    if (items_of({name, module})) return {{name, module}};
    std::vector<Declaration> found = with_argument(name, "name");
    std::erase_if(found, [&](const Declaration& each) { return each.module != module; });
    if (found.empty()) found = with_argument(name, {});
    std::erase_if(found, [&](const Declaration& each) { return each.module != module; });
    return found;
  }

  // What a bare name means: the first module of that ID, or else the last state with that name.
  std::optional<Declaration> bare(const Value& name) {
    if (const Value* body = states_.find(name)) {
      for (const auto& [module, items] : body->as_dict()) {
        if (!is_bookkeeping(module)) return Declaration{name, module};
      }
    }
    const std::vector<Declaration> found = with_argument(name, "name");
    return found.empty() ? std::nullopt : std::optional(found.back());
  }

  template <typename Test>
  std::vector<Declaration> all(const Test& wanted) const {
    std::vector<Declaration> found;
    for (const auto& [id, body] : states_) {
      if (!body.is_dict()) continue;
      for (const auto& [module, items] : body.as_dict()) {
        if (!is_bookkeeping(module) && items.is_list() && wanted(body.as_dict())) found.push_back({id, module});
      }
    }
    return found;
  }

 private:
  std::vector<Declaration> with_argument(const Value& value, std::string_view only_key) {
    if (!indexed_) index();
    std::vector<Declaration> found;
    for (const Value& use : listify(by_value_.get(value))) {
      const List& parts = use.as_list();
      if (only_key.empty() || parts[2] == only_key) found.push_back({parts[0], parts[1]});
    }
    return found;
  }

  void index() {
    indexed_ = true;
    for (const Declaration& each : all([](const Dict&) { return true; })) {
      for (const Value& item : *items_of(each)) {
        const Dict::Entry* argument = argument_of(item);
        if (!argument) continue;
        for (const Value& value : argument->key == "names" ? listify(argument->value) : List(1, argument->value)) {
          if (!value.is_str()) continue;
          by_value_.ensure(value, List()).as_list().push_back(Value::tuple({each.id, each.module, argument->key}));
        }
      }
    }
  }

  const Dict& states_;
  Dict by_value_;  // An argument's text -> [(ID, module, argument)]
  bool indexed_ = false;
};

bool is_requisite(const Value& key) { return key.is_str() && requisite_named(key.as_str()); }

// A function or argument replaces its like, except that requisites add up. What is replaced may be shared with
// another state through a YAML alias, so it is never changed in place.
void extend_with(List& items, const Value& addition) {
  const Dict::Entry* added = argument_of(addition);
  bool placed = false;
  for (Value& item : items) {
    const Dict::Entry* held = argument_of(item);
    const bool same_argument =
        added && held && (added->key == held->key || (added->key == "name" && held->key == "names"));
    if (!same_argument && !(addition.is_str() && item.is_str())) continue;
    placed = true;
    if (same_argument && is_requisite(added->key) && held->value.is_list() && added->value.is_list()) {
      List both = held->value.as_list();
      both.insert(both.end(), added->value.as_list().begin(), added->value.as_list().end());
      item = Dict{{added->key, std::move(both)}};
    } else {
      item = addition;
    }
  }
  if (!placed) items.push_back(addition);
}

void report_missing(HighData& high, const Value& name, const Dict& body, Trace trace) {
  high.problems.add(fmt::format("Cannot extend ID '{0}' in '{1}:{2}'. It is not part of the high state.\n"
                                "This is likely due to a missing include statement or an incorrectly typed ID.\n"
                                "Ensure that a state with an ID of '{0}' is available\n"
                                "in environment '{1}' and to SLS '{2}'",
                                name, body.get("__env__", "base"), body.get("__sls__", "base")),
                    std::move(trace));
}

bool is_sls_excluded(const HighData& high, const Dict& body) {
  return body.contains("__sls__") && std::ranges::any_of(high.exclusions, [&](const Value& exclusion) {
           const Value pattern = exclusion.is_dict() ? exclusion.as_dict().get("sls") : exclusion;
           return pattern.is_str() && glob_match(pattern.as_str(), str(body.get("__sls__")));
         });
}

void apply_extension(HighData& high, Finder& finder, const Value& name, const Dict& extension) {
  if (is_sls_excluded(high, extension)) return;
  for (const auto& [module, additions] : extension) {
    if (is_bookkeeping(module)) continue;
    const std::vector<Declaration> found =
        high.states.contains(name) ? std::vector<Declaration>{{name, module}} : finder.named(module, name);
    if (found.size() != 1) return report_missing(high, name, extension, high.origins.locate(name));
    if (List* items = finder.items_of(found.front()); items && additions.is_list()) {
      for (const Value& addition : additions.as_list()) extend_with(*items, addition);
    } else {
      high.states.at(found.front().id).as_dict().set(module, additions);
    }
  }
}

// Collects what the reverse requisites and `use` add to each state, and adds it all at the end.
class Reverser {
 public:
  explicit Reverser(HighData& high) : high_(high), finder_(high) {}

  void run(const Strings& disabled) {
    for (const Declaration& source : finder_.all(has_reverse)) {
      for (const Value& item : *finder_.items_of(source)) {
        const Dict::Entry* argument = argument_of(item);
        if (!argument || !is_reverse(argument->key)) continue;
        const std::string kind = str(argument->key);
        if (std::ranges::count(disabled, kind)) {
          log::warning("The {} requisite has been disabled, Ignoring.", kind);
          continue;
        }
        for (const Value& reference : references_in(argument->value)) follow(source, kind, reference);
      }
    }
    for (const auto& [target, arguments] : additions_) {
      List& items = *finder_.items_of({target.as_list()[0], target.as_list()[1]});
      for (const auto& [key, value] : arguments.as_dict()) extend_with(items, Dict{{key, value}});
    }
  }

 private:
  static bool is_reverse(const Value& key) {
    return key == "require_in" || key == "watch_in" || key == "onchanges_in" || key == "onfail_in" ||
           key == "prereq_in" || key == "use" || key == "use_in";
  }

  static bool has_reverse(const Dict& body) {
    const auto is_one = [](const Value& item) { return argument_of(item) && is_reverse(argument_of(item)->key); };
    return std::ranges::any_of(body, [&](const Dict::Entry& module) {
      return module.value.is_list() && std::ranges::any_of(module.value.as_list(), is_one);
    });
  }

  static List references_in(const Value& value) {
    if (!value.is_dict()) return listify(value);
    List references;
    for (const auto& [module, name] : value.as_dict()) references.emplace_back(Dict{{module, name}});
    return references;
  }

  void follow(const Declaration& source, const std::string& kind, const Value& reference) {
    for (const Declaration& target : targets_of(source, kind, reference)) {
      if (kind == "use") {
        lend(target, source);
      } else if (kind == "use_in") {
        lend(source, target);
      } else {
        Value& references = additions_to(target).ensure(partition(kind, "_").before, List());
        references.as_list().emplace_back(Dict{{source.module, source.id}});
      }
    }
  }

  std::vector<Declaration> targets_of(const Declaration& source, const std::string& kind, const Value& reference) {
    const Dict& body = high_.states.at(source.id).as_dict();
    const auto place = [&] { return high_.origins.locate(source.id, str(source.module), {kind}); };
    const Dict::Entry* typed = argument_of(reference);
    const Value name = typed ? typed->value : reference;
    if (name.is_dict() || name.is_list()) {
      high_.problems.add(
          fmt::format("Illegal requisite \"{}\" in SLS \"{}\", please check your syntax.\n", name, body.get("__sls__")),
          place());
      return {};
    }
    std::vector<Declaration> found;
    if (!typed || typed->key == "id") {
      if (const std::optional<Declaration> only = finder_.bare(name)) found.push_back(*only);
    } else if (typed->key == "sls") {
      return finder_.all([&](const Dict& other) { return glob_match(str(name), str(other.get("__sls__"))); });
    } else if (contains(str(typed->key), ".")) {
      high_.problems.add(fmt::format("Invalid requisite in {}: {} for {}, in SLS '{}'. Requisites must not contain "
                                     "dots, did you mean '{}'?",
                                     partition(kind, "_").before, typed->key, name, body.get("__sls__"),
                                     partition(str(typed->key), ".").before),
                         place());
      return {};
    } else {
      found = finder_.named(typed->key, name);
      if (found.empty() && is_glob(str(name))) found = globbed(source, typed->key, str(name));
    }
    if (found.empty() && typed && !kind.starts_with("use")) {
      report_missing(high_, name, body, place());
    } else if (found.empty()) {
      log::warning("The {} of '{}' names no state: {}\n{}", kind, source.id, name, describe(place()));
    }
    return found;
  }

  std::vector<Declaration> globbed(const Declaration& source, const Value& module, const std::string& pattern) const {
    std::vector<Declaration> found = finder_.all([](const Dict&) { return true; });
    std::erase_if(found, [&](const Declaration& each) {
      const auto is_matching_name = [&](const Value& item) {
        return argument_of(item) && argument_of(item)->key == "name" &&
               glob_match(pattern, str(argument_of(item)->value));
      };
      return each.module != module || (each.id == source.id && each.module == source.module) ||
             !(glob_match(pattern, str(each.id)) || std::ranges::any_of(*finder_.items_of(each), is_matching_name));
    });
    return found;
  }

  // Passes on the arguments that the borrower does not set itself, apart from names and the plain requisites.
  void lend(const Declaration& lender, const Declaration& borrower) {
    for (const Value& item : *finder_.items_of(lender)) {
      const Dict::Entry* argument = argument_of(item);
      if (!argument || item.as_dict().size() != 1) continue;
      const Value& key = argument->key;
      const bool is_own = std::ranges::any_of(*finder_.items_of(borrower), [&](const Value& own) {
        return argument_of(own) && argument_of(own)->key == key;
      });
      const bool stays = key == "name" || key == "names" || key == "require" || key == "watch" || key == "prereq" ||
                         key == "onfail" || key == "onfail_stop" || key == "onchanges" || is_reverse(key);
      if (!is_own && !stays) additions_to(borrower).set(key, argument->value);
    }
  }

  Dict& additions_to(const Declaration& target) {
    return additions_.ensure(Value::tuple({target.id, target.module}), Dict()).as_dict();
  }

  HighData& high_;
  Finder finder_;
  Dict additions_;  // (ID, module) -> {argument: value}
};

}  // namespace

void apply_extensions(HighData& high) {
  Finder finder(high);
  for (const Value& extension : std::exchange(high.extensions, {})) {
    for (const auto& [name, body] : extension.as_dict()) apply_extension(high, finder, name, body.as_dict());
  }
}

void resolve_reverse_requisites(HighData& high, const Strings& disabled) { Reverser(high).run(disabled); }

void apply_exclusions(HighData& high) {
  if (high.exclusions.empty()) return;
  Dict ids;
  for (const Value& exclusion : high.exclusions) {
    if (exclusion.is_dict() && exclusion.as_dict().contains("id")) ids.set(str(exclusion.as_dict().at("id")), true);
  }
  Dict kept;
  for (const auto& [id, body] : high.states) {
    if (!ids.contains(id) && !(body.is_dict() && is_sls_excluded(high, body.as_dict()))) kept.set(id, body);
  }
  high.states = std::move(kept);
  high.exclusions.clear();
}

}  // namespace brine
