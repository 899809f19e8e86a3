// The iptables and nftables states, which differ in little but their rules.
#include <algorithm>

#include "engine/keywords.h"
#include "func/registry.h"
#include "modules/firewall/rules.h"
#include "modules/system_tool.h"
#include "states/aggregate.h"
#include "value/order.h"

namespace brine {
namespace {

using namespace firewall;

// The execution module behind a state, and the place that the state is about.
class Filter {
 public:
  Filter(Context& context, std::string_view function, Dict keywords)
      : tool(partition(function, ".").before),
        verb(partition(function, ".").after),
        name(keywords.get("name")),
        table(keywords.get("table", "filter")),
        chain(keywords.get("chain")),
        family(keywords.get("family", "ipv4")),
        given(std::move(keywords)),
        context_(context) {}
  Filter(Context& context, const Args& args) : Filter(context, args.function(), args.keywords()) {}

  bool is_nftables() const { return tool == "nftables"; }

  Value call(std::string_view function, List arguments, Dict keywords = {}) const {
    keywords.set("family", family);
    return context_.call(fmt::format("{}.{}", tool, function), std::move(arguments), std::move(keywords));
  }

  bool holds(std::string_view check, List arguments) const {
    const Value answer = call(check, std::move(arguments));
    return (answer.is_dict() ? answer.as_dict().get("result") : answer).is_true();
  }

  // The functions report an error as text, as False, in a dict, or by failing.
  std::optional<std::string> error_from(std::string_view function, List arguments) const {
    try {
      const Value answer = call(function, std::move(arguments));
      if (!answer.is_dict())
        return answer.is_true() || answer == "" ? std::nullopt : std::optional(answer.is_str() ? str(answer) : "");
      return answer.as_dict().get("result").truthy() ? std::nullopt
                                                     : std::optional(str(answer.as_dict().get("comment")));
    } catch (const Error& error) {
      if (error.fault() != Fault::Command) throw;
      return error.message();
    }
  }

  // Salt reports every change under this key.
  Outcome changed(Outcome outcome) const { return std::move(outcome).with_change("locale", name); }

  bool saves() const { return given.get("save").truthy(); }
  Value save() const { return call("save", {save_file()}); }
  bool lacks_saving() const { return saves() && !is_nftables() && !is_iptables_saved(context_, save_file(), family); }

  std::string tool, verb;
  Value name, table, chain, family;
  Dict given;

 private:
  Value save_file() const { return given.get("save").is_str() ? given.get("save") : given.get("save_filename"); }

  Context& context_;
};

struct Rule {
  std::string text;
  std::string shown;  // In comments.

  explicit Rule(const Filter& filter) {
    if (filter.chain.is_none()) Args::reject("chain", "Chain needs to be specified");
    Dict keywords = filter.given;
    keywords.erase("rules");
    if (filter.is_nftables()) {
      text = shown = str(filter.call("build_rule", {}, keywords).as_dict().get("rule"));
      return;
    }
    text = str(filter.call("build_rule", {}, keywords));
    keywords.update({{"full", true}, {"command", ascii_upper(filter.verb.substr(0, 1))}});
    shown = trim(str(filter.call("build_rule", {}, keywords)));
  }

  bool is_in(const Filter& filter) const { return filter.holds("check", {filter.table, filter.chain, text}); }
};

// `deed` is Set or Deleted.
Outcome after_saving(const Filter& filter, const Rule& rule, std::string_view deed) {
  const Value written = filter.save();
  if (!filter.is_nftables()) {
    return ok("{} and saved iptables rule {} for {}\n{}\n{}", deed, filter.name, filter.family, rule.shown, written);
  }
  return ok("{} and Saved nftables rule for {} to: {} for {}", deed, filter.name, rule.shown, filter.family);
}

Plan plan_addition(const Filter& filter) {
  const Rule rule(filter);
  const bool appends = filter.verb == "append";
  const std::string subject = fmt::format("{} rule for {}", filter.tool, filter.name);
  const std::string details = appends ? fmt::format("({}) for {}", rule.shown, filter.family)
                                      : fmt::format("for {} ({})", filter.family, rule.shown);
  if (rule.is_in(filter)) {
    const Outcome settled = ok("{} already set {}", subject, details);
    if (!filter.lacks_saving()) return settled;
    return {settled, [=] {
              return ok("{}\nSaved iptables rule {} for {}\n{}\n{}", settled.comment, filter.name, filter.family,
                        rule.shown, filter.save());
            }};
  }
  return {would("{} needs to be set {}", subject, details), [=] {
            List arguments = {filter.table, filter.chain, rule.text};
            if (!appends) arguments.insert(arguments.begin() + 2, filter.given.get("position"));
            if (const auto error = filter.error_from(filter.verb, arguments)) {
              return failed("Failed to set {}.\nAttempted rule was {} for {}\n{}", subject, rule.shown, filter.family,
                            *error);
            }
            return filter.changed(filter.saves() ? after_saving(filter, rule, "Set")
                                                 : ok("Set {} to: {} for {}", subject, rule.shown, filter.family));
          }};
}

// A position only counts without a rule: once that rule is gone, another one stands there.
Plan plan_deletion(const Filter& filter) {
  const Rule rule(filter);
  const Value position = rule.text.empty() ? filter.given.get("position") : Value();
  const std::string subject = fmt::format("{} rule for {}", filter.tool, filter.name);
  if (!position.truthy() && !rule.is_in(filter))
    return ok("{} already absent for {} ({})", subject, filter.family, rule.shown);
  return {would("{} needs to be deleted for {} ({})", subject, filter.family, rule.shown), [=] {
            do {
              if (const auto error = filter.error_from("delete", {filter.table, filter.chain, position, rule.text})) {
                return failed("Failed to delete {}.\nAttempted rule was {}\n{}", subject, rule.shown, *error);
              }
            } while (!position.truthy() && rule.is_in(filter));
            return filter.changed(filter.saves() ? after_saving(filter, rule, "Deleted")
                                                 : ok("Delete {} {}", subject, rule.shown));
          }};
}

Plan plan_one_rule(const Filter& filter) {
  return filter.verb == "delete" ? plan_deletion(filter) : plan_addition(filter);
}

// Each is planned when its turn comes, since the earlier ones change what it finds.
Outcome resolve_rules(Context& context, const Args& args, Outcome (Plan::*resolve)() const) {
  Outcome all = ok("");
  Strings comments;
  for (const Value& rule : listify(args["rules"])) {
    if (!rule.is_dict()) Args::reject("rules", "'rules' must be a list of mappings");
    Dict keywords = {{"name", args["name"]}, {"table", args["table"]}, {"family", args["family"]}};
    keywords.update(rule.as_dict());
    keywords.erase("rules");
    const Outcome one = (plan_one_rule({context, args.function(), keywords}).*resolve)();
    comments.push_back(str(one.comment));
    if (one.changes.truthy()) all.changes.as_dict().ensure("locale", List()).as_list().push_back(keywords.get("name"));
    if (one.result != true) all.result = one.result;
    if (one.result == false) break;
  }
  all.comment = join(comments, "\n");
  return all;
}

Plan plan_rule(Context& context, const Args& args) {
  if (args.function().starts_with("nftables") || !args.flag("rules")) return plan_one_rule({context, args});
  return {[&] { return resolve_rules(context, args, &Plan::preview); },
          [&] { return resolve_rules(context, args, &Plan::apply); }};
}

Plan plan_chain_present(Context& context, const Args& args) {
  const Filter filter(context, args);
  if (filter.holds("check_chain", {filter.table, filter.name})) {
    return ok("{} {} chain is already exist in {} table for {}", filter.tool, filter.name, filter.table, filter.family);
  }
  return {filter.is_nftables()
              ? would("nftables chain {} would be created in table {} for family {}", filter.name, filter.table,
                      filter.family)
              : would("iptables {} chain in {} table needs to be set for {}", filter.name, filter.table, filter.family),
          [filter, &args] {
            List arguments = {filter.table, filter.name};
            if (filter.is_nftables())
              arguments.insert(arguments.end(), {args["table_type"], args["hook"], args["priority"]});
            if (const auto error = filter.error_from("new_chain", arguments)) {
              return failed("Failed to create {} chain in {} table: {} for {}", filter.name, filter.table, *error,
                            filter.family);
            }
            return filter.changed(ok("{} {} chain in {} table create success for {}", filter.tool, filter.name,
                                     filter.table, filter.family));
          }};
}

Plan plan_chain_absent(Context& context, const Args& args) {
  const Filter filter(context, args);
  const std::string subject = fmt::format("{} {} chain", filter.tool, filter.name);
  if (!filter.holds("check_chain", {filter.table, filter.name})) {
    return ok("{} is already absent in {} table for {}", subject, filter.table, filter.family);
  }
  return {would("{} in {} table needs to be removed {}", subject, filter.table, filter.family), [=] {
            for (const std::string_view step : {"flush", "delete_chain"}) {
              if (const auto error = filter.error_from(step, {filter.table, filter.name})) {
                return failed("Failed to {} {} chain in {} table: {} for {}", partition(step, "_").before, filter.name,
                              filter.table, *error, filter.family);
              }
            }
            return filter.changed(ok("{} in {} table delete success for {}", subject, filter.table, filter.family));
          }};
}

Plan plan_policy(Context& context, const Args& args) {
  const Filter filter(context, args);
  const std::string policy = filter.is_nftables() ? ascii_lower(args.text("policy")) : args.text("policy");
  const std::string subject = fmt::format("{} default policy for chain {} on table {} for {}", filter.tool,
                                          filter.chain, filter.table, filter.family);
  if (filter.call("get_policy", {filter.table, filter.chain}) == policy)
    return ok("{} already set to {}", subject, args["policy"]);
  return {would("{} needs to be set to {}", subject, args["policy"]), [filter, policy, &args] {
            if (const auto error = filter.error_from("set_policy", {filter.table, filter.chain, policy})) {
              return failed("Failed to set {} default policy{}{}", filter.tool, error->empty() ? "" : ": ", *error);
            }
            if (filter.saves()) filter.save();
            return filter.changed(ok("Set {}default policy for {} to {} family {}", filter.saves() ? "and saved " : "",
                                     filter.chain, args["policy"], filter.family));
          }};
}

bool has_rules(const Filter& filter) {
  const auto is_meant = [&](const Value& chain) { return !filter.chain.truthy() || chain == filter.chain; };
  if (filter.is_nftables()) {
    return std::ranges::any_of(listify(filter.call("get_rules_json", {})), [&](const Value& item) {
      const Dict rule = item.as_dict().get("rule", Dict()).as_dict();
      return rule.get("table") == filter.table && is_meant(rule.get("chain"));
    });
  }
  const Value chains = filter.call("get_rules", {}).as_dict().get(filter.table, Dict());
  return std::ranges::any_of(chains.as_dict(), [&](const Dict::Entry& chain) {
    return is_meant(chain.key) && chain.value.as_dict().get("rules").truthy();
  });
}

Plan plan_flush(Context& context, const Args& args) {
  const Filter filter(context, args);
  const std::string chain = args.optional_text("chain").value_or("");
  const std::string place = fmt::format("rules in {} table {} chain {} family", filter.table, chain, filter.family);
  if (!filter.is_nftables() || !args.flag("ignore_absence")) {
    if (filter.is_nftables() && !filter.holds("check_table", {filter.table})) {
      return failed("Failed to flush table {} in family {}, table does not exist.", filter.table, filter.family)
          .blame("table");
    }
    if (!chain.empty() && !filter.holds("check_chain", {filter.table, chain})) {
      return failed("Failed to flush chain {} in table {} in family {}, chain does not exist.", chain, filter.table,
                    filter.family)
          .blame("chain");
    }
  }
  if (!has_rules(filter)) return ok("There are no {} {}", filter.tool, place);
  return {filter.is_nftables() ? would("nftables flush not performed in test mode.")
                               : would("iptables rules in {} table {} chain {} family needs to be flushed", filter.name,
                                       filter.table, filter.family),
          [=] {
            if (const auto error = filter.error_from("flush", {filter.table, chain})) {
              return failed("Failed to flush {} rules: {}", filter.tool, *error);
            }
            if (filter.saves()) filter.save();
            return filter.changed(ok("Flush {} {}", filter.tool, place));
          }};
}

Plan plan_table(Context& context, const Args& args) {
  const Filter filter(context, args);
  const bool is_wanted = filter.verb == "table_present";
  if (filter.holds("check_table", {filter.name}) == is_wanted) {
    return ok("nftables table {} {} family {}", filter.name, is_wanted ? "already exists in" : "is already absent from",
              filter.family);
  }
  const std::string deed = fmt::format("{} family {}", is_wanted ? "created in" : "deleted from", filter.family);
  return {would("nftables table {} would be {}", filter.name, deed), [=] {
            if (const auto error = filter.error_from(is_wanted ? "new_table" : "delete_table", {filter.name})) {
              return failed("{}", *error);
            }
            return filter.changed(ok("nftables table {} successfully {}", filter.name, deed));
          }};
}

Dict rule_in(const Dict& low) {
  Dict rule{{"name", low.get("name")}, {"table", "filter"}, {"family", "ipv4"}};
  for (const auto& [key, value] : low) {
    if (!is_engine_keyword(str(key))) rule.set(key, value);
  }
  return rule;
}

// The order of rules decides what they do, so only those that come straight after one another are joined.
Value aggregate(Context&, const Args& args) {
  Dict low = args["low"].as_dict();
  const Value function = low.get("fun");
  if ((function != "append" && function != "insert") || low.contains("rules") || !low.get("order").is_int()) return low;
  const List& chunks = args["chunks"].as_list();
  List rules = {rule_in(low)};
  for (size_t i = 1; i < chunks.size(); ++i) {
    Dict& next = chunks[i].as_dict();
    const bool follows = next.get("order") == Value(low.at("order").as_int() + static_cast<int64_t>(i));
    if (!follows || next.get("fun") != function || next.contains("rules")) break;
    rules.emplace_back(rule_in(next));
    next.set("__agg__", true);
  }
  if (rules.size() > 1) low.set("rules", rules);
  return low;
}

constexpr FunctionDef kHooks[] = {
    {"iptables.mod_aggregate", "Join rules into one state.", {}, aggregate, kAggregateParams}};

constexpr Param kLabel{"name", "Only used in the result."};
constexpr Param kChainName{"name", "The chain."};
constexpr Param kTableName{"name", "The table."};
constexpr Param kSave{"save=False", "Also save all rules for the next boot: True, or the path of a file."};
constexpr Param kPolicyChain{"chain", "The chain."};
constexpr Param kPolicy{"policy", "ACCEPT or DROP."};
constexpr Param kFlushedChain{"chain=None", "Only those of this chain."};
constexpr Param kIptablesRule[] = {
    kLabel,
    kTable,
    kIptablesFamily,
    {"**kwargs", "The rule, as for `iptables.build_rule`."},
    kChain,
    {"position=None",
     "For insert, its number in the chain. For delete, the number of a rule, if no rule is described."},
    kSave,
    {"rules=None", "Several rules instead, each a mapping of these arguments."}};
constexpr Param kHandle{"position=None",
                        "For insert, the handle of the rule to put it before. For delete, that of the rule."};

constexpr StateDef kStates[] = {
    {"iptables.append",
     "Have a rule in a chain, adding it at the end.",
     {},
     plan_rule,
     nullptr,
     kIptablesRule,
     needs<"iptables">},
    {"iptables.insert",
     "Have a rule in a chain, adding it at a position.",
     {},
     plan_rule,
     nullptr,
     kIptablesRule,
     needs<"iptables">},
    {"iptables.delete", "Keep a rule out of a chain.", {}, plan_rule, nullptr, kIptablesRule, needs<"iptables">},
    {"iptables.chain_present",
     "Make a chain.",
     {kChainName, kTable, kIptablesFamily},
     plan_chain_present,
     nullptr,
     {},
     needs<"iptables">},
    {"iptables.chain_absent",
     "Remove a chain and its rules.",
     {kChainName, kTable, kIptablesFamily},
     plan_chain_absent,
     nullptr,
     {},
     needs<"iptables">},
    {"iptables.set_policy",
     "Set the policy of a chain.",
     {kLabel, kTable, kIptablesFamily, kPolicyChain, kPolicy, kSave},
     plan_policy,
     nullptr,
     {},
     needs<"iptables">},
    {"iptables.flush",
     "Remove the rules of a table.",
     {kLabel, kTable, kIptablesFamily, kFlushedChain, kSave},
     plan_flush,
     nullptr,
     {},
     needs<"iptables">},
    {"nftables.append",
     "Have a rule in a chain, adding it at the end.",
     {kLabel, kNftablesFamily, kTable, kChain, kSave},
     plan_rule,
     nullptr,
     kNftablesRuleParams,
     needs<"nft">},
    {"nftables.insert",
     "Have a rule in a chain, adding it at the start or before another.",
     {kLabel, kNftablesFamily, kTable, kChain, kHandle, kSave},
     plan_rule,
     nullptr,
     kNftablesRuleParams,
     needs<"nft">},
    {"nftables.delete",
     "Keep a rule out of a chain.",
     {kLabel, kNftablesFamily, kTable, kChain, kHandle, kSave},
     plan_rule,
     nullptr,
     kNftablesRuleParams,
     needs<"nft">},
    {"nftables.chain_present",
     "Make a chain.",
     {kChainName,
      kTable,
      {"table_type=None", "For a base chain: filter, nat or route."},
      {"hook=None", "For a base chain: such as input."},
      {"priority=None", "For a base chain: its place among those on the hook."},
      kNftablesFamily},
     plan_chain_present,
     nullptr,
     {},
     needs<"nft">},
    {"nftables.chain_absent",
     "Remove a chain and its rules.",
     {kChainName, kTable, kNftablesFamily},
     plan_chain_absent,
     nullptr,
     {},
     needs<"nft">},
    {"nftables.set_policy",
     "Set the policy of a base chain.",
     {kLabel, kTable, kNftablesFamily, kPolicyChain, kPolicy, kSave, {"save_filename=None", "The file for `save`."}},
     plan_policy,
     nullptr,
     {},
     needs<"nft">},
    {"nftables.flush",
     "Remove the rules of a table.",
     {kLabel,
      kNftablesFamily,
      {"ignore_absence=False", "Succeed if there is no such table or chain."},
      kTable,
      kFlushedChain,
      kSave},
     plan_flush,
     nullptr,
     {},
     needs<"nft">},
    {"nftables.table_present", "Make a table.", {kTableName, kNftablesFamily}, plan_table, nullptr, {}, needs<"nft">},
    {"nftables.table_absent",
     "Remove a table, with all that is in it.",
     {kTableName, kNftablesFamily},
     plan_table,
     nullptr,
     {},
     needs<"nft">},
};

}  // namespace

void add_packet_filter_states(Registry& registry) {
  registry.add(kStates);
  registry.add(kHooks, Plugin::State);
}

}  // namespace brine
