// The iptables execution module.
#include <algorithm>

#include "base/regex.h"
#include "base/shell.h"
#include "engine/keywords.h"
#include "func/registry.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/firewall/rules.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine {
namespace {

using namespace firewall;

// iptables only knows a target's options once it has seen the target.
constexpr std::string_view kTargetOptions =
    "j jump add-set and-mark and-tos checksum-fill clamp-mss-to-pmtu clustermac ctevents ctmask del-set "
    "ecn-tcp-remove exist expevents gateway hash-init hashmode helper label local-node log-ip-options log-level "
    "log-prefix log-tcp-options log-tcp-sequence log-uid map-set mask mss new nfmask nflog-group nflog-prefix "
    "nflog-range nflog-size nflog-threshold nodst notrack on-ip on-port or-mark or-tos persistent queue-balance "
    "queue-bypass queue-num random random-fully rateest-ewmalog rateest-interval rateest-name reject-with restore "
    "restore-mark sack-perm save-mark selctx set-class set-dscp set-dscp-class set-mark set-mss set-tos set-xmark "
    "strip-options timeout timestamp to to-destination to-ports to-source total-nodes tproxy-mark ttl-dec ttl-inc "
    "ttl-set type ulog-cprange ulog-nlgroup ulog-prefix ulog-qthreshold wscale xor-mark xor-tos zone zone-orig "
    "zone-reply dst-pfx hl-dec hl-inc hl-set hmark-dport-mask hmark-dst-prefix hmark-mod hmark-offset "
    "hmark-proto-mask hmark-rnd hmark-spi-mask hmark-sport-mask hmark-src-prefix hmark-tuple led-always-blink "
    "led-delay led-trigger-id queue-cpu-fanout src-pfx to-port addr and-mask delude honeypot or-mask prefix reset "
    "reuse set-mac shift static tarpit tname ttl";

// The keys under which iptables.get_rules reports the options that iptables-save abbreviates.
constexpr std::pair<std::string_view, std::string_view> kLongNames[] = {{"p", "protocol"},
                                                                        {"s", "source"},
                                                                        {"d", "destination"},
                                                                        {"j", "jump"},
                                                                        {"g", "goto"},
                                                                        {"i", "in-interface"},
                                                                        {"o", "out-interface"},
                                                                        {"f", "fragment"},
                                                                        {"c", "set-counters"},
                                                                        {"m", "match"},
                                                                        {"sport", "source_port"},
                                                                        {"dport", "destination_port"},
                                                                        {"sports", "source-ports"},
                                                                        {"dports", "destination-ports"}};

struct SavedRules {
  std::string_view os_family, ipv4, ipv6;
};
constexpr SavedRules kSavedRules[] = {
    {"Debian", "/etc/iptables/rules.v4", "/etc/iptables/rules.v6"},
    {"RedHat", "/etc/sysconfig/iptables", "/etc/sysconfig/ip6tables"},
    {"Arch", "/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"},
    {"Void", "/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"},
    {"Gentoo", "/var/lib/iptables/rules-save", "/var/lib/ip6tables/rules-save"},
    {"Alpine", "/etc/iptables/rules-save", "/etc/iptables/rules6-save"},
    {"Suse", "/etc/sysconfig/scripts/SuSEfirewall2-custom", "/etc/sysconfig/scripts/SuSEfirewall2-custom"},
};

std::string program_for(const Value& family) {
  if (family != "ipv4" && family != "ipv6")
    Args::reject("family", fmt::format("'{}' is neither ipv4 nor ipv6", family));
  return family == "ipv6" ? "ip6tables" : "iptables";
}

// Turns keywords into the options of a rule, using each keyword up.
class RuleText {
 public:
  explicit RuleText(const Dict& keywords) {
    for (const auto& [key, value] : user_keywords(keywords)) {
      const std::string name = str(key);
      if (!is_engine_keyword(name) && !is_among(name, "name state save"))
        left_.set(name == "target" ? "jump" : name, value);
    }
  }

  std::string build() {
    take("if", "-i");
    take("of", "-o");
    // The policy match has a --proto of its own.
    const bool has_protocol = (left_.get("match") != "policy" && take("proto", "-p")) || take("protocol", "-p");
    left_.erase("protocol");
    take_matches();
    take_for("state", "connstate", "--state");
    take("dport", "--dport");
    take("sport", "--sport");
    for (const std::string key : {"dports", "sports"}) {
      if (left_.contains(key) && !has_protocol) Args::reject(key, "Error: protocol must be specified");
      take_for("multiport", key, "--" + key);
    }
    if (const std::optional<Value> comment = left_.take("comment")) {
      load("comment");
      parts_.push_back("--comment " + quoted(str(*comment)));
    }
    if (!left_.get("set").truthy() && left_.contains("set")) left_.set("set", true);
    if (!left_.get("set").is_bool()) take("set", "--match-set");
    const Strings target = take_target();
    for (const Value& key : left_.keys()) take(key.as_str(), (key.as_str().size() == 1 ? "-" : "--") + str(key));
    parts_ += target;
    return join(parts_, " ");
  }

 private:
  static std::string quoted(std::string_view text) {
    if (text.size() > 1 && text.starts_with('"') && text.ends_with('"')) text = text.substr(1, text.size() - 2);
    return '"' + replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\"") + '"';
  }

  // A value that starts with ! or not is negated, and so is a list that has such an item.
  void add(std::string_view option, const Value& value) {
    if (value.is_false()) return;
    const Regex negation("^(?:!|not(?![A-Za-z_-]))\\s*");
    Strings items = value.is_true() ? Strings() : to_strings(value);
    bool is_negated = false;
    for (std::string& item : items) {
      const Regex::Substitution bare = negation.substitute(item, "");
      is_negated |= bare.count > 0;
      item = bare.text;
    }
    parts_.emplace_back(trim_right(fmt::format("{}{} {}", is_negated ? "! " : "", option, join(items, ","))));
  }

  bool take(std::string_view key, std::string_view option) {
    const std::optional<Value> value = left_.take(key);
    if (value) add(option, *value);
    return value.has_value();
  }

  void load(const std::string& match) {
    if (std::ranges::count(parts_, "-m " + match) == 0) parts_.push_back("-m " + match);
  }

  void take_for(const std::string& match, std::string_view key, std::string_view option) {
    if (left_.contains(key)) load(match);
    take(key, option);
  }

  void take_matches() {
    for (const std::string& match : comma_list(left_.take("match").value_or(Value()))) {
      parts_.push_back("-m " + match);
      if (is_among(match, "pknock quota2 recent")) take("name_", "--name");
      if (match == "policy") take("proto", "--proto");
    }
    for (const Value& set : listify(left_.take("match-set").value_or(Value()))) {
      parts_.emplace_back("-m set");
      add("--match-set", set);
    }
  }

  Strings take_target() {
    Strings options;
    for (const std::string_view key : split_words(kTargetOptions)) {
      const std::optional<Value> value = left_.take(key);
      if (!value || value->is_false()) continue;
      const std::string text = value->is_true() ? "" : join(to_strings(*value), ",");
      // Those such as add-set take two words.
      const bool is_phrase = text.find_first_of(kWhitespace) != std::string::npos && !key.ends_with("-set");
      options.push_back(fmt::format("--{}{}{}", key, text.empty() ? "" : " ", is_phrase ? quoted(text) : text));
    }
    return options;
  }

  Dict left_;
  Strings parts_;
};

void require(const Args& args, std::initializer_list<std::string_view> parameters) {
  for (const std::string_view name : parameters) {
    if (args.flag(name)) continue;
    Args::reject(name,
                 fmt::format("Error: {}{} needs to be specified", ascii_upper(name.substr(0, 1)), name.substr(1)));
  }
}

Value build_rule(Context&, const Args& args) {
  const std::string rule = RuleText(args.extra()).build();
  if (!args.flag("full")) return rule;
  require(args, {"table", "chain", "command"});
  const std::string program = program_for(args["family"]);
  return fmt::format("{} --wait -t {} {}{} {} {} {}", host::which(program).value_or(program), args["table"],
                     args.text("command").size() == 1 ? "-" : "--", args["command"], args["chain"], args["position"],
                     rule);
}

// `rest` is split as a shell would split it.
Strings command_on_chain(const Args& args, const char* option, std::string_view rest = {}) {
  Strings argv = {program_for(args["family"]), "--wait", "-t", args.text("table"), option};
  if (args.flag("chain")) argv.push_back(operand(args, "chain"));
  argv += shell::split(rest);
  return argv;
}

// Empty, or the error.
std::string attempt(Context& context, Strings argv) {
  ++context.changes_made();
  const host::Finished done = run_tool(context, {std::move(argv)});
  return done.status == 0 ? "" : complaint(done);
}

bool has_rule(const Args& args) {
  require(args, {"chain", "rule"});
  const host::Finished done = ask_tool({command_on_chain(args, "-C", args.text("rule"))});
  // 1 and 2 also stand for a chain or set that a state may be about to make. Others mean that it could not look.
  if (done.status > 2) fail(Fault::Command, "iptables failed: {}", complaint(done));
  return done.status == 0;
}

Dict options_of_rule(const Strings& words) {
  Dict options;
  for (size_t i = 2; i < words.size();) {
    Strings value;
    if (words[i] == "!" && i + 1 < words.size()) value.push_back(words[i++]);
    std::string_view name = trim_left(words[i++], "-");
    if (i < words.size() && (name == "comment" || name.ends_with("prefix"))) value.push_back(words[i++]);
    while (i < words.size() && words[i] != "!" && !words[i].starts_with('-')) value.push_back(words[i++]);
    for (const auto& [abbreviation, full] : kLongNames) {
      if (name == abbreviation) name = full;
    }
    options.ensure(name, List()).as_list().emplace_back(join(value, " "));
  }
  return options;
}

// The output of iptables-save, by table and chain.
Dict parse_saved(std::string_view text) {
  Dict tables;
  Value chains = Dict();
  for (const std::string_view line : split_lines(text)) {
    if (line.starts_with('*')) chains = tables.ensure(trim(line.substr(1)), Dict());
    if (const auto chain = Regex(R"(:(\S+)\s+(\S+)(?:\s+\[(\d+):(\d+)\])?)").match(line)) {
      chains.as_dict().set(chain->group(1), Dict{{"policy", chain->group(2)},
                                                 {"packet count", chain->groups[3].value_or("0")},
                                                 {"byte count", chain->groups[4].value_or("0")},
                                                 {"rules", List()},
                                                 {"rules_comment", Dict()}});
    }
    if (!line.starts_with("-A ")) continue;
    const Strings words = shell::split(line);
    const Value chain = words.size() > 1 ? chains.as_dict().get(words[1]) : Value();
    if (chain.is_none()) fail(Fault::Command, "This rule is for a chain that is not declared: {}", line);
    const Dict options = options_of_rule(words);
    chain.as_dict().at("rules").as_list().emplace_back(options);
    for (const Value& comment : listify(options.get("comment"))) {
      chain.as_dict().at("rules_comment").as_dict().set(comment, options);
    }
  }
  return tables;
}

// None if there is no such chain. The table is named, since one that has not been used yet is not listed otherwise.
Value running_chain(Context& context, const Args& args) {
  require(args, {"chain"});
  const Dict tables =
      parse_saved(read_tool_once(context, {program_for(args["family"]) + "-save", "-t", args.text("table")}));
  return tables.get(args["table"], Dict()).as_dict().get(args.text("chain"));
}

std::string file_for(const Context& context, const Value& given, const Value& family) {
  if (given.truthy()) return str(given);
  for (const SavedRules& files : kSavedRules) {
    if (context.grain("os_family") == files.os_family) return std::string(family == "ipv6" ? files.ipv6 : files.ipv4);
  }
  fail(Fault::Command, "Saving iptables to file is not supported on {}. Name a file.", context.grain("os"));
}

Dict saved_rules(Context& context, const Args& args) {
  return parse_saved(host::read_file(file_for(context, args["conf_file"], args["family"])));
}

Value policy_of(const Value& chain) { return chain.is_dict() ? chain.as_dict().get("policy") : Value(); }

std::string text_to_save(Context& context, const Value& family) {
  const Strings filters = to_strings(context.call("config.option", {"iptables.save_filters", List()}));
  const std::string running = read_tool_once(context, {program_for(family) + "-save"});
  std::string text;
  for (const std::string_view line : split_lines(running)) {
    const auto matches = [&](const std::string& pattern) { return Regex(pattern).search(line).has_value(); };
    if (!std::ranges::any_of(filters, matches)) append_line(text, line);
  }
  return text;
}

Value save(Context& context, const Args& args) {
  const std::string file = file_for(context, args["filename"], args["family"]);
  write_settings(file, text_to_save(context, args["family"]));
  return fmt::format("Wrote 1 lines to \"{}\"", file);
}

Value append(Context& context, const Args& args) {
  if (has_rule(args)) return false;
  change_with_tool(context, command_on_chain(args, "-A", args.text("rule")));
  return true;
}

Value insert(Context& context, const Args& args) {
  require(args, {"position"});
  if (has_rule(args)) return false;
  int64_t position = args.integer("position");
  if (const Value chain = position < 0 ? running_chain(context, args) : Value(); chain.is_dict()) {
    position += std::ssize(chain.as_dict().at("rules").as_list()) + 1;
  }
  return attempt(context,
                 command_on_chain(args, "-I", fmt::format("{} {}", std::max<int64_t>(position, 1), args["rule"])));
}

Value delete_rule(Context& context, const Args& args) {
  if (args.flag("position") && args.flag("rule"))
    Args::reject("position", "Error: Only specify a position or a rule, not both");
  require(args, {"chain", args.flag("position") ? "position" : "rule"});
  return attempt(context, command_on_chain(args, "-D", args.text(args.flag("position") ? "position" : "rule")));
}

Value change_chain(Context& context, const Args& args, const char* option) {
  require(args, {"chain"});
  const std::string error = attempt(context, command_on_chain(args, option));
  return error.empty() ? Value(true) : Value(error);
}

constexpr Param kRule{"rule=None", "Its options, as on a command line."};
constexpr Param kFile{"conf_file=None", "A file of saved rules. By default, the system's."};
constexpr Param kOnChain[] = {kTable, kChain, kIptablesFamily};
constexpr Param kOnRule[] = {kTable, kChain, kRule, kIptablesFamily};

constexpr FunctionDef kFunctions[] = {
    {"iptables.version",
     "The version of iptables.",
     {kIptablesFamily},
     [](Context&, const Args& args) -> Value {
       return split_words(read_tool({program_for(args["family"]), "--version"})).at(1);
     },
     {},
     needs<"iptables">},
    {"iptables.build_rule",
     "The options of a rule, from keywords.",
     {kTable,
      kChain,
      {"command=None", "Such as A or insert."},
      {"position=''", "Its number in the chain."},
      {"full=None", "Give the whole command."},
      kIptablesFamily,
      {"**kwargs",
       "Each is the option of that name, and is negated by a value that starts with ! or not. Also if, of, proto, "
       "match, connstate, target, and name_ for --name."}},
     build_rule,
     {},
     needs<"iptables">},
    {"iptables.get_rules",
     "The rules in force, by table and chain.",
     {kIptablesFamily},
     [](Context& context, const Args& args) {
       return Value(parse_saved(read_tool_once(context, {program_for(args["family"]) + "-save"})));
     },
     {},
     needs<"iptables">},
    {"iptables.get_saved_rules",
     "The saved rules, by table and chain.",
     {kFile, kIptablesFamily},
     [](Context& context, const Args& args) { return Value(saved_rules(context, args)); },
     {},
     needs<"iptables">},
    {"iptables.get_policy",
     "The policy of a chain.",
     {},
     [](Context& context, const Args& args) { return policy_of(running_chain(context, args)); },
     kOnChain,
     needs<"iptables">},
    {"iptables.get_saved_policy",
     "The saved policy of a chain.",
     {kTable, kChain, kFile, kIptablesFamily},
     [](Context& context, const Args& args) {
       return policy_of(saved_rules(context, args).get(args["table"], Dict()).as_dict().get(args.text("chain")));
     },
     {},
     needs<"iptables">},
    {"iptables.set_policy",
     "Set the policy of a chain. Returns '', or the error.",
     {kTable, kChain, {"policy=None", "ACCEPT or DROP."}, kIptablesFamily},
     [](Context& context, const Args& args) {
       require(args, {"chain", "policy"});
       return Value(attempt(context, command_on_chain(args, "-P", operand(args, "policy"))));
     },
     {},
     needs<"iptables">},
    {"iptables.save",
     "Write the rules in force to a file, without the lines that match the option `iptables.save_filters`.",
     {{"filename=None", "By default, the file that the system loads at boot."}, kIptablesFamily},
     save,
     {},
     needs<"iptables">},
    {"iptables.check",
     "Whether a chain has a rule.",
     {},
     [](Context&, const Args& args) { return Value(has_rule(args)); },
     kOnRule,
     needs<"iptables">},
    {"iptables.check_chain",
     "Whether there is such a chain.",
     {},
     [](Context& context, const Args& args) { return Value(running_chain(context, args).is_dict()); },
     kOnChain,
     needs<"iptables">},
    {"iptables.new_chain",
     "Make a chain. Returns True, or the error.",
     {},
     [](Context& context, const Args& args) { return change_chain(context, args, "-N"); },
     kOnChain,
     needs<"iptables">},
    {"iptables.delete_chain",
     "Remove an empty chain. Returns True, or the error.",
     {},
     [](Context& context, const Args& args) { return change_chain(context, args, "-X"); },
     kOnChain,
     needs<"iptables">},
    {"iptables.append",
     "Add a rule at the end of a chain. False if it is there already.",
     {},
     append,
     kOnRule,
     needs<"iptables">},
    {"iptables.insert",
     "Add a rule at a position. Returns '', the error, or False if it is there already.",
     {kTable, kChain, {"position=None", "From 1. -1 is before the last rule."}, kRule, kIptablesFamily},
     insert,
     {},
     needs<"iptables">},
    {"iptables.delete",
     "Remove a rule. Returns '', or the error.",
     {{"table", kTable.doc}, kChain, {"position=None", "Its number, in place of `rule`."}, kRule, kIptablesFamily},
     delete_rule,
     {},
     needs<"iptables">},
    {"iptables.flush",
     "Remove every rule of a table or chain. Returns '', or the error.",
     {kTable, {"chain=''", "Only of this chain."}, kIptablesFamily},
     [](Context& context, const Args& args) { return Value(attempt(context, command_on_chain(args, "-F"))); },
     {},
     needs<"iptables">},
};

}  // namespace

bool firewall::is_iptables_saved(Context& context, const Value& file, const Value& family) {
  const auto essence = [](const std::string& text) {
    return Regex(R"(^#.*\n| \[\d+:\d+\]$)", Regex::kMultiline).substitute(text, "").text;
  };
  return essence(read_settings(file_for(context, file, family))) == essence(text_to_save(context, family));
}

void add_iptables_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
