#include "engine/keywords.h"

#include "base/log.h"
#include "base/regex.h"
#include "func/registry.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr std::string_view kDecisive[] = {
    "require",   "require_any", "require_in",    "watch",        "watch_any", "watch_in",   "prereq",
    "prereq_in", "onchanges",   "onchanges_any", "onchanges_in", "onfail",    "onfail_any", "onfail_all",
    "onfail_in", "listen",      "listen_in",     "onlyif",       "unless",    "creates",    "check_cmd"};
constexpr std::string_view kOtherKeywords[] = {"state",
                                               "fun",
                                               "sfun",
                                               "order",
                                               "saltenv",
                                               "use",
                                               "use_in",
                                               "onfail_stop",
                                               "cmd_opts_exclude",
                                               "failhard",
                                               "retry_handler",
                                               "retry",
                                               "parallel",
                                               "runas",
                                               "runas_password",
                                               "umask",
                                               "no_log",
                                               "fire_event",
                                               "aggregate",
                                               "provider",
                                               "beacon",
                                               "beacon_data",
                                               "reload_modules",
                                               "reload_grains",
                                               "reload_pillar",
                                               "force_reload_modules"};
constexpr std::string_view kDecisiveParams[] = {
    "contents", "contents_pillar", "contents_grains", "source", "template", "user", "group",
    "mode",     "file_mode",       "dir_mode"};

constexpr std::string_view kContents[] = {"source", "contents", "contents_pillar", "contents_grains"};
constexpr std::string_view kConditions[] = {"onlyif", "unless",     "creates",    "onchanges", "onchanges_any",
                                            "onfail", "onfail_any", "onfail_all", "prereq"};

// One letter added, dropped or changed, or two swapped.
bool is_near_miss(std::string_view typed, std::string_view meant) {
  const size_t shared = std::ranges::mismatch(typed, meant).in1 - typed.begin();
  typed.remove_prefix(shared);
  meant.remove_prefix(shared);
  const auto after = [](std::string_view text, size_t count) { return text.substr(std::min(count, text.size())); };
  const bool swapped = typed.size() >= 2 && meant.size() >= 2 && typed[0] == meant[1] && typed[1] == meant[0];
  return after(typed, 1) == meant || typed == after(meant, 1) || after(typed, 1) == after(meant, 1) ||
         (swapped && after(typed, 2) == after(meant, 2));
}

std::optional<std::string_view> intended_key(std::string_view key, const Dict& low, const Signature& signature) {
  const auto is_meant = [&](std::string_view meant) { return is_near_miss(key, meant) && !low.contains(meant); };
  for (const std::string_view meant : kDecisive) {
    if (is_meant(meant)) return meant;
  }
  for (const std::string_view meant : kDecisiveParams) {
    if (signature.position_of(meant) && is_meant(meant)) return meant;
  }
  return std::nullopt;
}

// A misspelt `require` does no harm while the states are in that order anyway.
bool runs_after_all(Graph& graph, size_t node, const Value& references) {
  const auto later = std::ranges::next(std::ranges::find(graph.order(), node), 1, graph.order().end());
  return std::ranges::none_of(listify(references), [&](const Value& reference) {
    const std::vector<size_t> named = graph.resolve(reference).value_or(std::vector<size_t>());
    return std::find_first_of(later, graph.order().end(), named.begin(), named.end()) != graph.order().end();
  });
}

// True unless all of the template can be seen from here, and it does not have the word.
bool may_be_read_by_template(Context& context, const Dict& low, std::string_view key) {
  if (low.get("contents_pillar").truthy() || low.get("contents_grains").truthy()) return true;
  std::string text = str(low.get("contents", ""));
  for (const std::string_view parameter : {"source", "sources"}) {
    for (const Value& source : listify(low.get(parameter))) {
      const auto url = SaltUrl::parse(str(source), str(low.get("saltenv", low.get("__env__", "base"))));
      const SourceRef file = url ? context.files->read(url->saltenv, url->path) : nullptr;
      if (!file) return true;
      text += file->text;
    }
  }
  return contains(text, key) || Regex(R"(\{%[-+]?\s*(include|import|from|extends)|show_full_context)").search(text);
}

}  // namespace

bool is_engine_keyword(std::string_view key) {
  static const Dict keywords = [] {
    Dict all;
    for (const std::string_view keyword : kDecisive) all.set(keyword, true);
    for (const std::string_view keyword : kOtherKeywords) all.set(keyword, true);
    return all;
  }();
  return key.starts_with("__") || keywords.contains(key);
}

bool is_placement(std::string_view key) {
  const std::string_view kind = key.ends_with("_in") ? key.substr(0, key.size() - 3) : key;
  return (key.starts_with("__") && key != "__env__") || key == "order" || kind == "listen" || kind == "use" ||
         std::ranges::count(kRequisiteNames, kind) > 0;
}

bool is_sites_own(Context& context, const std::string& function) {
  Extensions* extensions = context.registry.extensions();
  return extensions && extensions->state(context, function, /*is_built_in=*/true);
}

void check_conflicts(const Graph& graph) {
  const auto decides_contents = [](const Chunk& chunk) {
    const Dict& low = chunk.low();
    const auto has = [&](std::string_view key) { return !low.get(key).is_none(); };
    if (chunk.module != "file" || low.get("replace").is_false() || std::ranges::any_of(kConditions, has)) return false;
    const Value function = low.get("fun");
    // One that waits for another state is clearing up after it.
    return (function == "absent" && !has("require")) || function == "symlink" || function == "directory" ||
           (function == "serialize" && !low.get("merge_if_exists").truthy()) ||
           (function == "managed" && std::ranges::any_of(kContents, has));
  };
  const auto essence = [](const Dict& low) {
    List parts{low.get("fun"),     low.get("target"),  low.get("dataset"), low.get("dataset_pillar"),
               low.get("context"), low.get("defaults")};
    for (const std::string_view key : kContents) parts.push_back(low.get(key));
    return Value(std::move(parts));
  };
  Dict first_by_path;
  for (size_t i = 0; i < graph.chunks().size(); ++i) {
    if (!decides_contents(graph.chunks()[i])) continue;
    const Dict& low = graph.chunks()[i].low();
    const Dict& first = graph.chunks()[first_by_path.ensure(trim_right(str(low.get("name")), "/"), i).as_int()].low();
    if (&first == &low || essence(first) == essence(low)) continue;
    Trace places = graph.origins().locate(low);
    std::ranges::copy(graph.origins().locate(first), std::back_inserter(places));
    log::warning(
        "{}", Diagnostic(fmt::format("The states '{}' and '{}' both manage {}, so each undoes the other on every run",
                                     first.get("__id__"), low.get("__id__"), low.get("name")),
                         std::move(places))
                  .str());
  }
}

void check_stray_keys(Context& context, Graph& graph, Problems& problems) {
  for (const Chunk& chunk : graph.chunks()) {
    const Registered<StateDef>* state = context.registry.state(context, chunk.function());
    if (!state ||
        (state->signature().takes_extra() && (is_sites_own(context, chunk.function()) || chunk.module == "module")))
      continue;
    // A file state takes any key only to hand it to a template.
    const bool reads_any = state->signature().takes_extra() && chunk.module != "file";
    const bool is_templated = state->signature().takes_extra() && chunk.low().get("template").truthy();
    for (const auto& [key, value] : chunk.low()) {
      const std::string name = str(key);
      if (is_engine_keyword(name) || state->signature().position_of(name)) continue;
      const std::optional<std::string_view> meant = intended_key(name, chunk.low(), state->signature());
      if (reads_any ? std::ranges::count(kDecisive, meant) == 0
                    : is_templated && (!meant || may_be_read_by_template(context, chunk.low(), name)))
        continue;
      const std::string fault =
          fmt::format("'{}' is not an argument of {} in state '{}'", name, chunk.function(), chunk.low().get("__id__"));
      Trace place = graph.origins().locate(chunk.low(), {name});
      // Many working trees have `requires`, often with references that could not be met, and get by in Salt's order.
      if (reads_any || (meant == "require" &&
                        (name == "requires" || runs_after_all(graph, &chunk - graph.chunks().data(), value)))) {
        log::warning("{}", Diagnostic(fmt::format("{}. Did you mean '{}'?", fault, *meant), std::move(place)).str());
      } else if (meant) {
        problems.add(fmt::format("{}. Did you mean '{}'?", fault, *meant), std::move(place));
      } else {
        log::warning("{}", Diagnostic(fault + ", and has no effect", std::move(place)).str());
      }
    }
  }
}

}  // namespace brine
