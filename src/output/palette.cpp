#include "base/strings.h"
#include "codec/yaml.h"
#include "host/files.h"
#include "output/outputters.h"

namespace brine::output {
namespace {

constexpr std::pair<std::string_view, std::string_view> kCodes[] = {
    {"BLACK", "0;30"},        {"DARK_GRAY", "0;1;30"},    {"RED", "0;31"},
    {"LIGHT_RED", "0;1;31"},  {"GREEN", "0;32"},          {"LIGHT_GREEN", "0;1;32"},
    {"YELLOW", "0;33"},       {"LIGHT_YELLOW", "0;1;33"}, {"BLUE", "0;34"},
    {"LIGHT_BLUE", "0;1;34"}, {"MAGENTA", "0;35"},        {"LIGHT_MAGENTA", "0;1;35"},
    {"CYAN", "0;36"},         {"LIGHT_CYAN", "0;1;36"},   {"LIGHT_GRAY", "0;37"},
    {"WHITE", "0;1;37"},      {"DEFAULT_COLOR", "0;39"},  {"ENDC", "0;0"}};

}  // namespace

Palette::Palette(const Dict& options) : strips_(options.get("strip_colors", true).truthy()) {
  if (!options.get("color").truthy()) return;
  const Value theme_path = options.get("color_theme");
  const Value theme = theme_path.truthy() ? yaml::load(host::read_file(str(theme_path))) : Value(Dict());
  for (const auto& [name, code] : kCodes) codes_.set(name, fmt::format("\x1b[{}m", theme.as_dict().get(name, code)));
}

std::string_view Palette::operator[](std::string_view name) const {
  const Value* code = codes_.find(name);
  return code ? code->as_str() : "";
}

std::string Palette::paint(std::string_view name, std::string_view text) const {
  return std::string((*this)[name]).append(text).append((*this)["ENDC"]);
}

std::string Palette::defused(std::string_view text) const {
  return strips_ && contains(text, "\x1b") ? replace_all(text, "\x1b", "?") : std::string(text);
}

}  // namespace brine::output
