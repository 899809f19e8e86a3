// Reading the journal, and undoing a run by a run of states that are made from it.
#include <fcntl.h>

#include <algorithm>
#include <set>

#include "engine/journal.h"
#include "engine/keywords.h"
#include "engine/pending.h"
#include "host/atomic_file.h"
#include "host/observer.h"
#include "host/path.h"
#include "host/place.h"
#include "host/tree.h"
#include "modules/file/body.h"
#include "modules/file/metadata.h"
#include "modules/state/session.h"
#include "value/order.h"

namespace brine {
namespace journal {
namespace {

// In the memo, for the states of a rollback.
struct Undoing {
  std::optional<Run> run;
};

bool is_absent(const Snapshot& snapshot) { return snapshot.kind == "absent"; }

// A path that now leads through a link is some other file, which the run never touched.
Snapshot current_state(const std::string& path, const Snapshot& model) {
  return path::resolve(path::dirname(path)) == path::dirname(path)
             ? Snapshot::of(path, model)
             : Snapshot{.stamp = model.stamp ? std::optional("") : std::nullopt};
}

// Empty if nothing keeps it from being restored.
std::string obstacle_to(const Change& change, const Snapshot& now, bool has_copy) {
  if (change.before.kind == "other" && now.kind != "other") return "it was a device, a pipe or a socket";
  if (!change.before.stamp) return now.kind == change.before.kind ? "" : "only its permissions were recorded";
  if (change.before.kind != "file" || has_copy || (now.kind == "file" && now.stamp == change.before.stamp)) return "";
  return change.obstacle.empty() ? "its old contents were not kept" : change.obstacle;
}

void restore(Context& context, const std::string& path, const Snapshot& wanted, const Snapshot& now,
             const std::optional<std::string>& contents) {
  const file::Metadata metadata(context, wanted.uid, wanted.gid,
                                wanted.kind == "link" ? std::nullopt : std::optional<mode_t>(wanted.mode));
  const bool is_replaced = wanted.kind != now.kind || (wanted.stamp && wanted.stamp != now.stamp);
  if (!is_absent(wanted) && path::resolve(path::dirname(path)) != path::dirname(path))
    fail(Fault::Command, "a folder above it has become a link");
  if (is_replaced && !is_absent(now) && (now.kind == "folder" || wanted.kind == "folder" || is_absent(wanted))) {
    // A folder that holds anything else is not the run's to remove.
    const host::Place place(path);
    host::about_to_change(path);
    host::check(unlinkat(place.folder(), place.name(), now.kind == "folder" ? AT_REMOVEDIR : 0), path);
  }
  if (is_absent(wanted)) return;
  if (is_replaced && wanted.kind == "folder") host::make_directories(path, 0700);
  if (is_replaced && wanted.kind == "link") host::put_symlink(wanted.stamp.value(), path);
  if (is_replaced && wanted.kind == "file") {
    host::AtomicFile file(path, metadata.permissions, host::AtomicFile::HardLinks::Keep);
    file.write(contents.value());
    file.commit();
  }
  metadata.enforce(path, file::require_stat(path, false));
}

Dict describe_restoration(const std::string& path, const Snapshot& wanted, const Snapshot& now,
                          const std::optional<std::string>& contents) {
  if (is_absent(wanted)) return {{"removed", path}};
  if (wanted.kind != now.kind) return {{"new", wanted.kind}};
  Dict changes;
  if (wanted.stamp && wanted.stamp != now.stamp) {
    contents ? changes.set("diff", file::Body::of_bytes(*contents).diff_from(file::Body::of_file(path)))
             : changes.set("target", wanted.stamp);
  }
  if (wanted.mode != now.mode) changes.set("mode", file::mode_text(wanted.mode));
  if (wanted.uid != now.uid) changes.set("user", file::user_name(wanted.uid));
  if (wanted.gid != now.gid) changes.set("group", file::group_name(wanted.gid));
  return changes;
}

Plan plan_restore(Context& context, const Args& args) {
  const std::optional<Run>& run = context.memo.get<Undoing>().run;
  const std::string path = args.text("name");
  if (!run || !run->changes.contains(path)) return failed("This state is only for state.rollback");
  const Change& change = run->changes.at(path);
  const Snapshot now = current_state(path, change.before);
  if (now == change.before) return ok("{} is as it was", path);
  if (!args.flag("force") && current_state(path, change.after) != change.after)
    return failed("{} has changed since that run, so it is left as it is. Pass force=True to restore it regardless",
                  path);
  const std::optional<std::string> contents =
      change.before.kind == "file" ? run->contents(change.before.stamp.value_or("")) : std::nullopt;
  if (const std::string obstacle = obstacle_to(change, now, contents.has_value()); !obstacle.empty())
    return failed("The change to {} cannot be undone: {}", path, obstacle);
  const Dict changes = describe_restoration(path, change.before, now, contents);
  const std::string_view deed = is_absent(change.before) ? "removed" : "restored";
  return {would("{} would be {}", path, deed).with_changes(changes), [=, &context, &change] {
            try {
              restore(context, path, change.before, now, contents);
            } catch (const Error& error) {
              return failed("The change to {} cannot be undone: {}", path, error.message());
            }
            return ok("{} was {}", path, deed).with_changes(changes);
          }};
}

Plan plan_note(Context&, const Args& args) {
  Outcome outcome = ok("This cannot be undone");
  outcome.extra.set("warnings", List{args["warning"]});
  return outcome;
}

// What is to go is removed from the bottom up, and then the rest is restored from the top down.
Strings paths_in_order(const Run& run) {
  Strings removed, restored;
  for (const auto& [path, change] : run.changes) {
    const bool makes_way =
        is_absent(change.before) || (change.after.kind == "folder" && change.before.kind != "folder");
    if (change.before != change.after) (makes_way ? removed : restored).push_back(path);
  }
  restored.insert(restored.begin(), removed.rbegin(), removed.rend());
  return restored;
}

class Rollback {
 public:
  Rollback(const Run& run, bool is_forced) {
    for (const std::string& path : paths_in_order(run)) {
      add({{"state", "journal"}, {"fun", "restore"}, {"name", path}, {"__id__", path}, {"force", is_forced}});
      for (const std::string& tag : run.changes.at(path).tags) stands_for(tag, "journal", path);
    }
    for (const Value& handler : run.handlers) add_handler(handler.as_dict());
    for (const Value& other : run.others)
      add_note(other.as_dict(), "Only files, links and folders that it wrote itself are restored");
  }

  std::vector<Chunk> chunks;

 private:
  void add(Dict low) {
    low.set("order", chunks.size() + 1);
    chunks.emplace_back(std::move(low));
  }

  void stands_for(const Value& tag, const Value& module, const Value& id) {
    references_.ensure(tag, List()).as_list().emplace_back(Dict{{module, id}});
  }

  void add_note(const Dict& entry, std::string_view warning) {
    const Value id = fmt::format("{} {}", entry.at("function"), entry.at("id"));
    if (noted_.insert(str(id)).second)
      add({{"state", "journal"}, {"fun", "note"}, {"name", id}, {"__id__", id}, {"warning", warning}});
  }

  // It runs again if any file that made it run is restored.
  void add_handler(const Dict& entry) {
    List triggers;
    for (const Value& tag : iterate(entry.at("triggers")))
      std::ranges::copy(listify(references_.get(tag)), std::back_inserter(triggers));
    if (triggers.empty()) return add_note(entry, "It ran for a change that is not to a file");
    if (entry.at("low").is_none())
      return add_note(entry, "It holds a secret, so it was not kept. Run this handler by hand");
    Dict low = entry.at("low").as_dict();
    for (const Value& key : low.keys()) {
      if (key != "__id__" && is_placement(str(key))) low.erase(key);
    }
    if (entry.at("is_watcher").truthy()) low.update({{"sfun", low.get("sfun", low.get("fun"))}, {"fun", "mod_watch"}});
    low.set("onchanges", std::move(triggers));
    stands_for(entry.at("tag"), low.at("state"), low.at("__id__"));
    add(std::move(low));
  }

  Dict references_;  // The requisites that stand for each state of that run, by its tag.
  std::set<std::string> noted_;
};

// So that each rollback goes one run further back.
std::string latest_not_undone(const Context& context) {
  const Strings ids = Run::ids(context);
  std::set<std::string> undone;
  for (auto id = ids.rbegin(); id != ids.rend(); ++id) {
    const Value target = Run(context, *id).heading.get("undoes");
    if (target.is_none() && !undone.contains(*id)) return *id;
    if (!target.is_none() && !undone.contains(*id)) undone.insert(str(target));
  }
  fail(Fault::Command, "The journal has no run to roll back");
}

Value rollback(Context& context, const Args& args) {
  state::Session session(context, args);
  // It is most needed when the pillar is what has gone wrong.
  if (const auto refusal = session.lock("state.rollback")) return *refusal;
  const std::string job_id = args.flag("jid") ? args.text("jid") : latest_not_undone(context);
  session.journal_heading.set("undoes", job_id);
  Rollback steps(context.memo.get<Undoing>().run.emplace(context, job_id), args.flag("force"));
  HighData none;
  Graph graph(session.context(), none, std::move(steps.chunks));
  return session.run(none, graph);
}

Value history(Context& context, const Args& args) {
  Strings ids = args.flag("jid") ? Strings{args.text("jid")} : Run::ids(context);
  ids.erase(ids.begin(), ids.end() - std::clamp<int64_t>(args.integer("count"), 0, std::ssize(ids)));
  Dict runs;
  for (const std::string& id : ids) {
    const Run run(context, id);
    Dict report{{"function", run.heading.get("function")}, {"time", start_time_of(id)}};
    const auto list = [&](std::string_view key, Value item) {
      report.ensure(key, List()).as_list().push_back(std::move(item));
    };
    if (run.heading.contains("undoes")) report.set("undoes", run.heading.at("undoes"));
    for (const auto& [path, change] : run.changes) {
      if (change.before != change.after)
        list(is_absent(change.before) ? "created" : is_absent(change.after) ? "removed" : "changed", path);
      if (!change.obstacle.empty()) list("cannot_undo", fmt::format("{}: {}", path, change.obstacle));
    }
    for (const Value& other : run.others)
      list("cannot_undo", fmt::format("{} {}", other.as_dict().at("function"), other.as_dict().at("id")));
    runs.set(id, std::move(report));
  }
  return runs;
}

constexpr FunctionDef kFunctions[] = {
    {"state.history",
     "The latest runs that changed anything, and what each changed.",
     {{"jid=None", "Only this run."}, {"count=10", "How many."}},
     history},
    {"state.rollback",
     "Restore the files, links and folders that a run changed, and run their handlers again.",
     {{"jid=None", "The run. By default, the latest that has not been rolled back."},
      state::kTest,
      {"force=False", "Even those that have changed since."}},
     rollback,
     state::kCommonParams,
     nullptr,
     "highstate"},
    {"state.pending",
     "The handlers that were triggered, and have not succeeded.",
     {},
     [](Context& context, const Args&) { return Value(PendingHandlers(context, true).all()); }},
    {"state.clear_pending",
     "Forget such handlers, and list their IDs.",
     {{"state_id='*'", "The ID, or a glob."}},
     [](Context& context, const Args& args) {
       return Value(PendingHandlers(context, false).clear(args.text("state_id")));
     }},
};

constexpr StateDef kStates[] = {
    {"journal.restore",
     "One step of state.rollback: restore a path.",
     {{"name", "The path."}, {"force=False", "Even if it has changed since."}},
     plan_restore},
    {"journal.note",
     "One step of state.rollback: name what cannot be undone.",
     {{"name", "The state."}, {"warning", "Why."}},
     plan_note},
};

}  // namespace
}  // namespace journal

void add_rollback(Registry& registry) {
  registry.add(journal::kFunctions);
  registry.add(journal::kStates);
}

}  // namespace brine
