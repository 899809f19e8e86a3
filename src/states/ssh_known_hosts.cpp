#include "func/registry.h"
#include "modules/ssh/params.h"

namespace brine {
namespace ssh {
namespace {

// With the state's arguments, but for those that the function lacks.
Value ask(Context& context, const Args& args, std::string_view function, const Views& without = {}) {
  Dict keywords = args.keywords();
  for (const auto& [key, value] : args.extra()) keywords.erase(key);
  for (const std::string_view key : without) keywords.erase(key);
  keywords.update({{"hostname", keywords.take("name")}, {"user", args["user"]}});
  Value answer = context.call(function, {}, std::move(keywords));
  if (answer.is_dict() && answer.as_dict().contains("error")) fail(Fault::Command, "{}", answer.as_dict().at("error"));
  return answer;
}

Outcome preview_present(Context& context, const Args& args) {
  const Value status = ask(context, args, "ssh.check_known_host", {"enc", "hash_known_hosts", "timeout"});
  if (status == "exists") return ok("Host {} is already in {}", args["name"], known_hosts_name(args));
  return would("Key for {} is set to be {} {}", args["name"], status == "add" ? "added to" : "updated in",
               known_hosts_name(args));
}

Outcome store(Context& context, const Args& args) {
  Dict report = ask(context, args, "ssh.set_known_host").as_dict();
  const std::string file = known_hosts_name(args);
  if (report.take("status") == Value("exists")) return ok("{} already exists in {}", args["name"], file);
  const Dict first = report.at("new").as_list().at(0).as_dict();
  const std::string_view shown = args.flag("fingerprint") && !args.flag("key") ? "fingerprint" : "key";
  const bool is_pinned = args.flag("key") || args.flag("fingerprint");
  if (!is_pinned && !args.flag("enc")) return ok("{}'s key(s) saved to {}", args["name"], file).with_changes(report);
  return ok("{}'s {}key saved to {} ({}: {})", args["name"], is_pinned ? "" : args.text("enc") + ' ', file, shown,
            first.at(shown))
      .with_changes(report);
}

Plan plan_present(Context& context, const Args& args) {
  if (args.flag("key") && !args.flag("enc"))
    return failed(R"(Required argument "enc" if using "key" argument.)").blame("key");
  // As in Salt, only a dry run objects. Trees that work have both, and the key is the more exact of the two.
  if (args.flag("key") && args.flag("fingerprint"))
    return {failed(R"(Specify either "key" or "fingerprint", not both.)").blame("key"),
            [&] { return store(context, args); }};
  return {Plan::Action([&] { return preview_present(context, args); }), [&] { return store(context, args); }};
}

Plan plan_absent(Context& context, const Args& args) {
  const Value known = ask(context, args, "ssh.get_known_host_entries");
  if (!known.truthy()) return ok("Host is already absent");
  return {would("Key for {} is set to be removed from {}", args["name"], known_hosts_name(args)), [&, known] {
            return ok("{}", ask(context, args, "ssh.rm_known_host").as_dict().at("comment"))
                .with_changes(Dict{{"old", known}, {"new", {}}});
          }};
}

constexpr Param kName = {"name", "The server."};

constexpr StateDef kStates[] = {
    {"ssh_known_hosts.present",
     "Know a server's key. Unless it is given, the server is asked for it.",
     {kName, kOwner, kFingerprint, kHostKey, kPort, kKeyType, kFile, kHashHosts, kTimeout, kHashType},
     plan_present},
    {"ssh_known_hosts.absent", "Forget a server's keys.", {kName, kOwner, kFile, kPort}, plan_absent},
};

}  // namespace
}  // namespace ssh

void add_ssh_known_hosts_states(Registry& registry) { registry.add(ssh::kStates); }

}  // namespace brine
