#include "ssh/tour.h"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <list>

#include "agent/channel.h"
#include "agent/testimony.h"
#include "base/digest.h"
#include "base/log.h"
#include "config/state_options.h"
#include "fleet/answers.h"
#include "fleet/file_requests.h"
#include "fleet/job_format.h"
#include "host/files.h"
#include "master/nursery.h"
#include "modules/arguments.h"
#include "modules/words.h"
#include "ssh/login.h"
#include "ssh/rehearsal.h"
#include "target/match.h"
#include "value/nested.h"

namespace brine::ssh {
namespace {

constexpr int kSshFailed = 255;
constexpr int64_t kUsualProcesses = 25;

// A forked copy of this process, whose standard input is a socket to it.
class Child {
 public:
  explicit Child(const std::function<void()>& work) : Child(host::socket_pair(SOCK_STREAM), work) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    shutdown(channel.input(), SHUT_RDWR);
    TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  }

  agent::Channel channel;

 private:
  Child(std::pair<host::Descriptor, host::Descriptor> ends, const std::function<void()>& work)
      : channel(std::move(ends.first)), pid_(host::check(fork(), "fork")) {
    if (pid_ != 0) return;
    dup2(ends.second.get(), STDIN_FILENO);
    close(channel.input());
    try {
      work();
    } catch (const std::exception& error) {
      log::error("{}", error.what());
    }
    _exit(0);
  }

  pid_t pid_;
};

Dict mapping(const Value& maybe) { return maybe.truthy() ? maybe.as_dict() : Dict(); }

Dict described(const host::Finished& done) {
  return {{"retcode", done.status}, {"stdout", done.out}, {"stderr", done.err}, {"parsed", {}}};
}

// As salt-ssh shows these: what ssh itself has to say is text, and anything else has its fields.
Report failure(const host::Finished& done, std::string_view why) {
  Report report{{trim(done.err), 1}};
  report.was_denied = done.status == kSshFailed && contains(done.err, "Permission denied (");
  if (done.status == kSshFailed && contains(done.err, "Host key verification failed") &&
      !contains(done.err, "HAS CHANGED")) {
    report.value = fmt::format("The host key needs to be accepted, to auto accept run brine-ssh with the -i flag:\n{}",
                               report.value);
  } else if (!report.was_denied && !(done.status == kSshFailed && done.err.starts_with("ssh:"))) {
    report.value = merge(described(done), {{"_error", why}});
  }
  return report;
}

}  // namespace

// The work for one target.
class Tour::Stop {
 public:
  Stop(Tour& tour, const Target& target, const Dict& job)
      : tour_(tour), options_(tour.context_.opts.as_dict()), target_(target), job_(job), login_(options_, target) {}

  Report make() {
    try {
      if (job_.get("deploys_key").truthy()) must(login_.deploy_key(), "The key was not deployed");
      if (target_["ssh_pre_hook"].truthy()) must(login_.run(target_.text("ssh_pre_hook")), "The ssh_pre_hook failed");
      const bool has_pre_flight = target_["ssh_pre_flight"].truthy(),
                 is_forced = options_.get("ssh_run_pre_flight").truthy();
      if (has_pre_flight && is_forced) run_pre_flight();
      if (job_.contains("raw")) return run_raw();
      return has_pre_flight && !is_forced ? call_or_prepare() : call(false);
    } catch (const agent::NoReturn& error) {
      return failure(error.finished, error.message());
    }
  }

 private:
  static void must(host::Finished done, std::string why) {
    if (done.status != 0) throw agent::NoReturn(std::move(why), std::move(done), false);
  }

  Report run_raw() const {
    const host::Finished done = host::run(login_.command(str(job_.at("raw")), target_["tty"].truthy()));
    return done.status == 0 ? Report{{described(done)}} : failure(done, "The command resulted in a non-zero exit code");
  }

  void run_pre_flight() const {
    const std::string script =
        R"(file=$(mktemp) && cat > "$file" && /bin/sh "$file" "$@"; status=$?; rm -f "$file"; exit $status)";
    must(login_.run(shell::join(Strings{"/bin/sh", "-c", script, "sh"} + words_in(target_["ssh_pre_flight_args"])),
                    host::read_file(target_.text("ssh_pre_flight"))),
         "The ssh_pre_flight script failed");
  }

  // The script is for a target where the agent has never been, and may install the very sudo that it needs.
  Report call_or_prepare() {
    try {
      return call(true);
    } catch (const agent::NoReturn& error) {
      if (error.has_begun || error.finished.status == kSshFailed) throw;
    }
    run_pre_flight();
    return call(false);
  }

  Report call(bool needs_folder) {
    agent::Route route{
        .command = [&](const Strings& words) { return login_.command(shell::join(words), target_["tty"].truthy()); },
        .folder = target_.text("thin_dir"),
        .search_path = target_.text("set_path"),
        .needs_folder = needs_folder};
    if (target_["sudo"].truthy()) route.sudo = {target_.text("sudo_user"), target_.text("passwd")};
    agents_job_ = job_;
    agents_job_.update(
        {{"options", options_for_agent()},
         {"umask", target_["cmd_umask"]},
         {"wipe", !is_for_mine() && (options_.get("ssh_wipe").truthy() || options_.get("rand_thin_dir").truthy())},
         {"answers", Dict{{"state_options", state_options_of(options_)},
                          {"environments", Value::list_of(tour_.context_.files->environments())}}}});
    allow_extra_files(options_.get("extra_filerefs"));
    for (const fleet::Call& each : fleet::calls_of(job_)) allow_extra_files(each.args.keywords.get("extra_filerefs"));
    Report report{agent::visit(*tour_.payload_, route, agents_job_,
                               [&](const net::Message& request) { return answer(request); })};
    if (is_for_mine() && !report.value.is_str()) report.value = mined_;
    return report;
  }

  void allow_extra_files(const Value& urls) {
    for (const std::string& text : comma_list(urls)) {
      if (const std::optional<SaltUrl> url = SaltUrl::parse(text, "")) allowance_.allow_all_at(url->saltenv, url->path);
    }
  }

  Dict given_grains() const {
    return merge(mapping(options_.get("ssh_grains")), mapping(target_["grains"]), "overwrite");
  }

  Dict options_for_agent() const {
    Dict chosen;
    for (const std::string_view name :
         {"log_level", "saltenv", "pillarenv", "pillarenv_from_saltenv", "mask_secrets", "test"}) {
      if (options_.contains(name)) chosen.set(name, options_.at(name));
    }
    chosen.update(mapping(options_.get("ssh_minion_opts")));
    chosen.update(mapping(target_["minion_opts"]));
    chosen.update({{"id", target_.id},
                   {"grains", merge(mapping(chosen.get("grains")), given_grains(), "overwrite")},
                   {"mine_functions",
                    merge(mapping(options_.get("mine_functions")), mapping(target_["mine_functions"]), "overwrite")}});
    return chosen;
  }

  bool is_for_mine() const { return job_.get("is_for_mine").truthy(); }

  Value answer(const net::Message& request) {
    if (fleet::is_file_request(request)) return serve_file(request);
    if (request.is("pillar") || request.is("tops")) return ask_worker(request, /*may_repeat=*/false);
    if (request.is("mine_get") && !is_for_mine()) return read_mine(request);
    if (request.is("mine_set") && is_for_mine()) {
      mined_.set(request.text("name"), List{Value::bytes(request.body), request.head.get("readers")});
    } else if (!request.is("grains")) {
      fail(Fault::Command, "This needs a running master, and the job came through brine-ssh");
    }
    return true;
  }

  Value serve_file(const net::Message& request) {
    if (std::optional<Value> answer = allowance_.answer(request)) return std::move(*answer);
    const Value testimony = net::unpack(request.body);
    if (!testimony.is_dict()) return agent::kWantsTestimony;
    correct_grains(testimony);
    const auto ask = [&](const net::Message& own) {
      return own.is("pillar") || own.is("tops") ? ask_worker(own, /*may_repeat=*/true) : true;
    };
    const Strings faults = rehearse(tour_.context_, agents_job_, testimony.as_dict(), ask, allowance_);
    if (std::optional<Value> answer = allowance_.answer(request)) return std::move(*answer);
    for (const std::string& fault : faults)
      log::warning("{}: in looking for the job's files: {}", target_.id, agent::without_controls(fault));
    fail(Fault::Command,
         "The master sees no use for salt://{} in this job. If it is needed, name it in `extra_filerefs`",
         request.text("path"));
  }

  // The roster says who the target is, and has the last word on its grains, whatever the target claims.
  void correct_grains(const Value& claims) const {
    Dict& grains = claims.as_dict().at("grains").as_dict();
    grains.update(given_grains());
    grains.set("id", target_.id);
  }

  // A rehearsal is to see what the target was given.
  Value ask_worker(net::Message request, bool may_repeat) {
    const Value given = net::unpack(request.body);
    correct_grains(given);
    request.head.set("minion", target_.id);
    auto& [asked, answer] = latest_[request.text("op")];
    if (const List question{request.head, given}; !may_repeat || asked != question) {
      request.body = net::pack(given);
      Child worker([&] { master::work(options_, false); });
      worker.channel.receive();
      worker.channel.send(request);
      answer = worker.channel.receive();
      asked = question;
    }
    return fleet::open_answer(answer);
  }

  // There is no store, so the mine functions of those that are asked about are run now, once for this job.
  Dict read_mine(const net::Message& request) {
    const std::string type = request.text("tgt_type");
    if (!Roster::can_match(type)) {
      log::warning("{}: mine.get finds nobody, as a roster cannot be matched by {}", target_.id, type);
      return {};
    }
    const Targets wanted = tour_.roster_.select(request.head.get("tgt"), type);
    Targets unknown = wanted;
    std::erase_if(unknown, [&](const Target& other) { return mines_.contains(other.id); });
    const Dict job{{"fun", "mine.update"}, {"arg", List()}, {"jid", job_.at("jid")}, {"is_for_mine", true}};
    tour_.run(unknown, job, [&](const Target& other, const Report& report) {
      const bool is_mine = report.value.is_dict() && !report.value.as_dict().contains("_error");
      if (!is_mine) log::error("{} is left out of the mine: {}", other.id, report.value);
      mines_.set(other.id, is_mine ? report.value : Dict());
    });
    Dict found;
    for (const std::string& name : request.texts("names")) {
      for (const Target& other : wanted) {
        const Value entry = mines_.at(other.id).as_dict().get(name);
        if (entry.truthy() && is_among_readers(entry.as_list().at(1)))
          found.ensure(name, Dict()).as_dict().set(other.id, entry.as_list()[0]);
      }
    }
    return found;
  }

  bool is_among_readers(const Value& readers) const {
    return readers.is_none() || target::matches({target_.id, given_grains(), Dict(), options_.get("nodegroups")},
                                                str(readers.as_dict().get("tgt_type")), readers.as_dict().get("tgt"));
  }

  Tour& tour_;
  const Dict& options_;
  const Target& target_;
  const Dict& job_;
  const Login login_;
  Dict agents_job_;
  Allowance allowance_{*tour_.context_.files};
  std::map<std::string, std::pair<Value, net::Message>> latest_;  // By operation: a worker's question and answer.
  Dict mined_;  // By name: this target's packed data, and who may read it.
  Dict mines_;  // The same of others, by id.
};

namespace {

void send_report(const std::function<Report()>& make) {
  Report report;
  try {
    report = make();
  } catch (const Error& error) {
    report = {{"ERROR: " + error.describe(), 1}};
  }
  agent::Channel(host::Descriptor(STDIN_FILENO))
      .send({{{"retcode", report.retcode}, {"out", report.outputter}, {"was_denied", report.was_denied}},
             net::pack(report.value)});
}

Report receive_report(Child& child, const Target& target) {
  try {
    const net::Message message = child.channel.receive();
    return {{net::unpack(message.body), static_cast<int>(message.integer("retcode")), message.text("out")},
            message.head.get("was_denied").truthy()};
  } catch (const Error&) {
    return {{fmt::format("Target '{}' did not return any data, probably due to an error.", target.id), 1}};
  }
}

}  // namespace

void Tour::run(const Targets& targets, const Dict& job, const std::function<void(const Target&, const Report&)>& take) {
  Dict& options = context_.opts.as_dict();
  const std::optional<int64_t> most = parse_int(str(options.get("ssh_max_procs", kUsualProcesses)));
  if (!(most > 0)) fail(Fault::Config, "'ssh_max_procs' must be a positive number");
  // Each connection that is kept is a process too.
  if (std::ssize(targets) > *most) options.ensure("ssh_control_persist", 0);
  if (!payload_ && !job.contains("raw")) payload_.emplace(str(options.at("cachedir")));
  for (const Target& target : targets) make_key(target);

  std::list<std::pair<const Target*, Child>> running;
  for (auto next = targets.begin(); next != targets.end() || !running.empty();) {
    for (; next != targets.end() && std::ssize(running) < *most; ++next)
      running.emplace_back(&*next, [&] { send_report([&] { return Stop(*this, *next, job).make(); }); });
    std::vector<pollfd> sockets;
    for (const auto& [target, child] : running) sockets.push_back({child.channel.input(), POLLIN});
    if (poll(sockets.data(), sockets.size(), -1) < 0) continue;
    const auto is_ready = [](const pollfd& socket) { return socket.revents != 0; };
    const auto done = std::next(running.begin(), std::ranges::find_if(sockets, is_ready) - sockets.begin());
    take(*done->first, receive_report(done->second, *done->first));
    running.erase(done);
  }
}

}  // namespace brine::ssh
