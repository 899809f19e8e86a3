// brine-check: compiles a tree for every minion, and reports its faults and what a change to it does.
#include <thread>

#include "base/one_of.h"
#include "base/secrets.h"
#include "check/answers.h"
#include "check/report.h"
#include "cli/exit_status.h"
#include "cli/printer.h"
#include "cli/program.h"
#include "config/config_files.h"
#include "config/options.h"
#include "config/state_options.h"
#include "host/minion_id.h"
#include "host/path.h"
#include "minion/job.h"
#include "modules/arguments.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine::cli {
namespace {

constexpr Option kOptions[] = {
    {"grains", "-g --grains", "PATH",
     "A YAML or JSON file that maps minion ids to grains, or a folder with a file of grains for each minion. Without, "
     "this machine is the only minion.",
     true},
    {"answers", "--answers", "FILE", "What the calls that would touch a host return.", true},
    {"local", "--local", "", "The minions have no master: take the roots and the pillar from the minion config."},
    kFileRootOption,
    kPillarRootOption,
    {"sls", "--sls", "NAME,...", "Check these, instead of what the top file gives."},
    {"against", "--against", "REV", "Also show how states and files differ from those of this git revision."},
    {"format", "--format", "NAME", "text, json, sarif or html. Default: text."},
    {"strict", "--strict", "", "Fail on warnings too."},
    {"jobs", "-j --jobs", "NUMBER", "How many minions to compile at a time. Default: one for each core."},
    kUnmaskOption,
    kDetailedExitOption,
};

Dict read_fleet(const Strings& paths) {
  Dict fleet;
  const auto add = [&](const Value& name, const Value& grains, const std::string& file) {
    if (!grains.is_dict()) fail(Fault::Config, "{} has no grains for '{}', but {}", file, name, repr(grains));
    // As `brine-call grains.items` names a minion.
    const std::string id = str(name == "local" ? grains.as_dict().get("id", name) : name);
    grains.as_dict().set("id", id);
    fleet.set(id, grains);
  };
  for (const std::string& given : paths) {
    if (!host::exists(given)) fail(Fault::Config, "There are no grains at {}", given);
    if (!host::is_directory(given)) {
      for (const auto& [name, grains] : read_config_file(given)) add(name, grains, given);
      continue;
    }
    for (const std::string& name : host::list_directory(given)) {
      const size_t dot = name.rfind('.');
      const std::string file = path::join(given, name);
      if (dot != name.npos && is_one_of(name.substr(dot), {".yaml", ".yml", ".json"}))
        add(name.substr(0, dot), read_config_file(file), file);
    }
  }
  if (fleet.empty()) fail(Fault::Config, "There is no minion in {}", join(paths, " or "));
  return fleet;
}

check::Site read_site(const Invocation& call, const std::string& scratch) {
  Dict overrides = root_overrides(call.settings);
  overrides.update({{"cachedir", scratch}, {"file_client", "local"}, {"log_file", "/dev/null"}});
  overrides.set("__fs_update", true);  // Git remotes are fetched once, and not for each minion.
  Dict own = overrides;
  if (call.has("grains")) own.set("id", "");
  check::Site site{.minion_options = load_minion_config(call.config_path("minion"), own, host::generate_minion_id),
                   .sls = comma_list(call.settings.get("sls"))};
  if (!call.has("local")) {
    site.master_options = load_master_config(call.config_path("master"), overrides);
    site.minion_options.update(state_options_of(*site.master_options));
    site.minion_options.update({{"master_tops", Dict()}, {"pillar_roots", site.master_options->at("pillar_roots")}});
    for (const auto& [name, value] : *site.master_options) {
      if (str(name).starts_with("gitfs_") || name == "fileserver_backend" || name == "ca_bundle")
        site.minion_options.set(name, value);
    }
  }
  for (const std::string& path : to_strings(call.settings.get("answers")))
    std::ranges::copy(check::read_answers(path), std::back_inserter(site.answers));
  return site;
}

// These would stop a daemon from starting.
List config_findings(const check::Site& site) {
  check::Findings findings;
  const auto refuse = [&](const Dict& options, Use use) {
    try {
      refuse_unsupported_options(options, use);
    } catch (const Error& error) {
      findings.add(check::Severity::Error, error.describe());
    }
  };
  refuse(site.minion_options, Use::Any);
  if (site.master_options) {
    for (const Use use : {Use::WithMaster, Use::MinionDaemon}) refuse(site.minion_options, use);
    for (const Use use : {Use::Any, Use::MasterDaemon}) refuse(*site.master_options, use);
  }
  for (const Value& finding : findings.all()) finding.as_dict().set("minions", List());
  return findings.all();
}

int run(const Invocation& call) {
  using Format = std::string (*)(const check::Report&);
  const std::map<std::string, Format> formats = {
      {"text", check::as_text}, {"json", check::as_json}, {"sarif", check::as_sarif}, {"html", check::as_html}};
  const auto format = formats.find(str(call.settings.get("format", "text")));
  if (format == formats.end()) throw UsageError("--format must be text, json, sarif or html");
  if (!call.words.empty()) throw UsageError(fmt::format("'{}' is not an option", call.words.front()));

  const host::TemporaryFolder scratch;
  const check::Site site = read_site(call, scratch.path());
  masks_secrets() = site.minion_options.get("mask_secrets").truthy() && !call.has("unmask");
  Dict fleet = call.has("grains")
                   ? read_fleet(to_strings(call.settings.at("grains")))
                   : Dict{{site.minion_options.at("id"), deep_copy(Job(site.minion_options).context().grains)}};
  const auto jobs =
      static_cast<size_t>(std::clamp(call.number("jobs", std::thread::hardware_concurrency()), 1.0, 512.0));
  const auto revision = call.has("against") ? std::optional(str(call.settings.at("against"))) : std::nullopt;
  check::Report report = check::survey_fleet(site, std::move(fleet), revision, jobs);
  const List of_config = config_findings(site);
  report.findings.insert(report.findings.begin(), of_config.begin(), of_config.end());

  const bool has_failed = report.count("error") > 0 || (call.has("strict") && !report.findings.empty());
  return print(format->second(report) + '\n',
               detailed_status(has_failed, call.has("detailed_exitcode") && !report.affected.empty()));
}

}  // namespace

Program check_program() {
  return {
      "-check",
      "master",
      "[options]",
      "Compiles the states and the pillar of every minion from saved grains, renders the templates, and reports every\n"
      "fault. It needs no master and no root, uses the network only for git remotes, and changes nothing.",
      {kOptions},
      run};
}

}  // namespace brine::cli
