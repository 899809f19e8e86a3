// The kinds of code that a site can add to, or replace.
#pragma once

#include <array>
#include <string_view>

namespace brine {

enum class Plugin { Module, State, Grain, Pillar, Returner, Renderer, Util, Matcher, Output, Sdb, Top, Runner, Beacon };

struct PluginNames {
  Plugin kind;
  std::string_view folder;  // Without the underscore that it has in a state tree.
  std::string_view option;  // That which lists further folders.
};

inline constexpr std::array<PluginNames, 13> kPlugins = {{
    {Plugin::Module, "modules", "module_dirs"},
    {Plugin::State, "states", "states_dirs"},
    {Plugin::Grain, "grains", "grains_dirs"},
    {Plugin::Pillar, "pillar", "pillar_dirs"},
    {Plugin::Returner, "returners", "returner_dirs"},
    {Plugin::Renderer, "renderers", "render_dirs"},
    {Plugin::Util, "utils", "utils_dirs"},
    {Plugin::Matcher, "matchers", "matchers_dirs"},
    {Plugin::Output, "output", "outputter_dirs"},
    {Plugin::Sdb, "sdb", "sdb_dirs"},
    {Plugin::Top, "tops", "top_dirs"},
    {Plugin::Runner, "runners", "runner_dirs"},
    {Plugin::Beacon, "beacons", "beacons_dirs"},
}};

inline const PluginNames& names_of(Plugin kind) { return kPlugins.at(static_cast<size_t>(kind)); }

}  // namespace brine
