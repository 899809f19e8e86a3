#include "check/answers.h"

#include <algorithm>

#include "base/error.h"
#include "codec/yaml.h"
#include "host/files.h"
#include "host/source_file.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine::check {
namespace {

bool matches_any(std::string_view globs, std::string_view name) {
  return std::ranges::any_of(split_words(globs), [&](std::string_view glob) { return glob_match(glob, name); });
}

// These go by their arguments, the grains, the pillar, the config and the tree alone. What is not listed is not run.
bool needs_no_host(std::string_view function) {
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

bool reads_the_tree(std::string_view function, const CallArgs& args) {
  const Value source = args.positional.empty() ? args.keywords.get("path") : args.positional.front();
  return matches_any("cp.get_file_str cp.hash_file cp.stat_file cp.cache_file", function) && source.is_str() &&
         source.as_str().starts_with("salt://");
}

// As on a machine that has just been installed, and is alone.
Value likely_answer(Plugin kind, std::string_view function) {
  if (kind == Plugin::Pillar || kind == Plugin::Top) return Dict();
  if (matches_any("cmd.*retcode", function)) return 1;
  if (matches_any("cmd.run_all cmd.script", function))
    return Dict{{"pid", 0}, {"retcode", 1}, {"stdout", ""}, {"stderr", ""}};
  if (matches_any("cmd.which* which sdb.get", function)) return {};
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

std::string describe_call(Plugin kind, std::string_view function, const CallArgs& args) {
  // The others are handed the whole pillar, or all the options.
  if (kind == Plugin::Pillar || kind == Plugin::Top) return std::string(function);
  Strings parts;
  for (const Value& argument : args.positional) parts.push_back(repr(argument));
  for (const auto& [key, value] : args.keywords) parts.push_back(fmt::format("{}={}", key, repr(value)));
  return fmt::format("{}({})", function, join(parts, ", "));
}

}  // namespace

List read_answers(const std::string& path) {
  const Value all = yaml::load(Rendered::verbatim(host::read_source(path)));
  if (!all.is_none() && !all.is_list()) fail(Fault::Config, "{} must be a list of answers", path);
  for (const Value& entry : listify(all)) {
    if (!entry.is_dict() || !entry.as_dict().get("call").is_str() || !entry.as_dict().contains("return"))
      fail(Fault::Config, "Each answer in {} needs a `call` and a `return`, which {} lacks", path, repr(entry));
    for (const auto& [key, value] : entry.as_dict()) {
      const bool is_known = matches_any("call return minions", str(key)) || (key == "args" && value.is_list()) ||
                            (key == "kwargs" && value.is_dict());
      if (!is_known) fail(Fault::Config, "An answer in {} cannot have `{}: {}`", path, key, value);
    }
  }
  return listify(all);
}

bool AbsentHost::answers_filter(std::string_view name) const {
  static constexpr std::string_view kFilters[] = {"which",    "dns_check",   "get_uid",      "list_files",
                                                  "is_empty", "is_bin_file", "is_text_file", "file_hashsum"};
  return std::ranges::count(kFilters, name) > 0;
}

std::optional<Value> AbsentHost::recorded(std::string_view function, const CallArgs& args) const {
  for (const Value& each : answers_) {
    const Dict& entry = each.as_dict();
    if (entry.at("call") != function || !glob_match(str(entry.get("minions", "*")), minion_)) continue;
    const List leading = listify(entry.get("args"));
    const bool has_keywords = std::ranges::all_of(Dict(entry.get("kwargs", Dict()).as_dict()), [&](const auto& wanted) {
      return args.keywords.get(wanted.key) == wanted.value;
    });
    if (has_keywords && std::ranges::mismatch(leading, args.positional).in1 == leading.end())
      return deep_copy(entry.at("return"));
  }
  return std::nullopt;
}

Value AbsentHost::guess(Plugin kind, std::string_view function, const CallArgs& args) {
  const std::string call = describe_call(kind, function, args);
  Value guessed = likely_answer(kind, function);
  const Trace place = caller.rendered ? Trace{caller.position.locate()} : Trace();
  findings_.add(
      kUnanswered, Severity::Warning,
      Diagnostic(fmt::format("{} has no recorded answer, so {} is assumed", call, repr(guessed)), place).str());
  if (is_compiling_pillar || !caller.rendered) findings_.doubt("", call);
  if (caller.rendered) findings_.doubt(caller.rendered->path, call);
  return guessed;
}

std::optional<Value> AbsentHost::answer(Context& context, Plugin kind, std::string_view function, const CallArgs& args,
                                        bool is_built_in) {
  if (std::optional<Value> known = recorded(function, args)) return known;
  switch (kind) {
    // The keys are not to be had in a CI, so what is encrypted stays so.
    case Plugin::Renderer: return function == "gpg.render" ? std::optional(args.positional.at(0)) : std::nullopt;
    case Plugin::Pillar:
      if (function == "gpg.ext_pillar") return Dict();
      if (is_built_in && matches_any("file_tree.* stack.* nodegroups.* git.*", function)) return std::nullopt;
      return guess(kind, function, args);
    case Plugin::Top: return guess(kind, function, args);
    case Plugin::Sdb: return guess(kind, function, {List(1, args.positional.at(0))});
    case Plugin::Module: break;
    default: return std::nullopt;
  }
  if (!is_built_in) return std::nullopt;
  if (function.starts_with("log.")) return true;
  if (!is_compiling_pillar && (function == "pillar.items" || function == "pillar.data") && args.positional.empty())
    return deep_copy(context.pillar);
  if (needs_no_host(function) || reads_the_tree(function, args)) return std::nullopt;
  return guess(kind, function, args);
}

}  // namespace brine::check
