#include "modules/sdb.h"

#include "func/registry.h"

namespace brine {
namespace {

constexpr std::string_view kScheme = "sdb://";

bool is_uri(const Value& value) { return value.is_str() && value.as_str().starts_with(kScheme); }

Value call_driver(Context& context, const Value& uri, std::string_view function, List more = {}) {
  if (!is_uri(uri)) fail(Fault::Invocation, "SDB uri must start with \"sdb://\"");
  const auto [name, key, has_key] = partition(uri.as_str().substr(kScheme.size()), "/");
  if (key.empty()) fail(Fault::Invocation, "SDB uri must have a profile name as a first part of the uri before the /");
  const Value profile = context.option(name).truthy() ? context.option(name) : context.pillar.as_dict().get(name);
  if (!profile.is_dict() || !profile.as_dict().contains("driver")) {
    fail(Fault::Invocation, "SDB profile \"{}\" wasnt found in the minion configuration", name);
  }
  more.insert(more.begin(), key);
  return context.call(Plugin::Sdb, fmt::format("{}.{}", profile.as_dict().at("driver"), function),
                      {std::move(more), {{"profile", profile}}});
}

void resolve_within(Context& context, Value& value) {
  if (value.is_dict()) {
    for (auto& [key, inner] : value.as_dict()) resolve_within(context, inner);
  } else if (value.is_list()) {
    for (Value& inner : value.as_list()) resolve_within(context, inner);
  } else if (is_uri(value)) {
    value = call_driver(context, value, "get");
  }
}

Value get_or_set_hash(Context& context, const Args& args) {
  if (Value held = call_driver(context, args["uri"], "get"); !held.is_none()) return held;
  Value secret = context.call("random.get_str", {args["length"], args["chars"]});
  call_driver(context, args["uri"], "set", {secret});
  return secret;
}

constexpr Param kUri = {"uri", "sdb://profile/key"};

constexpr FunctionDef kFunctions[] = {
    {"sdb.get",
     "A value from a small database.",
     {kUri, {"strict=False", "Fail on what is not such a URI, instead of returning it."}},
     [](Context& context, const Args& args) {
       return args.flag("strict") ? call_driver(context, args["uri"], "get") : resolve_sdb(context, args["uri"]);
     }},
    {"sdb.set",
     "Store a value.",
     {kUri, {"value", "The value."}},
     [](Context& context, const Args& args) {
       return call_driver(context, args["uri"], "set", List(1, args["value"]));
     }},
    {"sdb.delete",
     "Remove a value.",
     {kUri},
     [](Context& context, const Args& args) { return call_driver(context, args["uri"], "delete"); }},
    {"sdb.get_or_set_hash",
     "A stored value, which is first made up at random if there is none.",
     {kUri,
      {"length=8", "Of a new value."},
      {"chars='abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)'", "What it is made of."}},
     get_or_set_hash},
};

}  // namespace

Value resolve_sdb(Context& context, const Value& value) {
  return is_uri(value) ? call_driver(context, value, "get") : value;
}

void resolve_sdb_options(Context& context) { resolve_within(context, context.opts); }

void add_sdb_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
