// What the files would be by now, if the earlier states of a dry run had been applied.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "host/files.h"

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
  std::vector<std::pair<std::string, Foreseen>> take_staged() { return std::exchange(staged_, {}); }
  void commit();

  // Null if the machine is to be asked, about `path`, which a foreseen link may have changed.
  const Foreseen* find(std::string& path, bool follows_link, int depth = 0) const;

 private:
  void add(const std::string& path, Foreseen what);

  Forecast* outer_;
  std::map<std::string, Foreseen, std::less<>> paths_;
  std::vector<std::pair<std::string, Foreseen>> staged_;
};

// These do nothing outside a dry run.
inline void foresee(const std::string& path, Foreseen::Kind kind, std::string_view data = {},
                    const Permissions& permissions = {}) {
  if (Forecast::active()) Forecast::active()->stage(path, {kind, std::string(data), permissions});
}
// What is to be at a path where the machine has nothing yet. Null otherwise.
const Foreseen* only_foreseen(std::string path);
void foresee_edit(const std::string& path, std::string_view contents);

}  // namespace brine::host
