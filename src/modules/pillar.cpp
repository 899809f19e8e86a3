#include "pillar/pillar.h"

#include <algorithm>

#include "base/log.h"
#include "codec/yaml.h"
#include "func/registry.h"
#include "modules/lookup_table.h"
#include "pillar/secrets.h"
#include "roots/local_roots.h"
#include "value/nested.h"

namespace brine {
namespace {

// The job's pillar, unless the arguments ask for another.
Value pillar_for(Context& context, const Args& args, const Value& overrides = {}) {
  if (args["pillarenv"].is_none() && args["saltenv"].is_none() && !overrides.truthy()) return context.pillar;
  Context other = context;
  other.opts = Dict(context.opts.as_dict());
  for (const std::string_view key : {"pillarenv", "saltenv"}) {
    if (!args[key].is_none()) other.opts.as_dict().set(key, args.text(key));
  }
  return compile_pillar(other, overrides.truthy() ? overrides.as_dict() : Dict());
}

Value merged_over_default(Context& context, const Args& args, const Value& found) {
  const Value& fallback = args["default"];
  if (fallback.is_list() && found.is_list()) return with_missing_items(fallback.as_list(), found.as_list());
  if (fallback.is_dict() && found.is_dict()) {
    const Value lists =
        args["merge_nested_lists"].is_none() ? context.option("pillar_merge_lists") : args["merge_nested_lists"];
    return merge(fallback.as_dict(), found.as_dict(), "recurse", lists.truthy());
  }
  log::error("pillar.get: the value of '{}' is of type '{}' and the default of type '{}'. Merge will be skipped.",
             args["key"], found.type_name(), fallback.type_name());
  return found;
}

Value get(Context& context, const Args& args) {
  const std::optional<Value> found = traverse(pillar_for(context, args), args["key"], args.text("delimiter"));
  if (found) return args.flag("merge") ? merged_over_default(context, args, *found) : *found;
  if (!args.given("default") && context.option("pillar_raise_on_missing").truthy()) {
    fail(Fault::Key, "'Pillar key not found: {}'", args["key"]);
  }
  return args.flag("merge") ? deep_copy(args["default"]) : args["default"];
}

Dict pick(const Value& pillar, const List& keys, const Value& fallback, std::string_view delimiter) {
  Dict picked;
  for (const Value& key : keys) picked.set(key, traverse(pillar, key, delimiter).value_or(fallback));
  return picked;
}

Value item(Context& context, const Args& args) {
  return pick(pillar_for(context, args), args.rest(), args["default"].is_none() ? "" : args["default"],
              args.optional_text("delimiter").value_or(":"));
}

Value items(Context& context, const Args& args) {
  const Value pillar = pillar_for(context, args, pillar_overrides(context, args));
  if (pillar.as_dict().contains("_errors")) context.retcode() = 1;
  return args.rest().empty() ? pillar.as_dict() : pick(pillar, args.rest(), "", ":");
}

Value with_external(Context& context, const Args& args) {
  const Value source = args["external"].is_str() ? yaml::load(args.text("external")) : args["external"];
  if (!source.is_dict()) Args::reject("external", "'external' must be a mapping, as an entry of ext_pillar is");
  return compile_pillar(context, args.flag("pillar") ? args["pillar"].as_dict() : Dict(), source.as_dict());
}

Value explain(Context& context, const Args& args) {
  const Strings keys = to_strings(Value::list_of(split(args.text("key"), args.text("delimiter"))));
  const Dict explanation = explain_pillar(context, keys, pillar_overrides(context, args));
  // The value alone does not show that its key marks it as a secret.
  Value nested = explanation.get("value");
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) nested = Dict{{*key, nested}};
  note_secret_keys(context, nested);
  context.retcode() = !explanation.contains("value") || explanation.contains("_errors");
  return explanation;
}

Value obfuscated(const Value& value) {
  if (value.is_dict()) {
    for (auto& [key, inner] : value.as_dict()) inner = obfuscated(inner);
  } else if (value.is_sequence()) {
    for (Value& inner : value.as_list()) inner = obfuscated(inner);
  } else {
    return fmt::format("<{}>", value.type_name());
  }
  return value;
}

Value raw(Context& context, const Args& args) {
  return args.flag("key") ? context.pillar.as_dict().get(args["key"], Dict()) : context.pillar.as_dict();
}

Value keys(Context& context, const Args& args) {
  const std::optional<Value> found = traverse(context.pillar, args["key"], args.text("delimiter"));
  if (!found) fail(Fault::Key, "'Pillar key not found: {}'", args["key"]);
  if (!found->is_dict()) fail(Fault::Value, "Pillar value in key {} is not a dict", args["key"]);
  return found->as_dict().keys();
}

Value file_exists(Context& context, const Args& args) {
  LocalRoots roots(context.opts.as_dict(), "pillar_roots");
  return std::ranges::any_of(
      args.flag("saltenv") ? Strings{args.text("saltenv")} : roots.environments(),
      [&](const std::string& saltenv) { return roots.find(saltenv, args.text("path")).has_value(); });
}

constexpr Param kKey = {"key", "Path to the value, such as app:db:port."};
constexpr Param kDelimiter = {"delimiter=':'", "What separates the parts of the path."};
constexpr Param kUnmask = {"unmask=None",
                           "On the command line, show secrets too. Templates and modules always get them."};
constexpr Param kPillarenv = {"pillarenv=None", "Compile the pillar of this environment."};
constexpr Param kSaltenv = {"saltenv=None", "The same, under `pillarenv_from_saltenv`."};
constexpr Param kGetParams[] = {
    kKey,
    {"default=''", "Returned if there is no such key."},
    {"merge=False", "Merge the value over the default."},
    {"merge_nested_lists=None", "In that merge, join lists. Default: `pillar_merge_lists`."},
    kDelimiter,
    kPillarenv,
    kSaltenv,
    kUnmask};
constexpr Param kItemsParams[] = {{"*args", "Only these keys."},
                                  {"pillar=None", "Values to merge over the pillar."},
                                  {"pillar_enc=None", "Renderer that decrypts `pillar`, such as gpg."},
                                  kPillarenv,
                                  kSaltenv,
                                  kUnmask};

constexpr FunctionDef kFunctions[] = {
    {"pillar.get", "One value of the pillar.", {}, get, kGetParams},
    {"pillar.fetch", "The same as pillar.get.", {}, get, kGetParams},
    {"pillar.items", "The whole pillar.", {}, items, kItemsParams},
    {"pillar.data", "The same as pillar.items.", {}, items, kItemsParams},
    {"pillar.obfuscate",
     "The pillar, with each value replaced by its type.",
     {},
     [](Context& context, const Args& args) { return obfuscated(deep_copy(items(context, args))); },
     kItemsParams},
    {"pillar.ls",
     "The pillar's top-level keys.",
     {},
     [](Context& context, const Args& args) { return Value(items(context, args).as_dict().keys()); },
     kItemsParams},
    {"pillar.item",
     "Several values of the pillar, by path.",
     {{"*args", "The paths."},
      {"default=None", "Stands for a missing one."},
      {"delimiter=None", kDelimiter.doc},
      kPillarenv,
      kSaltenv,
      kUnmask},
     item},
    {"pillar.ext",
     "The pillar, with one more external source that `on_demand_ext_pillar` allows.",
     {{"external", "As an entry of `ext_pillar`."}, kItemsParams[1], kUnmask},
     with_external},
    {"pillar.explain",
     "Each file, line and source that set or overrode a value.",
     {kKey, kDelimiter, kItemsParams[1], kItemsParams[2]},
     explain},
    {"pillar.raw", "The whole pillar, or one top-level key.", {{"key=None", "That key."}, kUnmask}, raw},
    {"pillar.keys", "The keys of a mapping in the pillar.", {kKey, kDelimiter, kUnmask}, keys},
    {"pillar.file_exists",
     "Whether the pillar roots have a file.",
     {{"path", "Relative to the roots."}, {"saltenv=None", "Look in this environment only."}},
     file_exists},
    {"pillar.filter_by",
     "Choose an entry of a table by a pillar value.",
     {{"lookup_dict", "The table. Its keys are globs."}, {"pillar", kKey.doc}},
     [](Context& context, const Args& args) { return filter_by(context.pillar, args["pillar"], args); },
     kFilterByParams},
};

}  // namespace

void add_pillar_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
