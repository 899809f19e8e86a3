// Calls between Brine and Python, which nest both ways. python/brine_host/link.py is the other end.
#pragma once

#include "base/error.h"
#include "func/context.h"
#include "python/interpreter.h"

namespace brine::python {

// An exception that no Fault stands for. Its message starts with the name of its class.
class ForeignError : public Error {
 public:
  explicit ForeignError(std::string message) : Error(Fault::Command, std::move(message)) {}
};

class Bridge {
 public:
  // Answers one of Python's requests.
  using Server = std::function<Value(Context&, std::string_view operation, const List& arguments)>;

  // `job` serves for what Python's objects do outside any call.
  Bridge(Context& job, Server server) : job_(job), server_(std::move(server)) {}

  // Starts Python if it is not running. What it raises is thrown as an Error, with its lines as the trace.
  Value request(Context& context, std::string_view operation, List arguments);
  bool is_running() const { return interpreter_ && interpreter_->is_usable(); }

 private:
  class RemoteObject;

  void send(Interpreter& python, Context& context, std::string_view type, Value body);
  void answer(Interpreter& python, Context& context, std::string_view question);
  Value read(std::string_view bytes);
  Value news(Context& context);
  void set_variables(const Dict& variables);

  Context& job_;
  Server server_;
  std::shared_ptr<Interpreter> interpreter_;
  int depth_ = 0;
  // What Python last knew of the context. It keeps the grains, pillar and options that it has read until this moves.
  List known_data_;
  const RunningState* known_state_ = nullptr;
  uint64_t known_changes_ = 0;
  std::map<std::string, std::string> known_environment_;
  std::optional<mode_t> known_umask_;
};

// Makes the lists and dicts in `target` equal to those in `changed`, in place, so that every alias sees it.
void copy_changes(const Value& target, const Value& changed);

}  // namespace brine::python
