// The Python process, and whole messages to and from it.
#pragma once

#include <memory>
#include <string>

#include "base/source.h"
#include "host/descriptor.h"

namespace brine::python {

// Where Brine's own Python package is.
std::string package_folder();

class Interpreter {
 public:
  // Its standard output goes to standard error, so that a module's print() cannot get into the job's result.
  explicit Interpreter(const std::string& executable);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter();

  // False once it has ended, and in a forked copy of the process that started it.
  bool is_usable() const;

  // Both fail with Fault::Command, and with the line that Python was at, if it has ended or does end.
  // A message to send starts with kHeaderSize spare bytes.
  static constexpr size_t kHeaderSize = sizeof(uint32_t);
  void send(std::string message);
  // Takes the time it waits from `seconds_left`, and kills the process when that runs out.
  std::string receive(double& seconds_left);

 private:
  void fill(size_t wanted, double& seconds_left);
  bool is_readable_soon();
  int reap(int patience_ms);
  [[noreturn]] void report_end(bool has_timed_out);

  pid_t owner_;
  pid_t pid_ = 0;
  host::Descriptor socket_;
  host::Descriptor last_words_;  // Where Python's faulthandler writes its stack.
  std::string received_;
  int spins_to_skip_ = 0;
  int spin_penalty_ = 0;
};

// For a process that has time to spare before its job comes: the next start_interpreter() gives this one.
void start_ahead(const std::string& executable);
std::shared_ptr<Interpreter> start_interpreter(const std::string& executable);
// Whether start_interpreter() has been called.
bool was_needed();

}  // namespace brine::python
