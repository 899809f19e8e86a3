// The host states: entries in the hosts file.
#include <algorithm>

#include "base/ip.h"
#include "func/registry.h"
#include "host/file_version.h"
#include "modules/one_line.h"
#include "value/order.h"

namespace brine {
namespace {

// One kind of change to an address's entry, and how it is reported.
struct EditKind {
  std::string_view function, change;
  std::string_view preview, success, failure;  // {0} is the address, and {1} the name or comment.
};

constexpr EditKind kAdd{"hosts.add_host", "added", "Host {1} ({0}) would be added", "Added host {1} ({0})",
                        "Failed to add host {1} ({0})"};
constexpr EditKind kComment{"hosts.set_comment", "comment_added", "Comment for {0} ({1}) would be added",
                            "Set comment for host {0} ({1})", "Failed to add comment for host {0} ({1})"};
constexpr EditKind kRemove{"hosts.rm_host", "removed", "Host {1} ({0}) would be removed", "Removed host {1} ({0})",
                           "Failed to remove host {1} ({0})"};

struct Edit {
  const EditKind& kind;
  std::string address, text;
};

struct Work {
  std::vector<Edit> edits;
  Strings remarks;
  List warnings;
};

// `perform` returns the result of one edit: nullopt if it is only previewed.
Outcome report(const Work& work, const std::function<std::optional<bool>(const Edit&)>& perform) {
  Outcome outcome{.result = true};
  Strings lines = work.remarks;
  for (const Edit& edit : work.edits) {
    const std::optional<bool> result = perform(edit);
    std::string_view wording = edit.kind.preview;
    if (result) wording = *result ? edit.kind.success : edit.kind.failure;
    lines.push_back(fmt::format(fmt::runtime(wording), edit.address, edit.text));
    if (result != true) outcome.result = result;
    if (result == false) continue;
    outcome.changes.as_dict().ensure(edit.kind.change, Dict()).as_dict().set(edit.address, List{edit.text});
  }
  outcome.comment = join(lines, "\n");
  if (!work.warnings.empty()) outcome.extra.set("warnings", work.warnings);
  return outcome;
}

Strings addresses_in(const Args& args) {
  if (args["ip"].is_none()) Args::reject("ip", "'ip' must be an address or a list of them");
  Strings addresses;
  for (const std::string& address : to_strings(args["ip"])) {
    if (std::ranges::count(addresses, trim(address)) == 0) addresses.emplace_back(trim(address));
  }
  return addresses;
}

// Whether an entry of hosts.list_hosts has each of the words in `name`.
bool has_name(const Value& entry, std::string_view name) {
  if (!entry.is_dict()) return false;
  const Strings names = to_strings(entry.as_dict().get("aliases"));
  return std::ranges::all_of(split_words(name),
                             [&](std::string_view word) { return std::ranges::count(names, word) > 0; });
}

struct Hosts {
  Value entries;
  Dict addresses_by_name;
};

const Hosts& current_hosts(Context& context) {
  return context.memo.get<host::ParsedFile<Hosts>>().of(str(context.call("config.option", {"hosts.file"})), [&] {
    Hosts hosts{context.call("hosts.list_hosts")};
    for (const auto& [address, entry] : hosts.entries.as_dict()) {
      for (const Value& name : listify(entry.is_dict() ? entry.as_dict().get("aliases") : Value()))
        hosts.addresses_by_name.ensure(name, Dict()).as_dict().set(address, entry);
    }
    return hosts;
  });
}

Plan plan_present(Context& context, const Args& args) {
  const std::string name = one_line(args, "name");
  if (trim(name).empty() || contains(name, "#")) return failed("Invalid host name '{}'", name).blame("name");
  const std::string comment = args.flag("comment") ? one_line(args, "comment") : "";
  const Strings addresses = addresses_in(args);
  const Hosts& hosts = current_hosts(context);
  Work work;
  for (const std::string& address : addresses) {
    const Value entry = hosts.entries.as_dict().get(address, Dict());
    const bool is_named = has_name(entry, name);
    if (!is_named && !ip::Address::parse(address)) {
      return failed("Invalid IP Address for {} ({})", name, address).blame("ip");
    }
    if (!is_named) work.edits.push_back({kAdd, address, name});
    if (!comment.empty() && entry.as_dict().get("comment") != comment) {
      work.edits.push_back({kComment, address, comment});
    } else if (is_named) {
      work.remarks.push_back(fmt::format("Host {} ({}) already present", name, address));
    }
  }
  const Value namesakes = hosts.addresses_by_name.get(split_words(name).at(0), Dict());
  for (const auto& [address, entry] : namesakes.as_dict()) {
    if (!has_name(entry, name) || std::ranges::count(addresses, str(address)) > 0) continue;
    if (args.flag("clean")) {
      for (const std::string_view word : split_words(name))
        work.edits.push_back({kRemove, str(address), std::string(word)});
    } else {
      work.warnings.emplace_back(fmt::format(
          "Host {0} present for IP address {1}. Set 'clean' to True to remove it from there, or add {1} to 'ip'.", name,
          address));
    }
  }
  Outcome preview = report(work, [](const Edit&) { return std::nullopt; });
  if (work.edits.empty()) return preview;
  return {std::move(preview), [&context, work] {
            return report(work, [&](const Edit& edit) {
              return context.call(edit.kind.function, {edit.address, edit.text}).truthy();
            });
          }};
}

Plan plan_absent(Context& context, const Args& args) {
  const std::string name = args.text("name");
  Strings holders;
  Strings planned;
  Strings done;
  for (const std::string& address : addresses_in(args)) {
    const bool has_it = context.call("hosts.has_pair", {address, name}).truthy();
    if (has_it) holders.push_back(address);
    planned.push_back(fmt::format("Host {} ({}) {}", name, address, has_it ? "needs to be removed" : "already absent"));
    done.push_back(has_it ? fmt::format("Removed host {} ({})", name, address) : planned.back());
  }
  if (holders.empty()) return ok("{}", join(done, "\n"));
  return {would("{}", join(planned, "\n")), [&context, name, holders, done]() -> Outcome {
            for (const std::string& address : holders) {
              if (!context.call("hosts.rm_host", {address, name}).truthy()) return failed("Failed to remove host");
            }
            return ok("{}", join(done, "\n")).with_change("host", name);
          }};
}

Plan plan_only(Context& context, const Args& args) {
  const std::string address = one_line(args, "name");
  if (args["hostnames"].is_none()) Args::reject("hostnames", "'hostnames' must be a name or a list of them");
  const std::string before = join(to_strings(context.call("hosts.get_alias", {address})), " ");
  const std::string after = join(split_words(join(to_strings(args["hostnames"]), " ")), " ");
  if (before == after) return ok(R"(IP address {} already set to "{}")", address, after);
  if (contains(after, "#")) return failed("Invalid host name in '{}'", after).blame("hostnames");
  if (!after.empty() && !ip::Address::parse(address)) return failed("Invalid IP Address {}", address).blame("name");
  const std::string change = fmt::format(R"({} from "{}" to "{}")", address, before, after);
  return {would("Would change {}", change), [=, &context]() -> Outcome {
            if (!context.call("hosts.set_host", {address, after}).truthy()) {
              return failed("hosts.set_host failed to change {}", change);
            }
            return ok("successfully changed {}", change).with_change(address, Dict{{"old", before}, {"new", after}});
          }};
}

constexpr Param kName{"name", "The host name."};
constexpr Param kIp{"ip", "An address, or a list of them."};

constexpr StateDef kStates[] = {
    {"host.present",
     "Give addresses a name in the hosts file.",
     {kName,
      kIp,
      {"comment=''", "A comment for the end of their lines."},
      {"clean=False", "Take the name from every other address."}},
     plan_present},
    {"host.absent", "Take a name from addresses in the hosts file.", {kName, kIp}, plan_absent},
    {"host.only",
     "Give an address exactly these names in the hosts file.",
     {{"name", "The address."}, {"hostnames", "A name, or a list of them. An empty list removes the address."}},
     plan_only},
};

}  // namespace

void add_host_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
