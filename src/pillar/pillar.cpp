#include "pillar/pillar.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/log_control.h"
#include "base/version.h"
#include "codec/yaml.h"
#include "func/master.h"
#include "pillar/external.h"
#include "pillar/history.h"
#include "pillar/secrets.h"
#include "roots/local_roots.h"
#include "sls/catalogue.h"
#include "sls/renderers.h"
#include "sls/top.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr size_t kMostIncludeDepth = 100;

class PillarCompiler {
 public:
  PillarCompiler(const Context& context, const Dict& overrides) : context_(context) {
    context_.files = std::make_shared<LocalRoots>(context.opts.as_dict(), "pillar_roots");
    context_.pillar = deep_copy(overrides);  // Each file sees what the ones before it set.
    context_.state = nullptr;
    only_saltenv_ = pillar_environments(context.opts.as_dict()).at("pillarenv");
  }

  Dict compile(const Dict& overrides) {
    Dict& pillar = context_.pillar.as_dict();
    const bool external_first = context_.option("ext_pillar_first").truthy();
    if (external_first) add_external_pillar(context_, problems_);
    add_files();
    merge(pillar, deep_copy(overrides).as_dict());
    if (!external_first) add_external_pillar(context_, problems_);
    if (context_.option("pillar_opts").truthy()) {
      pillar.set("master", deep_copy(context_.opts));
      pillar.at("master").as_dict().set("saltversion", kSaltVersion);
    }
    merge(pillar, deep_copy(overrides).as_dict());
    if (!overrides.empty()) history().add("pillar=", {overrides});
    decrypt_pillar_keys(context_, problems_);
    note_secret_keys(context_, context_.pillar);
    if (!problems_.empty()) pillar.set("_errors", problems_.all());
    return std::move(pillar);
  }

  // For a source with a tree of its own, whose top file speaks only for one environment.
  Dict compile_files(std::shared_ptr<FileServer> files, const std::string& saltenv) {
    context_.files = std::move(files);
    only_saltenv_ = saltenv;
    add_files();
    fail_on_problems();
    return std::move(context_.pillar.as_dict());
  }

  Dict top() {
    Dict chosen;
    for (const auto& [saltenv, names] : matches()) chosen.set(saltenv, names.as_dict().keys());
    fail_on_problems();
    return chosen;
  }

  std::vector<TopEntry> top_entries() {
    Strings environments = environments_from_base(context_);
    if (context_.option("pillar_source_merging_strategy") == "none") environments = {context_.saltenv()};
    if (only_saltenv_.truthy()) environments = {str(only_saltenv_)};
    std::vector<TopEntry> entries;
    for (const std::string& saltenv : environments) {
      add_or_replace(entries, read_top(context_, saltenv, problems_).value_or(std::vector<TopEntry>()));
    }
    return entries;
  }

 private:
  struct Request {
    std::string sls;
    std::string saltenv;
    Dict defaults;
  };

  void merge(Dict& target, const Dict& source) const { merge_pillar(context_, target, source); }

  void fail_on_problems() const {
    if (!problems_.empty()) fail(Fault::Render, "{}", join(to_strings(problems_.all()), "\n"));
  }

  PillarHistory& history() const { return context_.memo.get<PillarHistory>(); }

  void add_files() {
    for (const auto& [saltenv, names] : matches()) {
      for (const auto& [pattern, may_be_missing] : names.as_dict()) {
        for (const std::string& sls : expand_sls(*context_.files, str(saltenv), str(pattern))) {
          if (may_be_missing.truthy() && !find_sls(*context_.files, str(saltenv), sls)) continue;
          merge(context_.pillar.as_dict(), render({sls, str(saltenv)}));
          ++context_.changes_made();
        }
      }
    }
  }

  // Environment -> SLS name -> whether it may be missing, both in the order they are merged.
  Dict matches() {
    std::vector<TopEntry> entries = top_entries();
    Dict all;
    for (const std::string& saltenv : to_strings(context_.option("env_order"))) all.set(saltenv, Dict());
    for (const TopEntry& entry : entries) all.ensure(entry.saltenv, Dict());
    std::ranges::stable_sort(entries, {},
                             [](const TopEntry& entry) { return parse_int(str(entry.setting("order"))).value_or(0); });
    for (const TopEntry& entry : entries) {
      if (only_saltenv_.truthy() && str(only_saltenv_) != entry.saltenv) continue;
      if (!targets_minion(context_, entry, problems_)) continue;
      if (!has_environment(*context_.files, entry.saltenv)) {
        problems_.add(fmt::format("No matching pillar environment for environment '{}' found", entry.saltenv),
                      entry.locate());
        continue;
      }
      for (const Value& item : entry.items) {
        if (item.is_dict() || item.is_none()) continue;
        Value& may_be_missing = all.at(entry.saltenv).as_dict().ensure(str(item), false);
        if (entry.setting("ignore_missing").truthy()) may_be_missing = true;
      }
    }
    return all;
  }

  // The data of one SLS, with that of its includes. `includer` gives the place that asks for it.
  Dict render(const Request& request, const std::function<Trace()>& includer = {}) {
    const SourceRef source = find_sls(*context_.files, request.saltenv, request.sls);
    if (!source) {
      problems_.add(fmt::format("Specified SLS '{}' in environment '{}' is not available on the salt master",
                                request.sls, request.saltenv),
                    includer ? includer() : Trace());
      return {};
    }
    try {
      if (open_.size() > kMostIncludeDepth)
        fail(Fault::Render, "includes are nested more than {} deep", kMostIncludeDepth);
      const Document document = render_sls(context_, source, request.sls, request.saltenv, request.defaults);
      if (!document.data.is_dict()) fail(Fault::Render, "SLS '{}' does not render to a dictionary", request.sls);
      const std::optional<Value> includes = document.data.as_dict().take("include");
      own_data_[{request.saltenv, request.sls}] = open_.empty() && !includes ? Value() : deep_copy(document.data);
      if (!includes) {
        history().add(source->path, document);
        return std::move(document.data.as_dict());
      }
      if (!includes->is_list()) {
        throw Error(
            Error(Fault::Render, fmt::format("Include Declaration in SLS '{}' is not formed as a list", request.sls))
                .at(document.locate({"include"})));
      }
      open_.push_back(source);
      Dict data = with_includes(request, document, includes->as_list());
      open_.pop_back();
      return data;
    } catch (Error& error) {
      if (includer) error.at(includer());
      problems_.add(fmt::format("Rendering SLS '{}' failed, render error:\n{}", request.sls, error.describe()));
      return {};
    }
  }

  Dict with_includes(const Request& parent, const Document& document, const List& includes) {
    const bool includes_win = context_.option("pillar_includes_override_sls").truthy();
    std::optional<Dict> data;
    const auto add = [&](Dict more) { data ? merge(*data, more) : void(data = std::move(more)); };
    const auto add_own = [&] {
      history().add(open_.back()->path, document);
      add(document.data.as_dict());
    };
    if (includes_win) add_own();
    Dict defaults = parent.defaults;  // As in Salt, these carry on to later includes that give none.
    for (const Value& entry : includes) {
      const Dict::Entry* detailed = entry.is_dict() && entry.truthy() ? entry.as_dict().begin() : nullptr;
      const Dict options = detailed && detailed->value.truthy() ? detailed->value.as_dict() : Dict();
      if (detailed) defaults = options.get("defaults").truthy() ? options.at("defaults").as_dict() : Dict();
      const std::string written = str(detailed ? detailed->key : entry);
      for (const std::string& sls : included_names(parent, written)) {
        const auto place = [&] { return document.locate({"include", written}); };
        const Strings outer = history().nesting;
        for (const std::string& key : keys_in(options.get("key"))) history().nesting.push_back(key);
        Dict included = include({sls, parent.saltenv, defaults}, detailed != nullptr, place);
        history().nesting = outer;
        if (!included.empty()) add(nest_under(options.get("key"), std::move(included)));
      }
    }
    if (!includes_win) add_own();
    return std::move(*data);
  }

  Strings included_names(const Request& parent, const std::string& written) {
    const std::string pattern = resolve_relative(written, parent.sls, *open_.back()).value_or(written);
    const bool is_at_root = !is_glob(pattern) && !find_sls(*context_.files, parent.saltenv, pattern);
    return expand_sls(*context_.files, parent.saltenv, is_at_root ? trim_left(written, ".") : pattern);
  }

  // A file that was read before contributes its own keys again, but not its includes, which also ends any cycle.
  // One that is given a key or defaults serves as a template, and is rendered each time.
  Dict include(const Request& request, bool as_template, const std::function<Trace()>& place) {
    const auto earlier = own_data_.find({request.saltenv, request.sls});
    const bool is_open = std::ranges::count(open_, find_sls(*context_.files, request.saltenv, request.sls)) > 0;
    if (earlier == own_data_.end() || earlier->second.is_none() || (as_template && !is_open))
      return render(request, place);
    return deep_copy(earlier->second).as_dict();
  }

  static Strings keys_in(const Value& path) {
    return path.truthy() ? to_strings(Value::list_of(split(str(path), ":"))) : Strings();
  }

  static Dict nest_under(const Value& path, Dict data) {
    const Strings keys = keys_in(path);
    for (auto key = keys.rbegin(); key != keys.rend(); ++key) data = Dict{{*key, std::move(data)}};
    return data;
  }

  Context context_;

  Value only_saltenv_;
  Problems problems_;
  std::vector<SourceRef> open_;
  // By environment and name. None for a file that is cheaper to render again than to keep a copy of.
  std::map<std::pair<std::string, std::string>, Value> own_data_;
};

// Until a pillar is whole, nobody knows which parts of its rendered files are secrets.
class HeldLog {
 public:
  HeldLog() = default;
  HeldLog(const HeldLog&) = delete;
  HeldLog& operator=(const HeldLog&) = delete;
  ~HeldLog() {
    diversion_.reset();
    for (const auto& [level, message] : messages_) log::write(level, message);
  }

 private:
  std::vector<std::pair<log::Level, std::string>> messages_;
  std::optional<log::Diversion> diversion_{[this](log::Level level, std::string_view message) {
    messages_.emplace_back(level, message);
    return true;
  }};
};

Dict ask_master(const Context& context, Dict request) {
  request.update({{"grains", context.grains}, {"wants_decrypted", true}});
  try {
    const Value pillar = context.master->ask("pillar", pillar_environments(context.opts.as_dict()), request);
    receive_pillar(context, pillar);
    return std::move(pillar.as_dict());
  } catch (const Error& error) {
    // Not an empty pillar with a note in it, which a template would take for data.
    fail(Fault::Command, "The master gave no pillar: {}", error.message());
  }
}

Context with_source(Context context, const Dict& on_demand) {
  if (on_demand.empty()) return context;
  const Strings allowed = to_strings(context.option("on_demand_ext_pillar"));
  for (const auto& [name, settings] : on_demand) {
    if (!std::ranges::count(allowed, str(name)))
      fail(Fault::Command, "The option 'on_demand_ext_pillar' does not list {}", repr(name));
  }
  List sources = listify(context.option("ext_pillar"));
  sources.emplace_back(on_demand);
  context.opts = merge(context.opts.as_dict(), {{"ext_pillar", sources}});
  return context;
}

}  // namespace

Dict pillar_environments(const Dict& options) {
  const bool follows_states = options.get("pillarenv").is_none() && options.get("pillarenv_from_saltenv").truthy();
  return {{"saltenv", options.get("saltenv")}, {"pillarenv", options.get(follows_states ? "saltenv" : "pillarenv")}};
}

Dict compile_pillar(const Context& context, const Dict& overrides, const Dict& on_demand) {
  if (context.master) return ask_master(context, {{"overrides", overrides}, {"on_demand", on_demand}});
  const HeldLog held;
  return PillarCompiler(with_source(context, on_demand), overrides).compile(overrides);
}

Dict explain_pillar(const Context& context, const Strings& keys, const Dict& overrides) {
  if (context.master) return ask_master(context, {{"overrides", overrides}, {"explain", Value::list_of(keys)}});
  auto& history = context.memo.get<PillarHistory>();
  history.start();
  const Value pillar = compile_pillar(context, overrides);
  return history.explain(context, pillar, keys);
}

void add_pillar_files(Context& context, std::shared_ptr<FileServer> files, const std::string& saltenv) {
  context.pillar.as_dict() = PillarCompiler(context, context.pillar.as_dict()).compile_files(std::move(files), saltenv);
}

std::vector<TopEntry> pillar_top_entries(const Context& context) { return PillarCompiler(context, {}).top_entries(); }

Dict pillar_top(const Context& context) { return PillarCompiler(context, {}).top(); }

Dict pillar_overrides(Context& context, const Args& args) {
  Value given = args["pillar"];
  if (given.truthy() && args.flag("pillar_enc")) {
    given = decrypt_pillar_data(context, deep_copy(given), ascii_lower(args.text("pillar_enc")),
                                {{"translate_newlines", true}});
    if (given.is_str()) given = yaml::load(given.as_str());
  }
  if (!given.is_none() && !given.is_dict()) {
    Args::reject("pillar", "Pillar data must be formatted as a dictionary, unless pillar_enc is specified.");
  }
  note_secret_keys(context, given);
  return given.is_none() ? Dict() : given.as_dict();
}

Value blackout_in(const Dict& pillar) {
  return pillar.get("minion_blackout").truthy() ? listify(pillar.get("minion_blackout_whitelist")) : Value();
}

Value deferred_pillar(const Context& context, Dict overrides) {
  Context source = context;
  source.pillar = Dict();
  return Dict::deferred([source, overrides = std::move(overrides)] { return compile_pillar(source, overrides); });
}

}  // namespace brine
