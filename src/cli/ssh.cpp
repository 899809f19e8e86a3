// brine-ssh: one function, or a shell command, on machines that have only an SSH server.
#include <sysexits.h>

#include "base/log.h"
#include "cli/exit_status.h"
#include "cli/printer.h"
#include "cli/targeting.h"
#include "engine/run_lock.h"
#include "fleet/job_format.h"
#include "host/path.h"
#include "minion/job.h"
#include "minion/process.h"
#include "modules/arguments.h"
#include "ssh/tour.h"

namespace brine::cli {
namespace {

constexpr int kSomeFailed = 20;

// Each sets the option of its key's name.
constexpr Option kOptions[] = {
    {"raw_shell", "-r --raw --raw-shell", "", "Run a shell command instead of a function."},
    {"roster", "--roster", "KIND", "flat or sshconfig. Default: flat."},
    {"roster_file", "--roster-file", "FILE", "The flat roster. Default: `roster`, beside the config."},
    {"list_hosts", "-H --hosts", "", "List the roster's hosts."},
    {"pcre", "-E --pcre", "", "The target is a regular expression for the id."},
    {"list", "-L --list", "", "The target is a list of ids, with commas."},
    {"nodegroup", "-N --nodegroup", "", "The target is one of `ssh_list_nodegroups`."},
    {"ssh_max_procs", "--max-procs", "COUNT", "Work on this many targets at a time. Default: 25."},
    {"verbose", "-v --verbose", "", "Show the job's id."},
    {"static", "-s --static", "", "Show the returns together, when all have come."},
    {"jid", "--jid", "ID", "Use this job id."},
    {"ssh_wipe", "-w --wipe", "", "Remove the agent and its cache from the targets afterwards."},
    {"rand_thin_dir", "-W --rand-thin-dir", "", "The same."},
    {"ssh_run_pre_flight", "--pre-flight", "", "Run the roster's `ssh_pre_flight` even where the agent has been."},
    {"extra_filerefs", "--extra-filerefs", "URL,...", "Also let the targets have these files and folders."},
    {"print_metadata", "--metadata", "", "Show the job id and the status with each return."},
    kUnmaskOption,
    kDetailedExitOption,

    {"ssh_user", "--user", "USER", "Log in as this user. Default: root."},
    {"ssh_priv", "--priv", "FILE",
     "The private key. Default: ssh/salt-ssh.rsa in `pki_dir`, which is made if need be."},
    {"ssh_priv_passwd", "--priv-passwd", "TEXT", "Its passphrase."},
    {"ssh_passwd", "--passwd", "TEXT", "The password. Other users can read it here, so prefer --askpass."},
    {"ssh_askpass", "--askpass", "", "Ask for the password."},
    {"ssh_key_deploy", "--key-deploy", "", "First add the key to the user's authorized keys."},
    {"ssh_identities_only", "--identities-only", "", "Offer no keys from ssh-agent."},
    {"ssh_sudo", "--sudo", "", "Run the function through sudo."},
    {"ignore_host_keys", "-i --ignore-host-keys", "", "Accept a host key that is not known."},
    {"no_host_keys", "--no-host-keys", "", "Neither check nor record host keys."},
    {"ssh_update_roster", "--update-roster", "", "Add a host that is not in the roster to it."},
    {"ssh_options", "--ssh-option", "NAME=VALUE", "Pass an option to ssh.", true},
    {"ssh_remote_port_forwards", "--remote-port-forwards", "FORWARD,...", "Forward ports, as ssh's -R does."},
    {"ssh_disable_keepalive", "--disable-keepalive", "", "Do not probe an idle connection."},
    {"ssh_keepalive_interval", "--keepalive-interval", "SECONDS", "The time between probes. Default: 60."},
    {"ssh_keepalive_count_max", "--keepalive-count-max", "COUNT", "Give up after this many. Default: 3."},

    {"refresh_cache", "--refresh --refresh-cache", "", kNoEffect},

    {"regen_thin", "-t --regen-thin --thin", "", kNoEffect},
    {"min_extra_mods", "--min-extra-modules", "NAME,...", kNoEffect},
    {"thin_extra_mods", "--thin-extra-modules", "NAME,...", kLacking},
    {"thin_exclude_saltexts", "--thin-exclude-saltexts", "", kNoEffect},
    {"relenv", "--relenv", "", kNoEffect},
    {"python2_bin", "--python2-bin", "FILE", kNoEffect},
    {"python3_bin", "--python3-bin", "FILE", kNoEffect},
    {"delimiter", "--delimiter", "TEXT", kNoEffect},
    {"grain", "-G --grain", "", kLacking},
    {"grain_pcre", "-P --grain-pcre", "", kLacking},
    {"range", "-R --range", "", kLacking},
    {"ssh_scan_ports", "--scan-ports", "PORT,...", kLacking},
    {"ssh_scan_timeout", "--scan-timeout", "SECONDS", kLacking},
};

std::string ask_password(const std::string& prompt) {
  const char* const typed = getpass(prompt.c_str());
  return typed ? typed : "";
}

Dict load_options(const Invocation& call) {
  Dict overrides = call.settings;
  if (call.has("ssh_disable_keepalive")) overrides.set("ssh_keepalive", false);
  if (call.has("ssh_askpass")) overrides.set("ssh_passwd", ask_password("Password: "));
  Dict options = call.load_config(std::move(overrides));
  if (!call.has("log_file")) {
    options.set("log_file", options.get("ssh_log_file", path::join(path::dirname(str(options.at("log_file"))), "ssh")));
    start_logging(options);
  }
  return options;
}

class Run {
 public:
  Run(const Invocation& call, Context& context)
      : call_(call),
        context_(context),
        printer_(context.opts.as_dict(), &context),
        roster_(context),
        tour_(context, roster_) {}

  int list_hosts() { return printer_.show(roster_.hosts(), "nested"); }

  int run() {
    Dict job = make_job();
    ssh::Targets targets = roster_.select(job.at("tgt"), str(job.at("tgt_type")));
    if (targets.empty() && job.at("tgt_type") == "glob") targets = roster_.select_host(call_.words[0]);
    if (targets.empty()) return complain("No matching targets found in roster.", kSomeFailed);
    if (call_.has("verbose")) {
      const std::string heading = fmt::format("Executing job with jid {}", job.at("jid"));
      print(fmt::format("{}\n{}\n\n\n", heading, std::string(heading.size(), '-')));
    }
    std::vector<std::pair<ssh::Target, ssh::Report>> denied;
    tour_.run(targets, job, [&](const ssh::Target& target, const ssh::Report& report) {
      const bool may_ask = report.was_denied && !target["passwd"].truthy() && isatty(STDIN_FILENO) == 1;
      may_ask ? void(denied.emplace_back(target, report)) : take(target, report);
    });
    job.set("deploys_key", true);
    for (auto& [target, report] : denied) offer_key(target, report, job);
    if (call_.has("static")) status_ = printer_.show(returns_, outputter_, status_, status_);
    return call_.has("detailed_exitcode") ? detailed_status(status_ != 0, has_changes_) : status_;
  }

 private:
  Dict make_job() const {
    Dict job = job_for_target(call_);
    if (call_.has("jid")) context_.memo.get<CurrentJob>().id = str(call_.settings.at("jid"));
    job.update({{"jid", job_id_of(context_)},
                {"unmask", call_.has("unmask")},
                {"deploys_key", context_.option("ssh_key_deploy")}});
    if (!is_digits(str(job.at("jid")))) throw UsageError("--jid needs digits");
    if (call_.has("raw_shell")) {
      job.set("raw", join(std::span(call_.words).subspan(1), " "));
      return job;
    }
    const List words(call_.words.begin() + 2, call_.words.end());
    job.update({{"fun", call_.words[1]},
                {"arg", fleet::job_arguments(fleet::parse_arguments(words, comma_list(context_.option("no_parse"))))}});
    return job;
  }

  void take(const ssh::Target& target, ssh::Report report) {
    if (report.retcode != 0) status_ = kSomeFailed;
    has_changes_ |= has_changes(report.value);
    if (call_.has("print_metadata")) {
      report.value = Dict{{"return", report.value}, {"retcode", report.retcode}, {"jid", job_id_of(context_)}};
      report.outputter = "nested";
    }
    if (!call_.has("static")) {
      status_ = printer_.show(Dict{{target.id, report.value}}, report.outputter, report.retcode, status_);
      return;
    }
    returns_.set(target.id, report.value);
    if (report.outputter != "nested") outputter_ = report.outputter;
  }

  void offer_key(ssh::Target& target, const ssh::Report& denial, const Dict& job) {
    print(fmt::format(
        "Permission denied for host {}, do you want to deploy the salt-ssh key? (password required):\n[Y/n] ",
        target.id));
    std::array<char, 64> answer{};
    if (!std::fgets(answer.data(), answer.size(), stdin) || answer[0] == 'n' || answer[0] == 'N')
      return take(target, denial);
    target.settings.set("passwd", ask_password(fmt::format("Password for {}@{}: ", target["user"], target.id)));
    tour_.run({target}, job, std::bind_front(&Run::take, this));
  }

  const Invocation& call_;
  Context& context_;
  Printer printer_;
  const ssh::Roster roster_;
  ssh::Tour tour_;
  Dict returns_;
  std::string outputter_ = "nested";
  int status_ = 0;
  bool has_changes_ = false;
};

int run(const Invocation& call) {
  if (call.words.size() < 2 && !call.has("list_hosts")) throw UsageError("Insufficient arguments");
  Job master(load_options(call));
  Run work(call, master.context());
  const int status = call.has("list_hosts") ? work.list_hosts() : work.run();
  master.finish();
  return status;
}

}  // namespace

Program ssh_program() {
  return {"-ssh",
          "master",
          "[options] '<target>' <function> [arguments]",
          "Runs a function on the machines of a roster, over SSH. They need neither Brine nor Python.",
          {kOptions, argument_options(), output_options(), log_options()},
          run};
}

}  // namespace brine::cli
