// rpm, which dnf and zypper both stand on.
#pragma once

#include "modules/pkg/manager.h"

namespace brine::rpm {

// In rpm, 1.0a comes after 1.0. pacman borrowed the rest of the order, but has it before.
enum class Dialect { Rpm, Pacman };
// -1, 0 or 1, for [EPOCH:]VERSION[-RELEASE]. Releases count only if both have one.
int compare_versions(std::string_view left, std::string_view right, Dialect dialect = Dialect::Rpm);

// A dict for each installed package, as lowpkg.info gives it, the newest of a name first.
List describe_packages(const Strings& names);
// As pkg.list_pkgs gives them with `attr`: a list of dicts for each name.
Dict packages_with(const Value& attributes);
// The command lines of rpm and zypper, for the system that is being managed.
Strings command(const Strings& words);
Strings zypper(const Strings& words);

class Manager : public pkg::CachingManager {
 public:
  std::optional<int> compare(std::string_view left, std::string_view right) const override {
    return compare_versions(left, right);
  }
  Partition split_architecture(std::string_view name) const override;
  bool is_native(Context& context, std::string_view architecture) const override;
  pkg::PackageFile inspect(Context& context, const std::string& path) const override;
  std::string owner_of(const std::string& path) const override;
  Strings files_of(const std::string& name) const override;
  std::vector<pkg::PackageFile> downloads(Context& context) const override;

 protected:
  virtual Strings cache_folders() const = 0;
  // With the architecture, if it is a foreign one.
  std::string name_of(Context& context, std::string_view name, std::string_view architecture) const;
  std::vector<pkg::PackageFile> files_below(Context& context, const Strings& folders) const;

 private:
  Installed read_database(Context& context) const override;
  Strings database_files() const override;
  std::vector<pkg::PackageFile> query(Context& context, const Strings& options) const;
};

}  // namespace brine::rpm
