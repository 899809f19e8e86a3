#include "stock/inlet.h"

#include "fleet/answers.h"

namespace brine::stock {

std::shared_ptr<Inlet> Inlet::open(Core& core, const std::string& id, const std::string& address, Listener on_job,
                                   std::function<void()> on_end) {
  auto inlet = std::make_shared<Inlet>(core, std::move(on_job), std::move(on_end));
  inlet->number_ = core.connect(id, address, inlet);
  return inlet;
}

void Inlet::tell(net::Message message) {
  if (is_open()) core_.take(number_, std::move(message));
}

void Inlet::ask(net::Message request, Listener listener) {
  const int64_t reference = ++last_reference_;
  request.head.set("ref", reference);
  listeners_[reference] = std::move(listener);
  try {
    tell(std::move(request));
  } catch (const Error&) {
    listeners_.erase(reference);
    throw;
  }
}

Value Inlet::call(std::string_view operation, Dict fields, std::string body) {
  fields.set("op", operation);
  fields.update(standing_fields);
  const int64_t reference = last_reference_ + 1;
  std::optional<Value> result;
  std::string error = "The minion's key has been removed";
  ask({std::move(fields), std::move(body)}, [&](const net::Message& answer) {
    if (answer.head.contains("error")) {
      error = answer.text("error");
    } else {
      result = fleet::open_answer(answer);
    }
  });
  listeners_.erase(reference);
  if (!result) fail(Fault::Command, "{}", error);
  return *result;
}

bool Inlet::attempt(std::string_view operation, Dict fields, std::string body) {
  try {
    call(operation, std::move(fields), std::move(body));
    return true;
  } catch (const Error&) {
    return false;
  }
}

void Inlet::send(const net::Message& message) {
  if (!is_open()) return;
  if (message.is("job")) return on_job_(message);
  const Value reference = message.head.get("ref");
  const auto found = reference.is_int() ? listeners_.find(reference.as_int()) : listeners_.end();
  if (found == listeners_.end()) return;
  if (message.is("answer")) return listeners_.extract(found).mapped()(message);
  found->second(message);
}

void Inlet::end(std::string why) {
  if (!is_open()) return;
  why_ended_ = std::move(why);
  finisher_.after(0);
}

// Either call may destroy the inlet.
void Inlet::finish() {
  const std::function<void()> on_end = std::move(on_end_);
  core_.remove(number_, std::string(*why_ended_));
  on_end();
}

}  // namespace brine::stock
