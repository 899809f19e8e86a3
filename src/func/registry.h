// The records that declare execution functions and states, and the table that finds them by name.
#pragma once

#include <map>
#include <unordered_map>

#include "func/context.h"
#include "func/params.h"
#include "func/plan.h"

namespace brine {

// Salt's __virtual__: why a function cannot be used on this machine, or nullopt if it can.
using Availability = std::optional<std::string> (*)(Context&);

struct FunctionDef {
  std::string_view name;  // "pillar.get"
  std::string_view doc;
  std::initializer_list<Param> params;  // In Salt's order.
  Value (*run)(Context&, const Args&) = nullptr;
  std::span<const Param> more_params;  // Those that it shares with its siblings; they follow its own.
  Availability unavailable = nullptr;
  std::string_view outputter = "nested";
};

struct StateDef {
  std::string_view name;  // "file.managed"
  std::string_view doc;
  // With "**kwargs" only if the state reads arbitrary keys. The engine warns of any key that nothing reads.
  std::initializer_list<Param> params;
  Plan (*plan)(Context&, const Args&) = nullptr;
  Plan (*on_watch)(Context&, const Args&) = nullptr;  // Salt's mod_watch, given the same arguments.
  std::span<const Param> more_params;
  Availability unavailable = nullptr;
};

template <typename Def>
class Registered {
 public:
  explicit Registered(const Def& definition) : def(definition) {}

  const Signature& signature() const {
    if (!signature_) signature_ = std::make_unique<Signature>(def.name, std::span(def.params), def.more_params);
    return *signature_;
  }
  std::optional<std::string> unavailable(Context& context) const {
    return def.unavailable ? def.unavailable(context) : std::nullopt;
  }

  const Def& def;
  // Set for a function of the site's own, which binds its arguments itself.
  std::function<Value(Context&, CallArgs)> call_foreign;

 private:
  mutable std::unique_ptr<Signature> signature_;  // Parsed on first use.
};

// The site's own code. What it has takes the place of a built-in of the same name.
class Extensions {
 public:
  virtual ~Extensions() = default;

  // `is_built_in` says that there is something to fall back on, so a long search is not worth it.
  virtual const Registered<FunctionDef>* function(Context& context, Plugin kind, std::string_view name,
                                                  bool is_built_in) = 0;
  virtual const Registered<StateDef>* state(Context& context, std::string_view name, bool is_built_in) = 0;
  // These load every module of the kind, or with `module` only those that may go by that name.
  virtual Strings names(Context& context, Plugin kind, std::string_view module) = 0;
  // Whether there is any file of the kind. This loads nothing.
  virtual bool has_any(Plugin kind) = 0;
  // Why a module did not load, or nothing.
  virtual std::string fault_in(Plugin kind, std::string_view module) = 0;
  // Also takes code from this environment of the file roots.
  virtual void use_environment(std::string_view saltenv) = 0;
  // Forgets all that was loaded, so that new and changed files count.
  virtual void reload() = 0;
};

class Registry {
 public:
  // The records must be constants. Other kinds than modules are named as in Salt: "cmd_json.ext_pillar".
  void add(std::span<const FunctionDef> functions, Plugin kind = Plugin::Module);
  void add(std::span<const StateDef> states);
  void set_extensions(Extensions* extensions) { extensions_ = extensions; }
  // Hides the modules ("pkg") of a kind for which `is_hidden` holds.
  void hide(Plugin kind, std::function<bool(std::string_view)> is_hidden);

  // Null if there is no such record. One that is found may still be unavailable.
  const Registered<FunctionDef>* function(Context& context, std::string_view name, Plugin kind = Plugin::Module) const;
  const Registered<StateDef>* state(Context& context, std::string_view name) const;
  // The same, disregarding the site's code.
  const Registered<FunctionDef>* built_in(std::string_view name, Plugin kind = Plugin::Module) const;

  // The available functions of a kind, or of one of its modules, sorted.
  Strings names(Context& context, Plugin kind, std::string_view module = {}, bool with_unavailable = false) const;
  // "'x.y' is not available.", with the reason if one is known.
  std::string describe_missing(Context& context, Plugin kind, std::string_view name) const;

  Extensions* extensions() const { return extensions_; }

 private:
  // A run uses a handful of the records, so they are indexed as they are asked for and not at every start.
  template <typename Def>
  class Table {
   public:
    void add(std::span<const Def> records);
    const Registered<Def>* find(std::string_view name) const;
    Strings names() const;

   private:
    std::vector<std::span<const Def>> groups_;
    mutable std::map<std::string, std::optional<Registered<Def>>, std::less<>> asked_;
  };

  bool is_hidden(Plugin kind, std::string_view name) const;
  // Nullopt if it is available.
  std::optional<std::string> obstacle(Context& context, Plugin kind, std::string_view name) const;

  std::array<Table<FunctionDef>, kPlugins.size()> functions_;
  Table<StateDef> states_;
  std::vector<std::pair<Plugin, std::function<bool(std::string_view)>>> hidden_;
  Extensions* extensions_ = nullptr;
};

}  // namespace brine
