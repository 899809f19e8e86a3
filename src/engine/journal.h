// Each run's record of the files, links and folders that it changed. docs/runs.md has the format.
#pragma once

#include <map>

#include "func/context.h"
#include "host/descriptor.h"
#include "host/observer.h"

namespace brine::journal {

// What is at a path.
struct Snapshot {
  std::string kind = "absent";  // Or file, folder, link or other.
  int64_t mode = 0, uid = 0, gid = 0;
  // A link's target; or a file's hash or, if it is large or secret, its size and time. Nullopt if the contents are not
  // in question.
  std::optional<std::string> stamp;

  // Stamped in the same way as `model`.
  static Snapshot of(const std::string& path, const Snapshot& model);
  static Snapshot from(const Value& stored);
  Value stored() const;
  bool operator==(const Snapshot&) const = default;
};

class Writer {
 public:
  // `heading` says what the run is: its `function`, and which run it `undoes`.
  Writer(const Context& context, Dict heading);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  // Drops the oldest runs, if this one has added to the store.
  ~Writer();

  // Observes one state.
  class Entry : public host::Observer {
   public:
    // `triggers` are the tags of the states whose changes make this one run.
    Entry(Writer& writer, const Dict& low, std::string tag, List triggers, bool is_watcher);
    ~Entry() override = default;

    void before_change(const std::string& path, host::Aspect aspect) noexcept override;
    void finish(const Dict& result);

   private:
    struct Touched {
      Snapshot before;
      std::optional<std::string> contents;
    };

    void keep(const std::string& path, host::Aspect aspect);
    Dict describe(const std::string& path, Touched& touched, std::string& copies) const;
    void flush(Dict head);

    Writer& writer_;
    const Dict& low_;
    std::string tag_;
    List triggers_;
    bool is_watcher_;
    std::map<std::string, Touched> touched_;
    size_t held_bytes_ = 0;
    bool is_finished_ = false;
  };

 private:
  void append(const Dict& head, std::string_view body);
  void prune() const;

  std::string cache_, path_;
  Dict heading_;
  int64_t most_bytes_, most_file_bytes_, written_bytes_ = 0;
  host::Descriptor file_;
};

// A path, over a whole run.
struct Change {
  Snapshot before, after;
  std::string obstacle;  // Why its old contents were not kept.
  Strings tags;          // Of the states that changed it.
};

class Run {
 public:
  // The ids of those in the store, oldest first.
  static Strings ids(const Context& context);
  // Fails with Fault::Command if there is no such run, or if it is of a later format.
  Run(const Context& context, const std::string& job_id);

  // Nullopt if no contents with that stamp were kept.
  std::optional<std::string> contents(const std::string& stamp) const;

  Dict heading;
  std::map<std::string, Change> changes;
  List others;    // The `id` and `function` of each state that changed something that is not a file.
  List handlers;  // In order. Each has those, its `tag` and `triggers`, and its `low` chunk unless that holds a secret.

 private:
  void take(const Dict& head, off_t body_offset);

  std::string path_;
  std::map<std::string, std::pair<off_t, size_t>> copies_;
};

}  // namespace brine::journal
