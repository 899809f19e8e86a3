// The records that declare execution functions and states, and the table that finds them by name.
#pragma once

#include <unordered_map>

#include "func/context.h"
#include "func/params.h"
#include "func/plan.h"

namespace brine {

// Salt's __virtual__: why a function cannot be used on this machine, or nullopt if it can.
using Availability = std::optional<std::string> (*)(Context&);

struct FunctionDef {
  std::string_view name;  // "pillar.get"
  std::string_view doc;
  std::initializer_list<Param> params;  // In Salt's order.
  Value (*run)(Context&, const Args&) = nullptr;
  std::span<const Param> more_params;  // Those that it shares with its siblings; they follow its own.
  Availability unavailable = nullptr;
  std::string_view outputter = "nested";
};

struct StateDef {
  std::string_view name;  // "file.managed"
  std::string_view doc;
  // With "**kwargs" only if the state reads arbitrary keys. The engine warns of any key that nothing reads.
  std::initializer_list<Param> params;
  Plan (*plan)(Context&, const Args&) = nullptr;
  Plan (*on_watch)(Context&, const Args&) = nullptr;  // Salt's mod_watch, given the same arguments.
  std::span<const Param> more_params;
  Availability unavailable = nullptr;
};

template <typename Def>
class Registered {
 public:
  explicit Registered(const Def& definition) : def(definition) {}

  const Signature& signature() const {
    if (!signature_) signature_ = std::make_unique<Signature>(def.name, std::span(def.params), def.more_params);
    return *signature_;
  }
  std::optional<std::string> unavailable(Context& context) const {
    return def.unavailable ? def.unavailable(context) : std::nullopt;
  }

  const Def& def;

 private:
  mutable std::unique_ptr<Signature> signature_;  // Parsed on first use.
};

class Registry {
 public:
  template <typename Def>
  using Table = std::unordered_map<std::string_view, Registered<Def>>;

  // The records must be constants.
  void add(std::span<const FunctionDef> functions);
  void add(std::span<const StateDef> states);

  // Each takes away the modules ("pkg") for which `is_unwanted` holds.
  void remove_modules(const std::function<bool(std::string_view)>& is_unwanted);
  void remove_state_modules(const std::function<bool(std::string_view)>& is_unwanted);

  // Null if there is no such record. One that is found may still be unavailable.
  const Registered<FunctionDef>* function(std::string_view name) const;
  const Registered<StateDef>* state(std::string_view name) const;

  const Table<FunctionDef>& functions() const { return functions_; }
  const Table<StateDef>& states() const { return states_; }

 private:
  Table<FunctionDef> functions_;
  Table<StateDef> states_;
};

}  // namespace brine
