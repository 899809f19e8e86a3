#pragma once

#include "base/digest.h"
#include "stock/inlet.h"

namespace brine::stock {

// A stock minion asks for the hash of each file. They are made from the pieces that the file server gives, one piece in
// each turn of the loop, and kept for as long as the file's version stays the same.
class FileHashes {
 public:
  // The hash, or "" if there is no such file, or nullopt if it cannot be read.
  using Listener = std::function<void(const std::optional<std::string>&)>;

  explicit FileHashes(std::string algorithm) : algorithm_(std::move(algorithm)) {}

  // `file` has the `saltenv` and the `path`.
  void find(const std::shared_ptr<Inlet>& inlet, const Dict& file, Listener listener);

 private:
  struct Known {
    Value version;
    std::string hash;
  };

  struct Task {
    std::shared_ptr<Inlet> inlet;
    Dict file;
    std::vector<Listener> listeners;
    Value version;
    int64_t offset = 0;
    bool is_settled = false;
    std::optional<Digest> digest;
  };

  std::optional<std::string> read_piece(const std::string& name, Task& task);
  void advance(const std::string& name);

  std::string algorithm_;
  std::map<std::string, Known> known_;
  std::map<std::string, Task> tasks_;
  net::Watcher worker_{[this] {
    for (auto task = tasks_.begin(); task != tasks_.end();) advance(std::string(task++->first));
  }};
};

}  // namespace brine::stock
