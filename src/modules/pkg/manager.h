// What the pkg functions need of a package manager. They hold all that is the same for each.
#pragma once

#include <map>

#include "func/registry.h"
#include "host/process.h"
#include "modules/pkg/root.h"
#include "modules/pkg/targets.h"
#include "modules/setting.h"

namespace brine::pkg {

struct PackageFile {
  std::string path, name, version, architecture;
};

// One package of a transaction.
struct Step {
  enum class Kind { Install, Downgrade, Reinstall };

  std::string name;
  std::string version;  // Exact, or empty for the newest.
  std::string file;     // If it does not come from a repository.
  Kind kind = Kind::Install;
  bool is_installed = false;
};
using Steps = std::vector<Step>;

// Versions of one package, from one repository.
struct Offer {
  std::string name, version, repository;
};
using Offers = std::vector<Offer>;

// What only some have. The functions for one are unavailable elsewhere, as they are in Salt.
enum Feature : unsigned { kApt = 1, kRpm = 2, kDnf = 4, kZypper = 8, kPacman = 16, kApk = 32 };
inline constexpr unsigned kAnyManager = kApt | kRpm | kPacman | kApk;

// It has no state of its own. The arguments are those of the pkg function at work, and each manager reads the options
// that it knows with setting(). What changes the machine fails with Fault::Command.
class Manager {
 public:
  virtual ~Manager() = default;

  // The name of Salt's module for it, such as aptpkg.
  virtual std::string_view provider() const = 0;
  virtual unsigned features() const = 0;

  // Lists of versions by name, the oldest first.
  virtual Dict installed(Context& context) const = 0;
  virtual Strings versions_of(Context& context, const std::string& name) const = 0;
  // -1, 0 or 1. Nullopt if either is not a version.
  virtual std::optional<int> compare(std::string_view left, std::string_view right) const = 0;
  // The name, and the architecture at its end if it has one.
  virtual Partition split_architecture(std::string_view name) const { return {name}; }
  virtual bool is_native(Context&, std::string_view /*architecture*/) const { return true; }
  virtual PackageFile inspect(Context& context, const std::string& path) const = 0;
  virtual std::string owner_of(const std::string& path) const = 0;
  virtual Strings files_of(const std::string& name) const = 0;

  // Without names, all there is.
  virtual Offers offers(Context& context, const Args& args, const Strings& names) const = 0;
  // The versions that would be installed, for those names that have one. By default, the newest on offer.
  virtual Dict candidates(Context& context, const Args& args, const Strings& names) const;
  virtual Dict upgrades(Context& context, const Args& args) const = 0;
  virtual std::vector<PackageFile> downloads(Context&) const { return {}; }

  // Fetches one package's file, and gives at least its `path`. An empty version means the newest.
  virtual Dict download(Context&, const Args&, const Step& /*package*/) const { return {}; }

  virtual Value refresh(Context& context, const Args& args) const = 0;
  virtual void install(Context& context, const Args& args, const Steps& steps) const = 0;
  // A step has a version only if others of the same name are to stay.
  virtual void remove(Context& context, const Args& args, const Steps& steps, bool purge) const = 0;
  virtual void upgrade(Context& context, const Args& args, const Strings& names) const = 0;

  virtual Strings holds(Context&) const { return {}; }
  virtual void set_holds(Context&, const Strings& /*names*/, bool /*hold*/) const {}
  // {installed, summary} by the id of an advisory.
  virtual Dict patches(Context&, const Args&) const { return {}; }
  virtual void install_patches(Context&, const Args&, const Strings& /*ids*/) const {}
  // {installed, available}, and the members of one group under mandatory, default, optional and conditional.
  virtual Dict groups(Context&, const Args&) const { return {}; }
  virtual Dict group(Context&, const Args&, const std::string& /*name*/) const { return {}; }

  bool has(unsigned any_of) const { return (features() & any_of) != 0; }
  // Without an architecture that goes without saying.
  std::string normalize(Context& context, std::string_view name) const;
  void sort_oldest_first(Strings& versions) const;

  // Runs one of its programs so that nothing asks a question, and waits while another holds its lock.
  host::Finished run(Context& context, host::Command command) const;

 protected:
  Dict newest_of(const Offers& all) const;
  virtual bool is_locked(const host::Finished&) const { return false; }
  virtual bool has_succeeded(const host::Finished& done) const { return done.status == 0; }
  // The same with the arguments `env` and `timeout`, and a failure is an error.
  host::Finished must_run(Context& context, const Args& args, Strings argv) const;
};

// For a manager whose whole database is read at once, and kept until the machine has changed.
class CachingManager : public Manager {
 public:
  Dict installed(Context& context) const override;
  Strings versions_of(Context& context, const std::string& name) const override;

 protected:
  using Installed = std::map<std::string, Strings>;
  virtual Installed read_database(Context& context) const = 0;
  // If there are any, and none of them has been written to, the database is not read again even then.
  virtual Strings database_files() const { return {}; }

 private:
  const Installed& database(Context& context) const;
};

const Manager& apt_manager();
const Manager& dnf_manager();
const Manager& zypper_manager();
const Manager& pacman_manager();
const Manager& apk_manager();

// That of this machine, by its grains. Null if there is none.
const Manager* find_manager(const Context& context);
inline const Manager& manager(const Context& context) { return *find_manager(context); }

std::optional<std::string> unavailable_without(Context& context, unsigned any_of);
template <unsigned kAnyOf>
std::optional<std::string> needs(Context& context) {
  return unavailable_without(context, kAnyOf);
}

// The repository to use, by `fromrepo` or its older name.
Value chosen_repository(const Args& args);
// Through pkg.refresh_db, if `refresh` asks for it.
void refresh_if_asked(Context& context, const Args& args);
// Fetches it if need be.
PackageFile inspect_source(Context& context, const std::string& source, const std::string& saltenv, bool verify_ssl);
// As pkg.list_pkgs gives them, with commas between the versions of one package.
Dict installed_versions(Context& context);
// The same or, where rpm can tell them, with these attributes of each version.
Dict installed_with(Context& context, const Value& attributes);
// As pkg.list_downloaded gives them.
Dict downloaded_versions(Context& context);
// Dicts from the output of a query, in which each field ends with \x01. Empty fields are left out.
List records_in(std::string_view output, std::span<const std::pair<const char*, const char*>> keys_and_fields);
std::string iso_time(int64_t seconds);
// One name gives its answer alone, and several give a dict.
inline Value one_or_all(const Dict& answers) { return answers.size() == 1 ? answers.begin()->value : answers; }

inline constexpr Param kOthers{"**kwargs", "Options of other package managers."};

}  // namespace brine::pkg
