#include "sls/top.h"

#include <algorithm>

#include "base/error.h"
#include "func/master.h"
#include "func/registry.h"
#include "sls/catalogue.h"
#include "sls/renderers.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

using Entries = std::vector<TopEntry>;

void add_entries(Entries& entries, const Document& top, const std::string& file_saltenv, Problems& problems) {
  for (const auto& [key, targets] : top.data.as_dict()) {
    const std::string saltenv = str(key);
    if (saltenv == "include" || targets.is_none()) continue;
    if (!targets.is_dict()) {
      problems.add(fmt::format("The top file matches for saltenv {} are not formatted as a dict", saltenv),
                   top.locate({saltenv}));
      continue;
    }
    for (const auto& [target, items] : targets.as_dict()) {
      const auto locate = [top, keys = Strings{saltenv, str(target)}] { return top.locate(keys); };
      if (items.is_dict()) {
        problems.add(fmt::format("Malformed topfile: state declarations for matcher {} in saltenv {} are not formed as "
                                 "a list (got dict)",
                                 repr(target), repr(saltenv)),
                     locate());
      } else {
        entries.push_back({file_saltenv, saltenv, target, listify(items), locate});
      }
    }
  }
}

// Joins the SLS names of entries that have the same environment and target.
void add_or_combine(Entries& entries, Entries later) {
  for (TopEntry& entry : later) {
    const auto same = std::ranges::find_if(
        entries, [&](const TopEntry& held) { return held.saltenv == entry.saltenv && held.target == entry.target; });
    if (same == entries.end()) {
      entries.push_back(std::move(entry));
    } else {
      same->items = with_missing_items(same->items, entry.items);
    }
  }
}

Entries only_for(const std::string& saltenv, Entries entries) {
  std::erase_if(entries, [&](const TopEntry& entry) { return entry.saltenv != saltenv; });
  return entries;
}

Strings environments_with_tops(Context& context) {
  for (const std::string_view option : {"saltenv", "state_top_saltenv"}) {
    if (const Value only = context.option(option); only.truthy()) return {str(only)};
  }
  Strings ordered = to_strings(context.option("env_order"));
  std::erase_if(ordered, [&](const std::string& name) { return !has_environment(*context.files, name); });
  return ordered.empty() ? environments_from_base(context) : ordered;
}

Entries merged_state_top(Context& context, Problems& problems) {
  const std::string strategy = str(context.option("top_file_merging_strategy"));
  Strings environments = environments_with_tops(context);
  if (strategy == "merge") {
    std::ranges::stable_partition(environments, [](const std::string& name) { return name == "base"; });
  } else if (strategy != "same" && strategy != "merge_all") {
    problems.add(fmt::format("Invalid top_file_merging_strategy '{}'", strategy));
  }
  Entries merged;
  for (const std::string& saltenv : environments) {
    std::optional<Entries> own = read_top(context, saltenv, problems);
    if (strategy == "same" && !context.option("saltenv").truthy() && (!own || own->empty())) {
      own = read_top(context, str(context.option("default_top")), problems);
    }
    if (!own) continue;
    const bool is_covered = std::ranges::count(merged, saltenv, &TopEntry::saltenv) > 0;
    if (strategy == "merge_all") {
      add_or_combine(merged, std::move(*own));
    } else if (strategy == "merge" && saltenv == "base") {
      add_or_replace(merged, std::move(*own));
    } else if (!is_covered) {
      add_or_replace(merged, only_for(saltenv, std::move(*own)));
    }
  }
  return merged;
}

void add_matches(Context& context, const TopEntry& entry, Dict& matches, Problems& problems) {
  if (!targets_minion(context, entry, problems)) return;
  const auto add = [&](const Value& saltenv, const Value& sls) {
    matches.ensure(saltenv, List()).as_list().emplace_back(str(sls));
  };
  matches.ensure(entry.saltenv, List());
  for (const Value& item : entry.items) {
    if (!item.is_dict()) {
      if (!item.is_none()) add(entry.saltenv, item);
      continue;
    }
    for (const auto& [key, value] : item.as_dict()) {
      if (key == "subfilter" && value.is_dict()) {
        for (const auto& [target, items] : value.as_dict()) {
          add_matches(context, {entry.file_saltenv, entry.saltenv, target, listify(items), entry.locate}, matches,
                      problems);
        }
      } else if (key != "match" && key != "order" && key != "ignore_missing" &&
                 has_environment(*context.files, str(key))) {
        add(str(key), value);
      }
    }
  }
}

std::optional<bool> ask_site_matcher(Context context, const target::Minion& minion, std::string_view type,
                                     const Value& expression, std::string_view delimiter) {
  const std::string name = fmt::format("{}_match.match", type);
  const Registered<FunctionDef>* matcher = context.registry.function(context, name, Plugin::Matcher);
  if (!matcher) return std::nullopt;
  CallArgs args{{expression}};
  for (const auto& [key, value] :
       Dict{{"minion_id", minion.id}, {"delimiter", delimiter}, {"nodegroups", minion.nodegroups}}) {
    if (matcher->signature().position_of(key.as_str())) args.keywords.set(key, value);
  }
  return context.call(Plugin::Matcher, name, std::move(args)).truthy();
}

void add_external_matches(Context& context, Dict& matches, Problems& problems) {
  if (!context.option("master_tops").truthy()) return;
  try {
    for (const Value& found : external_tops(context)) {
      for (const auto& [saltenv, names] : found.truthy() ? found.as_dict() : Dict()) {
        if (context.option("saltenv").truthy() && context.option("saltenv") != saltenv) continue;
        const List own = listify(matches.get(saltenv));
        matches.set(saltenv, context.option("master_tops_first").truthy() ? with_missing_items(listify(names), own)
                                                                          : with_missing_items(own, listify(names)));
      }
    }
  } catch (const Error& error) {
    problems.add(error.describe());
  }
}

}  // namespace

List external_tops(Context& context) {
  if (context.master) return context.master->ask("tops", {}, Dict{{"grains", context.grains}}).as_list();
  List all;
  for (const Value& name : iterate(context.option("master_tops"))) {
    try {
      all.push_back(context.call(Plugin::Top, fmt::format("{}.top", name),
                                 {{}, {{"opts", context.opts}, {"grains", context.grains}}}));
    } catch (Error& error) {
      error.reword(fmt::format("Top function {} failed: {}", name, error.message()));
      throw;
    }
  }
  return all;
}

Value TopEntry::setting(std::string_view key) const {
  Value value;
  for (const Value& item : items) {
    if (item.is_dict()) value = item.as_dict().get(key, value);
  }
  return value;
}

target::Minion minion_of(const Context& context) {
  target::Minion minion{str(context.option("id")), context.grains, context.pillar, context.option("nodegroups")};
  if (Extensions* extensions = context.registry.extensions(); extensions && extensions->has_any(Plugin::Matcher))
    minion.custom = std::bind_front(ask_site_matcher, context);
  return minion;
}

Strings environments_from_base(Context& context) {
  Strings names{"base"};
  for (std::string& name : context.files->environments()) {
    if (name != "base" && name != "__env__") names.push_back(std::move(name));
  }
  return names;
}

std::optional<Entries> read_top(Context& context, const std::string& saltenv, Problems& problems) {
  const std::string name = str(context.option("state_top"));
  const std::optional<SaltUrl> url = SaltUrl::parse(name, saltenv);
  std::vector<SourceRef> sources{context.files->read(saltenv, url ? url->path : trim_left(name, "/"))};
  if (!sources.front()) return std::nullopt;
  Entries entries;
  for (size_t next = 0; next < sources.size(); ++next) {
    try {
      const Document top = render_sls(context, sources[next], "", saltenv);
      if (!top.data.is_dict()) fail(Fault::Render, "{} does not render to a dictionary", sources[next]->path);
      add_entries(entries, top, saltenv, problems);
      for (const std::string& pattern : to_strings(top.data.as_dict().get("include"))) {
        for (const std::string& sls : expand_sls(*context.files, saltenv, pattern)) {
          const SourceRef included = find_sls(*context.files, saltenv, sls);
          if (included && !std::ranges::count(sources, included)) sources.push_back(included);
        }
      }
    } catch (const Error& error) {
      problems.add(fmt::format("Unable to render top file: {}", error.describe()));
    }
  }
  return entries;
}

void add_or_replace(Entries& entries, Entries later) {
  Dict positions;
  const auto key_of = [](const TopEntry& entry) { return Value::tuple({entry.saltenv, entry.target}); };
  for (size_t i = 0; i < entries.size(); ++i) positions.set(key_of(entries[i]), i);
  for (TopEntry& entry : later) {
    const auto position = static_cast<size_t>(positions.ensure(key_of(entry), entries.size()).as_int());
    (position == entries.size() ? entries.emplace_back() : entries[position]) = std::move(entry);
  }
}

bool targets_minion(Context& context, const TopEntry& entry, Problems& problems) {
  const Value type = entry.setting("match");
  try {
    return target::matches(minion_of(context), type.is_none() ? "compound" : str(type), entry.target);
  } catch (const Error& error) {
    problems.add(error.describe(), entry.locate());
    return false;
  }
}

Dict match_state_top(Context& context, Problems& problems) {
  const Value only = context.option("saltenv");
  Dict matches;
  for (const TopEntry& entry : merged_state_top(context, problems)) {
    if (!only.truthy() || str(only) == entry.saltenv) add_matches(context, entry, matches, problems);
  }
  add_external_matches(context, matches, problems);
  return matches;
}

}  // namespace brine
