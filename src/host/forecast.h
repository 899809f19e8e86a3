// What the files, accounts and packages would be by now, if the earlier states of a dry run had been applied.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "host/files.h"
#include "value/value.h"

namespace brine::host {

struct Foreseen {
  enum class Kind { Absent, File, Copy, Folder, Link };

  Kind kind = Kind::Absent;
  std::string data;  // A file's contents, the path that a copy is of, or a link's target.
  Permissions permissions;

  // The rest is filled in by the forecast.
  struct stat info{};
  bool is_implied = false;          // For a folder that is made only to hold something.
  bool hides_old_contents = false;  // For a folder that is made where something was removed.
};

// What the forecast holds besides files. The states that manage each decide what its records say.
enum class Subject { User, Group, Package };

// While one lives, the functions in files.h that look at a path, or read it, answer from it.
class Forecast {
 public:
  Forecast();
  Forecast(const Forecast&) = delete;
  Forecast& operator=(const Forecast&) = delete;
  ~Forecast();

  static Forecast* active();

  // What a state foresees counts only once the engine has seen that state succeed.
  void stage(const std::string& path, Foreseen what) { staged_.emplace_back(path, std::move(what)); }
  void stage(Subject subject, const std::string& name, Value record) {
    staged_records_[{subject, name}] = std::move(record);
  }
  const std::vector<std::pair<std::string, Foreseen>>& staged_paths() const { return staged_; }
  void commit();
  void discard();

  // Null if the machine is to be asked, about `path`, which a foreseen link may have changed.
  const Foreseen* find(std::string& path, bool follows_link, int depth = 0) const;
  const Value* find(Subject subject, const std::string& name) const;

 private:
  using Records = std::map<std::pair<Subject, std::string>, Value>;
  void add(const std::string& path, Foreseen what);

  Forecast* outer_;
  std::map<std::string, Foreseen, std::less<>> paths_;
  std::vector<std::pair<std::string, Foreseen>> staged_;
  Records records_, staged_records_;
};

// These do nothing outside a dry run.
inline void foresee(const std::string& path, Foreseen::Kind kind, std::string_view data = {},
                    const Permissions& permissions = {}) {
  if (Forecast::active()) Forecast::active()->stage(path, {kind, std::string(data), permissions});
}
inline void foresee(Subject subject, const std::string& name, Value record) {
  if (Forecast::active()) Forecast::active()->stage(subject, name, std::move(record));
}
// Null if no earlier state would change it, and None if one would delete it.
inline const Value* foreseen(Subject subject, const std::string& name) {
  return Forecast::active() ? Forecast::active()->find(subject, name) : nullptr;
}
// What is to be at a path where the machine has nothing yet. Null otherwise.
const Foreseen* only_foreseen(std::string path);
void foresee_edit(const std::string& path, std::string_view contents);
// It grows whenever the files may look different because of a forecast.
uint64_t foreseen_edits();

}  // namespace brine::host
