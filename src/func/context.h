// What a function, state or template can reach. It stands where Salt has __salt__, __opts__ and the other globals.
#pragma once

#include <typeindex>

#include "func/file_server.h"
#include "func/plugin.h"
#include "value/value.h"

namespace brine {

class Master;
class Registry;
struct Context;

// How lower layers call up into the template engines and renderers.
class Renderer {
 public:
  virtual ~Renderer() = default;

  // The text from one engine, as for `template: jinja`. Adds salt, grains, pillar, opts and saltenv to the variables.
  virtual std::string render_text(Context& context, std::string_view engine, SourceRef source, Dict variables,
                                  std::string_view saltenv) = 0;
  // The result of the source's shebang line or, if it has none, of a pipe such as "jinja|yaml".
  virtual Value render_data(Context& context, std::string_view default_pipe, SourceRef source, Dict variables,
                            std::string_view saltenv) = 0;
};

// Things that a job computes once, found by their type: the package database, parsed templates, and so on.
class Memo {
 public:
  template <typename T>
  T& get() {
    std::shared_ptr<void>& slot = slots_[typeid(T)];
    if (!slot) slot = std::make_shared<T>();
    return *static_cast<T*>(slot.get());
  }

 private:
  std::map<std::type_index, std::shared_ptr<void>> slots_;
};

// The engine's side of the state that is being planned or applied.
class RunningState {
 public:
  virtual ~RunningState() = default;

  // Its low chunk: __id__, __sls__, __env__, state, fun, name, the requisites and the arguments.
  virtual const Dict& low() const = 0;
  // Every low chunk of the run.
  virtual const List& all_chunks() const = 0;
  // The results so far, by tag.
  virtual const Dict& results() const = 0;
  // The chunks that it names in one kind of requisite ("require"), or that name it in the _in form.
  virtual List requisites(std::string_view kind) const = 0;
  // Those of them that have reported changes.
  virtual List changed_requisites(std::string_view kind) const = 0;
  // The chunks that have it as that kind of requisite.
  virtual List dependants(std::string_view kind) const = 0;
  // An argument as it is spelt in the SLS, if YAML read it as a number or boolean: "2.10" for 2.1.
  virtual std::optional<std::string> spelling(std::string_view argument) const = 0;
};

// Copy it to run something with other files, options or pillar.
struct Context {
  const Registry& registry;
  Renderer& renderer;
  Memo& memo;
  std::shared_ptr<FileServer> files;
  Value opts;    // The minion's configuration, with every default filled in.
  Value grains;  // A dict that computes each grain on first use: look keys up, and avoid iterating.
  Value pillar;  // A dict that is compiled on first use.
  const RunningState* state = nullptr;
  Master* master = nullptr;  // Null in a job that runs without one.
  // Counts what may have changed the machine, the grains or the pillar. A cached fact is stale once this has moved.
  uint64_t& changes_made() const;
  // The job's exit status. A function sets it to report a failure while still returning its data.
  int& retcode() const;

  // Calls an execution function, as __salt__[name](...) does. Fails with Fault::Key if it is not available.
  Value call(std::string_view function, List positional = {}, Dict keywords = {});
  bool has_function(std::string_view function, Plugin kind = Plugin::Module);
  // The same for any other kind of function, such as "cmd_json.ext_pillar".
  Value call(Plugin kind, std::string_view function, CallArgs args);

  Value option(std::string_view name) const { return opts.as_dict().get(name); }
  Value grain(std::string_view name) const { return grains.as_dict().get(name); }
  // That of the running state, else the configured one, else "base".
  std::string saltenv() const;
};

}  // namespace brine
