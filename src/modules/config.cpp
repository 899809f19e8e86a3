#include <algorithm>

#include "func/registry.h"
#include "modules/sdb.h"
#include "value/literal.h"
#include "value/nested.h"

namespace brine {
namespace {

constexpr std::string_view kModuleDefaults =
    "{'hosts.file': '/etc/hosts', 'aliases.file': '/etc/aliases', 'ca.cert_base_path': '/etc/pki', "
    "'test.foo': 'unconfigured'}";

struct ModuleDefaults {
  Value values = parse_literal(kModuleDefaults);
};

// The places that hold settings, the one that wins first. The master's are in the pillar, which is compiled only if
// a search gets that far.
List layers(Context& context, const Args& args, bool with_grains = true) {
  const auto is_wanted = [&](std::string_view omission) {
    return !(args.given(omission) && args.flag(omission)) && !(args.given("omit_all") && args.flag("omit_all"));
  };
  List all;
  if (is_wanted("omit_opts")) all.push_back(context.opts);
  if (with_grains && is_wanted("omit_grains")) all.push_back(context.grains);
  if (is_wanted("omit_pillar")) all.push_back(context.pillar);
  if (is_wanted("omit_master")) {
    all.emplace_back(Dict::deferred([pillar = context.pillar] {
      const Value master = pillar.as_dict().get("master");
      return master.is_dict() ? master.as_dict() : Dict();
    }));
  }
  all.push_back(context.memo.get<ModuleDefaults>().values);
  return all;
}

Value get(Context& context, const Args& args) {
  const std::string delimiter = args.text("delimiter");
  List sources = layers(context, args);
  if (!args["merge"].is_none()) {
    const std::string key = args.text("key");
    const std::string_view top = partition(key, delimiter).before;
    Dict merged;
    for (auto layer = sources.rbegin(); layer != sources.rend(); ++layer) {
      if (const Value* value = layer->as_dict().find(top)) {
        merge_into(merged, {{top, deep_copy(*value)}}, args["merge"] == "overwrite" ? "overwrite" : "recurse",
                   context.option("pillar_merge_lists").truthy());
      }
    }
    sources = {std::move(merged)};
  }
  for (const Value& layer : sources) {
    if (const std::optional<Value> found = traverse(layer, args["key"], delimiter)) return resolve_sdb(context, *found);
  }
  return args["default"];
}

Dict matching(const List& sources, std::string_view pattern) {
  Dict found;
  for (const Value& layer : sources) {
    for (const auto& [key, value] : layer.as_dict()) {
      if (glob_match(pattern, str(key))) found.ensure(key, value);
    }
  }
  return found;
}

Value option(Context& context, const Args& args) {
  if (args.flag("wildcard")) {
    Dict found = matching(layers(context, args), args.text("value"));
    return found.empty() && !args["default"].is_none() ? args["default"] : std::move(found);
  }
  for (const Value& layer : layers(context, args)) {
    if (const Value* found = layer.as_dict().find(args["value"])) return *found;
  }
  return args["default"].is_none() ? "" : args["default"];
}

Value merge_option(Context& context, const Args& args) {
  Value result;
  for (const Value& layer : layers(context, args, /*with_grains=*/false)) {
    const Value more = deep_copy(layer.as_dict().get(args["value"]));
    if (result.is_dict() && more.is_dict()) more.as_dict().update(result.as_dict());
    if (result.is_list() && more.is_list()) std::ranges::copy(more.as_list(), std::back_inserter(result.as_list()));
    if (result.is_none() || (result.is_dict() && more.is_dict())) result = more;
  }
  return result.is_none() ? args["default"] : result;
}

Value dot_vals(Context& context, const Args& args) {
  const Value master = context.pillar.as_dict().get("master");
  return matching({context.opts, master.is_dict() ? master : Dict()}, args.text("value") + ".*");
}

Value manage_mode(Context& /*context*/, const Args& args) {
  if (args["mode"].is_none()) return {};
  const std::string mode = replace_all(args.text("mode"), "0o", "0");
  return fmt::format("{:0>4}", trim_left(trim(mode, "'\""), "0"));
}

Value valid_fileproto(Context& /*context*/, const Args& args) {
  const std::string uri = args.text("uri");
  return contains(uri, ":") &&
         std::ranges::count(split("salt file http https ftp s3 swift", " "), partition(uri, ":").before) > 0;
}

constexpr Param kName = {"value", "Name of the setting."};
constexpr Param kDefault = {"default=''", "Returned if it is set nowhere."};
constexpr Param kOmitOpts = {"omit_opts=False", "Skip the minion config."};
constexpr Param kOmitGrains = {"omit_grains=False", "Skip the grains."};
constexpr Param kOmitPillar = {"omit_pillar=False", "Skip the pillar."};
constexpr Param kOmitMaster = {"omit_master=False", "Skip the master's config, under the pillar key `master`."};

constexpr FunctionDef kFunctions[] = {
    {"config.get",
     "A value from the first of the config, grains and pillar to have it.",
     {{"key", "Path to the value, such as app:db:port."},
      kDefault,
      {"delimiter=':'", "What separates the parts of the path."},
      {"merge=None", "recurse or overwrite: merge all of them instead."},
      kOmitOpts,
      kOmitPillar,
      kOmitMaster,
      kOmitGrains},
     get},
    {"config.option",
     "A top-level value from the first of the config, grains and pillar to have it.",
     {kName,
      {"default=None", kDefault.doc},
      kOmitOpts,
      kOmitGrains,
      kOmitPillar,
      kOmitMaster,
      {"omit_all=False", "Look only at the built-in defaults."},
      {"wildcard=False", "Treat the name as a glob, and return all matches."}},
     option},
    {"config.merge",
     "A top-level list or mapping, joined from the config and pillar.",
     {kName, kDefault, kOmitOpts, kOmitMaster, kOmitPillar},
     merge_option},
    {"config.dot_vals",
     "The settings whose names start with a prefix and a dot.",
     {{"value", "The prefix."}},
     dot_vals},
    {"config.items", "The whole minion config.", {}, [](Context& context, const Args&) { return context.opts; }},
    {"config.backup_mode",
     "The backup mode in force.",
     {{"backup=''", "One that overrides the config's."}},
     [](Context& context, const Args& args) {
       return args.flag("backup") ? args["backup"] : context.option("backup_mode");
     }},
    {"config.manage_mode", "A file mode as four octal digits.", {{"mode", "The mode."}}, manage_mode},
    {"config.valid_fileproto",
     "Whether a URL has a scheme that Salt takes for sources.",
     {{"uri", "The URL."}},
     valid_fileproto},
};

}  // namespace

void add_config_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
