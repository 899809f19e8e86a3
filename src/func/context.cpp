#include "func/context.h"

#include "func/registry.h"

namespace brine {
namespace {

struct JobStatus {
  uint64_t changes_made = 0;
  int retcode = 0;
};

}  // namespace

uint64_t& Context::changes_made() const { return memo.get<JobStatus>().changes_made; }
int& Context::retcode() const { return memo.get<JobStatus>().retcode; }

Value Context::call(std::string_view function, List positional, Dict keywords) {
  const Registered<FunctionDef>* found = registry.function(function);
  if (!found) fail(Fault::Key, "'{}' is not available.", function);
  if (const auto reason = found->unavailable(*this)) fail(Fault::Key, "'{}' is not available: {}", function, *reason);
  return found->def.run(*this, found->signature().bind({std::move(positional), std::move(keywords)}));
}

bool Context::has_function(std::string_view function) {
  const Registered<FunctionDef>* found = registry.function(function);
  return found && !found->unavailable(*this);
}

std::string Context::saltenv() const {
  Value name = state && !option("lock_saltenv").truthy() ? state->low().get("saltenv") : Value();
  if (state && !name.truthy()) name = state->low().get("__env__");
  if (!name.truthy()) name = option("saltenv");
  return name.truthy() ? str(name) : "base";
}

}  // namespace brine
