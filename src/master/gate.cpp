#include "master/gate.h"

#include <algorithm>

#include "base/digest.h"
#include "base/log.h"
#include "base/regex.h"
#include "fleet/names.h"
#include "target/exactness.h"
#include "value/order.h"

namespace brine::master {
namespace {

// As in Salt, a pattern need only match the start.
bool starts_like(const Value& pattern, std::string_view text) {
  try {
    return !pattern.is_dict() && Regex(str(pattern)).match(text);
  } catch (const Error& error) {
    log::error("The rule {} allows nothing, as it is no regular expression: {}", repr(pattern), error.message());
    return false;
  }
}

// The rules of every entry that names the caller.
List rules_for(const Value& table, const Caller& caller) {
  if (caller.role == Caller::Role::External) return caller.rules;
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
  throw fleet::Denied(fmt::format("Permission denied: the master's '{}' option does not allow {} to run {} as asked",
                                  option, caller.name, function));
}

// '@runner', '@wheel' or '@MODULE', alone or with rules for the call. Under a module, those name the function alone.
bool allows_on_master(const Value& rule, std::string_view client, const fleet::Call& call) {
  const Dict::Entry* limited = only_entry(rule);
  const Value scope = limited ? limited->key : rule;
  const auto [module, function, has_module] = partition(call.function, ".");
  const bool is_by_client = scope == fmt::format("@{}", client) || scope == fmt::format("@{}s", client);
  if (!has_module || contains(function, ".") || (!is_by_client && scope != fmt::format("@{}", module))) return false;
  return !limited || std::ranges::any_of(listify(limited->value), [&](const Value& inner) {
    return allows_call(inner, is_by_client ? call : fleet::Call{std::string(function), call.args});
  });
}

bool may_run_on_master(const Caller& caller, std::string_view client, const fleet::Call& call) {
  return std::ranges::any_of(caller.rules, [&](const Value& rule) { return allows_on_master(rule, client, call); });
}

// Whether the caller has the grant by name, or could do as much with that function: as a runner, or on any minion.
bool has_grant(const Caller& caller, std::string_view grant, const std::string& function) {
  return may_run_on_master(caller, "runner", {function}) || std::ranges::any_of(caller.rules, [&](const Value& rule) {
           return rule == grant || (rule.is_str() && starts_like(rule, function));
         });
}

void authorize_endpoint(const Dict& options, const Caller& caller, std::string_view waiver, std::string_view grant,
                        const std::string& function) {
  const Value api = options.get("rest_cherrypy");
  if ((api.is_dict() && api.as_dict().get(waiver).truthy()) || has_grant(caller, grant, function)) return;
  throw fleet::Denied(fmt::format("Permission denied: this needs a login for which 'external_auth' has '{}'", grant));
}

}  // namespace

List rules_of_login(const Dict& options, const Dict& login) {
  const Value all = options.get("external_auth"),
              table = all.is_dict() ? all.as_dict().get(login.at("eauth")) : Value();
  if (!table.is_dict()) return {};
  const std::string name = str(login.at("name"));
  const Strings groups = to_strings(login.get("groups"));
  List rules;
  const auto grant = [&](const Value& granted) {
    for (const Value& rule : listify(granted)) {
      if (!std::ranges::count(rules, rule)) rules.push_back(rule);
    }
  };
  bool is_named = false;
  for (const auto& [key, granted] : table.as_dict()) {
    const std::string who = str(key);
    if (who.ends_with('%')) {
      if (std::ranges::count(groups, trim_right(who, "%"))) grant(granted);
    } else if (who != "*" && !who.starts_with('^') && (who == name || glob_match(who, name))) {
      is_named = true;
      grant(granted);
    }
  }
  if (!is_named || options.get("permissive_acl").truthy()) grant(table.as_dict().get("*"));
  return rules;
}

std::string digest_of_token(std::string_view token) { return hex_digest("sha256", token); }

Caller holder_of_token(const Dict& options, FleetStore& store, const std::string& digest) {
  const Value login = store.login(digest);
  List rules = login.is_dict() ? rules_of_login(options, login.as_dict()) : List();
  if (rules.empty()) return {Caller::Role::Guest, "a guest"};
  return {Caller::Role::External, str(login.as_dict().at("name")), str(login.as_dict().at("eauth")), digest,
          std::move(rules)};
}

void authorize_job(const Dict& options, Roster& roster, const Caller& caller, const Dict& job, const Strings& minions) {
  const bool is_minion = caller.role == Caller::Role::Minion;
  const std::string_view option = is_minion                               ? "peer"
                                  : caller.role == Caller::Role::External ? "external_auth"
                                                                          : "publisher_acl";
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

void authorize_on_master(const Caller& caller, std::string_view client, const fleet::Call& call) {
  if ((client != "runner" && client != "wheel") || !may_run_on_master(caller, client, call))
    deny(caller, fmt::format("{}.{}", client, call.function), "external_auth");
}

void authorize_hook(const Dict& options, const Caller& caller) {
  authorize_endpoint(options, caller, "webhook_disable_auth", "@hook", "event.send");
}

void authorize_metrics(const Dict& options, const Caller& caller, std::string_view waiver) {
  authorize_endpoint(options, caller, waiver, "@metrics", "manage.status");
}

// Two ways of logging in may each have a user of one name.
bool is_own_job(const Caller& caller, const Value& job) {
  return job.is_dict() && job.as_dict().get("user") == caller.name && job.as_dict().get("eauth", "") == caller.eauth;
}

bool may_see_event(FleetStore& store, const Caller& caller, std::string_view tag, const Dict& data) {
  if (has_grant(caller, "@events", "state.event")) return true;
  if (tag == "salt/key" || tag == "salt/auth") return may_run_on_master(caller, "wheel", {"key.list_all"});
  if (tag.starts_with("salt/wheel/")) return is_own_job(caller, data);
  const bool is_runner = tag.starts_with("salt/run/");
  if (!is_runner && !tag.starts_with("salt/job/")) return false;
  return may_run_on_master(caller, "runner", {"jobs.list_job"}) ||
         is_own_job(caller, is_runner ? data : store.job(std::string(split(tag, "/").at(2))));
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
