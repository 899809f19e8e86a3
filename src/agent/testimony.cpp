#include "agent/testimony.h"

#include "base/log.h"
#include "base/override.h"
#include "net/message.h"

namespace brine::agent {

Value Witness::answer(Context& /*context*/, const Call& call, const Run& run) {
  if (call.kind == Plugin::Renderer && !needs_machines_keys(call)) {
    const Override inside(is_in_renderer_, true);
    return run();
  }
  const bool is_for_a_render =
      caller.rendered || is_in_renderer_ || call.function == kLocalTemplate || needs_machines_keys(call);
  if (!is_for_a_render || call.needs_no_machine()) return run();
  const std::string question = call.describe();
  Value result = run();
  try {
    const Value packed = Value::bytes(net::pack(result));
    answers_.ensure(Value::bytes(question), List()).as_list().push_back(packed);
  } catch (const Error& error) {
    log::debug("The master will have to guess what {} gave: {}", call.function, error.message());
  }
  return result;
}

}  // namespace brine::agent
