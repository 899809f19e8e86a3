// Top files: which SLS files a minion gets. States and pillar read them alike, but merge them differently.
#pragma once

#include "func/context.h"
#include "sls/diagnostic.h"
#include "target/match.h"

namespace brine {

// One target of a top file, and what is listed under it.
struct TopEntry {
  std::string file_saltenv;  // The environment whose top file has it.
  std::string saltenv;       // The environment that it is listed under.
  Value target;
  List items;  // SLS names, and mappings such as {match: grain}.
  std::function<Trace()> locate;

  // The last value given for a mapping item such as "match" or "order", or None.
  Value setting(std::string_view key) const;
};

target::Minion minion_of(const Context& context);

// "base", then the other environments of the context's files.
Strings environments_from_base(Context& context);

// The entries of one environment's top file and of those that it includes. Nullopt if it has no top file.
std::optional<std::vector<TopEntry>> read_top(Context& context, const std::string& saltenv, Problems& problems);

// A later entry for the same environment and target takes the place of the earlier one.
void add_or_replace(std::vector<TopEntry>& entries, std::vector<TopEntry> later);

bool targets_minion(Context& context, const TopEntry& entry, Problems& problems);

// What each system in the option `master_tops` gives this minion.
List external_tops(Context& context);

// The SLS names that the state top files give this minion, as lists by environment.
Dict match_state_top(Context& context, Problems& problems);

}  // namespace brine
