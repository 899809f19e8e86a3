#include "base/error.h"

#include <cerrno>
#include <system_error>

#include "base/inputs.h"
#include "base/utf8.h"

namespace brine {
namespace {

// Keeps the line's tabs, so that the caret lands under its column at any tab width.
std::string caret_under(const Location& location) {
  std::string padding;
  for (size_t at = 0; at < location.line_text.size() && padding.size() + 1 < location.column;) {
    padding += utf8::decode(location.line_text, at) == '\t' ? '\t' : ' ';
  }
  return padding + '^';
}

}  // namespace

std::string_view Error::python_name() const {
  switch (fault_) {
    case Fault::Type: return "TypeError";
    case Fault::Value: return "ValueError";
    case Fault::Key: return "KeyError";
    case Fault::Index: return "IndexError";
    case Fault::Attribute: return "AttributeError";
    case Fault::ZeroDivision: return "ZeroDivisionError";
    case Fault::Overflow: return "OverflowError";
    case Fault::Recursion: return "RecursionError";
    case Fault::Os: return "OSError";
    case Fault::Undefined: return "UndefinedError";
    case Fault::TemplateSyntax: return "TemplateSyntaxError";
    case Fault::TemplateNotFound: return "TemplateNotFound";
    case Fault::TemplateRuntime: return "TemplateRuntimeError";
    case Fault::Render: return "SaltRenderError";
    case Fault::Command: return "CommandExecutionError";
    case Fault::Invocation: return "SaltInvocationError";
    case Fault::Config: return "SaltConfigurationError";
    case Fault::Unsupported: return "NotImplementedError";
  }
  return "Exception";
}

Error& Error::at(Location location) {
  trace_.push_back(std::move(location));
  return *this;
}

Error& Error::at(const Trace& trace) {
  trace_.insert(trace_.end(), trace.begin(), trace.end());
  return *this;
}

Error& Error::blame(std::string_view argument) {
  argument_ = argument;
  return *this;
}

Error& Error::reword(std::string message) {
  message_ = std::move(message);
  return *this;
}

std::string Error::describe() const { return trace_.empty() ? message_ : message_ + '\n' + brine::describe(trace_); }

std::string describe(const Trace& trace) {
  constexpr size_t kMostShown = 20;  // Runaway recursion would otherwise list every level.
  if (trace.empty()) return {};
  const Location& first = trace.front();
  std::string text = fmt::format("  at {}:{}:{}\n{:>6} | {}\n       | {}", first.path, first.line, first.column,
                                 first.line, first.line_text, caret_under(first));
  for (size_t i = 1; i < std::min(trace.size(), kMostShown); ++i) {
    text += fmt::format("\n  from {}:{}:{}", trace[i].path, trace[i].line, trace[i].column);
  }
  if (trace.size() > kMostShown) text += fmt::format("\n  and {} more", trace.size() - kMostShown);
  return text;
}

void vfail(Fault fault, fmt::string_view format, fmt::format_args args) {
  throw Error(fault, fmt::vformat(format, args));
}

void fail_errno(std::string_view subject) {
  const int code = errno;
  Inputs::note_unrepeatable();
  fail(Fault::Os, "[Errno {}] {}: '{}'", code, std::generic_category().message(code), subject);
}

}  // namespace brine
