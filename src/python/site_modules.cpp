#include "python/site_modules.h"

#include <algorithm>
#include <deque>
#include <set>

#include "base/log.h"
#include "host/path.h"
#include "python/bridge.h"
#include "python/module_files.h"
#include "python/services.h"
#include "value/order.h"

namespace brine::python {
namespace {

Plan plan_python_state(Context& context, const Args& args);
Plan plan_python_handler(Context& context, const Args& args);

// One function as Python reports it, and the records that stand for it.
struct Reported {
  Reported(const Dict& report, std::string module_path)
      : path(std::move(module_path)),
        name(str(report.at("name"))),
        doc(str(report.at("doc"))),
        outputter(str(report.at("outputter"))),
        specs(to_strings(report.at("params"))) {
    for (const std::string& spec : specs) params.push_back(Param::reported(spec));
    function_def = {.name = name, .doc = doc, .more_params = params, .outputter = outputter};
    state_def = {.name = name,
                 .doc = doc,
                 .plan = plan_python_state,
                 .on_watch = report.at("watches").truthy() ? plan_python_handler : nullptr,
                 .more_params = params};
  }

  std::string path, name, doc, outputter;
  Strings specs;
  std::vector<Param> params;
  FunctionDef function_def;
  StateDef state_def;
  Registered<FunctionDef> function{function_def};
  Registered<StateDef> state{state_def};
};

// The modules of one kind.
struct Shelf {
  std::optional<std::vector<ModuleFile>> files;
  std::set<std::string> tried;
  std::map<std::string, std::pair<std::string, uint64_t>> declined;  // By path: why, and changes_made() at the time.
  std::map<std::string, const Reported*, std::less<>> functions;
};

class SiteModules : public Extensions {
 public:
  explicit SiteModules(Context& job) : job_(job), bridge_(job, serve), environments_{"base"} {
    if (job.saltenv() != "base") environments_.push_back(job.saltenv());
  }

  const Registered<FunctionDef>* function(Context& context, Plugin kind, std::string_view name,
                                          bool is_built_in) override {
    const Reported* found = find(context, kind, name, is_built_in);
    return found ? &found->function : nullptr;
  }

  const Registered<StateDef>* state(Context& context, std::string_view name, bool is_built_in) override {
    const Reported* found = find(context, Plugin::State, name, is_built_in);
    return found ? &found->state : nullptr;
  }

  Strings names(Context& context, Plugin kind, std::string_view module) override {
    load_where(context, kind, [&](const ModuleFile& file) { return module.empty() || file.may_be_called(module); });
    Strings all;
    for (const auto& [name, function] : shelf(kind).functions) {
      if (module.empty() || partition(name, ".").before == module) all.push_back(name);
    }
    return all;
  }

  bool has_any(Plugin kind) override { return !files(kind).empty(); }

  std::string fault_in(Plugin kind, std::string_view module) override {
    for (const ModuleFile& file : files(kind)) {
      const auto found = shelf(kind).declined.find(file.path);
      if (found != shelf(kind).declined.end() && file.may_be_called(module)) return found->second.first;
    }
    return "";
  }

  void use_environment(std::string_view saltenv) override {
    if (std::ranges::count(environments_, saltenv) > 0) return;
    environments_.emplace_back(saltenv);
    for (Shelf& each : shelves_) each.files.reset();
  }

  void reload() override {
    shelves_ = {};
    // A module may ask for this itself, and must then be left to finish.
    bridge_.is_busy() ? void(bridge_.request(job_, "forget", {})) : bridge_.stop();
  }

  Plan plan(Context& context, const Args& args, bool is_handler) {
    const Reported* state = find(context, Plugin::State, args.function(), true);
    const auto action = [&](bool is_dry) {
      return [=, this, &context, &args] { return run_state(context, *state, args, is_handler, is_dry); };
    };
    return {Plan::Action(action(true)), action(false)};
  }

 private:
  Shelf& shelf(Plugin kind) { return shelves_.at(static_cast<size_t>(kind)); }

  const std::vector<ModuleFile>& files(Plugin kind) {
    if (!shelf(kind).files) shelf(kind).files = find_module_files(job_, kind, environments_);
    return *shelf(kind).files;
  }

  const Reported* find(Context& context, Plugin kind, std::string_view name, bool is_built_in) {
    if (files(kind).empty()) return nullptr;
    const auto loaded = [&] {
      const auto found = shelf(kind).functions.find(name);
      return found == shelf(kind).functions.end() ? nullptr : found->second;
    };
    if (loaded()) return loaded();
    load_where(context, kind, [&](const ModuleFile& file) { return file.may_be_called(partition(name, ".").before); });
    // A module may compute its name.
    if (!loaded() && !is_built_in && kind != Plugin::Renderer)
      load_where(context, kind, [](const ModuleFile& file) { return file.may_rename; });
    return loaded();
  }

  void load_where(Context& context, Plugin kind, const std::function<bool(const ModuleFile&)>& is_wanted) {
    Strings paths;
    for (const ModuleFile& file : files(kind)) {
      if (is_wanted(file)) paths.push_back(file.path);
    }
    for (const std::string& path : paths) {
      // What it lacked may have been installed since.
      const auto declined = shelf(kind).declined.find(path);
      const bool is_due = declined != shelf(kind).declined.end() && declined->second.second != context.changes_made();
      if (is_due) shelf(kind).declined.erase(declined);
      if (shelf(kind).tried.insert(path).second || is_due) load(context, kind, path, is_due);
    }
  }

  void load(Context& context, Plugin kind, const std::string& path, bool is_retry) {
    std::string reason;
    try {
      const Value reports = bridge_.request(context, "load", {names_of(kind).folder, path, utils_folders()});
      if (reports.is_str()) reason = str(reports);
      for (const Value& report : reports.is_list() ? reports.as_list() : List()) add(kind, report.as_dict(), path);
    } catch (const Error& error) {
      reason = fmt::format("{} did not load: {}", path, error.describe());
      if (!is_retry) log::error("{}", reason);
    }
    if (!reason.empty()) shelf(kind).declined[path] = {reason, context.changes_made()};
  }

  // Modules import what is in _utils by name.
  List utils_folders() {
    Dict folders;
    for (const ModuleFile& file : files(Plugin::Util)) {
      const std::string folder = path::dirname(file.path);
      folders.set(file.path.ends_with("/__init__.py") ? path::dirname(folder) : folder, true);
    }
    return folders.keys();
  }

  void add(Plugin kind, const Dict& report, const std::string& path) {
    Reported& function = reported_.emplace_back(report, path);
    function.function.call_foreign = [this, kind, &function](Context& context, CallArgs args) {
      return call(context, kind, function, std::move(args), {});
    };
    shelf(kind).functions.emplace(function.name, &function);
  }

  Value call(Context& context, Plugin kind, const Reported& function, CallArgs args, const Value& state) {
    const Value given = Value::tuple({Value::tuple(std::move(args.positional)), std::move(args.keywords)});
    const Value answer =
        bridge_.request(context, "call", {names_of(kind).folder, function.path, function.name, given, state});
    if (const Value& changed = answer.as_list().at(1); !changed.is_none()) copy_changes(given, changed);
    if (const Value& retcode = answer.as_list().at(2); retcode.truthy())
      context.retcode() = static_cast<int>(retcode.as_int());
    return answer.as_list().at(0);
  }

  // A Python state cannot be split into a plan and its application, so it is told which of the two is wanted.
  Outcome run_state(Context& outer, const Reported& state, const Args& args, bool is_handler, bool is_dry) {
    Context context = outer;
    context.opts = Dict(outer.opts.as_dict());
    context.opts.as_dict().set("test", is_dry);
    const Value returned = call(context, Plugin::State, state, {{}, deep_copy(args.keywords()).as_dict()},
                                Dict{{"saltenv", context.saltenv()}, {"is_handler", is_handler}});
    Dict extra = returned.as_dict();
    const Value result = extra.take("result");
    Outcome outcome{result.is_none() ? std::nullopt : std::optional(result.truthy()), extra.take("comment"),
                    extra.take("changes")};
    outcome.extra = std::move(extra);
    return outcome;
  }

  Context& job_;
  Bridge bridge_;
  Strings environments_;
  std::array<Shelf, kPlugins.size()> shelves_;
  std::deque<Reported> reported_;  // Kept through a reload, as callers may still hold their records.
};

SiteModules& modules_of(Context& context) { return dynamic_cast<SiteModules&>(*context.registry.extensions()); }

Plan plan_python_state(Context& context, const Args& args) { return modules_of(context).plan(context, args, false); }
Plan plan_python_handler(Context& context, const Args& args) { return modules_of(context).plan(context, args, true); }

}  // namespace

std::unique_ptr<Extensions> site_modules(Context& job) { return std::make_unique<SiteModules>(job); }

}  // namespace brine::python
