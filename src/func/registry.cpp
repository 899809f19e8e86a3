#include "func/registry.h"

#include <stdexcept>

namespace brine {
namespace {

template <typename Def>
void add_all(Registry::Table<Def>& table, std::span<const Def> records) {
  for (const Def& record : records) {
    if (!table.emplace(record.name, record).second) throw std::logic_error(fmt::format("two of {}", record.name));
  }
}

template <typename Def>
const Registered<Def>* find_in(const Registry::Table<Def>& table, std::string_view name) {
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

}  // namespace

void Registry::add(std::span<const FunctionDef> functions) { add_all(functions_, functions); }
void Registry::add(std::span<const StateDef> states) { add_all(states_, states); }

void Registry::remove_modules(const std::function<bool(std::string_view)>& is_unwanted) {
  std::erase_if(functions_, [&](const auto& entry) { return is_unwanted(partition(entry.first, ".").before); });
}

void Registry::remove_state_modules(const std::function<bool(std::string_view)>& is_unwanted) {
  std::erase_if(states_, [&](const auto& entry) { return is_unwanted(partition(entry.first, ".").before); });
}

const Registered<FunctionDef>* Registry::function(std::string_view name) const { return find_in(functions_, name); }
const Registered<StateDef>* Registry::state(std::string_view name) const { return find_in(states_, name); }

}  // namespace brine
