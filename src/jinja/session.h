// One render: the templates that it loads, the frames that it runs, and the text that it writes.
#pragma once

#include <unordered_map>

#include "base/override.h"
#include "jinja/ast.h"
#include "jinja/frame.h"
#include "jinja/jinja.h"

namespace brine::jinja {

// Where text goes now.
struct Sink {
  std::string* text = nullptr;
  SourceMap* map = nullptr;  // Null while the text is being captured as a value.
  SourceMap::Frame inclusion = SourceMap::kTopFrame;
  bool muted = false;  // After `extends`, the rest of a template writes nothing.
};

class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(Context& context, const Request& request);

  Rendered run();

  Context& context() const { return context_; }
  const Source* source() const { return request_.source.get(); }
  const Dict& variables() const { return request_.variables; }
  bool is_strict() const { return is_strict_; }
  // A variable of the request, `salt`, or a global function.
  std::optional<Value> global(const Value& name);

  // Null if there is none. A name that starts with ./ or ../ is relative to `holder`.
  const Template* find(const Value& name, const Template& holder);
  // Fails with Fault::TemplateNotFound instead.
  const Template& load(const Value& name, const Template& holder);
  [[noreturn]] void fail_not_found(const Value& names) const;

  // `visible` is what a template sees `with context`. Without, it sees the globals and its own tpldir.
  void include(const Template& unit, std::optional<Dict> visible, SourcePos site);
  Value import(const Template& unit, std::optional<Dict> visible);

  // What `write` adds to the output, as a value instead.
  Value capture(bool as_markup, const auto& write) {
    const size_t start = sink.text->size();
    const Override redirect(sink, Sink{.text = sink.text});
    write();
    const std::string_view written = std::string_view(*sink.text).substr(start);
    Value result = as_markup ? Value::markup(written) : Value(written);
    sink.text->resize(start);
    return result;
  }

  // The same, with its source map.
  Rendered capture_mapped(const Template& unit, const auto& write) {
    Rendered rendered;
    rendered.map.keep(unit.source);
    const Override redirect(sink, Sink{&rendered.text, &rendered.map});
    write();
    return rendered;
  }

  // For a template that is about to write on behalf of the statement at `site`.
  Sink sink_within(const Template& unit, SourcePos site) const;

  // Before each write. A piece of the source map is larger than many a piece of text.
  void limit_output() {
    constexpr size_t kMostBytes = 256 << 20, kMostPieces = 10'000'000;
    if (sink.text->size() > kMostBytes || (sink.map && ++pieces_ > kMostPieces))
      fail(Fault::Overflow, "the output would exceed 256 MiB, or 10,000,000 pieces");
  }

  Sink sink;

 private:
  friend class FrameLease;
  // Shared with the other renders of the job.
  struct Job;

  const Template& parsed(const SourceRef& source, const Header& header = {});
  const Template* find_file(const std::string& path);
  Dict run_template(const Template& unit, Dict variables);

  Context& context_;
  const Request& request_;
  Job& job_;
  Syntax syntax_;
  size_t pieces_ = 0;
  bool is_strict_;
  Dict globals_;             // Made on first use.
  std::string main_folder_;  // For relative names in a template that has no place in the roots.
  std::string last_folder_;  // Of the template last loaded by its full name.
  std::unordered_map<std::string, const Template*> templates_;
  std::unordered_map<const Template*, Value> modules_;  // Those imported without context run only once.
  // A macro points to the frame that defined it, so such frames are kept to the end. The others are reused.
  std::vector<std::unique_ptr<Frame>> kept_frames_, spare_frames_;
};

// A frame, for as long as its function runs. Fails with Fault::Recursion if calls nest too deeply.
class FrameLease {
 public:
  FrameLease(Session& session, const Template& unit, std::shared_ptr<Instance> instance, Frame* outer,
             size_t slot_count);
  FrameLease(const FrameLease&) = delete;
  FrameLease& operator=(const FrameLease&) = delete;
  ~FrameLease();

  Frame* operator->() const { return frame_.get(); }

 private:
  Session& session_;
  std::unique_ptr<Frame> frame_;
};

// Lets an object reach its render, and fail cleanly if a template has stored it somewhere that lasts longer.
class SessionLink {
 public:
  explicit SessionLink(Session& session) : session_(&session), alive_(session.weak_from_this()) {}

  // Fails if the render has ended.
  Session& check() const;

 private:
  Session* session_;
  std::weak_ptr<Session> alive_;
};

// The `salt` variable.
Value make_salt(Session& session);

}  // namespace brine::jinja
