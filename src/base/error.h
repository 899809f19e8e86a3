// The one exception that Brine throws.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <string>
#include <string_view>

#include "base/source.h"

namespace brine {

// Each stands for the Python or Salt exception that users would see in its place.
enum class Fault {
  Type,
  Value,
  Key,
  Index,
  Attribute,
  ZeroDivision,
  Overflow,
  Recursion,
  Os,
  Undefined,
  TemplateSyntax,
  TemplateNotFound,
  TemplateRuntime,
  Render,       // SaltRenderError: text that is not the YAML, JSON or SLS it should be.
  Command,      // CommandExecutionError: a function could not do its work.
  Invocation,   // SaltInvocationError: a function was given bad arguments.
  Config,       // A config file or command line cannot be used.
  Unsupported,  // Salt has this and Brine does not.
};

class Error : public std::exception {
 public:
  Error(Fault fault, std::string message) : fault_(fault), message_(std::move(message)) {}

  Fault fault() const { return fault_; }
  std::string_view python_name() const;
  const std::string& message() const { return message_; }
  const char* what() const noexcept override { return message_.c_str(); }
  const Trace& trace() const { return trace_; }
  // The parameter at fault, or empty. The engine turns it into the line of the SLS.
  const std::string& argument() const { return argument_; }

  // Adds the next place outwards. Catch by reference, add, and rethrow.
  Error& at(Location location);
  Error& at(const Trace& trace);
  Error& blame(std::string_view argument);
  Error& reword(std::string message);

  // The message, then the trace.
  std::string describe() const;

 private:
  Fault fault_;
  std::string message_;
  std::string argument_;
  Trace trace_;
};

// "FILE:LINE:COLUMN", the line with a caret under the column, then the places that led there.
std::string describe(const Trace& trace);

[[noreturn]] void vfail(Fault fault, fmt::string_view format, fmt::format_args args);

template <typename... Args>
[[noreturn]] void fail(Fault fault, fmt::format_string<Args...> format, Args&&... args) {
  vfail(fault, format, fmt::make_format_args(args...));
}

// Reports errno as Python does: "[Errno 2] No such file or directory: '/etc/x'".
[[noreturn]] void fail_errno(std::string_view subject);

}  // namespace brine
