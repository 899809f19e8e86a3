#include "ssh/rehearsal.h"

#include <algorithm>
#include <deque>

#include "agent/testimony.h"
#include "base/log_control.h"
#include "base/one_of.h"
#include "base/override.h"
#include "config/config_files.h"
#include "engine/state_call.h"
#include "fleet/job_format.h"
#include "host/path.h"
#include "host/temporary_folder.h"
#include "minion/job.h"
#include "modules/file/source.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine::ssh {
namespace {

// Allows whatever is read through it.
class WatchedRoots : public FileServer {
 public:
  WatchedRoots(FileServer& roots, Allowance& allowance) : roots_(roots), allowance_(allowance) {}

  Strings environments() override { return roots_.environments(); }
  std::optional<std::string> find(std::string_view saltenv, std::string_view path) override {
    allowance_.allow_file(saltenv, path);
    return roots_.find(saltenv, path);
  }
  SourceRef read(std::string_view saltenv, std::string_view path) override {
    allowance_.allow_file(saltenv, path);
    SourceRef source = roots_.read(saltenv, path);
    if (source) sources_read.insert(source->path);
    return source;
  }
  Listing list(std::string_view saltenv, std::string_view folder) override {
    allowance_.allow_listing(saltenv, folder);
    return roots_.list(saltenv, folder);
  }

  std::set<std::string> sources_read;

 private:
  FileServer& roots_;
  Allowance& allowance_;
};

class OwnMaster : public Master {
 public:
  OwnMaster(const Dict& known, const agent::Answerer& ask) : known_(known), ask_(ask) {}

  Value ask(std::string_view operation, Dict fields, const Value& data) override {
    if (const Value* known = known_.find(operation)) return deep_copy(*known);
    fields.set("op", operation);
    return ask_({std::move(fields), net::pack(data)});
  }

 private:
  const Dict& known_;
  const agent::Answerer& ask_;
};

// The target's, but for the paths, which mean nothing here. Of the site's code, only renderers that the master has
// synced are loaded.
Dict options_for(const Context& master, const Dict& job, const std::string& folder) {
  Dict given;
  for (const auto& [key, value] : job.at("options").as_dict()) {
    if (!str(key).ends_with("dir") && !str(key).ends_with("_dirs") && key != "extension_modules") given.set(key, value);
  }
  given.update({{"root_dir", folder},
                {"__cli", "salt-ssh"},
                {"autoload_dynamic_modules", false},
                {"render_dirs", List{path::join(str(master.option("extension_modules")), "renderers")}}});
  return load_minion_config(path::join(folder, "minion"), given, {});
}

void collect_texts(const Value& value, Strings& texts, int depth = 0) {
  if (value.is_str()) texts.emplace_back(value.as_str());
  if (depth == kMostNesting) return;
  if (value.is_dict()) {
    for (const Dict::Entry& entry : value.as_dict()) collect_texts(entry.value, texts, depth + 1);
  } else if (value.is_list()) {
    for (const Value& item : value.as_list()) collect_texts(item, texts, depth + 1);
  }
}

// With the defaults, as some functions take their source for a template unless they are told otherwise.
Dict by_name(const Signature& signature, const Args& args) {
  Dict all = args.extra();
  for (const Signature::Named& parameter : signature.named()) all.set(parameter.name, args[parameter.name]);
  return all;
}

class Rehearsal final : public StandIn {
 public:
  Rehearsal(FileServer& roots, const Dict& answers, Allowance& allowance)
      : roots_(roots),
        watched_(std::make_shared<WatchedRoots>(roots, allowance)),
        answers_(answers),
        allowance_(allowance) {}
  ~Rehearsal() override = default;

  void go_through(Job& work, const Dict& job) {
    Context& context = work.context();
    context.files = watched_;
    add_sites_functions(work.registry());
    for (fleet::Call& call : fleet::calls_of(job)) {
      allow_named(List{call.args.positional, call.args.keywords}, context.saltenv());
      attempt([&] {
        const Value returned = context.call(Plugin::Module, call.function, std::move(call.args));
        if (context.retcode() != 0) std::ranges::copy(to_strings(returned), std::back_inserter(faults));
      });
    }
  }

  Value answer(Context& context, const Call& call, const Run& run) override {
    if (may_run(call)) return run();
    if (call.kind == Plugin::Module) take_call(context, call);
    const Value question = Value::bytes(call.describe());
    const List given = listify(answers_.get(question));
    if (given.empty()) return agent::needs_machines_keys(call) ? call.args.positional.at(0) : call.likely_answer();
    return net::unpack(given[std::min(times_asked_[str(question)]++, given.size() - 1)].as_str());
  }

  void take_state(Context& context) override {
    const Override inside(is_in_state_, true);
    const Dict& low = context.state->low();
    allow_named(low, context.saltenv());
    const std::string function = fmt::format("{}.{}", low.get("state"), low.get("fun"));
    const Registered<StateDef>* record = context.registry.state(context, function);
    if (!record) return render_templates(context, low);
    attempt([&] {
      const Args args = record->signature().bind_by_name(own_arguments(low, record->signature()));
      // All that these do is make calls, which come back here.
      if (function.starts_with("module.")) record->def.on_watch(context, args).apply();
      render_templates(context, by_name(record->signature(), args));
    });
  }

  Strings faults;

 private:
  // A fault may come of a wrong guess, and hides nothing that comes before it or beside it.
  void attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      faults.push_back(error.describe());
    }
  }

  // The target has a say in the text of templates, through its grains and answers. So nothing that a template can call
  // reads or changes this machine, and Python runs only for a file of the tree that no template or state has chosen.
  bool may_run(const Call& call) const {
    if (call.kind == Plugin::Matcher) return true;
    if (call.kind == Plugin::Renderer) {
      return !caller.rendered && !is_in_state_ && call.function.ends_with(".render") &&
             !agent::needs_machines_keys(call) &&
             watched_->sources_read.contains(str(call.args.keywords.get("tmplpath")));
    }
    if (call.kind != Plugin::Module || std::ranges::count(sites_functions_, call.function) > 0) return false;
    const auto [module, name, has_dot] = partition(call.function, ".");
    const bool compiles_states =
        module == "saltcheck" ||
        (module == "state" &&
         is_one_of(name, {"apply", "highstate", "sls", "sls_id", "top", "test", "single", "high", "low", "template_str",
                          "explain", "graph", "graph_highstate", "request"}));
    return call.needs_no_machine() || (compiles_states && !call.args.keywords.get("localconfig").truthy());
  }

  // They are known only by their answers.
  void add_sites_functions(Registry& registry) {
    for (const Value& question : answers_.keys()) {
      const std::string_view name = partition(question.as_str(), "(").before;
      if (registry.built_in(name) || std::ranges::count(sites_functions_, name) > 0) continue;
      records_.push_back({.name = sites_functions_.emplace_back(name)});
    }
    registry.add(records_);
  }

  void take_call(Context& context, const Call& call) {
    List named{call.args.positional, call.args.keywords};
    if (call.function == "cp.cache_master") named.emplace_back("salt://");
    allow_named(named, context.saltenv());
    const Registered<FunctionDef>* record = context.registry.built_in(call.function);
    if (record && record->def.run)
      attempt([&] { render_templates(context, by_name(record->signature(), record->signature().bind(call.args))); });
  }

  // The salt:// URLs anywhere in the arguments, for the usual environment and for any other that they name.
  std::vector<SaltUrl> urls_in(const Value& arguments, const std::string& usual_saltenv) const {
    Strings texts;
    collect_texts(arguments, texts);
    std::vector<SaltUrl> urls;
    for (const std::string& text : texts) {
      std::optional<SaltUrl> url = SaltUrl::parse(text, "");
      if (!url) continue;
      for (const std::string& saltenv : url->saltenv.empty() ? environments_ : Strings()) {
        if (saltenv != usual_saltenv && std::ranges::count(texts, saltenv) > 0) urls.push_back({url->path, saltenv});
      }
      urls.push_back({url->path, url->saltenv.empty() ? usual_saltenv : url->saltenv});
    }
    return urls;
  }

  void allow_named(const Value& arguments, const std::string& usual_saltenv) {
    for (const SaltUrl& url : urls_in(arguments, usual_saltenv)) allowance_.allow_all_at(url.saltenv, url.path);
  }

  // For what they import.
  void render_templates(Context& context, const Dict& arguments) {
    if (arguments.get("template") != "jinja") return;
    file::Template jinja;
    jinja.engine = "jinja";
    for (const std::string_view key : {"defaults", "context"}) {
      if (arguments.get(key).is_dict()) jinja.variables.update(arguments.at(key).as_dict());
    }
    const std::string saltenv = str(arguments.get("saltenv").truthy() ? arguments.at("saltenv") : context.saltenv());
    for (const std::string_view key : {"contents", "path"}) {
      if (!arguments.get(key).is_str()) continue;
      attempt([&] {
        const std::string text =
            jinja.render(context, make_source("<string>", str(arguments.at(key))), saltenv, arguments);
        if (key == "path") allow_named(text, saltenv);
      });
    }
    Dict naming = arguments;
    for (const std::string_view key : {"defaults", "context", "contents"}) naming.erase(key);
    for (const SaltUrl& url : urls_in(naming, saltenv)) {
      const bool is_file = roots_.find(url.saltenv, url.path).has_value();
      for (const std::string& file : is_file ? Strings{url.path} : roots_.list(url.saltenv, url.path).files) {
        attempt([&] {
          if (SourceRef source = roots_.read(url.saltenv, file))
            jinja.render(context, std::move(source), url.saltenv, arguments);
        });
      }
    }
  }

  FileServer& roots_;
  const Strings environments_ = roots_.environments();
  std::shared_ptr<WatchedRoots> watched_;
  const Dict& answers_;
  Allowance& allowance_;
  std::map<std::string, size_t> times_asked_;
  std::deque<std::string> sites_functions_;
  std::vector<FunctionDef> records_;
  bool is_in_state_ = false;
};

}  // namespace

Strings rehearse(const Context& master, const Dict& job, const Dict& testimony, const agent::Answerer& ask,
                 Allowance& allowance) {
  // The target will say it all again.
  const log::Diversion silence([](log::Level, std::string_view) { return true; });
  const host::TemporaryFolder folder;
  Rehearsal rehearsal(*master.files, testimony.at("answers").as_dict(), allowance);
  Job work(options_for(master, job, folder.path()), std::make_unique<OwnMaster>(job.at("answers").as_dict(), ask),
           testimony.at("grains"));
  rehearsal.go_through(work, job);
  work.finish();
  return rehearsal.faults;
}

}  // namespace brine::ssh
