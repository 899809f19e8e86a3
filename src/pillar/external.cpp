#include "pillar/external.h"

#include <algorithm>

#include "base/log.h"
#include "func/registry.h"
#include "pillar/history.h"
#include "pillar/secrets.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

// A renderer of the site's own does not say what it has decrypted.
void note_what_changed(const Context& context, const Value& before, const Value& after) {
  if (before.is_dict() && after.is_dict()) {
    for (const auto& [key, value] : after.as_dict()) note_what_changed(context, before.as_dict().get(key), value);
  } else if (before != after) {
    note_decrypted(context, after);
  }
}

void add_source(Context& context, const std::string& name, const Value& settings) {
  CallArgs args{{context.option("id"), context.pillar}};
  if (settings.is_dict()) args.keywords = deep_copy(settings).as_dict();
  if (settings.is_list()) std::ranges::copy(deep_copy(settings).as_list(), std::back_inserter(args.positional));
  if (!settings.is_dict() && !settings.is_list()) args.positional.push_back(settings);
  const Value data = context.call(Plugin::Pillar, name + ".ext_pillar", std::move(args));
  if (!data.truthy() || data.is_same(context.pillar)) return;
  if (!data.is_dict()) fail(Fault::Command, "it gave {}, not a mapping", data.type_name());
  context.memo.get<PillarHistory>().add(fmt::format("ext_pillar {}", name), {data});
  merge_pillar(context, context.pillar.as_dict(), data.as_dict());
}

}  // namespace

void merge_pillar(const Context& context, Dict& pillar, const Dict& more) {
  const std::string strategy = str(context.option("pillar_source_merging_strategy"));
  const bool aggregates = strategy == "smart" && contains(str(context.option("renderer")), "yamlex");
  merge_into(pillar, more, aggregates ? "aggregate" : strategy, context.option("pillar_merge_lists").truthy());
}

void add_external_pillar(Context& context, Problems& problems) {
  const Value sources = context.option("ext_pillar");
  if (sources.truthy() && !(sources.is_list() && std::ranges::all_of(sources.as_list(), &Value::is_dict))) {
    return problems.add("The \"ext_pillar\" option is malformed");
  }
  const Strings excluded = to_strings(context.option("exclude_ext_pillar"));
  for (const Value& entry : sources.truthy() ? sources.as_list() : List()) {
    for (const auto& [name, settings] : entry.as_dict()) {
      if (name == "optional" || std::ranges::count(excluded, str(name)) > 0) continue;
      try {
        add_source(context, str(name), settings);
      } catch (const Error& error) {
        const std::string message = fmt::format("Failed to load ext_pillar {}: {}", name, error.describe());
        entry.as_dict().get("optional").truthy() ? log::warning("{}", message) : problems.add(message);
      }
      ++context.changes_made();
    }
  }
}

Value decrypt_pillar_data(Context& context, const Value& data, const std::string& renderer, Dict options) {
  const Strings allowed = to_strings(context.option("decrypt_pillar_renderers"));
  if (!allowed.empty() && std::ranges::count(allowed, renderer) == 0) {
    fail(Fault::Invocation, "'{}' is not a valid decryption renderer. Valid choices are: {}", renderer,
         join(allowed, ", "));
  }
  const Value before = deep_copy(data);
  Value after = context.call(Plugin::Renderer, renderer + ".render", {List(1, data), std::move(options)});
  if (renderer != "gpg") note_what_changed(context, before, after);
  return after;
}

void decrypt_pillar_keys(Context& context, Problems& problems) {
  const std::string delimiter = str(context.option("decrypt_pillar_delimiter"));
  for (const Value& entry : listify(context.option("decrypt_pillar"))) {
    for (const auto& [key, renderer] : entry.is_dict() ? entry.as_dict() : Dict{{entry, {}}}) {
      List path = Value::list_of(split(str(key), delimiter)).as_list();
      const Value last = path.back();
      path.pop_back();
      const Value parent = traverse(context.pillar, path);
      if (!parent.is_dict() || !parent.as_dict().contains(last)) continue;
      try {
        const Value chosen = renderer.truthy() ? renderer : context.option("decrypt_pillar_default");
        parent.as_dict().set(last, decrypt_pillar_data(context, parent.as_dict().at(last), str(chosen)));
      } catch (const Error& error) {
        problems.add(fmt::format("Failed to decrypt pillar key '{}': {}", key, error.describe()));
      }
    }
  }
}

}  // namespace brine
