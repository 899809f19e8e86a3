#include "check/states.h"

#include <algorithm>

#include "base/one_of.h"
#include "engine/keywords.h"
#include "engine/run.h"
#include "host/forecast.h"
#include "host/path.h"
#include "modules/file/source.h"
#include "value/order.h"

namespace brine::check {
namespace {

bool is_in_tree(const Value& source) { return source.is_str() && source.as_str().starts_with("salt://"); }

// An item of a list of sources may be {source: hash}, or for packages {name: source}.
Value url_of(const Value& item) {
  if (!item.is_dict() || item.as_dict().size() != 1) return item;
  const auto& [key, value] = *item.as_dict().begin();
  return is_in_tree(value) && !contains(str(key), "://") ? value : key;
}

std::string contents_of(const file::Body& body, const std::string& path) {
  std::optional<std::string> text = body.text();
  return text ? std::move(*text) : "binary, sha256 " + host::file_digest(path, "sha256") + '\n';
}

class StateCheck {
 public:
  StateCheck(Context& context, const Origins& origins, Findings& findings, Dict* files)
      : context_(context),
        low_(context.state->low()),
        function_(fmt::format("{}.{}", low_.get("state"), low_.get("fun"))),
        origins_(origins),
        findings_(findings),
        files_(files) {}

  void run() {
    begin(kFunction);
    if (const Strings faults = faults_of(context_, low_); !faults.empty()) {
      const bool is_excused = excuse_for(context_, Plugin::State, str(low_.get("state"))).has_value();
      return findings_.add(is_excused ? Severity::Warning : Severity::Error, join(faults, "\n"));
    }
    const Registered<StateDef>* record = context_.registry.state(context_, function_);
    if (!record) return;  // A module's mod_watch.
    try {
      Dict arguments = own_arguments(low_, record->signature());
      record->signature().bind_by_name(arguments);  // For the arguments that it refuses.
      if (!has_sources(arguments) || contains(repr(arguments), "__slot__:")) return;
      begin(kContents);
      writes_whole_files() ? preview(*record, std::move(arguments)) : render_sources(arguments);
    } catch (const Error& error) {
      report(kContents, error.describe(), error.argument());
    }
  }

 private:
  void begin(const Rule& rule, const std::string& argument = "") {
    findings_.begin(rule, [this, argument] { return origins_.locate(low_, {argument}); });
  }

  // The tree may know well that the state will not run here.
  void report(const Rule& rule, std::string text, const std::string& argument) {
    const bool is_guarded = std::ranges::any_of(split_words("onlyif unless creates"),
                                                [&](std::string_view key) { return low_.get(key).truthy(); }) ||
                            low_.get("replace").is_false() || low_.get("create").is_false();
    if (is_guarded) text += "\nThe state has a condition, and so may not come to this.";
    begin(rule, argument);
    findings_.add(is_guarded && !tells_of_a_lack(text) ? Severity::Warning : Severity::Error, std::move(text));
  }

  bool exists(const Value& source) const {
    const SaltUrl url = SaltUrl::parse(source.as_str(), context_.saltenv()).value();
    if (context_.files->find(url.saltenv, url.path)) return true;
    const FileServer::Listing below = context_.files->list(url.saltenv, trim_right(url.path, "/"));
    return !below.files.empty() || !below.directories.empty() || !below.empty_directories.empty();
  }

  // Leaves in `source` only the candidate that the tree has, if it has one. False if anything is missing.
  bool has_sources(Dict& arguments) {
    bool is_complete = true;
    for (auto& [key, value] : arguments) {
      const bool names_sources = key == "name" ? function_ == "cmd.script" && !arguments.contains("source")
                                               : !is_one_of(str(key), {"contents", "text", "context", "defaults"});
      if (!names_sources || value.is_dict()) continue;
      List candidates = listify(value);
      std::ranges::transform(candidates, candidates.begin(), url_of);
      Strings missing;
      for (const Value& url : candidates) {
        if (is_in_tree(url) && !exists(url)) missing.push_back(str(url));
      }
      const auto found = std::ranges::find_if(
          candidates, [&](const Value& url) { return is_in_tree(url) && std::ranges::count(missing, str(url)) == 0; });
      if (key == "source" && found != candidates.end()) value = *found;
      if (missing.empty() || (key == "source" && missing.size() < candidates.size())) continue;
      report(kSource, fmt::format("The environment '{}' has no {}", context_.saltenv(), join(missing, ", nor ")),
             str(key));
      is_complete = false;
    }
    return is_complete;
  }

  bool writes_whole_files() const {
    const bool is_foreign =
        low_.get("source").truthy() && !std::ranges::any_of(listify(low_.get("source")), [&](auto& item) {
          return is_in_tree(url_of(item)) && exists(url_of(item));
        });
    return is_one_of(function_, {"file.managed", "file.serialize", "file.recurse", "file.accumulated"}) &&
           !is_foreign && !is_sites_own(context_, function_);
  }

  // The state's own dry run, on a machine that has nothing at its path.
  void preview(const Registered<StateDef>& record, Dict arguments) {
    for (const std::string_view key : split_words("create replace check_cmd signature attrs selinux clean"))
      arguments.erase(key);
    const std::string name = str(low_.get("name"));
    host::Forecast forecast;
    if (path::is_absolute(name) && !holds_the_tree(name)) forecast.stage(name, {});
    forecast.commit();
    const Args args = record.signature().bind_by_name(arguments);
    const Outcome outcome = record.def.plan(context_, args).preview();
    if (outcome.result == false) return report(kContents, join(to_strings(outcome.comment), "\n"), outcome.argument);
    if (!files_) return;
    for (const auto& [path, what] : forecast.staged_paths()) {
      if (what.kind == host::Foreseen::Kind::File) files_->set(path, Value::bytes(what.data));
      if (what.kind == host::Foreseen::Kind::Copy)
        files_->set(path, Value::bytes(contents_of(file::Body::of_file(what.data), what.data)));
    }
  }

  bool holds_the_tree(const std::string& folder) const {
    return std::ranges::any_of(context_.option("file_roots").as_dict(), [&](const Dict::Entry& environment) {
      return std::ranges::any_of(to_strings(environment.value), [&](const std::string& root) {
        return path::is_within(root, path::normalize(folder));
      });
    });
  }

  // For the other states, such as cmd.script and file.append.
  void render_sources(const Dict& arguments) {
    const Value source = arguments.get("source", function_ == "cmd.script" ? arguments.get("name") : Value());
    file::Template templating;
    if (const Value engine = arguments.get("template"); engine.is_str() && !function_.starts_with("docker"))
      templating.engine = engine.as_str();
    for (const std::string_view key : {"defaults", "context"}) {
      if (arguments.get(key).is_dict()) templating.variables.update(arguments.at(key).as_dict());
    }
    for (const Value& url : listify(arguments.get("sources", source))) {
      if (!is_in_tree(url) || (!templating && !files_)) continue;
      const file::Origin origin{.source = str(url), .saltenv = context_.saltenv()};
      const std::optional<std::string> path = file::fetch(context_, origin.source, origin.saltenv);
      if (!path) continue;
      const file::Body body = templating.render_file(context_, origin, *path, arguments);
      if (files_) files_->set(url, Value::bytes(contents_of(body, *path)));
    }
  }

  Context& context_;
  const Dict& low_;
  std::string function_;
  const Origins& origins_;
  Findings& findings_;
  Dict* files_;
};

}  // namespace

std::optional<std::string> excuse_for(Context& context, Plugin kind, std::string_view module) {
  Extensions* extensions = context.registry.extensions();
  std::string fault = extensions ? extensions->fault_in(kind, module) : "";
  return fault.empty() || contains(fault, "SyntaxError") ? std::nullopt : std::optional(std::move(fault));
}

void check_states(Context& context, const Graph& graph, Findings& findings, Dict* files) {
  visit_states(context, graph, [&](Context& own) { StateCheck(own, graph.origins(), findings, files).run(); });
  findings.begin(kFunction);
}

}  // namespace brine::check
