// A site as it was at a revision of its git repositories.
#pragma once

#include <map>

#include "check/survey.h"
#include "host/temporary_folder.h"

namespace brine::check {

class Revision {
 public:
  // Checks out each repository that holds a file root or a pillar root, and has that revision. Fails with
  // Fault::Config if none does.
  Revision(const Site& current, const std::string& name);

  const Site& site() const { return site_; }

  // How the minion's states and files differ now. Each has its `kind`, `name`, `change` and `diff`.
  List differences(const Site& current, const Survey& now, const std::string& minion, const Value& grains) const;

 private:
  void check_out(const std::string& repository, const std::string& name);
  Value relocated(const Value& option) const;
  Survey old_survey(const std::string& minion, const Value& grains) const;

  host::TemporaryFolder folder_;
  std::map<std::string, std::string> copies_;  // By the top folder of their repository.
  Site site_;
};

}  // namespace brine::check
