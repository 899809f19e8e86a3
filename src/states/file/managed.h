#pragma once

#include "modules/file/source.h"
#include "states/file/delta.h"

namespace brine::file {

// The part of file.managed that file.recurse repeats for each file.
struct SourcedFile {
  Template templating;
  bool keep_mode = false;
  bool keep_source = true;
  Dict variables;  // For the template, besides the file's name, source and metadata.

  // Fetches and renders the source, then plans the file. `origin` has its source chosen.
  Plan plan(Context& context, FileSpec spec, const Origin& origin) const;
};

inline bool is_keep(const Value& mode) { return mode.is_str() && ascii_lower(mode.as_str()) == "keep"; }

}  // namespace brine::file
