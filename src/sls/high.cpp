// Reads SLS files into high data.
#include "sls/high.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "func/registry.h"
#include "sls/catalogue.h"
#include "sls/renderers.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr int kFirstAutomaticOrder = 10000;
constexpr size_t kMostIncludeDepth = 500;

// Copies each entry of a dict on first use.
class CopyOnRead : public Dict::Supplier {
 public:
  explicit CopyOnRead(Value original) : original_(std::move(original)) {}

  std::optional<Value> one(const Value& key) override {
    const Value* found = original_.as_dict().find(key);
    return found ? std::optional(deep_copy(*found)) : std::nullopt;
  }
  Dict all() override { return deep_copy(original_).as_dict(); }

 private:
  Value original_;
};

// One rendered SLS.
struct File {
  std::string sls;
  std::string saltenv;
  SourceRef source;
  Document document;
};

class HighBuilder {
 public:
  explicit HighBuilder(Context& context)
      : context_(context),
        // What one SLS writes to these reaches later ones, but not pillar.get, grains.get or file templates.
        variables_{{"grains", Dict(std::make_shared<CopyOnRead>(context.grains))},
                   {"pillar", deep_copy(context.pillar)}},
        assigns_order_(context.option("state_auto_order").truthy()) {}

  void add_matches(const std::string& saltenv, const Strings& patterns) {
    if (!has_environment(*context_.files, saltenv)) {
      return high_.problems.add(fmt::format("No matching salt environment for environment '{}' found", saltenv));
    }
    for (const std::string& pattern : patterns) {
      for (const std::string& sls : expand_sls(*context_.files, saltenv, pattern)) {
        if (!add_named(sls, saltenv)) {
          high_.problems.add(fmt::format("No matching sls found for '{}' in env '{}'", sls, saltenv));
        }
      }
    }
  }

  void add_file(File file) {
    if (Extensions* extensions = context_.registry.extensions()) extensions->use_environment(file.saltenv);
    high_.includes.ensure(file.sls, List());
    try {
      file.document = render_sls(context_, file.source, file.sls, file.saltenv, variables_);
    } catch (const Error& error) {
      return high_.problems.add(
          fmt::format("Rendering SLS '{}:{}' failed: {}", file.saltenv, file.sls, with_includers(error).describe()));
    }
    if (!file.document.data.is_dict()) return report(file, {}, "SLS {} does not render to a dictionary", file.sls);

    Dict& declared = file.document.data.as_dict();
    for (const std::string key : {"include", "exclude", "extends"}) {
      if (file.sls != kSingleTemplate || !declared.contains(key)) continue;
      return report(file, {key}, "The '{}' declaration found on '{}' is invalid when rendering single templates", key,
                    file.sls);
    }
    const Value includes = declared.take("include").value_or(List());
    if (const std::optional<Value> extensions = declared.take("extend")) add_extensions(file, *extensions);
    if (const std::optional<Value> exclusions = declared.take("exclude")) add_exclusions(file, *exclusions);
    List bodies;
    for (const auto& [id, body] : declared) {
      if (add_state(file, id, body)) bodies.push_back(std::prev(high_.states.end())->value);
    }
    add_includes(file, includes);
    // Numbered after the includes, which therefore run first.
    if (assigns_order_) std::ranges::for_each(bodies, [&](const Value& body) { assign_order(body.as_dict()); });
  }

  HighData finish() { return std::move(high_); }

 private:
  struct Includer {
    const File* file;
    std::string entry;  // As written under `include`.
  };

  template <typename... Args>
  void report(const File& file, const Strings& keys, fmt::format_string<Args...> message, Args&&... args) {
    high_.problems.add(fmt::format(message, std::forward<Args>(args)...), file.document.locate(keys));
  }

  Error with_includers(Error error) const {
    for (auto each = includers_.rbegin(); each != includers_.rend() && !error.trace().empty(); ++each) {
      error.at(each->file->document.locate({"include", each->entry}));
    }
    return error;
  }

  // False if there is no such SLS.
  bool add_named(const std::string& sls, const std::string& saltenv) {
    const std::string key = saltenv + ':' + sls;
    if (seen_.contains(key)) return true;
    SourceRef source = find_sls(*context_.files, saltenv, sls);
    if (!source) return false;
    seen_.insert(key);
    add_file({sls, saltenv, std::move(source)});
    return true;
  }

  // For the function and the order.
  static Value with_room(const List& items) {
    List copy;
    copy.reserve(items.size() + 2);
    copy.assign(items.begin(), items.end());
    return copy;
  }

  // Rewrites "file.managed: [...]" as "file: [..., managed]", and says which SLS it is from.
  Dict normalize(const File& file, const Value& id, const Dict& body) {
    Dict kept;
    Dict renamed;
    kept.reserve(body.size() + (includers_.empty() ? 2 : 3));
    for (const auto& [key, value] : body) {
      const Partition name = partition(key.is_str() ? key.as_str() : "", ".");
      // A list may be shared with another ID through a YAML alias, so it is copied before it grows.
      const Value items = value.is_list() ? with_room(value.as_list()) : value;
      if (!name.found || !value.is_list() || name.before.starts_with('_')) {
        kept.set(key, items);
      } else if (body.contains(name.before) || renamed.contains(name.before)) {
        report(file, {str(id), str(key)}, "ID '{}' in SLS '{}' contains multiple state declarations of the same type",
               id, file.sls);
      } else {
        items.as_list().emplace_back(name.after);
        renamed.set(name.before, items);
      }
    }
    kept.update(renamed);
    kept.ensure("__sls__", file.sls);
    kept.ensure("__env__", file.saltenv);
    kept.set_ordered(true);
    return kept;
  }

  bool add_state(const File& file, const Value& id, const Value& declaration) {
    const bool is_short = declaration.is_str() && contains(declaration.as_str(), ".");
    if (!is_short && !declaration.is_dict()) {
      report(file, {str(id)}, "ID {} in SLS {} is not a dictionary", id, file.sls);
      return false;
    }
    Dict body = normalize(file, id, is_short ? Dict{{declaration, List()}} : declaration.as_dict());
    if (const Value* earlier = high_.states.find(id)) {
      report(file, {str(id)},
             "Detected conflicting IDs, SLS IDs need to be globally unique.\n"
             "    The conflicting ID is '{}' and is found in SLS '{}:{}' and SLS '{}:{}'",
             id, earlier->as_dict().get("__env__"), earlier->as_dict().get("__sls__"), file.saltenv, file.sls);
      return false;
    }
    if (!includers_.empty()) {
      List names;
      for (auto each = includers_.rbegin(); each != includers_.rend(); ++each) names.emplace_back(each->file->sls);
      body.set("__sls_included_from__", std::move(names));
    }
    high_.states.set(id, std::move(body));
    high_.origins.declare(id, file.document.provenance);
    return true;
  }

  void assign_order(const Dict& body) {
    for (const auto& [module, items] : body) {
      if (!items.is_list() || str(module).starts_with('_')) continue;
      const bool has_order = std::ranges::any_of(
          items.as_list(), [](const Value& item) { return argument_of(item) && argument_of(item)->key == "order"; });
      if (!has_order) items.as_list().emplace_back(Dict{{"order", next_order_++}});
    }
  }

  void add_extensions(const File& file, const Value& extensions) {
    if (!extensions.is_dict())
      return report(file, {"extend"}, "Extension value in SLS '{}' is not a dictionary", file.sls);
    for (const auto& [id, body] : extensions.as_dict()) {
      if (!body.is_dict()) {
        report(file, {"extend", str(id)}, "Extension name '{}' in SLS '{}' is not a dictionary", id, file.sls);
        continue;
      }
      high_.extensions.emplace_back(Dict{{id, normalize(file, id, body.as_dict())}});
      high_.origins.extend(id, file.document.provenance);
    }
  }

  void add_exclusions(const File& file, const Value& exclusions) {
    if (!exclusions.is_list()) {
      return report(file, {"exclude"}, "Exclude Declaration in SLS {} is not formed as a list", file.sls);
    }
    high_.exclusions.insert(high_.exclusions.end(), exclusions.as_list().begin(), exclusions.as_list().end());
  }

  void add_includes(const File& file, const Value& includes) {
    if (!includes.is_list()) {
      return report(file, {"include"}, "Include Declaration in SLS {} is not formed as a list", file.sls);
    }
    if (includers_.size() > kMostIncludeDepth) {
      return report(file, {"include"}, "Includes are nested more than {} deep in SLS {}", kMostIncludeDepth, file.sls);
    }
    for (const Value& entry : includes.as_list()) {
      const Dict::Entry* other = argument_of(entry);  // {saltenv: name}
      includers_.push_back({&file, str(other ? other->key : entry)});
      add_include(file, other ? str(other->key) : file.saltenv, str(other ? other->value : entry));
      includers_.pop_back();
    }
  }

  void add_include(const File& file, const std::string& saltenv, const std::string& written) {
    const Strings place{"include", includers_.back().entry};
    if (!has_environment(*context_.files, saltenv)) {
      return report(file, place, "Nonexistent saltenv '{}' found in include of '{}' within SLS '{}:{}'", saltenv,
                    written, file.saltenv, file.sls);
    }
    const std::optional<std::string> pattern = resolve_relative(written, file.sls, *file.source);
    if (!pattern) {
      return report(file, place, "Attempted relative include of '{}' within SLS '{}:{}' goes beyond top level package ",
                    written, file.saltenv, file.sls);
    }
    for (const std::string& sls : expand_sls(*context_.files, saltenv, *pattern)) {
      high_.includes.at(file.sls).as_list().emplace_back(sls);
      if (!add_named(sls, saltenv)) {
        report(file, place,
               "Specified SLS {} in saltenv {} is not available on the salt master or through a configured fileserver",
               sls, saltenv);
      }
    }
  }

  Context& context_;
  HighData high_;
  Dict variables_;
  bool assigns_order_;
  int next_order_ = kFirstAutomaticOrder;
  std::unordered_set<std::string> seen_;
  std::vector<Includer> includers_;
};

}  // namespace

Dict HighData::to_dict() const {
  Dict all = states;
  all.set_ordered(true);
  if (!extensions.empty()) all.set("__extend__", extensions);
  if (!exclusions.empty()) all.set("__exclude__", exclusions);
  return all;
}

HighData HighData::from_dict(const Dict& data) {
  HighData high{.states = deep_copy(data).as_dict()};
  high.extensions = listify(high.states.take("__extend__"));
  high.exclusions = listify(high.states.take("__exclude__"));
  return high;
}

HighData render_high(Context& context, const Dict& matches) {
  HighBuilder builder(context);
  for (const auto& [saltenv, patterns] : matches) builder.add_matches(str(saltenv), to_strings(patterns));
  return builder.finish();
}

HighData render_high(Context& context, const SourceRef& source, std::string_view sls) {
  HighBuilder builder(context);
  builder.add_file({std::string(sls), context.saltenv(), source});
  return builder.finish();
}

}  // namespace brine
