// The text that file.append, file.prepend and file.blockreplace take from sources.
#pragma once

#include "states/file/common.h"

namespace brine::file {

inline constexpr Param kFragmentSource{"source=None", "A source that holds the text."};
inline constexpr Param kFragmentTemplate{"template='jinja'", "The engine that renders the sources."};
inline constexpr Param kFragmentSources{"sources=None", "Several sources, all of which are used."};
inline constexpr Param kFragmentHashes{"source_hashes=None", "Their hashes."};

// Each source, rendered. Empty if the state names none.
Strings render_fragments(Context& context, const Args& args, const std::string& destination);

}  // namespace brine::file
