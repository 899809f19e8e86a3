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
std::optional<std::string> refuse_provider(Context& context);

// Stands for each function of a module whose provider is neither the site's nor the one that Brine has.
constexpr FunctionDef kWithoutProvider{.unavailable = refuse_provider};

// The file that the running state's `provider`, or else the option `providers`, names for a module.
std::optional<std::string> provider_of(const Context& context, std::string_view module) {
  Value chosen;
  for (const Value& given : listify(context.state ? context.state->low().get("provider") : Value())) {
    if (given.is_dict()) chosen = given.as_dict().get(module, chosen);
    if (given.is_str() && context.state->low().get("state") == module) chosen = given;
  }
  if (const Value table = context.option("providers"); !chosen.is_str() && table.is_dict())
    chosen = table.as_dict().get(module);
  return chosen.is_str() ? std::optional(str(chosen)) : std::nullopt;
}

// One function as Python reports it, and the records that stand for it.
struct Reported {
  explicit Reported(const Dict& report)
      : address(report.at("address")),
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

  Value address;  // How Python finds it.
  std::string name, doc, outputter;
  Strings specs;
  std::vector<Param> params;
  FunctionDef function_def;
  StateDef state_def;
  Registered<FunctionDef> function{function_def};
  Registered<StateDef> state{state_def};
};

using Functions = std::map<std::string, const Reported*, std::less<>>;

// The modules of one kind.
struct Shelf {
  std::optional<std::vector<ModuleFile>> files;
  std::set<std::string> tried;
  std::map<std::string, std::pair<std::string, uint64_t>> declined;  // By path: why, and changes_made() at the time.
  Functions functions;
  std::map<std::pair<std::string, std::string>, Functions> provided;  // By path, and the module that it stands for.
};

class SiteModules : public Extensions {
 public:
  explicit SiteModules(Context& job)
      : job_(job), bridge_(job, std::bind_front(&SiteModules::answer, this)), environments_{"base"} {
    if (job.saltenv() != "base") environments_.push_back(job.saltenv());
  }

  const Registered<FunctionDef>* function(Context& context, Plugin kind, std::string_view name,
                                          bool is_built_in) override {
    if (const Reported* found = find(context, kind, name, is_built_in)) return &found->function;
    return kind == Plugin::Module && is_built_in && provider_fault(context, partition(name, ".").before)
               ? &without_provider_
               : nullptr;
  }

  const Registered<StateDef>* state(Context& context, std::string_view name, bool is_built_in) override {
    const Reported* found =
        std::exchange(passes_over_next_, false) ? nullptr : find(context, Plugin::State, name, is_built_in);
    return found ? &found->state : nullptr;
  }

  Strings names(Context& context, Plugin kind, std::string_view module) override {
    load_where(context, kind, [&](const ModuleFile& file) {
      return !file.is_unsynced && (module.empty() || file.may_be_called(module));
    });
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
    shelves_ = {};
  }

  void reload() override {
    shelves_ = {};
    if (bridge_.is_running()) bridge_.request(job_, "forget", {});
  }

  const Registered<StateDef>* built_in_state(Context& context, std::string_view name) {
    passes_over_next_ = true;
    const Registered<StateDef>* found = context.registry.state(context, name);
    passes_over_next_ = false;
    return found;
  }

  const std::string& last_provider_fault() const { return provider_fault_; }

  Plan plan(Context& context, const Args& args, bool is_handler) {
    const Reported* state = find(context, Plugin::State, args.function(), true);
    if (!state) fail(Fault::Key, "The module of '{}' has been removed", args.function());
    const auto action = [&](bool is_dry) {
      return [=, this, &context, &args] { return run_state(context, *state, args, is_handler, is_dry); };
    };
    return {Plan::Action(action(true)), action(false)};
  }

 private:
  Value answer(Context& context, std::string_view operation, const List& arguments) {
    if (operation == "utils_folders") return utils_folders();
    if (operation == "locate") return locate(context, plugin_named(arguments.at(0)), arguments.at(1).as_str());
    return serve(context, operation, arguments);
  }

  // The address of a function that is in Python. For any other, whether it is available.
  Value locate(Context& context, Plugin kind, std::string_view name) {
    if (kind == Plugin::State) {
      if (name.ends_with(".mod_watch") && !context.registry.state(context, name))
        return has_handlers(context, partition(name, ".").before);
      const Registered<StateDef>* state = context.registry.state(context, name);
      if (!state || state->unavailable(context)) return false;
    } else if (!context.has_function(name, kind)) {
      return false;
    }
    const Reported* own = find(context, kind, name, true);
    return own ? own->address : true;
  }

  static bool has_handlers(Context& context, std::string_view module) {
    return std::ranges::any_of(context.registry.names(context, Plugin::State, module), [&](const std::string& name) {
      return context.registry.state(context, name)->def.on_watch != nullptr;
    });
  }

  Shelf& shelf(Plugin kind) { return shelves_.at(static_cast<size_t>(kind)); }

  const std::vector<ModuleFile>& files(Plugin kind) {
    if (!shelf(kind).files) shelf(kind).files = find_module_files(job_, kind, environments_);
    return *shelf(kind).files;
  }

  const Reported* find(Context& context, Plugin kind, std::string_view name, bool is_built_in) {
    if (files(kind).empty()) return nullptr;
    if (const Reported* provided = kind == Plugin::Module ? find_provided(context, name) : nullptr) return provided;
    const auto loaded = [&] {
      const auto found = shelf(kind).functions.find(name);
      return found == shelf(kind).functions.end() ? nullptr : found->second;
    };
    if (loaded()) return loaded();
    load_where(context, kind, [&](const ModuleFile& file) {
      return !(file.is_unsynced && is_built_in) && file.may_be_called(partition(name, ".").before);
    });
    // A module may compute its name.
    if (!loaded() && !is_built_in && kind != Plugin::Renderer)
      load_where(context, kind, [](const ModuleFile& file) { return file.may_rename && !file.is_unsynced; });
    return loaded();
  }

  // A provider is loaded by the name of its file, whatever its __virtual__ says.
  const Reported* find_provided(Context& context, std::string_view name) {
    const std::string module(partition(name, ".").before);
    const std::optional<std::string> stem = provider_of(context, module);
    const std::string path = stem ? path_of_module(*stem) : "";
    if (path.empty()) return nullptr;
    if (shelf(Plugin::Module).provided.try_emplace({path, module}).second) load(context, Plugin::Module, path, module);
    const auto& functions = shelf(Plugin::Module).provided[{path, module}];
    const auto found = functions.find(name);
    return found == functions.end() ? nullptr : found->second;
  }

  std::string path_of_module(std::string_view stem) {
    const auto found = std::ranges::find(files(Plugin::Module), stem, &ModuleFile::stem);
    return found == files(Plugin::Module).end() ? "" : found->path;
  }

  // Whether the built-in module would stand in for a provider that was asked for and cannot be had.
  bool provider_fault(Context& context, std::string_view module) {
    const std::optional<std::string> stem = provider_of(context, module);
    if (!stem) return false;
    if (const std::string path = path_of_module(*stem); !path.empty()) {
      provider_fault_ = fmt::format("its provider {} did not load", path);
      return shelf(Plugin::Module).provided[{path, std::string(module)}].empty();
    }
    Context plain = context;
    plain.state = nullptr;
    plain.opts = Dict(context.opts.as_dict());
    plain.opts.as_dict().erase("providers");
    const Value own = plain.call("test.provider", {module});
    provider_fault_ =
        fmt::format("its provider '{}' is neither a module of the site nor Brine's own, '{}'", *stem, own);
    return own != *stem;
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
      if (shelf(kind).tried.insert(path).second || is_due) load(context, kind, path, "", is_due);
    }
  }

  void load(Context& context, Plugin kind, const std::string& path, const std::string& provides,
            bool is_retry = false) {
    std::string reason;
    try {
      const Value reports = bridge_.request(context, "load", {names_of(kind).folder, path, provides});
      if (reports.is_str()) reason = str(reports);
      for (const Value& report : reports.is_list() ? reports.as_list() : List()) {
        const Reported& function = add(report.as_dict());
        const bool is_unsynced = std::ranges::any_of(
            files(kind), [&](const ModuleFile& file) { return file.path == path && file.is_unsynced; });
        if (is_unsynced && context.registry.built_in(function.name, kind)) continue;
        (provides.empty() ? shelf(kind).functions : shelf(kind).provided[{path, provides}])
            .emplace(function.name, &function);
      }
    } catch (const Error& error) {
      reason = fmt::format("{} did not load: {}", path, error.describe());
      if (!is_retry) log::error("{}", reason);
    }
    if (!reason.empty() && provides.empty()) shelf(kind).declined[path] = {reason, context.changes_made()};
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

  const Reported& add(const Dict& report) {
    Reported& function = reported_.emplace_back(report);
    function.function.call_foreign = [this, &function](Context& context, CallArgs args) {
      return call(context, function, std::move(args), {});
    };
    return function;
  }

  Value call(Context& context, const Reported& function, CallArgs args, const Value& state) {
    const Value given = Value::tuple({Value::tuple(std::move(args.positional)), std::move(args.keywords)});
    const Value answer = bridge_.request(context, "call", {function.address, given, state});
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
    Dict extra;
    try {
      extra = call(context, state, {{}, deep_copy(args.keywords()).as_dict()},
                   Dict{{"saltenv", context.saltenv()}, {"is_handler", is_handler}})
                  .as_dict();
    } catch (const ForeignError& error) {
      return failed("An exception occurred in this state: {}", error.describe());
    }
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
  bool passes_over_next_ = false;
  Registered<FunctionDef> without_provider_{kWithoutProvider};
  std::string provider_fault_;
};

SiteModules& modules_of(Context& context) { return dynamic_cast<SiteModules&>(*context.registry.extensions()); }

Plan plan_python_state(Context& context, const Args& args) { return modules_of(context).plan(context, args, false); }
Plan plan_python_handler(Context& context, const Args& args) { return modules_of(context).plan(context, args, true); }
std::optional<std::string> refuse_provider(Context& context) { return modules_of(context).last_provider_fault(); }

}  // namespace

std::unique_ptr<Extensions> site_modules(Context& job) { return std::make_unique<SiteModules>(job); }

const Registered<StateDef>* built_in_state(Context& context, std::string_view name) {
  return modules_of(context).built_in_state(context, name);
}

}  // namespace brine::python
