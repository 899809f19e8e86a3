#include "func/context.h"

#include "base/inputs.h"
#include "func/registry.h"
#include "func/stand_in.h"

namespace brine {
namespace {

struct JobStatus {
  uint64_t changes_made = 0;
  int retcode = 0;
};

bool is_usable(Context& context, const Registered<FunctionDef>* record) {
  if (record && record->def.unavailable) Inputs::note_unrepeatable();
  return record && (StandIn::is_machine_absent() || !record->unavailable(context));
}

}  // namespace

uint64_t& Context::changes_made() const { return memo.get<JobStatus>().changes_made; }
int& Context::retcode() const { return memo.get<JobStatus>().retcode; }

Value Context::call(std::string_view function, List positional, Dict keywords) {
  return call(Plugin::Module, function, {std::move(positional), std::move(keywords)});
}

Value Context::call(Plugin kind, std::string_view function, CallArgs args) {
  const Registered<FunctionDef>* found = registry.function(*this, function, kind);
  if (!is_usable(*this, found)) fail(Fault::Key, "{}", registry.describe_missing(*this, kind, function));
  const auto run = [&] {
    if (found->call_foreign) return found->call_foreign(*this, std::move(args));
    return found->def.run(*this, found->signature().bind(std::move(args)));
  };
  return StandIn::active ? StandIn::active->answer(*this, {kind, function, args, !found->call_foreign}, run) : run();
}

bool Context::has_function(std::string_view function, Plugin kind) {
  return is_usable(*this, registry.function(*this, function, kind));
}

std::string Context::saltenv() const {
  Value name = state && !option("lock_saltenv").truthy() ? state->low().get("saltenv") : Value();
  if (state && !name.truthy()) name = state->low().get("__env__");
  if (!name.truthy()) name = option("saltenv");
  return name.truthy() ? str(name) : "base";
}

}  // namespace brine
