// What the state.* functions share: a context set up from their arguments, and the steps from SLS files to results.
#pragma once

#include "engine/run.h"
#include "engine/run_lock.h"
#include "func/registry.h"

namespace brine::state {

inline constexpr Param kTest{"test=None", "Report what would change, and change nothing."};
inline constexpr Param kQueue{
    "queue=None", "If another run is under way, wait: True always, a number while fewer than that many are ahead."};
inline constexpr Param kOthers{"**kwargs", "Other keywords have no effect."};
inline constexpr Param kExclude{"exclude=None", "SLS names, or {id: ...} and {sls: ...} items, to leave out."};
inline constexpr Param kEvents{"state_events=None", "Fire an event on the master after each state."};
inline constexpr Param kSyncMods{"sync_mods=None",
                                 "Kinds of module, or `all`, to copy as saltutil.sync_all does. They work without it."};

// All of them take these by keyword. One that takes others than the first two by position lists those itself.
inline constexpr Param kCommonParams[] = {
    kTest,
    kQueue,
    kOthers,
    {"concurrent=False", "Run even while another run is under way."},
    {"saltenv=None", "Environment of the states."},
    {"pillarenv=None", "Environment of the pillar."},
    {"pillar=None", "Values to merge over the pillar."},
    kExclude,
    {"whitelist=None", "In a highstate, the only SLS names to take from the top file."},
    {"mock=False", "Compile and order the states, but call none."},
    {"force=False", "Run even if the pillar failed to render."},
    {"terse=False", "Leave out states that succeeded with no change."},
    kEvents,
    kSyncMods,
    {"pillar_enc=None", "Renderer that decrypts `pillar`, such as gpg."},
    {"localconfig=None", "A minion config whose options hold for this run."},
    {"cache=False", "Reuse the high data of the last run, if that too had `cache`."},
    {"cache_name='highstate'", "The name under which it is kept."},
};

// Exit statuses, as --retcode-passthrough shows them.
inline constexpr int kCompileFailure = 1;
inline constexpr int kStateFailure = 2;
inline constexpr int kPillarFailure = 5;

class Session {
 public:
  Session(Context& caller, const Args& args);

  Context& context() { return context_; }

  // These give the messages to return instead of a result, if there are any. The run lock is kept as long as the
  // session lives.
  std::optional<List> lock(std::string_view function);
  std::optional<List> pillar_errors();
  // Both.
  std::optional<List> begin_run(std::string_view function);

  HighData render_named(const Value& mods);
  // `matches` is what the top file gave.
  HighData render_top(Dict& matches);

  // What `render` gives, or what it gave in an earlier run if the arguments ask for that.
  HighData cached(const std::function<HighData()>& render);

  // Orders the states. Null if the high data has problems. The graph refers to `high`.
  std::unique_ptr<Graph> order(HighData& high);
  // The same, after extend, exclude and the reverse requisites.
  std::unique_ptr<Graph> compile(HighData& high);

  // Results by tag, or else the list of problems. These set the job's retcode.
  Value run(HighData& high, std::optional<std::string> only_id = {});
  Value run(HighData& high, Graph& graph, std::optional<std::string> only_id = {});
  Value failure(const Problems& problems) const;

  Dict journal_heading;

 private:
  bool is_dry_run();
  void take_options(const Context& caller);
  void announce(const Dict& low, const Dict& result, size_t count) const;

  const Args& args_;
  Context context_;
  Dict pillar_overrides_;
  std::optional<RunLock> lock_;
};

}  // namespace brine::state
