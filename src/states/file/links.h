#pragma once

#include "states/file/common.h"

namespace brine::file {

struct SymlinkSpec {
  std::string name, target;
  Metadata metadata;  // Its mode is for the folders that are made.
  bool force = false;
  bool makedirs = false;
  bool atomic = false;
  std::optional<std::string> backup_name;
  bool backup_by_rename_only = false;
};

Plan plan_link(SymlinkSpec spec);

}  // namespace brine::file
