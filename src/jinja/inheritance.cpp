// Running a template, those that it extends, and their blocks.
#include "jinja/frame.h"
#include "jinja/session.h"

namespace brine::jinja {
namespace {

// The position of the first version of a block at or after `from`.
std::optional<size_t> find_block(const Instance& instance, const Value& name, size_t from = 0) {
  for (; from < instance.blocks.size(); ++from) {
    if (instance.blocks[from].block->function.name == name) return from;
  }
  return std::nullopt;
}

std::optional<size_t> find_super(const Instance& instance, size_t position) {
  return find_block(instance, instance.blocks[position].block->function.name, position + 1);
}

// Objects hold their instance weakly, as a template can store them in its own variables.
std::shared_ptr<Instance> lock(const std::weak_ptr<Instance>& instance) {
  std::shared_ptr<Instance> locked = instance.lock();
  if (!locked) fail(Fault::TemplateRuntime, "a block cannot be used after its template has rendered");
  return locked;
}

// `super`, or `self.name`.
class BlockReference final : public Callable {
 public:
  BlockReference(Session& session, std::weak_ptr<Instance> instance, size_t position)
      : session_(session), instance_(std::move(instance)), position_(position) {}

  std::string_view type_name() const override { return "jinja2.runtime.BlockReference"; }

  std::optional<Value> attribute(std::string_view name) override {
    const std::optional<size_t> base = name == "super" ? find_super(*lock(instance_), position_) : std::nullopt;
    return base ? std::optional(Value::make<BlockReference>(session_.check(), instance_, *base)) : std::nullopt;
  }

  Value invoke(Arguments arguments, Frame* caller) override {
    if (!arguments.values.empty()) fail(Fault::Type, "a block takes no arguments");
    Session& session = session_.check();
    return session.capture(caller && caller->autoescape(),
                           [&] { Frame::run_block(session, lock(instance_), position_); });
  }

 private:
  SessionLink session_;
  std::weak_ptr<Instance> instance_;
  size_t position_;
};

// `self`
class TemplateReference final : public Machinery {
 public:
  TemplateReference(Session& session, std::weak_ptr<Instance> instance)
      : session_(session), instance_(std::move(instance)) {}

  std::string_view type_name() const override { return "jinja2.runtime.TemplateReference"; }

  std::optional<Value> attribute(std::string_view name) override {
    const std::optional<size_t> found = find_block(*lock(instance_), name);
    return found ? std::optional(Value::make<BlockReference>(session_.check(), instance_, *found)) : std::nullopt;
  }

 private:
  SessionLink session_;
  std::weak_ptr<Instance> instance_;
};

}  // namespace

Value Frame::template_reference() const { return Value::make<TemplateReference>(session_, instance_); }

void Frame::run_root(Session& session, const Template& unit, const std::shared_ptr<Instance>& instance) {
  for (const stmt::Block* block : unit.blocks) instance->blocks.push_back({&unit, block});
  const FrameLease root(session, unit, instance, nullptr, unit.root.slot_count);
  root->traced([&] {
    root->execute(unit.root.suite.body);
    if (!root->base_) return;
    root->offset_ = root->extends_offset_;
    const Override redirect(session.sink, session.sink_within(*root->base_, root->position()));
    run_root(session, *root->base_, instance);
  });
}

void Frame::run_block(Session& session, const std::shared_ptr<Instance>& instance, size_t position) {
  const auto [unit, block] = instance->blocks[position];
  const Function& function = block->function;
  const FrameLease frame(session, *unit, instance, nullptr, function.slot_count);
  frame->offset_ = function.offset;
  const std::optional<size_t> base = find_super(*instance, position);
  frame->slots_[0] = base ? Value::make<BlockReference>(session, instance, *base)
                          : frame->undefined(fmt::format("there is no parent block called '{}'.", function.name));
  frame->traced([&] { frame->execute(function.suite.body); });
}

void Frame::execute(const stmt::Extends& extends) {
  if (base_) fail(Fault::TemplateRuntime, "extended multiple times");
  extends_offset_ = offset_;
  const Value name = evaluate(extends.name);
  offset_ = extends_offset_;
  base_ = &session_.load(name, *unit_);
  session_.sink.muted = true;
}

void Frame::execute(const stmt::Block& block) {
  if (session_.sink.muted) return;
  const size_t position = *find_block(*instance_, block.function.name);
  if (instance_->blocks[position].block->is_required) {
    fail(Fault::TemplateRuntime, "Required block '{}' not found", block.function.name);
  }
  if (!block.is_scoped) return run_block(session_, instance_, position);
  const Instance scoped{.variables = visible_variables(*block.scope), .blocks = instance_->blocks};
  run_block(session_, std::make_shared<Instance>(scoped), position);
}

}  // namespace brine::jinja
