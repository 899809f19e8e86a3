// High data: the states of a run by ID, as the SLS files declare them.
#pragma once

#include "func/context.h"
#include "sls/diagnostic.h"
#include "sls/origins.h"

namespace brine {

struct HighData {
  // ID -> {module: [function, {argument: value}, ...], __sls__: name, __env__: saltenv}
  Dict states;
  List extensions;  // Each is {ID: body}.
  List exclusions;
  Origins origins;
  Dict includes;  // Every SLS that was read -> the names that it includes.
  Problems problems;

  // To and from the one mapping that Salt shows, with its __extend__ and __exclude__.
  Dict to_dict() const;
  static HighData from_dict(const Dict& data);
};

// Renders the named SLS files (lists of names or globs, by environment) and all that they include.
HighData render_high(Context& context, const Dict& matches);

// The name of an SLS that is given as text, and so may not refer to others.
inline constexpr std::string_view kSingleTemplate = "<template-str>";

// The same for one file that lies in no environment.
HighData render_high(Context& context, const SourceRef& source, std::string_view sls);

// Applies `extend`, and checks the shape of every declaration.
void apply_extensions(HighData& high);
void verify(HighData& high);
// Turns each require_in and its kin into a requisite of its target, and copies arguments for `use`.
void resolve_reverse_requisites(HighData& high, const Strings& disabled);
void apply_exclusions(HighData& high);

// Whether a key of a state's body is Salt's bookkeeping rather than a module.
inline bool is_bookkeeping(const Value& key) { return key.is_str() && key.as_str().starts_with("__"); }

// The entry of an argument such as {mode: 644}. Null for a function's name or an empty mapping.
inline Dict::Entry* argument_of(const Value& item) {
  return item.is_dict() && item.truthy() ? item.as_dict().begin() : nullptr;
}

}  // namespace brine
