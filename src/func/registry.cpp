#include "func/registry.h"

#include <algorithm>
#include <stdexcept>

namespace brine {
namespace {

void add_all(auto& table, const auto& records) {
  for (const auto& record : records) {
    if (!table.emplace(record.name, record).second) throw std::logic_error(fmt::format("two of {}", record.name));
  }
}

const auto* find_in(const auto& table, std::string_view name) {
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

std::string_view module_of(std::string_view name) { return partition(name, ".").before; }

}  // namespace

void Registry::add(std::span<const FunctionDef> functions, Plugin kind) {
  add_all(functions_.at(static_cast<size_t>(kind)), functions);
}

void Registry::add(std::span<const StateDef> states) { add_all(states_, states); }

void Registry::hide(Plugin kind, std::function<bool(std::string_view)> is_hidden) {
  hidden_.emplace_back(kind, std::move(is_hidden));
}

bool Registry::is_hidden(Plugin kind, std::string_view name) const {
  return std::ranges::any_of(hidden_,
                             [&](const auto& rule) { return rule.first == kind && rule.second(module_of(name)); });
}

const Registered<FunctionDef>* Registry::built_in(std::string_view name, Plugin kind) const {
  return is_hidden(kind, name) ? nullptr : find_in(functions_.at(static_cast<size_t>(kind)), name);
}

const Registered<FunctionDef>* Registry::function(Context& context, std::string_view name, Plugin kind) const {
  const Registered<FunctionDef>* native = built_in(name, kind);
  if (!extensions_ || is_hidden(kind, name)) return native;
  const Registered<FunctionDef>* own = extensions_->function(context, kind, name, native != nullptr);
  return own ? own : native;
}

const Registered<StateDef>* Registry::state(Context& context, std::string_view name) const {
  if (is_hidden(Plugin::State, name)) return nullptr;
  const Registered<StateDef>* native = find_in(states_, name);
  const Registered<StateDef>* own = extensions_ ? extensions_->state(context, name, native != nullptr) : nullptr;
  return own ? own : native;
}

std::optional<std::string> Registry::obstacle(Context& context, Plugin kind, std::string_view name) const {
  const auto of = [&](const auto* record) {
    return record ? record->unavailable(context) : extensions_ ? extensions_->fault_in(kind, module_of(name)) : "";
  };
  return kind == Plugin::State ? of(state(context, name)) : of(function(context, name, kind));
}

Strings Registry::names(Context& context, Plugin kind, std::string_view module, bool with_unavailable) const {
  Strings all = extensions_ ? extensions_->names(context, kind, module) : Strings();
  const auto add_names = [&](const auto& table) {
    for (const auto& entry : table) {
      if (module.empty() || module_of(entry.first) == module) all.emplace_back(entry.first);
    }
  };
  kind == Plugin::State ? add_names(states_) : add_names(functions_.at(static_cast<size_t>(kind)));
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
