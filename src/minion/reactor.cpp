#include "minion/reactor.h"

#include <algorithm>

#include "base/log.h"
#include "codec/yaml.h"
#include "engine/run_lock.h"
#include "engine/workers.h"
#include "fleet/answers.h"
#include "fleet/job_format.h"
#include "host/source_file.h"
#include "minion/process.h"
#include "minion/runner_job.h"
#include "modules/arguments.h"
#include "sls/injection.h"
#include "value/order.h"

namespace brine {
namespace {

// That of the runners that a reaction starts. Their events are not reacted to, or one could start itself for ever.
constexpr std::string_view kUser = "Reactor";
constexpr std::string_view kSlotMarker = "__slot__:";

struct Reaction {
  std::string client;  // local, runner, wheel or caller.
  Dict low;            // Its `fun`, and the keys that stand below that.
  double order = 0;
  std::string id;
  Document document;

  void report(const std::string& fault) const {
    log::error("The reaction '{}' failed: {}\n{}", id, fault, describe(document.locate({id})));
  }
};

double order_in(const Value& given) {
  constexpr double kUnordered = 1e9;
  if (given.is_none()) return kUnordered;
  const double order = given == "first" ? 0 : given == "last" ? -1 : given.as_float();
  return order < 0 ? 2 * kUnordered + order : order;  // Those below zero count from the end.
}

// From `local.test.ping: [...]`, or `local: [test.ping, ...]`.
void read_declaration(Reaction& reaction, const std::string& name, const Value& arguments) {
  const auto [client, function, has_function] = partition(name, ".");
  reaction.client = client == "cmd" ? "local" : client;
  if (has_function) reaction.low.set("fun", function);
  if (!arguments.is_none() && !arguments.is_list()) fail(Fault::Render, "The arguments of {} must be a list", name);
  for (const Value& item : listify(arguments)) {
    if (!item.is_dict() && reaction.low.contains("fun")) fail(Fault::Render, "{} is no `key: value`", repr(item));
    item.is_dict() ? reaction.low.update(item.as_dict()) : reaction.low.set("fun", str(item));
  }
  constexpr std::string_view kClients[] = {"local", "runner", "wheel", "caller"};
  if (!std::ranges::count(kClients, reaction.client) || !reaction.low.contains("fun"))
    fail(Fault::Render, "'{}' is not local, runner, wheel or caller, followed by a function", name);
  reaction.order = order_in(reaction.low.take("order").value_or(Value()));
}

// `args` has keywords, as a mapping or a list of them. For a caller it may have positional arguments.
std::optional<CallArgs> take_args(Reaction& reaction) {
  const std::optional<Value> args = reaction.low.take("args");
  if (!args) return std::nullopt;
  if (reaction.low.contains("arg") || reaction.low.contains("kwarg"))
    log::warning("The reaction '{}' has `args`, so its `arg` and `kwarg` are ignored", reaction.id);
  CallArgs call = call_from_list(*args);
  if (!call.positional.empty() && reaction.client != "caller")
    fail(Fault::Render, "Each item of `args` must be a `key: value`, and {} is not", repr(call.positional.front()));
  return call;
}

// All of one event's reactions.
class Response {
 public:
  Response(const Dict& options, const net::Message& task)
      : options_(options), work_(options, master_for(options)), tag_(task.text("tag")), data_(task.dict("data")) {
    if (!task.body.empty()) data_.as_dict().set("return", fleet::read_return(task.body));
    for (const std::string& reference : task.texts("files")) read(reference);
    std::ranges::stable_sort(reactions_, {}, &Reaction::order);
  }

  void run() {
    for (Reaction& reaction : reactions_) {
      try {
        start(reaction);
      } catch (const Error& error) {
        reaction.report(error.describe());
      }
    }
    while (const std::optional<Workers::Finished> runner = runners_.collect(/*wait=*/true)) {
      if (!runner->result) reactions_.at(runner->job).report("Its process died");
    }
    work_.finish();
  }

 private:
  std::vector<SourceRef> sources_of(const std::string& reference) {
    std::vector<SourceRef> sources;
    if (const std::optional<SaltUrl> url = SaltUrl::parse(reference, "base")) {
      if (SourceRef source = work_.context().files->read(url->saltenv, url->path)) sources.push_back(std::move(source));
    } else {
      for (const std::string& path : host::glob(reference)) sources.push_back(host::read_source(path));
    }
    if (sources.empty()) fail(Fault::Render, "File missing or not found.");
    return sources;
  }

  // A file that fails does not keep the others from their work.
  void read(const std::string& reference) {
    const auto guarded = [&](const std::function<void()>& step) {
      try {
        step();
      } catch (const Error& error) {
        log::error("Can not render SLS {} for tag {}: {}", reference, tag_, error.describe());
      }
    };
    guarded([&] {
      for (const SourceRef& source : sources_of(reference)) guarded([&] { add(source); });
    });
  }

  void add(const SourceRef& source) {
    const Document document =
        render_sls(work_.context(), source, "", "base", {{"tag", tag_}, {"data", deep_copy(data_)}});
    if (!document.data.is_dict()) fail(Fault::Render, "It must be a mapping from IDs to reactions");
    constexpr int kDownToArguments = 3;
    refuse_injected_keys(document, List{tag_, data_}, kDownToArguments);
    std::vector<Reaction> found;
    for (const auto& [id, body] : document.data.as_dict()) {
      for (const auto& [name, arguments] : body.is_dict() ? body.as_dict() : Dict{{str(body), {}}}) {
        try {
          read_declaration(found.emplace_back(Reaction{.id = str(id), .document = document}), str(name), arguments);
        } catch (Error& error) {
          error.at(document.locate({str(id), str(name)}));
          throw;
        }
      }
    }
    std::ranges::move(found, std::back_inserter(reactions_));
  }

  void start(Reaction& reaction) {
    // A state would call the function that a slot names, so event data must not bring one to it.
    if (contains(repr(reaction.low), kSlotMarker) && contains(tag_ + repr(data_), kSlotMarker))
      fail(Fault::Command, "The event holds the text '{}', and the reaction would pass that on", kSlotMarker);
    if (reaction.client != "caller" && !is_on_master(work_.context()))
      fail(Fault::Command, "A minion can only have caller reactions, not {} ones", reaction.client);
    const std::optional<CallArgs> args = take_args(reaction);
    if (reaction.client == "local") {
      if (args) reaction.low.update({{"arg", {}}, {"kwarg", args->keywords}});
      publish(reaction);
    } else if (reaction.client == "caller") {
      call_here(reaction, args ? *args : fleet::arguments_in_low(reaction.low));
    } else {
      run_on_master(reaction, args ? *args : old_style_arguments(reaction.low));
    }
  }

  // As they are written, since they may hold event data: text is not read as YAML again.
  static CallArgs old_style_arguments(Dict low) {
    CallArgs args{listify(low.take("arg").value_or(Value())), fleet::arguments_in_low(low).keywords};
    for (const std::string_view key : {"fun", "kwarg"}) low.erase(key);
    args.keywords.update(low);
    return args;
  }

  void publish(const Reaction& reaction) const {
    for (const std::string_view key : {"batch", "subset"}) {
      if (reaction.low.contains(key))
        fail(Fault::Unsupported, "A local reaction cannot have a `{}`. Use runner.salt.execute", key);
    }
    const fleet::Publication sent =
        fleet::Client(options_, 0).publish(fleet::job_in_low(reaction.low), fleet::Client::Mode::Send);
    if (sent.minions.empty()) log::warning("No minions matched the target of the reaction '{}'", reaction.id);
  }

  void call_here(const Reaction& reaction, CallArgs args) {
    Context& context = work_.context();
    const std::string function = str(reaction.low.at("fun"));
    if (!context.has_function(function))
      fail(Fault::Command, "{}", context.registry.describe_missing(context, Plugin::Module, function));
    const Result result = invoke(context, function, std::move(args), {{"jid", job_id_of(context)}});
    if (result.retcode != 0) reaction.report(str(result.returned));
  }

  // Those that follow wait for the wheel, which is quick, but not for a runner.
  void run_on_master(const Reaction& reaction, CallArgs args) {
    const Dict job{{"fun", fmt::format("{}.{}", reaction.client, reaction.low.at("fun"))},
                   {"arg", fleet::job_arguments(std::move(args))},
                   {"jid", new_job_id(options_)},
                   {"user", kUser}};
    const auto run = [&] {
      const Dict report = run_and_report(options_, job, /*is_async=*/false);
      if (!report.at("success").truthy()) reaction.report(str(report.at("return")));
      return Dict();
    };
    reaction.client == "wheel" ? void(run()) : runners_.start(&reaction - reactions_.data(), run);
  }

  const Dict& options_;
  Job work_;
  std::string tag_;
  Value data_;
  std::vector<Reaction> reactions_;
  Workers runners_;
};

}  // namespace

void react(const Dict& options, const net::Message& task) {
  const Value niceness = options.get("reactor_niceness");
  errno = 0;
  if (niceness.truthy() && nice(static_cast<int>(niceness.as_int())) == -1 && errno != 0)
    log::warning("Cannot set the reactor_niceness {}", niceness);
  Response(options, task).run();
}

Reactor::Reactor(const Dict& options, std::function<void(net::Message)> start)
    : setting_(options.get("reactor").truthy() ? options.get("reactor") : List()), start_(std::move(start)) {
  entries_ = entries_in(setting_);
}

std::vector<Reactor::Entry> Reactor::entries_in(const Value& setting) {
  const std::string path = setting.is_str() ? str(setting) : "";
  std::vector<Entry> entries;
  for (const Value& item : listify(path.empty() ? setting : yaml::load(Rendered::verbatim(host::read_source(path))))) {
    if (!item.is_dict())
      fail(Fault::Config, "Each item of 'reactor' must map a tag to SLS files, and {} does not", repr(item));
    for (const auto& [glob, files] : item.as_dict()) entries.push_back({str(glob), to_strings(files)});
  }
  return entries;
}

// While the file is broken, what it last said holds.
void Reactor::follow_file() {
  const std::optional<struct stat> info = setting_.is_str() ? host::stat_of(str(setting_)) : std::nullopt;
  if (!info) return;
  const std::optional<host::FileVersion> version = host::version_of(*info);
  if (std::exchange(version_, version) == version && version) return;
  try {
    entries_ = entries_in(setting_);
  } catch (const Error& error) {
    log::error("Failed to read reactor map: {}", error.describe());
  }
}

void Reactor::offer(const net::Message& event) {
  if (is_idle() || event.dict("data").get("user") == kUser) return;
  follow_file();
  const std::string tag = event.text("tag");
  List files;
  for (const Entry& entry : entries_) {
    if (!glob_match(entry.glob, tag)) continue;
    for (const std::string& file : entry.files) {
      if (!std::ranges::count(files, file)) files.emplace_back(file);
    }
  }
  if (files.empty()) return;
  ++matched_;
  try {
    net::Message task = event;
    task.head.set("files", std::move(files));
    start_(std::move(task));
  } catch (const Error& error) {
    ++dropped_;
    log::error("The reactor drops the event {}: {}", tag, error.message());
  }
}

Value Reactor::manage(const net::Message& request) {
  const std::string action = request.text("action");
  if (action == "set_leader") is_leader_ = request.head.get("value").truthy();
  if (action.ends_with("_leader")) return is_leader_;
  follow_file();
  if (action == "list") {
    List all;
    for (const Entry& entry : entries_) all.emplace_back(Dict{{entry.glob, Value::list_of(entry.files)}});
    return all;
  }
  const auto verdict = [](bool status, std::string_view comment) {
    return Dict{{"status", status}, {"comment", comment}};
  };
  if (setting_.is_str()) return verdict(false, fmt::format("The reactors are in {}. Edit that file.", setting_));
  const auto found = std::ranges::find(entries_, request.text("event"), &Entry::glob);
  if (action == "add") {
    if (found != entries_.end()) return verdict(false, "Reactor already exists.");
    entries_.push_back({request.text("event"), to_strings(request.list("reactors"))});
    return verdict(true, "Reactor added.");
  }
  if (found == entries_.end()) return verdict(false, "Reactor does not exists.");
  entries_.erase(found);
  return verdict(true, "Reactor deleted.");
}

MinionReactor::MinionReactor(const Dict& options)
    : options_(options), reactor_(options, std::bind_front(&MinionReactor::enqueue, this)) {}

void MinionReactor::overhear(const net::Message& request) {
  if (reactor_.is_idle()) return;
  Dict data = request.dict("data");
  if (request.is("beacon")) data.set("id", options_.at("id"));
  const std::string start = request.is("beacon") ? fmt::format("salt/beacon/{}/", options_.at("id")) : "";
  reactor_.offer(fleet::event_message(start + request.text("tag"), std::move(data)));
}

void MinionReactor::enqueue(net::Message task) {
  if (std::ssize(waiting_) >= options_.at("reactor_worker_hwm").as_int())
    fail(Fault::Command, "{} events are waiting already", waiting_.size());
  waiting_.push_back(std::move(task));
  start_what_fits();
}

void MinionReactor::note_ended(pid_t child) {
  if (children_.erase(child)) start_what_fits();
}

void MinionReactor::start_what_fits() {
  for (; !waiting_.empty() && std::ssize(children_) < options_.at("reactor_worker_threads").as_int();
       waiting_.pop_front())
    children_.insert(run_in_child([&] { react(options_, waiting_.front()); }));
}

}  // namespace brine
