#include "func/stand_in.h"

#include <algorithm>

#include "base/one_of.h"

namespace brine {
namespace {

bool matches_any(std::string_view globs, std::string_view name) {
  return std::ranges::any_of(split_words(globs), [&](std::string_view glob) { return glob_match(glob, name); });
}

bool is_listed_as_pure(std::string_view function) {
  const Partition name = partition(function, ".");
  static constexpr std::pair<std::string_view, std::string_view> kFunctions[] = {
      {"pillar", "*"},
      {"config", "*"},
      {"grains", "get fetch item items ls filter_by has_value equals"},
      {"slsutil", "*"},
      {"defaults", "*"},
      {"match", "*"},
      {"random", "*"},
      {"sys", "*doc list_* *argspec"},
      {"hashutil", "base64_b64* base64_*string digest *_digest *_signature hmac_compute"},
      {"cp", "list_master* list_states envs"},
      {"file", "basename dirname join normpath pardir apply_template_on_contents"},
      {"network", "calc_net convert_cidr ip_in_subnet iphexval is_loopback is_private reverse_ip"},
      {"state", "sls_exists id_exists show_*"},
      {"test", "arg* kwarg echo true false ping exception raise_exception assertion rand_str random_hash version*"},
      {"shadow", "gen_password"},
      {"status", "time"},
      {"pkg", "version_cmp normalize_name"},
  };
  return std::ranges::any_of(kFunctions, [&](const auto& entry) {
    return entry.first == name.before && matches_any(entry.second, name.after);
  });
}

}  // namespace

bool StandIn::Call::needs_no_machine() const {
  if (kind != Plugin::Module || !is_built_in || args.keywords.get("localconfig").truthy()) return false;
  const Value source = args.positional.empty() ? args.keywords.get("path") : args.positional.front();
  const bool is_in_tree = source.is_str() && source.as_str().starts_with("salt://");
  if (function == "slsutil.renderer") return is_in_tree || !source.truthy();
  return is_listed_as_pure(function) ||
         (is_in_tree && matches_any("cp.get_file_str cp.hash_file cp.stat_file cp.cache_file", function));
}

bool StandIn::Call::is_repeatable() const {
  if (kind == Plugin::Pillar) return is_built_in && function == "git.ext_pillar";
  const std::string_view module = partition(function, ".").before;
  return needs_no_machine() && is_one_of(module, {"pillar", "config", "grains", "slsutil", "defaults", "match",
                                                  "hashutil", "file", "network"});
}

Value StandIn::Call::likely_answer() const {
  if (kind == Plugin::Pillar || kind == Plugin::Top) return Dict();
  if (matches_any("cmd.*retcode", function)) return 1;
  if (matches_any("cmd.run_all cmd.script", function))
    return Dict{{"pid", 0}, {"retcode", 1}, {"stdout", ""}, {"stderr", ""}};
  if (matches_any("cmd.which* which sdb.get include", function)) return {};
  if (matches_any("*exists* *.has_* *.is_* is_* *.contains* file.search service.* network.in_subnet", function))
    return false;
  if (matches_any("mine.get publish.* saltutil.* http.query *.info file.stats pkg.list_* network.interfaces", function))
    return Dict();
  if (matches_any("*.list* list_files *.getent file.find file.readdir network.ip*addrs* network.subnets* dig.* "
                  "dnsutil.[A-Z]*",
                  function))
    return List();
  return "";
}

std::string StandIn::Call::describe() const {
  // The others are handed the whole pillar, or all the options.
  if (kind == Plugin::Pillar || kind == Plugin::Top) return std::string(function);
  Strings parts;
  for (const Value& argument : args.positional) parts.push_back(repr(argument));
  for (const auto& [key, value] : args.keywords) parts.push_back(fmt::format("{}={}", key, repr(value)));
  return fmt::format("{}({})", function, join(parts, ", "));
}

}  // namespace brine
