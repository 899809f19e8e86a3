// The nftables execution module.
#include <algorithm>

#include "base/regex.h"
#include "codec/json.h"
#include "func/registry.h"
#include "host/files.h"
#include "modules/answers.h"
#include "modules/arguments.h"
#include "modules/firewall/rules.h"
#include "modules/one_line.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine {
namespace {

using namespace firewall;

constexpr const char* kSavedRules = "/etc/nftables";

std::string family_in(const Args& args) {
  const std::string family = choice(args, "family", "ipv4 ip4 ip ipv6 ip6 inet arp bridge netdev");
  return family.ends_with('4') ? "ip" : family == "ipv6" ? "ip6" : family;
}

// nft joins its arguments and parses them as a script, so a name must be no more than a name.
std::string name_in(const Args& args, std::string_view parameter) {
  std::string name = args.text(parameter);
  if (!Regex(R"([\w./][\w./-]*)").full_match(name))
    Args::reject(parameter, fmt::format("'{}' is not a valid {}", name, parameter));
  return name;
}

std::string table_path(const Args& args) { return family_in(args) + " " + name_in(args, "table"); }
std::string chain_path(const Args& args) { return table_path(args) + " " + name_in(args, "chain"); }

Value report(bool result, const std::string& comment) { return Dict{{"comment", comment}, {"result", result}}; }
bool holds(const Value& report) { return report.as_dict().get("result").truthy(); }

std::string table_words(const Args& args) { return fmt::format("{} in family {}", args["table"], args["family"]); }
std::string chain_words(const Args& args) { return fmt::format("{} in table {}", args["chain"], table_words(args)); }

// The first of these keywords that was given.
std::optional<std::string> either(const Args& args, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (args[name].is_none()) continue;
    std::string text = one_line(name, join(to_strings(args[name]), ", "));
    if (contains(text, ";"))
      Args::reject(name, fmt::format("'{}' must not hold a ';', which would end the rule", name));
    return text;
  }
  return std::nullopt;
}

Strings matches_in(const Args& args) {
  Strings parts;
  if (const auto name = either(args, {"if"})) parts.push_back("meta iifname " + *name);
  if (const auto name = either(args, {"of"})) parts.push_back("meta oifname " + *name);
  for (const auto& [key, selector] : {std::pair("connstate", "ct state"),
                                      {"icmp-type", "icmp type"},
                                      {"icmpv6-type", "icmpv6 type"},
                                      {"pkttype", "meta pkttype"}}) {
    if (const auto values = either(args, {key}))
      parts.push_back(fmt::format("{} {{ {} }}", selector, ascii_lower(*values)));
  }
  if (!args["counter"].is_false()) parts.emplace_back("counter");
  for (const auto& [key, alias] : {std::pair("saddr", "source"), {"daddr", "destination"}}) {
    const auto address = either(args, {key, alias});
    if (!address) continue;
    const bool is_ipv6 = family_in(args) == "ip6" || contains(*address, ":");
    parts.push_back(fmt::format("{} {} {}", is_ipv6 ? "ip6" : "ip", key, *address));
  }
  const std::optional<std::string> protocol = either(args, {"proto"});
  bool implies_protocol = either(args, {"icmp-type", "icmpv6-type"}).has_value();
  for (const std::string_view key : {"dport", "sport", "dports", "sports"}) {
    const auto ports = either(args, {key});
    if (!ports) continue;
    if (!protocol) Args::reject(key, fmt::format("'{}' needs 'proto'", key));
    parts.push_back(fmt::format("{} {} {{ {} }}", *protocol, key.substr(0, 5), replace_all(*ports, ":", "-")));
    implies_protocol = true;
  }
  if (protocol && !implies_protocol) parts.push_back("meta l4proto " + *protocol);
  return parts;
}

std::string statement_in(const Args& args) {
  std::string statement = either(args, {"target", "jump", "j"}).value_or("");
  if (is_among(ascii_lower(statement), "accept drop reject return log masquerade redirect snat dnat")) {
    statement = ascii_lower(statement);
  }
  const auto add = [&](std::string_view verb, const std::string& rest) {
    statement += statement.ends_with(verb) ? " " + rest : fmt::format(" {} {}", verb, rest);
  };
  if (const auto port = either(args, {"redirect-to", "to-port"})) add("redirect", "to " + *port);
  if (const auto ports = either(args, {"to-ports"})) statement += " to :" + *ports;
  if (const auto address = either(args, {"to-source", "to-destination"})) statement += " " + *address;
  if (const auto answer = either(args, {"reject-with"})) add("reject", "with " + *answer);
  return std::string(trim(statement));
}

Value build_rule(Context&, const Args& args) {
  Strings parts = matches_in(args);
  parts.push_back(statement_in(args));
  std::string rule(trim(join(parts, " ")));
  if (means_true(args["full"])) {
    const std::string command = ascii_lower(args.text("command"));
    const bool has_position = command == "insert" && args.flag("position");
    rule = fmt::format("nft {} rule {} {}{}", command, chain_path(args),
                       has_position ? fmt::format("position {} ", args["position"]) : "", rule);
  }
  return Dict{{"comment", rule.empty() ? "" : "Successfully built rule"}, {"rule", rule}, {"result", true}};
}

// States share an answer until one of them changes something.
Value answer_to(Context& context, const Strings& question, const std::function<Value()>& ask) {
  return context.state ? remembered(context, Value::list_of(question), ask) : ask();
}

List listed_as_json(Context& context, const std::string& what) {
  const Strings argv = {"nft", "--json", "--numeric", "list " + what};
  return answer_to(context, argv, [&] { return json::load(read_tool(argv)).as_dict().at("nftables"); }).as_list();
}

// The tables or chains of the family.
List objects(Context& context, const Args& args, const std::string& kind) {
  List found;
  for (const Value& item : listed_as_json(context, kind + "s " + family_in(args))) {
    if (const Value* object = item.as_dict().find(kind)) found.push_back(*object);
  }
  return found;
}

// Empty if there is no such chain.
Dict chain_details(Context& context, const Args& args) {
  for (const Value& chain : objects(context, args, "chain")) {
    if (chain.as_dict().get("table") == name_in(args, "table") &&
        chain.as_dict().get("name") == name_in(args, "chain")) {
      return chain.as_dict();
    }
  }
  return {};
}

Value existence(bool exists, const std::string& subject) {
  return report(exists, subject + (exists ? " exists" : " does not exist"));
}

Value check_table(Context& context, const Args& args) {
  const auto is_ours = [name = name_in(args, "table")](const Value& table) {
    return table.as_dict().get("name") == name;
  };
  return existence(std::ranges::any_of(objects(context, args, "table"), is_ours), "Table " + table_words(args));
}

Value check_chain(Context& context, const Args& args) {
  return existence(!chain_details(context, args).empty(), "Chain " + chain_words(args));
}

// nft lists a rule in other words than it was given in, so rules are compared by the code that they compile to.
// Empty if one of them does not compile.
Strings compiled(const std::string& chain, const Strings& rules) {
  std::string script;
  for (const std::string& rule : rules) script += fmt::format("add rule {} {}\n", chain, rule);
  const host::Finished done = ask_tool({.argv = {"nft", "--check", "--debug=netlink", "--file", "-"}, .input = script});
  Strings programs;
  Views elements;
  bool is_in_code = true;
  for (const std::string_view line : split_lines(done.out)) {
    if (line.empty() || contains(line, "userdata = {")) continue;
    if (is_in_code && !line.starts_with("  ")) programs.emplace_back();
    is_in_code = line.starts_with("  ");
    if (line.starts_with('\t')) {
      std::ranges::copy(split(line, "\t"), std::back_inserter(elements));
    } else if (!programs.empty()) {
      std::ranges::sort(elements);
      programs.back().append(join(std::exchange(elements, {}), "")).append(line);
    }
  }
  return done.status == 0 && programs.size() == rules.size() ? programs : Strings();
}

std::string rule_in(const Args& args) {
  if (!args.flag("rule")) Args::reject("rule", "Rule needs to be specified");
  return one_line(args, "rule");
}

std::optional<std::string> handle_of_rule(Context& context, const Args& args) {
  const Strings argv = {"nft", "--handle", "--stateless", "list chain " + chain_path(args)};
  const auto list = [&] { return Value::bytes(ask_tool({argv}).out); };
  const Value answer = answer_to(context, argv, list);
  const std::string_view listing = answer.as_str();
  // nft lists a set of one without its braces. To find a rule so spares two runs of its compiler.
  const std::string given = rule_in(args);
  for (const std::string& form :
       {given, contains(given, "\"") ? given : Regex(R"(\{ ([\w-]+) \})").substitute(given, "\\1").text}) {
    if (const Partition parts = partition(listing, "\n\t\t" + form + " # handle "); parts.found)
      return std::string(partition(parts.after, "\n").before);
  }
  Strings rules, handles;
  for (const std::string_view line : split_lines(listing)) {
    if (const auto rule = Regex("\t\t(.*) # handle (\\d+)").full_match(line)) {
      rules.emplace_back(rule->group(1));
      handles.emplace_back(rule->group(2));
    }
  }
  if (rules.empty()) return std::nullopt;
  const Strings wanted = compiled(chain_path(args), {given});
  if (wanted.empty()) return std::nullopt;
  const auto compile_held = [&] { return Value::list_of(compiled(chain_path(args), rules)); };
  const Strings held = to_strings(answer_to(context, {"nft", "compiled", chain_path(args)}, compile_held));
  for (size_t i = 0; i < rules.size(); ++i) {
    // Not all that iptables or other programs put there can be read back.
    if ((held.empty() ? compiled(chain_path(args), {rules[i]}) : Strings{held[i]}) == wanted) return handles[i];
  }
  return std::nullopt;
}

Value check_rule(Context& context, const Args& args) {
  return existence(handle_of_rule(context, args).has_value(),
                   fmt::format("Rule {} in chain {}", rule_in(args), chain_words(args)));
}

Value change(Context& context, const std::string& command, const std::string& success, const std::string& failure) {
  ++context.changes_made();
  const host::Finished done = run_tool(context, {{"nft", "--", command}});
  return done.status == 0 ? report(true, success) : report(false, failure + ": " + complaint(done));
}

Value change_object(Context& context, const std::string& command, const std::string& subject, std::string_view deed) {
  return change(context, command, fmt::format("{} {}", subject, deed),
                fmt::format("{} could not be {}", subject, deed));
}

Value new_table(Context& context, const Args& args) {
  if (Value found = check_table(context, args); holds(found)) return found;
  return change_object(context, "add table " + table_path(args), "Table " + table_words(args), "created");
}

Value new_chain(Context& context, const Args& args) {
  if (!chain_details(context, args).empty())
    return report(false, fmt::format("Chain {} already exists", chain_words(args)));
  std::string command = "add chain " + chain_path(args);
  if (args.flag("table_type") || args.flag("hook") || args.flag("priority")) {
    if (!args.flag("table_type") || !args.flag("hook") || args["priority"].is_none()) {
      return report(false, "Table_type, hook, and priority required.");
    }
    command += fmt::format(" {{ type {} hook {} priority {}; }}", name_in(args, "table_type"), name_in(args, "hook"),
                           one_line(args, "priority"));
  }
  return change_object(context, command, "Chain " + chain_words(args), "created");
}

Value add_rule(Context& context, const Args& args, std::string_view verb, const Value& position) {
  const std::string rule = rule_in(args);
  if (handle_of_rule(context, args))
    return report(false, fmt::format("Rule {} chain {} already exists", rule, chain_words(args)));
  const std::string place = position.truthy() ? fmt::format("position {} ", args.integer("position")) : "";
  const std::string subject = fmt::format("rule \"{}\" chain {}", rule, chain_words(args));
  return change(context, fmt::format("{} rule {} {}{}", verb, chain_path(args), place, rule), "Added " + subject + ".",
                "Failed to add " + subject);
}

Value delete_rule(Context& context, const Args& args) {
  if (args.flag("position") && args.flag("rule")) return report(false, "Only specify a position or a rule, not both");
  const auto handle = args.flag("position") ? std::to_string(args.integer("position")) : handle_of_rule(context, args);
  if (!handle) return report(false, fmt::format("Rule {} chain {} does not exist", args["rule"], chain_words(args)));
  const std::string subject = fmt::format("rule \"{}\" in chain {}", args["rule"], chain_words(args));
  return change(context, fmt::format("delete rule {} handle {}", chain_path(args), *handle), "Deleted " + subject + ".",
                "Failed to delete " + subject);
}

Value flush(Context& context, const Args& args) {
  const bool of_chain = args.flag("chain");
  const std::string subject = of_chain ? "chain " + chain_words(args) : "table " + table_words(args);
  return change(context, of_chain ? "flush chain " + chain_path(args) : "flush table " + table_path(args),
                "Flushed rules from " + subject + ".", "Failed to flush rules from " + subject);
}

Value set_policy(Context& context, const Args& args) {
  if (!chain_details(context, args).contains("hook")) return false;
  const std::string command =
      fmt::format("chain {} {{ policy {}; }}", chain_path(args), choice(args, "policy", "accept drop"));
  return holds(change(context, command, "", ""));
}

Value tables_as_text(Context& context, const Args& args) {
  List texts;
  for (const Value& table : objects(context, args, "table")) {
    texts.emplace_back(
        read_tool({"nft", "--numeric", fmt::format("list table {} {}", family_in(args), table.as_dict().get("name"))}));
  }
  return texts;
}

std::string saved_file(const Args& args, std::string_view parameter) {
  const std::string path = args.flag(parameter) ? args.text(parameter) : kSavedRules;
  return host::is_directory(path) ? path + "/salt-all-in-one.nft" : path;
}

Value save(Context&, const Args& args) {
  std::string text = "#! nft -f\n\n" + read_tool({"nft", "--numeric", "list ruleset"}) + "\n";
  write_settings(saved_file(args, "filename"), text);
  return text;
}

Value saved_rules(Context&, const Args& args) {
  const std::string text = host::read_file(saved_file(args, "conf_file"));
  Views lines = split_lines(text, true);
  std::erase_if(lines, [](std::string_view line) { return trim(line).empty() || trim(line).starts_with('#'); });
  return Value::list_of(lines);
}

constexpr Param kRule{"rule=None", "The rule, in nft's language."};
constexpr Param kOnFamily[] = {kNftablesFamily};
constexpr Param kOnTable[] = {{"table", kTable.doc}, kNftablesFamily};
constexpr Param kOnChain[] = {kTable, kChain, kNftablesFamily};
constexpr Param kOnRule[] = {kTable, kChain, kRule, kNftablesFamily};

constexpr FunctionDef kFunctions[] = {
    {"nftables.version",
     "The version of nft.",
     {},
     [](Context&, const Args&) -> Value { return split_words(read_tool({"nft", "--version"})).at(1); },
     {},
     needs<"nft">},
    {"nftables.build_rule",
     "A rule in nft's language, from keywords.",
     {{"table=None", kTable.doc},
      kChain,
      {"command=None", "Such as add or insert."},
      {"position=''", "The handle of the rule to insert it before."},
      {"full=None", "Give the whole command."},
      kNftablesFamily,
      {"**kwargs", ""}},
     build_rule,
     kNftablesRuleParams,
     needs<"nft">},
    {"nftables.list_tables",
     "The tables of a family.",
     {},
     [](Context& context, const Args& args) { return Value(objects(context, args, "table")); },
     kOnFamily,
     needs<"nft">},
    {"nftables.get_rules", "The text of each table of a family.", {}, tables_as_text, kOnFamily, needs<"nft">},
    {"nftables.get_rules_json",
     "The tables, chains and rules of a family, as data.",
     {},
     [](Context& context, const Args& args) { return Value(listed_as_json(context, "ruleset " + family_in(args))); },
     kOnFamily,
     needs<"nft">},
    {"nftables.get_saved_rules",
     "The lines of the saved rules.",
     {{"conf_file=None", "By default, /etc/nftables."}},
     saved_rules,
     {},
     needs<"nft">},
    {"nftables.save",
     "Write the rules in force to a file.",
     {{"filename=None", "By default /etc/nftables. In a folder, the file is salt-all-in-one.nft."},
      {"family='ipv4'", "All families are saved.", Support::NoEffect}},
     save,
     {},
     needs<"nft">},
    {"nftables.check_table",
     "Whether there is such a table.",
     {{"table=None", kTable.doc}},
     check_table,
     kOnFamily,
     needs<"nft">},
    {"nftables.check_chain", "Whether there is such a chain.", {}, check_chain, kOnChain, needs<"nft">},
    {"nftables.check", "Whether a chain has a rule, however it is spelt.", {}, check_rule, kOnRule, needs<"nft">},
    {"nftables.get_rule_handle",
     "The handle of a rule.",
     {},
     [](Context& context, const Args& args) {
       const std::optional<std::string> handle = handle_of_rule(context, args);
       return handle ? Value(Dict{{"result", true}, {"handle", *handle}}) : check_rule(context, args);
     },
     kOnRule,
     needs<"nft">},
    {"nftables.new_table", "Make a table.", {}, new_table, kOnTable, needs<"nft">},
    {"nftables.delete_table",
     "Remove a table, with all that is in it.",
     {},
     [](Context& context, const Args& args) {
       return change_object(context, "delete table " + table_path(args), "Table " + table_words(args), "deleted");
     },
     kOnTable,
     needs<"nft">},
    {"nftables.new_chain",
     "Make a chain.",
     {kTable,
      kChain,
      {"table_type=None", "For a base chain: filter, nat or route."},
      {"hook=None", "For a base chain: such as input."},
      {"priority=None", "For a base chain: its place among those on the hook."},
      kNftablesFamily},
     new_chain,
     {},
     needs<"nft">},
    {"nftables.delete_chain",
     "Remove a chain.",
     {},
     [](Context& context, const Args& args) {
       return change_object(context, "delete chain " + chain_path(args), "Chain " + chain_words(args), "deleted");
     },
     kOnChain,
     needs<"nft">},
    {"nftables.append",
     "Add a rule at the end of a chain.",
     {},
     [](Context& context, const Args& args) { return add_rule(context, args, "add", {}); },
     kOnRule,
     needs<"nft">},
    {"nftables.insert",
     "Add a rule at the start of a chain, or before another.",
     {kTable, kChain, {"position=None", "The other rule's handle."}, kRule, kNftablesFamily},
     [](Context& context, const Args& args) { return add_rule(context, args, "insert", args["position"]); },
     {},
     needs<"nft">},
    {"nftables.delete",
     "Remove a rule.",
     {{"table", kTable.doc}, kChain, {"position=None", "Its handle, in place of `rule`."}, kRule, kNftablesFamily},
     delete_rule,
     {},
     needs<"nft">},
    {"nftables.flush",
     "Remove every rule of a table or chain.",
     {kTable, {"chain=''", "Only of this chain."}, kNftablesFamily},
     flush,
     {},
     needs<"nft">},
    {"nftables.get_policy",
     "The policy of a base chain.",
     {},
     [](Context& context, const Args& args) { return chain_details(context, args).get("policy"); },
     kOnChain,
     needs<"nft">},
    {"nftables.set_policy",
     "Set the policy of a base chain. Returns whether it worked.",
     {kTable, kChain, {"policy=None", "accept or drop."}, kNftablesFamily},
     set_policy,
     {},
     needs<"nft">},
};

}  // namespace

void add_nftables_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
