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
  return call(Plugin::Module, function, {std::move(positional), std::move(keywords)});
}

Value Context::call(Plugin kind, std::string_view function, CallArgs args) {
  const Registered<FunctionDef>* found = registry.function(*this, function, kind);
  if (!found || found->unavailable(*this)) fail(Fault::Key, "{}", registry.describe_missing(*this, kind, function));
  if (found->call_foreign) return found->call_foreign(*this, std::move(args));
  return found->def.run(*this, found->signature().bind(std::move(args)));
}

bool Context::has_function(std::string_view function, Plugin kind) {
  const Registered<FunctionDef>* found = registry.function(*this, function, kind);
  return found && !found->unavailable(*this);
}

std::string Context::saltenv() const {
  Value name = state && !option("lock_saltenv").truthy() ? state->low().get("saltenv") : Value();
  if (state && !name.truthy()) name = state->low().get("__env__");
  if (!name.truthy()) name = option("saltenv");
  return name.truthy() ? str(name) : "base";
}

}  // namespace brine
