#pragma once

#include "func/context.h"

namespace brine::file {

// Keeps a dated copy under `cachedir`/file_backup, where file.list_backups and file.restore_backup find it.
void back_up(const Context& context, const std::string& path);

// A copy with the same owner, mode and times.
void copy_exactly(const std::string& from, const std::string& to);

}  // namespace brine::file
