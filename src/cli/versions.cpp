#include "cli/versions.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <openssl/crypto.h>
#include <pcre2.h>
#include <utf8proc.h>
#include <yaml.h>

#include "base/strings.h"
#include "base/version.h"
#include "grains/grains.h"

namespace brine::cli {
namespace {

std::string section(std::string_view title, const Dict& rows) {
  std::string text = fmt::format("{}:\n", title);
  for (const auto& [name, version] : rows) text += fmt::format("{:>14}: {}\n", str(name), version);
  return text;
}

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

std::string versions_report() {
  const Value grains = load_grains(Dict());
  const auto grain = [&](std::string_view name) { return grains.as_dict().get(name, ""); };
  return join(
      Strings{
          section("Salt Version", {{"Salt", kSaltVersion}, {"Brine", brine_version()}}),
          section("Dependency Versions", {{"libyaml", yaml_get_version_string()},
                                          {"OpenSSL", OpenSSL_version(OPENSSL_VERSION_STRING)},
                                          {"PCRE2", pcre2_version()},
                                          {"utf8proc", utf8proc_version()}}),
          section("System Versions",
                  {{"dist", ascii_lower(fmt::format("{} {} {}", grain("os"), grain("osrelease"), grain("oscodename")))},
                   {"machine", grain("cpuarch")},
                   {"release", grain("kernelrelease")},
                   {"system", grain("kernel")}})},
      "\n");
}

}  // namespace brine::cli
