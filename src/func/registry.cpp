#include "func/registry.h"

#include <algorithm>
#include <stdexcept>

#include "base/inputs.h"
#include "func/stand_in.h"

namespace brine {
namespace {

std::string_view module_of(std::string_view name) { return partition(name, ".").before; }

}  // namespace

template <typename Def>
void Registry::Table<Def>::add(std::span<const Def> records) {
  groups_.push_back(records);
  std::erase_if(asked_, [](const auto& entry) { return !entry.second; });
}

template <typename Def>
const Registered<Def>* Registry::Table<Def>::find(std::string_view name) const {
  auto found = asked_.find(name);
  if (found == asked_.end()) {
    found = asked_.try_emplace(std::string(name)).first;
    for (const std::span<const Def> group : groups_) {
      if (const auto record = std::ranges::find(group, name, &Def::name); record != group.end())
        found->second.emplace(*record);
    }
  }
  return found->second ? &*found->second : nullptr;
}

template <typename Def>
Strings Registry::Table<Def>::names() const {
  Strings all;
  for (const std::span<const Def> group : groups_) {
    for (const Def& record : group) all.emplace_back(record.name);
  }
  std::ranges::sort(all);
  if (const auto twin = std::ranges::adjacent_find(all); twin != all.end())
    throw std::logic_error(fmt::format("two of {}", *twin));
  return all;
}

void Registry::add(std::span<const FunctionDef> functions, Plugin kind) {
  functions_.at(static_cast<size_t>(kind)).add(functions);
}

void Registry::add(std::span<const StateDef> states) { states_.add(states); }

void Registry::hide(Plugin kind, std::function<bool(std::string_view)> is_hidden) {
  hidden_.emplace_back(kind, std::move(is_hidden));
}

bool Registry::is_hidden(Plugin kind, std::string_view name) const {
  return std::ranges::any_of(hidden_,
                             [&](const auto& rule) { return rule.first == kind && rule.second(module_of(name)); });
}

const Registered<FunctionDef>* Registry::built_in(std::string_view name, Plugin kind) const {
  return is_hidden(kind, name) ? nullptr : functions_.at(static_cast<size_t>(kind)).find(name);
}

const Registered<FunctionDef>* Registry::function(Context& context, std::string_view name, Plugin kind) const {
  const Registered<FunctionDef>* native = built_in(name, kind);
  if (!extensions_ || is_hidden(kind, name)) return native;
  const Registered<FunctionDef>* own = extensions_->function(context, kind, name, native != nullptr);
  return own ? own : native;
}

const Registered<StateDef>* Registry::state(Context& context, std::string_view name) const {
  if (is_hidden(Plugin::State, name)) return nullptr;
  const Registered<StateDef>* native = states_.find(name);
  const Registered<StateDef>* own = extensions_ ? extensions_->state(context, name, native != nullptr) : nullptr;
  return own ? own : native;
}

std::optional<std::string> Registry::obstacle(Context& context, Plugin kind, std::string_view name) const {
  Inputs::note_unrepeatable();
  const auto of = [&](const auto* record) {
    if (record && StandIn::is_machine_absent()) return std::optional<std::string>();
    return record ? record->unavailable(context) : extensions_ ? extensions_->fault_in(kind, module_of(name)) : "";
  };
  return kind == Plugin::State ? of(state(context, name)) : of(function(context, name, kind));
}

Strings Registry::names(Context& context, Plugin kind, std::string_view module, bool with_unavailable) const {
  Strings all = extensions_ ? extensions_->names(context, kind, module) : Strings();
  for (std::string& name : kind == Plugin::State ? states_.names() : functions_.at(static_cast<size_t>(kind)).names()) {
    if (module.empty() || module_of(name) == module) all.push_back(std::move(name));
  }
  std::erase_if(all, [&](const std::string& name) {
    return is_hidden(kind, name) || (!with_unavailable && obstacle(context, kind, name));
  });
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

std::string Registry::describe_missing(Context& context, Plugin kind, std::string_view name) const {
  const std::string reason = obstacle(context, kind, name).value_or("");
  return fmt::format("'{}' is not available{}{}", name, reason.empty() ? "." : ": ", reason);
}

}  // namespace brine
