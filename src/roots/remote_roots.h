#pragma once

#include <unordered_map>

#include "func/file_server.h"
#include "func/master.h"

namespace brine {

// The master's files, through a cache in `cachedir`/files. A cached copy is used only if the master still has the
// version that it was taken from, and it still has the hash that it arrived with. A job asks about each file once.
class RemoteRoots : public FileServer {
 public:
  RemoteRoots(Master& master, const std::string& cachedir);

  Strings environments() override;
  std::optional<std::string> find(std::string_view saltenv, std::string_view path) override;
  SourceRef read(std::string_view saltenv, std::string_view path) override;
  Listing list(std::string_view saltenv, std::string_view folder) override;

  // Lets the next job know what is in the cache.
  void save_index();

 private:
  // An environment and a path, as a tuple.
  using Name = Value;

  Value ask(std::string_view operation, Dict fields = {});
  std::string cache_path(const Name& name) const;
  Dict& index();
  void ask_about_all_known_files();
  bool refresh(const Name& name);
  void download(const Name& name, Dict piece);

  Master& master_;
  std::string folder_;
  Value revision_;
  std::optional<Strings> environments_;
  std::map<std::pair<std::string, std::string>, Listing> listings_;
  std::optional<Dict> index_;  // By name: the copy's version and hash, or None for a file that the master lacked.
  Dict versions_;              // By name: what the master said when asked about all at once.
  Dict found_;                 // By name: whether it exists, for those that this job has used.
  bool has_news_ = false;
  std::unordered_map<std::string, SourceRef> sources_;
};

}  // namespace brine
