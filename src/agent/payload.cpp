#include "agent/payload.h"

#include <algorithm>

#include "base/digest.h"
#include "base/error.h"
#include "host/file_version.h"
#include "host/path.h"
#include "host/tree.h"
#include "python/interpreter.h"

namespace brine::agent {
namespace {

constexpr size_t kHashDigits = 32;

// Empty while a file has changed too lately to tell its versions apart.
std::string stamp_of(const Strings& files) {
  std::string stamp;
  for (const std::string& file : files) {
    const std::optional<struct stat> info = host::stat_of(file);
    const std::optional<host::FileVersion> version = info ? host::version_of(*info) : std::nullopt;
    if (!version) return "";
    const auto& [device, inode, seconds, nanoseconds] = *version;
    stamp += fmt::format("{} {} {}.{}\n", device, inode, seconds, nanoseconds);
  }
  return stamp;
}

}  // namespace

Payload::Payload(const std::string& cachedir)
    : folder_(path::resolve(path::join(path::dirname(host::read_link("/proc/self/exe")), "../lib/brine"))) {
  for (const host::TreeEntry& entry : host::list_tree(python::package_folder())) {
    if (entry.path.ends_with(".py")) python_files_.push_back(entry.path);
  }
  Strings files = host::glob(path::join(folder_, "agent-*"));
  if (files.empty()) fail(Fault::Config, "Brine's installation lacks the agent in {}", folder_);
  files.insert(files.end(), python_files_.begin(), python_files_.end());

  const std::string note = path::join(cachedir, "agent-hash"), stamp = stamp_of(files);
  const std::string known = host::try_read_file(note).value_or("");
  if (!stamp.empty() && known.size() == stamp.size() + kHashDigits && known.starts_with(stamp)) {
    hash_ = known.substr(stamp.size());
    return;
  }
  Digest digest("sha256");
  for (const std::string& file : files) digest.update(path::basename(file) + host::file_digest(file, "sha256"));
  hash_ = hex_encode(digest.finish()).substr(0, kHashDigits);
  host::make_directories(cachedir);
  host::write_file(note, stamp + hash_);
}

std::string Payload::program_for(std::string_view machine) const {
  const std::string name = fmt::format("agent-{}", machine);
  if (std::ranges::count(host::list_directory(folder_), name) == 0)
    fail(Fault::Unsupported, "{} has no {}, for a machine of that kind", folder_, repr(name));
  return host::read_file(path::join(folder_, name));
}

Dict Payload::python_package() const {
  Dict files;
  for (const std::string& file : python_files_)
    files.set(file.substr(python::package_folder().size() + 1), Value::bytes(host::read_file(file)));
  return files;
}

}  // namespace brine::agent
