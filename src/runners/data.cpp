// Runners for what the master holds or compiles for each minion.
#include "host/files.h"
#include "host/path.h"
#include "modules/mine.h"
#include "pillar/pillar.h"
#include "pillar/secrets.h"
#include "roots/local_roots.h"
#include "runners/runners.h"
#include "store/fleet_store.h"
#include "target/exactness.h"

namespace brine {
namespace {

// cache.grains gives the grains, and so on.
Value cached(Context& context, const Args& args) {
  const std::string_view kind = partition(args.function(), ".").after;
  Value found = client_for(context).ask("cached", target_fields(args, {{"kind", kind}}));
  for (auto& [minion, data] : found.as_dict()) {
    data = kind == "mine" ? net::unpack_each(data.as_dict()) : data.is_none() ? Dict() : net::unpack(data.as_str());
    if (kind == "pillar") receive_pillar(context, data);
  }
  return found;
}

// Minions ask this, as when they sign a certificate for another.
Value compound_matches(Context& context, const Args& args) {
  const bool is_match = !target::guesses_at_pillar(args["expr"]) &&
                        client_for(context)
                            .ask("cached", {{"kind", "address"}, {"tgt", args["expr"]}, {"tgt_type", "compound"}})
                            .as_dict()
                            .contains(args.text("minion_id"));
  return Dict{{"res", is_match ? args["minion_id"] : Value(false)}};
}

Value clear(Context& context, const Args& args) {
  if (args["tgt"].is_none()) return false;
  const std::string_view kind = partition(args.function(), "clear_").after;
  Dict request{{"kinds", kind == "all" ? List{"grains", "pillar", "mine"} : List{partition(kind, "_").before}}};
  if (kind == "mine_func") request.set("name", args.text("clear_mine_func_flag"));
  return client_for(context).ask("clear", target_fields(args, std::move(request)));
}

// The site's own entries, each a file `BANK/KEY.p` as in Salt. Without a key, the bank's folder.
std::string entry_path(const Context& context, const Args& args, const Value& key = {}) {
  const std::string name = args.text("bank") + (key.is_none() ? "" : fmt::format("/{}.p", key));
  const std::optional<std::string> plain = confined(name);
  if (!plain || plain->empty() || plain->starts_with("fleet.sqlite3"))
    Args::reject("bank", fmt::format("{} is not a place in the cache", repr(name)));
  return path::join(args.optional_text("cachedir").value_or(str(context.option("cachedir"))), *plain);
}

Value store_entry(Context& context, const Args& args) {
  const std::string path = entry_path(context, args, args.text("key"));
  host::make_directories(path::dirname(path));
  host::write_file(path, net::pack(args["data"]), {.mode = 0600});
  return {};
}

Value fetch_entry(Context& context, const Args& args) {
  const std::string path = entry_path(context, args, args.text("key"));
  return host::exists(path) ? net::unpack(host::read_file(path)) : Dict();
}

Value list_entries(Context& context, const Args& args) {
  const std::string folder = entry_path(context, args);
  List keys;
  for (const std::string& name : host::is_directory(folder) ? host::list_directory(folder) : Strings())
    keys.emplace_back(name.ends_with(".p") ? name.substr(0, name.size() - 2) : name);
  return keys;
}

Value flush_entries(Context& context, const Args& args) {
  const std::string path = entry_path(context, args, args["key"]);
  const bool existed = host::exists(path);
  host::remove_all(path);
  return existed;
}

Value get_mine(Context& context, const Args& args) {
  return read_mine(args, [&](Dict fields) { return client_for(context).ask("mine_get", std::move(fields)); });
}

// As the minion would have it, by the grains that it last sent.
Context as_minion(const Context& context, const Args& args, const Dict& more_grains = {}) {
  const Value minion =
      args["minion"].is_none() || args["minion"] == "*" ? context.option("id") : Value(args.text("minion"));
  Context other = context;
  other.opts = Dict(context.opts.as_dict());
  other.opts.as_dict().set("id", minion);
  const std::optional<std::string> packed = open_fleet_store(context.opts.as_dict())->grains(str(minion));
  other.grains = packed ? net::unpack(*packed) : Value(Dict(context.grains.as_dict()));
  other.grains.as_dict().update(more_grains);
  other.grains.as_dict().set("id", minion);
  return other;
}

Value show_pillar(Context& context, const Args& args) {
  const Context minion = as_minion(context, args, args.extra());
  for (const std::string_view name : {"saltenv", "pillarenv"}) {
    if (args.flag(name)) minion.opts.as_dict().set(name, args.text(name));
  }
  const Dict pillar = compile_pillar(minion);
  if (pillar.contains("_errors")) context.retcode() = 1;
  return pillar;
}

constexpr Param kBank = {"bank", "A path below the cache."}, kKey = {"key", "A name in it."};
constexpr Param kCachedir = {"cachedir=None", "The cache, if not the master's."};
constexpr Param kTargetParams[] = {{"tgt=None", "The minions."}, kTargetType};

constexpr FunctionDef kRunners[] = {
    {"match.compound_matches",
     "The id under `res` if the minion matches, or else False.",
     {{"expr", "A compound target, which may match the pillar only exactly."}, {"minion_id", "The minion."}},
     compound_matches},
    {"cache.grains", "The grains that each minion last sent.", {}, cached, kTargetParams},
    {"cache.pillar",
     "The pillar that each minion was last given, since the master started.",
     {},
     cached,
     kTargetParams},
    {"cache.mine", "Each minion's whole mine.", {}, cached, kTargetParams},
    {"cache.clear_grains", "Forget the minions' grains.", {}, clear, kTargetParams},
    {"cache.clear_pillar", "Forget the minions' pillar.", {}, clear, kTargetParams},
    {"cache.clear_mine", "Empty the minions' mine.", {}, clear, kTargetParams},
    {"cache.clear_mine_func",
     "Drop one entry from the minions' mine.",
     {kTargetParams[0], kTargetType, {"clear_mine_func_flag=None", "Its name."}},
     clear},
    {"cache.clear_all", "Forget the minions' grains, pillar and mine.", {}, clear, kTargetParams},
    {"cache.store", "Keep data of the site's own.", {kBank, kKey, {"data", "The data."}, kCachedir}, store_entry},
    {"cache.fetch", "Read such data.", {kBank, kKey, kCachedir}, fetch_entry},
    {"cache.list", "The keys in a bank.", {kBank, kCachedir}, list_entries},
    {"cache.flush", "Drop one key, or a whole bank.", {kBank, {"key=None", kKey.doc}, kCachedir}, flush_entries},
    {"mine.get",
     "What minions have put in the mine, by minion.",
     {{"tgt", "The minions."}, {"fun", "The name of the data, or several."}, kTargetType},
     get_mine},
    {"pillar.show_pillar",
     "Compile a minion's pillar.",
     {{"minion='*'", "Its id."},
      {"**kwargs", "Grains to set."},
      {"saltenv=None", "As the minion's option."},
      {"pillarenv=None", "Likewise."}},
     show_pillar},
    {"pillar.show_top",
     "The pillar files that the top file gives a minion, by environment.",
     {{"minion=None", "Its id."}, {"saltenv='base'", "It shows every environment.", Support::NoEffect}},
     [](Context& context, const Args& args) { return Value(pillar_top(as_minion(context, args))); }},
    {"pillar.show_pillar_cache",
     "The same as cache.pillar.",
     {{"minion='*'", "A glob."}},
     [](Context& context, const Args& args) {
       return context.call(Plugin::Runner, "cache.pillar", {{args["minion"]}});
     }},
    {"pillar.clear_pillar_cache",
     "Nothing to do: the master never gives a pillar that is out of date.",
     {{"minion='*'", "Its id.", Support::NoEffect}},
     [](Context&, const Args&) { return Value(Dict()); }},
};

}  // namespace

void add_data_runners(Registry& registry) { registry.add(kRunners, Plugin::Runner); }

}  // namespace brine
