#include "codec/yaml_events.h"

#include "base/error.h"
#include "base/log_control.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace brine::yaml {
namespace {

size_t byte_order_mark_size(std::string_view text) { return text.starts_with("\xEF\xBB\xBF") ? 3 : 0; }

}  // namespace

size_t Events::offset_of(size_t position) const {
  if (position < known_position_ || known_position_ == 0) {
    known_position_ = 0;
    known_offset_ = byte_order_mark_size(text_);
  }
  known_offset_ += utf8::offset_of(text_.substr(known_offset_), position - known_position_);
  known_position_ = position;
  return known_offset_;
}

Events::Events(std::string_view text, const SourceMap* map) : text_(text.empty() ? "" : text), map_(map) {
  if (!yaml_parser_initialize(&parser_)) throw std::bad_alloc();
  yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text_.data()), text_.size());
}

Events::~Events() {
  yaml_event_delete(&event_);
  yaml_parser_delete(&parser_);
}

yaml_event_type_t Events::next() {
  yaml_event_delete(&event_);
  if (!yaml_parser_parse(&parser_, &event_)) report_syntax_error();
  return event_.type;
}

bool Events::folds_computed_lines() const {
  if (event_.start_mark.line == event_.end_mark.line) return false;
  const size_t start = offset();
  // If what precedes it is computed too, it is part of a larger dump, in which long lines are folded on purpose.
  return map_->is_computed(text_.find('\n', start)) && (start == 0 || !map_->is_computed(start - 1));
}

void Events::warn(const std::string& message) const {
  if (log::enabled(log::Level::Warning))
    log::warn_once(fmt::format("{}\n{}", message, describe(map_->locate(offset()))));
}

void Events::fail_at(size_t position, std::string message) const {
  const size_t offset = offset_of(position);
  if (!map_) {
    const Source unnamed{.text = std::string(text_)};
    const Location location = SourcePos{&unnamed, static_cast<uint32_t>(offset)}.locate();
    fail(Fault::Render, "{} (line {}, column {})", message, location.line, location.column);
  }
  if (map_->is_computed(offset)) {
    message += ". The text came from an expression: pass it through `| json`, or use contents_pillar for a file's text";
  }
  throw Error(Error(Fault::Render, std::move(message)).at(map_->locate(offset)));
}

void Events::report_syntax_error() const {
  if (!parser_.problem) throw std::bad_alloc();
  const std::string problem = parser_.problem;
  if (parser_.error == YAML_READER_ERROR) {
    const std::string_view before = text_.substr(0, parser_.problem_offset);
    fail_at(utf8::length(before.substr(byte_order_mark_size(before))), problem);
  }
  const std::string_view context = parser_.context ? parser_.context : "";
  const size_t position = parser_.problem_mark.index;
  const std::string_view rest = text_.substr(offset_of(position));
  if (rest.starts_with('\t')) fail_at(position, "Illegal tab character");
  if (context == "while scanning an alias" || context == "while scanning an anchor") {
    fail_at(parser_.context_mark.index, problem + "; quote a value that starts with * or &");
  }
  if (context == "while scanning for the next token") fail_at(position, problem + "; quote the value");
  // These are noticed only lines later, so the place where they began is the one to show.
  const bool noticed_late = context == "while scanning a simple key" || context == "while scanning a quoted scalar" ||
                            (rest.empty() && !context.empty());
  fail_at(noticed_late ? parser_.context_mark.index : position,
          context.empty() ? problem : fmt::format("{} {}", problem, context));
}

}  // namespace brine::yaml
