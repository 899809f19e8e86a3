#include "jinja/session.h"

#include "func/stand_in.h"
#include "host/files.h"
#include "host/path.h"
#include "host/source_file.h"

namespace brine::jinja {
namespace {

constexpr int kMostCalls = 500;
constexpr uintptr_t kMostStackBytes = 3 << 20;

class GlobalFunction final : public Callable {
 public:
  explicit GlobalFunction(const Filter& record) : record_(record) {}

  std::string_view type_name() const override { return "function"; }
  Value invoke(Arguments arguments, Frame* caller) override {
    if (!caller) fail(Fault::Type, "{}() can only be called by a template", record_.prototype.name());
    return apply(record_, arguments, *caller);
  }

 private:
  const Filter& record_;
};

Dict own_path_variables(const Template& unit) {
  const std::string folder = path::dirname(unit.source->name);
  return {{"tplfile", unit.source->name},
          {"tpldir", folder.empty() ? "." : folder},
          {"tpldot", replace_all(folder, "/", ".")}};
}

std::string_view salt_preamble(Fault fault) {
  switch (fault) {
    case Fault::Undefined: return "Jinja variable ";
    case Fault::TemplateSyntax:
    case Fault::TemplateRuntime: return "Jinja syntax error: ";
    case Fault::Command:
    case Fault::Invocation: return "Problem running salt function in Jinja template: ";
    default: return "Jinja error: ";
  }
}

// The lookup has the better column if it is on the line that failed. If it is elsewhere, the message names it.
Error with_origin(const UndefinedUse& use) {
  const Location& origin = use.origin;
  Trace trace = use.trace();
  std::string message = use.message();
  if (!trace.empty() && trace.front().path == origin.path && trace.front().line == origin.line) {
    trace.front() = origin;
  } else {
    message += fmt::format(" (looked up at {}:{}:{})", origin.path, origin.line, origin.column);
  }
  return Error(Fault::Undefined, std::move(message)).at(trace);
}

[[noreturn]] void fail_as_salt(const Error& error) {
  throw Error(Error(Fault::Render, std::string(salt_preamble(error.fault())) + error.message()).at(error.trace()));
}

// As in Salt, an absolute path is a file on this machine.
SourceRef read_local(Context& context, const std::string& path) {
  const auto read = [&] { return host::is_file(path) ? Value::bytes(host::read_source(path)->text) : Value(); };
  const Value text = StandIn::active
                         ? StandIn::active->answer(context, {Plugin::Module, StandIn::kLocalTemplate, {{path}}}, read)
                         : read();
  return text.is_none() ? nullptr : make_source(path, std::string(text.as_str()), path);
}

}  // namespace

struct Session::Job {
  // By the hash of their text. Undefined values point into them, so they are kept for the whole job.
  std::unordered_multimap<size_t, std::unique_ptr<const Template>> templates;
  // These count across renders, since a template can start another through `salt`.
  int calls = 0;
  uintptr_t stack_base = 0;
};

Session::Session(Context& context, const Request& request)
    : context_(context),
      request_(request),
      job_(context.memo.get<Job>()),
      syntax_(Syntax::configured(context.opts.as_dict(), request.is_sls)),
      is_strict_(!context.option("allow_undefined").truthy()),
      main_folder_(str(request.variables.get("tpldir", ""))),
      last_folder_(main_folder_) {}

Rendered Session::run() {
  const Header header = Header::find(request_.source->text);
  try {
    syntax_.set(header.options, "the #jinja2: header");
  } catch (Error& error) {
    error.at(SourcePos{request_.source.get(), static_cast<uint32_t>(header.begin)}.locate());
    throw;
  }
  const Template& unit = parsed(request_.source, header);
  Rendered rendered = capture_mapped(unit, [&] { run_template(unit, {}); });
  // Jinja drops the last line end, and Salt puts one back.
  if (const std::string& text = unit.source->text; text.ends_with('\n')) {
    const SourcePos end{unit.source.get(), static_cast<uint32_t>(text.size() - 1)};
    rendered.map.add_computed(rendered.text.size(), end, SourceMap::kTopFrame);
    rendered.text += '\n';
  }
  return rendered;
}

std::optional<Value> Session::global(const Value& name) {
  if (const Value* found = request_.variables.find(name)) return *found;
  if (const Value* found = globals_.find(name)) return *found;
  if (name == "salt" || name == "__salt__") return globals_.ensure(name, make_salt(*this));
  const Filter* function = find_global(name.as_str());
  return function ? std::optional(globals_.ensure(name, Value::make<GlobalFunction>(*function))) : std::nullopt;
}

const Template& Session::parsed(const SourceRef& source, const Header& header) {
  const std::hash<std::string_view> hash;
  const size_t key = hash(source->text) + hash(source->path) + header.end;
  for (auto [entry, end] = job_.templates.equal_range(key); entry != end; ++entry) {
    const Source& known = *entry->second->source;
    const bool is_same = &known == source.get() ||
                         (known.path == source->path && known.name == source->name && known.text == source->text);
    if (is_same && entry->second->syntax == syntax_) return *entry->second;
  }
  return *job_.templates.emplace(key, std::make_unique<Template>(source, syntax_, header))->second;
}

const Template* Session::find_file(const std::string& path) {
  if (const auto known = templates_.find(path); known != templates_.end()) return known->second;
  const SourceRef source =
      path::is_absolute(path) ? read_local(context_, path) : context_.files->read(request_.saltenv, path);
  return source ? templates_[path] = &parsed(source) : nullptr;
}

const Template* Session::find(const Value& name, const Template& holder) {
  const std::string_view wanted = name.as_str();
  if (!wanted.starts_with("./") && !wanted.starts_with("../")) {
    const size_t loaded = templates_.size();
    const Template* found = find_file(path::normalize(wanted));
    if (templates_.size() > loaded) last_folder_ = path::dirname(found->source->name);
    return found;
  }
  // Salt starts from the folder that it last loaded from, so trees may rely on that as well.
  const std::string own_folder = holder.source->name.empty() ? main_folder_ : path::dirname(holder.source->name);
  for (const std::string& folder : {own_folder, last_folder_}) {
    if (const Template* found = find_file(path::normalize(path::join(folder, wanted)))) return found;
  }
  return nullptr;
}

const Template& Session::load(const Value& name, const Template& holder) {
  const Template* found = find(name, holder);
  if (!found) fail_not_found(name);
  return *found;
}

void Session::fail_not_found(const Value& names) const {
  fail(Fault::TemplateNotFound, "{} (TemplateNotFound: {} in the '{}' environment)", names,
       names.is_str() ? "there is no such file" : "none of these is a file", request_.saltenv);
}

Sink Session::sink_within(const Template& unit, SourcePos site) const {
  if (!sink.map) return {sink.text};
  sink.map->keep(unit.source);
  return {sink.text, sink.map, sink.map->enter(site, sink.inclusion)};
}

Dict Session::run_template(const Template& unit, Dict variables) {
  const auto instance = std::make_shared<Instance>(Instance{.variables = std::move(variables)});
  Frame::run_root(*this, unit, instance);
  return std::move(instance->exports);
}

void Session::include(const Template& unit, std::optional<Dict> visible, SourcePos site) {
  const Override redirect(sink, sink_within(unit, site));
  run_template(unit, visible ? std::move(*visible) : own_path_variables(unit));
}

Value Session::import(const Template& unit, std::optional<Dict> visible) {
  if (const auto known = modules_.find(&unit); !visible && known != modules_.end()) return known->second;
  Dict exports;
  Rendered body = capture_mapped(
      unit, [&] { exports = run_template(unit, visible ? std::move(*visible) : own_path_variables(unit)); });
  Value module = Value::make<Module>(unit.source->name, std::move(body), std::move(exports));
  if (!visible) modules_.emplace(&unit, module);
  return module;
}

FrameLease::FrameLease(Session& session, const Template& unit, std::shared_ptr<Instance> instance, Frame* outer,
                       size_t slot_count)
    : session_(session) {
  Session::Job& job = session.job_;
  const auto stack = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (job.calls == 0) job.stack_base = stack;
  if (job.calls == kMostCalls || job.stack_base - stack > kMostStackBytes) {
    fail(Fault::Recursion, "maximum recursion depth exceeded");
  }
  if (session.spare_frames_.empty()) session.spare_frames_.push_back(std::make_unique<Frame>(session));
  frame_ = std::move(session.spare_frames_.back());
  session.spare_frames_.pop_back();
  frame_->enter(unit, std::move(instance), outer, slot_count);
  ++job.calls;
}

FrameLease::~FrameLease() {
  --session_.job_.calls;
  (frame_->leave() ? session_.spare_frames_ : session_.kept_frames_).push_back(std::move(frame_));
}

Session& SessionLink::check() const {
  if (alive_.expired())
    fail(Fault::TemplateRuntime, "a macro or function cannot be used after its template has rendered");
  return *session_;
}

Rendered render(Context& context, const Request& request) {
  try {
    return std::make_shared<Session>(context, request)->run();
  } catch (const UndefinedUse& use) {
    fail_as_salt(with_origin(use));
  } catch (const Error& error) {
    fail_as_salt(error);
  }
}

}  // namespace brine::jinja
