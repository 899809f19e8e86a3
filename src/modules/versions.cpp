#include "modules/versions.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <openssl/crypto.h>
#include <pcre2.h>
#include <utf8proc.h>
#include <yaml.h>

#include "base/strings.h"
#include "base/version.h"
#include "grains/grains.h"

namespace brine {
namespace {

std::string pcre2_version() {
  std::string text(pcre2_config(PCRE2_CONFIG_VERSION, nullptr), '\0');
  pcre2_config(PCRE2_CONFIG_VERSION, text.data());
  return std::string(partition(text, " ").before);
}

}  // namespace

// Scripts take the second word for Salt's version.
std::string version_line(std::string_view program) {
  return fmt::format("{} {} (Brine {})\n", program, kSaltVersion, brine_version());
}

Dict all_versions() {
  const Value grains = load_grains(Dict());
  const auto grain = [&](std::string_view name) { return grains.as_dict().get(name, ""); };
  return {{"Salt Version", Dict{{"Salt", kSaltVersion}, {"Brine", brine_version()}}},
          {"Dependency Versions", Dict{{"libyaml", yaml_get_version_string()},
                                       {"OpenSSL", OpenSSL_version(OPENSSL_VERSION_STRING)},
                                       {"PCRE2", pcre2_version()},
                                       {"utf8proc", utf8proc_version()}}},
          {"System Versions",
           Dict{{"dist", ascii_lower(fmt::format("{} {} {}", grain("os"), grain("osrelease"), grain("oscodename")))},
                {"machine", grain("cpuarch")},
                {"release", grain("kernelrelease")},
                {"system", grain("kernel")}}}};
}

std::string versions_report() {
  Strings sections;
  for (const auto& [title, rows] : all_versions()) {
    std::string& text = sections.emplace_back(fmt::format("{}:\n", title));
    for (const auto& [name, version] : rows.as_dict()) text += fmt::format("{:>14}: {}\n", str(name), version);
  }
  return join(sections, "\n");
}

}  // namespace brine
