// The mine is on the master. Without one, it holds this minion's own data and no other's.
#include "modules/mine.h"

#include <algorithm>

#include "base/log.h"
#include "func/master.h"
#include "func/registry.h"
#include "modules/arguments.h"
#include "net/message.h"
#include "sls/top.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr std::string_view kStoreKey = "mine_cache";

Dict stored_locally(Context& context) {
  const Value mine = context.call("data.get", {kStoreKey});
  return mine.is_dict() ? mine.as_dict() : Dict();
}

Value store_locally(Context& context, const Dict& mine) { return context.call("data.update", {kStoreKey, mine}); }

// With None, every entry.
Value remove(Context& context, const Value& name) {
  if (context.master) return context.master->ask("mine_delete", {{"name", name.is_none() ? name : Value(str(name))}});
  Dict mine = name.is_none() ? Dict() : stored_locally(context);
  mine.erase(name);
  return store_locally(context, mine);
}

Value compute_and_store(Context& context, const Value& name, CallArgs call) {
  const Value function = call.keywords.take("mine_function").value_or(name);
  const std::optional<Value> readers = call.keywords.take("allow_tgt");
  const Value type = call.keywords.take("allow_tgt_type").value_or("glob");
  const Value data = context.call(Plugin::Module, str(function), std::move(call));
  if (context.master) {
    Dict fields{{"name", str(name)}};
    if (readers && !readers->is_none()) fields.set("readers", Dict{{"tgt", *readers}, {"tgt_type", type}});
    return context.master->ask("mine_set", std::move(fields), data);
  }
  Dict mine = stored_locally(context);
  mine.set(name, data);
  return store_locally(context, mine);
}

Dict definitions(Context& context, const Value& given = {}) {
  const Value wanted = given.truthy() ? given : context.call("config.merge", {"mine_functions"});
  return !wanted.truthy() ? Dict() : wanted.is_dict() ? wanted.as_dict() : repack_dictlist(wanted, "mine_functions");
}

Value update(Context& context, const Args& args) {
  const Dict wanted = definitions(context, args["mine_functions"]);
  if (wanted.empty()) return {};
  if (args.flag("clear")) remove(context, {});
  bool all_stored = true;
  for (const auto& [name, definition] : wanted) {
    try {
      compute_and_store(context, name, call_from_list(definition));
    } catch (const Error& error) {
      log::error("The mine function {} failed: {}", name, error.describe());
      all_stored = false;
    }
  }
  if (!all_stored) context.retcode() = 1;
  return all_stored;
}

Value valid(Context& context, const Args& /*args*/) {
  Dict usable;
  for (const auto& [name, definition] : definitions(context)) {
    if (context.has_function(str(call_from_list(definition).keywords.get("mine_function", name))))
      usable.set(name, definition);
  }
  return usable;
}

// One name gives its data by minion, and several give that by name.
bool asks_for_several(const Args& args) { return args["fun"].is_list() || comma_list(args["fun"]).size() != 1; }

Dict in_asked_form(const Args& args, Dict by_name) {
  if (asks_for_several(args)) return by_name;
  return by_name.empty() ? Dict() : by_name.begin()->value.as_dict();
}

Dict read_locally(Context& context, const Args& args) {
  Dict found;
  if (!target::matches(minion_of(context), args.text("tgt_type"), args["tgt"])) return found;
  const Dict mine = stored_locally(context);
  for (const std::string& name : comma_list(args["fun"])) {
    if (!mine.contains(name)) continue;
    // Salt wraps data that only some minions may read.
    const Value data = mine.at(name);
    const bool is_wrapped = data.is_dict() && data.as_dict().contains("__saltmine_acl__");
    found.set(name, Dict{{context.option("id"), is_wrapped ? data.as_dict().get("__data__") : data}});
  }
  return in_asked_form(args, std::move(found));
}

Value get(Context& context, const Args& args) {
  Value found = is_on_master(context)
                    ? context.call(Plugin::Runner, "mine.get", {{args["tgt"], args["fun"], args["tgt_type"]}})
                : context.master
                    ? read_mine(args, [&](Dict fields) { return context.master->ask("mine_get", std::move(fields)); })
                    : read_locally(context, args);
  if (!args.flag("exclude_minion")) return found;
  if (!asks_for_several(args)) found.as_dict().erase(context.option("id"));
  for (const auto& [name, by_minion] : asks_for_several(args) ? found.as_dict() : Dict())
    by_minion.as_dict().erase(context.option("id"));
  return found;
}

Strings addresses_of_host(Context& context, const Dict& host, const Args& args) {
  const Strings interfaces = to_strings(args["interfaces"]), subnets = to_strings(args["cidrs"]);
  const Value all = host.get("interfaces", Dict());
  Strings found;
  for (const auto& [name, interface] : all.as_dict()) {
    if (!interfaces.empty() && !std::ranges::count(interfaces, str(name))) continue;
    for (const Value& entry : listify(interface.as_dict().get("inet")))
      found.push_back(str(entry.as_dict().at("address")));
  }
  std::erase_if(found, [&](const std::string& address) {
    return !subnets.empty() && std::ranges::none_of(subnets, [&](const std::string& subnet) {
      return context.call("network.ip_in_subnet", {address, subnet}).truthy();
    });
  });
  return found;
}

Value published_ports(Context& context, const Args& args) {
  Dict images;
  const Value mine = context.call("mine.get", {"*", "docker.ps"});
  for (const auto& [minion, containers] : mine.as_dict()) {
    const Strings own = addresses_of_host(context, containers.as_dict().take("host").value_or(Dict()).as_dict(), args);
    for (const auto& [id, container] : containers.as_dict()) {
      Dict& image = images.ensure(container.as_dict().at("Image"), Dict()).as_dict();
      for (const Value& entry : listify(container.as_dict().get("Ports"))) {
        const Dict& port = entry.as_dict();
        for (const std::string& address : port.get("IP") == "0.0.0.0" ? own : to_strings(port.get("IP"))) {
          const Value place = fmt::format("{}:{}", address, port.at("PublicPort"));
          const Value item = args.flag("with_container_id") ? Value::tuple({place, id}) : place;
          List& places = image.ensure("ipv4", Dict()).as_dict().ensure(port.at("PrivatePort"), List()).as_list();
          if (!std::ranges::count(places, item)) places.push_back(item);
        }
      }
    }
  }
  return images;
}

constexpr FunctionDef kFunctions[] = {
    {"mine.get_docker",
     "Where each image's ports are published, from the `docker.ps` that minions have put in the mine.",
     {{"interfaces=None", "Only the hosts' addresses on these interfaces."},
      {"cidrs=None", "Only those in these subnets."},
      {"with_container_id=False", "Pair each address with its container's id."}},
     published_ports},
    {"mine.get",
     "What the targets have put in the mine, by minion. Without a master, only this minion can match.",
     {{"tgt", "The targets."},
      {"fun", "The name of the data, or several."},
      {"tgt_type='glob'", "The matcher."},
      {"exclude_minion=False", "Leave this minion out."}},
     get},
    {"mine.update",
     "Run the mine functions, and store what they return.",
     {{"clear=False", "Drop everything else."}, {"mine_functions=None", "Run these instead of the configured ones."}},
     update},
    {"mine.send",
     "Run one function, and store what it returns.",
     {{"name", "The function, or another name for the data."},
      {"*args", "The function's arguments."},
      {"**kwargs",
       "Its keywords; `mine_function` if `name` is not the function; `allow_tgt` and `allow_tgt_type` for the only "
       "minions that may read it."}},
     [](Context& context, const Args& args) {
       return compute_and_store(context, args["name"], {args.rest(), args.extra()});
     }},
    {"mine.valid", "The configured mine functions that exist.", {}, valid},
    {"mine.delete",
     "Drop one entry.",
     {{"fun", "Its name."}},
     [](Context& context, const Args& args) { return remove(context, args.text("fun")); }},
    {"mine.flush", "Drop all entries.", {}, [](Context& context, const Args&) { return remove(context, {}); }},
};

}  // namespace

Dict read_mine(const Args& args, const std::function<Value(Dict)>& ask) {
  const Value found = ask(
      {{"tgt", args["tgt"]}, {"tgt_type", args.text("tgt_type")}, {"names", Value::list_of(comma_list(args["fun"]))}});
  for (const auto& [name, by_minion] : found.as_dict()) by_minion.as_dict() = net::unpack_each(by_minion.as_dict());
  return in_asked_form(args, found.as_dict());
}

void add_mine_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
