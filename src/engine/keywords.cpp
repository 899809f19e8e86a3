#include "engine/keywords.h"

#include "base/log.h"
#include "func/registry.h"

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

void check_stray_keys(Context& context, const Graph& graph, Problems& problems) {
  for (const Chunk& chunk : graph.chunks()) {
    const Registered<StateDef>* state = context.registry.state(context, chunk.function());
    // A file state takes any key only to hand it to a template.
    if (!state ||
        (state->signature().takes_extra() && (chunk.module != "file" || chunk.low().get("template").truthy()))) {
      continue;
    }
    for (const auto& [key, value] : chunk.low()) {
      const std::string name = str(key);
      if (is_engine_keyword(name) || state->signature().position_of(name)) continue;
      const std::string fault =
          fmt::format("'{}' is not an argument of {} in state '{}'", name, chunk.function(), chunk.low().get("__id__"));
      Trace place = graph.origins().locate(chunk.low(), {name});
      if (const auto meant = intended_key(name, chunk.low(), state->signature())) {
        problems.add(fmt::format("{}. Did you mean '{}'?", fault, *meant), std::move(place));
      } else {
        log::warning("{}", Diagnostic(fault + ", and has no effect", std::move(place)).str());
      }
    }
  }
}

}  // namespace brine
