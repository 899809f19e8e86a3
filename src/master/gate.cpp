#include "master/gate.h"

#include <algorithm>

#include "base/regex.h"
#include "fleet/job_format.h"
#include "fleet/names.h"
#include "target/exactness.h"
#include "value/order.h"

namespace brine::master {
namespace {

// As in Salt, a pattern need only match the start.
bool starts_like(const Value& pattern, std::string_view text) {
  return !pattern.is_dict() && Regex(str(pattern)).match(text);
}

// The rules of every entry that names the caller.
List rules_for(const Value& table, const Caller& caller) {
  List rules;
  for (const auto& [who, granted] : table.is_dict() ? table.as_dict() : Dict()) {
    const bool applies = caller.role == Caller::Role::Minion ? starts_like(who, caller.name)
                                                             : fleet::name_matches(str(who), caller.name);
    if (applies && granted.is_list()) std::ranges::copy(granted.as_list(), std::back_inserter(rules));
  }
  return rules;
}

const Dict::Entry* only_entry(const Value& rule) {
  return rule.is_dict() && rule.as_dict().size() == 1 ? rule.as_dict().begin() : nullptr;
}

// {args: [pattern, ...], kwargs: {name: pattern}}. Each must be given, and None takes any value.
bool allows_arguments(const Value& condition, const CallArgs& args) {
  if (!condition.is_dict()) return false;
  const auto fits = [](const Value& pattern, const Value* given) {
    return given && (pattern.is_none() || starts_like(pattern, str(*given)));
  };
  const List positional = listify(condition.as_dict().get("args"));
  for (size_t i = 0; i < positional.size(); ++i) {
    if (!fits(positional[i], i < args.positional.size() ? &args.positional[i] : nullptr)) return false;
  }
  const Value keywords = condition.as_dict().get("kwargs", Dict());
  return std::ranges::all_of(
      keywords.as_dict(), [&](const Dict::Entry& entry) { return fits(entry.value, args.keywords.find(entry.key)); });
}

// A pattern for the function, or {pattern: conditions on the arguments}.
bool allows_call(const Value& rule, const fleet::Call& call) {
  const Dict::Entry* limited = only_entry(rule);
  if (!limited) return rule.is_str() && starts_like(rule, call.function);
  return starts_like(limited->key, call.function) &&
         std::ranges::any_of(listify(limited->value),
                             [&](const Value& condition) { return allows_arguments(condition, call.args); });
}

// A pattern for the function, or {compound target: rules for the call}.
bool allows(const Value& rule, Roster& roster, const fleet::Call& call, const Strings& minions) {
  const Dict::Entry* limited = only_entry(rule);
  if (!limited) return allows_call(rule, call);
  if (str(limited->key).starts_with('@')) return false;  // It is about runners.
  const Target scope{limited->key, "compound"};
  return std::ranges::any_of(listify(limited->value), [&](const Value& inner) { return allows_call(inner, call); }) &&
         std::ranges::all_of(minions, [&](const std::string& minion) { return roster.matches(minion, scope); });
}

bool is_blacklisted(const Dict& options, std::string_view kind, std::string_view name) {
  const Value table = options.get("publisher_acl_blacklist");
  return table.truthy() && std::ranges::any_of(to_strings(table.as_dict().get(kind)), [&](const std::string& pattern) {
           return fleet::name_matches(pattern, name);
         });
}

[[noreturn]] void deny(const Caller& caller, std::string_view function, std::string_view option) {
  fail(Fault::Command, "Permission denied: the master's '{}' option does not allow {} to run {} as asked", option,
       caller.name, function);
}

}  // namespace

void authorize_job(const Dict& options, Roster& roster, const Caller& caller, const Dict& job, const Strings& minions) {
  const bool is_minion = caller.role == Caller::Role::Minion;
  const std::string_view option = is_minion ? "peer" : "publisher_acl";
  for (const fleet::Call& call : fleet::calls_of(job)) {
    if (!is_minion &&
        (is_blacklisted(options, "users", str(job.at("user"))) || is_blacklisted(options, "modules", call.function))) {
      deny(caller, call.function, "publisher_acl_blacklist");
    }
    if (caller.role == Caller::Role::Admin) continue;
    // It would run with the rights of its target.
    const bool is_relayed = is_minion && call.function.starts_with("publish.");
    if (is_relayed || std::ranges::none_of(rules_for(options.get(option), caller),
                                           [&](const Value& rule) { return allows(rule, roster, call, minions); })) {
      deny(caller, call.function, option);
    }
  }
}

void authorize_runner(const Dict& options, const Caller& caller, const std::string& function) {
  const auto allows_it = [&](const Value& rule) { return rule.is_str() && starts_like(rule, function); };
  if (std::ranges::none_of(rules_for(options.get("peer_run"), caller), allows_it)) deny(caller, function, "peer_run");
}

Target safe_target(const Caller& caller, Target target) {
  if (caller.role != Caller::Role::Minion) return target;
  if (target.type == "pillar") target.type = "pillar_exact";
  if (target.type == "pillar_pcre" || (target.type == "compound" && target::guesses_at_pillar(target.expression))) {
    fail(Fault::Command, "Permission denied: a minion may match pillar values only exactly");
  }
  return target;
}

}  // namespace brine::master
