// The nfs_export states.
#include "func/registry.h"
#include "modules/change.h"
#include "modules/nfs.h"
#include "modules/system_tool.h"

namespace brine {
namespace {

Value current_clients(Context& context, const Args& args) {
  return nfs::clients_of(context, args.text("exports"), args["name"]);
}

Outcome export_to(Context& context, const Args& args, const List& clients) {
  nfs::Exports(args.text("exports")).replace(args.text("name"), clients);
  const Dict reloaded = context.call("nfs3.reload_exports").as_dict();
  return {.result = reloaded.at("result").truthy(), .comment = reloaded.at("stderr")};
}

Plan plan_present(Context& context, const Args& args) {
  if (!args.flag("clients") && !args.flag("hosts"))
    return failed("Either 'clients' or 'hosts' must be defined").blame("hosts");
  List wanted;
  for (const Value& client : listify(args["clients"])) {
    if (!client.is_dict()) Args::reject("clients", "Each of 'clients' must be a mapping with 'hosts' and 'options'");
    wanted.emplace_back(nfs::client(client.as_dict().get("hosts"), client.as_dict().get("options")));
  }
  if (wanted.empty()) wanted.emplace_back(nfs::client(args["hosts"], args["options"]));
  const Value current = current_clients(context, args);
  if (current == Value(wanted)) return ok("Export {} already configured", args["name"]);
  const Dict changes = old_and_new(current, wanted);
  return {would("Export {} would be {}", args["name"], current.is_none() ? "added" : "changed").with_changes(changes),
          [&context, &args, wanted, changes] { return export_to(context, args, wanted).with_changes(changes); }};
}

Plan plan_absent(Context& context, const Args& args) {
  const Value& name = args["name"];
  const Value current = current_clients(context, args);
  if (current.is_none()) return ok("Export {} already absent", name);
  return {would("Export {} would be removed", name).with_change(name, current), [&context, &args, name, current] {
            Outcome done = export_to(context, args, {});
            if (done.result == true) done = ok("Export {} removed", name);
            return std::move(done).with_change(name, current);
          }};
}

constexpr Param kName{"name", "The folder."};
constexpr Param kFile{"exports='/etc/exports'", "The file of exports."};

constexpr StateDef kStates[] = {
    {"nfs_export.present",
     "Export a folder over NFS, to just these clients.",
     {kName,
      {"clients=None", "A list of mappings, each with `hosts` and `options`."},
      {"hosts=None", "In place of that: one host, network, wildcard or netgroup."},
      {"options=None", "A list of options for `hosts`, such as [rw, no_subtree_check]."},
      kFile},
     plan_present,
     nullptr,
     {},
     needs<"exportfs">},
    {"nfs_export.absent", "Do not export a folder.", {kName, kFile}, plan_absent, nullptr, {}, needs<"exportfs">}};

}  // namespace

void add_nfs_export_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
