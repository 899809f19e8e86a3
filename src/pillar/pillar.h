#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine {

// Compiles the minion's pillar from pillar_roots and `ext_pillar`, or has its master do so, for the context's
// pillarenv, and merges `overrides` on top. As in Salt, faults are listed under the key "_errors", and no state runs
// while it is there. `on_demand` is one more entry for `ext_pillar`, which `on_demand_ext_pillar` must allow.
Dict compile_pillar(const Context& context, const Dict& overrides = {}, const Dict& on_demand = {});

// For an external pillar: merges what one environment of these files gives into the context's pillar. Fails with
// Fault::Render.
void add_pillar_files(Context& context, std::shared_ptr<FileServer> files, const std::string& saltenv);

// The `value` at a path of keys, if there is one, and the `history` of each file and source that set it.
Dict explain_pillar(const Context& context, const Strings& keys, const Dict& overrides = {});

// The `saltenv` and `pillarenv` that the options choose.
Dict pillar_environments(const Dict& options);

// The names of the files that the pillar's top files give the minion, by environment.
Dict pillar_top(const Context& context);

struct TopEntry;
// All that those top files list. Their faults are left for compile_pillar to report.
std::vector<TopEntry> pillar_top_entries(const Context& context);

// The `pillar` argument of a function, decrypted with the renderer that `pillar_enc` names, if it names one.
Dict pillar_overrides(Context& context, const Args& args);

// None, or the functions that the pillar's `minion_blackout` still allows.
Value blackout_in(const Dict& pillar);

// A dict that compiles it on first use.
Value deferred_pillar(const Context& context, Dict overrides = {});

}  // namespace brine
