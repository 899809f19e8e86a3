#include "check/survey.h"

#include "base/regex.h"
#include "check/answers.h"
#include "check/states.h"
#include "codec/yaml.h"
#include "engine/keywords.h"
#include "minion/job.h"
#include "pillar/pillar.h"
#include "sls/top.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine::check {
namespace {

// Those that Salt gives each state that has none.
constexpr int64_t kFirstAutomaticOrder = 10000;

Dict texts_of(const Graph& graph) {
  Dict texts;
  for (const Chunk& chunk : graph.chunks()) {
    const Dict& low = chunk.low();
    Dict shown;
    for (const auto& [key, value] : low) {
      const bool is_automatic = key == "order" && value.is_number() && value.as_float() >= kFirstAutomaticOrder;
      if (!is_automatic && key != "state" && key != "fun" && !str(key).starts_with("__")) shown.set(key, value);
    }
    std::string title = fmt::format("{} {}", chunk.function(), low.get("__id__"));
    if (texts.contains(title)) title += fmt::format(" ({})", low.get("name"));
    texts.set(title, Value::bytes(yaml::dump(shown, {.sort_ordered = true, .width = -1})));
  }
  return texts;
}

// Nothing changes the tree during a check, so each file is looked for once.
class SettledRoots : public FileServer {
 public:
  explicit SettledRoots(std::shared_ptr<FileServer> roots) : roots_(std::move(roots)) {}

  Strings environments() override { return roots_->environments(); }
  Listing list(std::string_view saltenv, std::string_view folder) override { return roots_->list(saltenv, folder); }
  std::optional<std::string> find(std::string_view saltenv, std::string_view path) override {
    return remembered(places_, &FileServer::find, saltenv, path);
  }
  SourceRef read(std::string_view saltenv, std::string_view path) override {
    return remembered(sources_, &FileServer::read, saltenv, path);
  }

 private:
  template <typename Answer>
  using Answers = std::map<std::pair<std::string, std::string>, Answer>;

  template <typename Answer>
  Answer remembered(Answers<Answer>& known, auto ask, std::string_view saltenv, std::string_view path) {
    const std::pair<std::string, std::string> key(saltenv, path);
    const auto found = known.find(key);
    return (found != known.end() ? found : known.emplace(key, std::invoke(ask, roots_, saltenv, path)).first)->second;
  }

  std::shared_ptr<FileServer> roots_;
  Answers<std::optional<std::string>> places_;
  Answers<SourceRef> sources_;
};

class Surveyor {
 public:
  Surveyor(const Site& site, const std::string& minion, const Value& grains)
      : site_(site), minion_(minion), grains_(grains), host_(site.answers, minion, findings_) {}

  Survey run(bool keeps_texts) {
    try {
      Job job(options_from(site_.minion_options), nullptr, deep_copy(grains_));
      job.context().files = std::make_shared<SettledRoots>(job.context().files);
      if (has_pillar(job.context())) check_tree(job.context(), keeps_texts);
      job.finish();
    } catch (const Error& error) {
      findings_.add(Severity::Error, error.describe());
    }
    survey_.findings = findings_.all();
    return std::move(survey_);
  }

 private:
  Dict options_from(const Dict& options) const {
    Dict own = deep_copy(options).as_dict();
    own.set("id", minion_);
    return own;
  }

  // The matcher itself shows which targets read grains, also by way of a nodegroup or an address.
  void warn_of_grain_targets(const Context& master) {
    for (const TopEntry& entry : pillar_top_entries(master)) {
      bool reads_grains = false;
      Context probe = master;
      probe.grains = Dict::deferred([&] {
        reads_grains = true;
        return Dict();
      });
      Problems reported_already;
      targets_minion(probe, entry, reported_already);
      if (!reads_grains) continue;
      findings_.add(kGrains, Severity::Warning,
                    fmt::format("The pillar target {} goes by grains, so any minion can claim its data\n{}",
                                repr(entry.target), describe(entry.locate())));
    }
  }

  // As in a run, nothing is rendered with a pillar that has a fault.
  bool has_pillar(Context& context) {
    findings_.begin(kPillar);
    host_.is_compiling_pillar = true;
    if (site_.master_options) {
      Job master(options_from(*site_.master_options), nullptr, deep_copy(grains_));
      context.pillar.as_dict() = deep_copy(master.context().pillar).as_dict();
      warn_of_grain_targets(master.context());
      if (master.context().option("master_tops").truthy()) tops_ = external_tops(master.context());
      master.finish();
    }
    const List errors = listify(context.pillar.as_dict().get("_errors"));
    host_.is_compiling_pillar = false;
    for (const Value& error : errors) findings_.add(Severity::Error, str(error));
    return errors.empty();
  }

  HighData render(Context& context) {
    if (!site_.sls.empty()) return render_high(context, {{context.saltenv(), Value::list_of(site_.sls)}});
    Problems problems;
    Dict matches = match_state_top(context, problems);
    if (findings_.take(problems)) return {};
    for (const Value& top : tops_) merge_into(matches, top.as_dict(), "recurse", /*merge_lists=*/true);
    for (const auto& [saltenv, names] : matches) context.registry.extensions()->use_environment(str(saltenv));
    if (matches.empty()) findings_.add(Severity::Warning, "No top file gives this minion any state");
    return render_high(context, matches);
  }

  // A template that calls a module which cannot load on this machine may be sound on the minion.
  bool take_render_problems(Context& context, Problems& problems) {
    const Problems taken = std::exchange(problems, {});
    for (const Value& problem : taken.all()) {
      const std::string text = str(problem);
      const auto missing = Regex(R"(Loader object' has no attribute '(\w+))").search(text);
      const auto excuse = missing ? excuse_for(context, Plugin::Module, missing->group(1)) : std::nullopt;
      excuse ? findings_.add(Severity::Warning, fmt::format("{}\n{}", text, *excuse))
             : findings_.add(Severity::Error, text);
    }
    return !taken.empty();
  }

  // Goes on with whatever did render, and leaves out only the faults that follow from what did not.
  void check_tree(Context& context, bool keeps_texts) {
    context.opts.as_dict().set("test", true);
    findings_.begin(kRender);
    HighData high = render(context);
    const bool is_partial = take_render_problems(context, high.problems);
    const auto settle = [&] { is_partial ? void(high.problems = {}) : void(findings_.take(high.problems)); };
    findings_.begin(kStructure);
    apply_extensions(high);
    settle();
    verify(high);
    if (findings_.take(high.problems)) return;
    findings_.begin(kRequisite);
    resolve_reverse_requisites(high, to_strings(context.option("disabled_requisites")));
    apply_exclusions(high);
    Graph graph(context, high, to_chunks(high));
    settle();
    findings_.begin(kArgument);
    check_stray_keys(context, graph, high.problems);
    findings_.take(high.problems);
    findings_.begin(kConflict);
    check_conflicts(graph);
    survey_.state_count = graph.chunks().size();
    if (keeps_texts) survey_.states = texts_of(graph);
    check_states(context, graph, findings_, keeps_texts ? &survey_.files : nullptr);
  }

  const Site& site_;
  const std::string& minion_;
  const Value& grains_;
  Findings findings_;
  AbsentHost host_;
  List tops_;
  Survey survey_;
};

}  // namespace

Survey survey(const Site& site, const std::string& minion, const Value& grains, bool keeps_texts) {
  return Surveyor(site, minion, grains).run(keeps_texts);
}

}  // namespace brine::check
