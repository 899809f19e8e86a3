// A stock minion's returns, events and peer calls.
#include <algorithm>

#include "base/one_of.h"
#include "engine/run_lock.h"
#include "fleet/answers.h"
#include "fleet/client.h"
#include "fleet/job_format.h"
#include "stock/commands.h"
#include "value/masking.h"
#include "value/order.h"

namespace brine::stock {
namespace {

// Masking unpacks a return on the event loop.
constexpr size_t kMostMaskedBytes = 16 << 20;
constexpr size_t kMostGatherings = 32;

// A compound job has one for each function.
int64_t retcode_in(const Fields& load) {
  const Value given = load.get("retcode", load.get("success", true).truthy() ? 0 : 1);
  if (given.is_int()) return given.as_int();
  if (given.is_dict()) return std::ranges::any_of(given.as_dict(), &Value::truthy, &Dict::Entry::value);
  return std::ranges::any_of(listify(given), &Value::truthy);
}

// Left out if they are too large to be worth keeping, as when they hold a file.
Value arguments_in(const Fields& load) {
  const std::string_view name = load.has("fun_args") ? "fun_args" : "arg";
  return load.packed(name).size() > net::Limits().head / 2 ? List() : load.get(name, List());
}

// Those in the minion's pillar, and in the job's arguments.
void learn(Secrets& secrets, const Request& request, const Value& arguments = {}) {
  if (!masks_secrets()) return;
  for (const std::string& secret : request.member.secrets) secrets.add(secret);
  learn_secrets(secrets, arguments, to_strings(request.options.at("secret_keys")));
}

// As a Brine minion does before it sends one.
void mask_return(net::Message& message, const Secrets& secrets, bool is_unmask_asked) {
  if (secrets.empty() || message.body.size() > kMostMaskedBytes) return;
  std::set<std::string> found;
  const Value safe = masked(secrets, fleet::read_return(message.body), &found);
  if (found.empty()) return;
  const std::string unmasked = std::exchange(message.body, net::pack(safe));
  if (!is_unmask_asked) return;
  message.head.update({{"masked_size", message.body.size()}, {"secrets", Value::list_of(found)}});
  message.body += unmasked;
}

// A stock minion keeps no return, so there is nothing to gain by answering only once it is on the disk.
void take_return(const Request& request) {
  const Fields& load = request.load;
  const std::string &id = request.member.id, given(load.bytes("jid"));
  // Brine knows of no resources, and the return of one must not pass for its minion's.
  if (load.has("resource_id") || request.publisher.take_own_return(id, given, load)) return request.reply({});
  const Publisher::Delivery delivery = request.publisher.note_returned(id, given);
  const Value arguments = arguments_in(load);
  Secrets secrets;
  learn(secrets, request, arguments);
  net::Message message{{{"op", "return"},
                        {"jid", is_one_of(given, {"req", "nocache"}) ? new_job_id(request.options) : given},
                        {"fun", load.get("fun")},
                        {"arg", masked(secrets, arguments)},
                        {"retcode", retcode_in(load)},
                        {"out", str(load.get("out", "nested"))}},
                       std::string(load.packed("return"))};
  for (const std::string_view key : {"schedule", "metadata"}) {
    if (load.get(key).truthy()) message.head.set(key, masked(secrets, load.get(key)));
  }
  if (given == "nocache") message.head.set("is_unkept", true);
  mask_return(message, secrets, delivery.is_unmask_asked);
  (delivery.inlet ? *delivery.inlet : *request.member.inlet).tell(std::move(message));
  request.reply({});
}

// A refusal is for the master's log alone, as a stock minion reads no answer.
void fire(const Request& request, const Secrets& secrets, const std::string& tag, const Value& data,
          const Dict& preload) {
  const std::string beacons = fmt::format("salt/beacon/{}/", request.member.id);
  const bool is_beacon = tag.starts_with(beacons) && !request.load.has("tag") && data.is_dict();
  request.member.inlet->tell({{{"op", is_beacon ? "beacon" : "event"},
                               {"tag", is_beacon ? tag.substr(beacons.size()) : tag},
                               {"data", masked(secrets, data)},
                               {"preload", masked(secrets, preload)}}});
}

void fire_one(const Request& request, const Secrets& secrets) {
  const Fields& load = request.load;
  const std::string tag(load.bytes("tag")), &id = request.member.id;
  // The master fires these itself, when the minion is ready for jobs.
  if (tag == "minion_start" || tag == fmt::format("salt/minion/{}/start", id)) {
    return request.publisher.expect_start(id, load.get("grains", Dict()).as_dict().keys());
  }
  Dict preload;
  for (const auto& [name, packed] : load.entries()) {
    if (!is_one_of(name, {"data", "nonce", "tok", "ts", "sig"})) preload.set(name, load.get(name));
  }
  fire(request, secrets, tag, load.get("data"), preload);
}

void take_events(const Request& request) {
  const Value events = request.load.get("events", List()), pretag = request.load.get("pretag");
  Secrets secrets;
  learn(secrets, request);
  if (events.as_list().empty() && request.load.has("tag")) fire_one(request, secrets);
  for (const Value& event : events.as_list()) {
    const std::string tag = str(event.as_dict().at("tag"));
    const Value data = event.as_dict().get("data", event);
    fire(request, secrets, pretag.truthy() ? fmt::format("{}/{}", pretag, tag) : tag, data,
         data.is_dict() ? data.as_dict() : Dict());
  }
  request.reply({});
}

List parsed_arguments(const Fields& load) {
  return fleet::job_arguments(fleet::parse_arguments(listify(load.get("arg")), to_strings(load.get("no_parse"))));
}

// The minion is told the job's id at once, and then polls for the returns. It understands no refusal but `{}`.
void publish(const Request& request) {
  const Fields& load = request.load;
  const Dict job{{"fun", load.get("fun")},
                 {"arg", parsed_arguments(load)},
                 {"tgt", load.get("tgt")},
                 {"tgt_type", load.get("tgt_type", "glob")},
                 {"ret", load.get("ret", "")}};
  const double seconds = parse_float(str(load.get("tmo", 5))).value_or(0);
  const auto listener = [&gathered = request.member.gathered, answer = request.answer,
                         job_id = std::string()](const net::Message& news) mutable {
    if (news.is("published")) {
      job_id = news.text("jid");
      return answer(net::pack(Dict{{"jid", job_id}, {"minions", news.list("minions")}}));
    }
    if (job_id.empty()) return answer(net::pack(Dict()));
    if (gathered.size() == kMostGatherings) gathered.erase(gathered.begin());
    gathered.emplace_back(job_id, splice(fleet::open_answer(news).as_dict(), "ret").packed());
  };
  request.member.inlet->ask({{{"op", "peer_publish"},
                              {"job", job},
                              {"milliseconds", seconds > 0 ? static_cast<int64_t>(std::min(1000 * seconds, 1e9)) : 0},
                              {"wants_news", true}}},
                            listener);
}

// Only the minion that published a job has its returns.
void peer_returns(const Request& request) {
  for (const auto& [job_id, packed] : request.member.gathered) {
    if (job_id == request.load.bytes("jid")) return request.answer(packed);
  }
  request.reply(Dict());
}

void run(const Request& request) {
  request.member.inlet->ask(
      {{{"op", "peer_run"}, {"fun", request.load.get("fun")}, {"arg", parsed_arguments(request.load)}}},
      [answer = request.answer](const net::Message& message) {
        answer(message.head.contains("error") ? net::pack(message.head.at("error")) : message.body);
      });
}

constexpr Command kCommands[] = {
    {"_return", take_return},  {"_minion_event", take_events}, {"minion_pub", publish},
    {"pub_ret", peer_returns}, {"minion_runner", run},
};

}  // namespace

std::span<const Command> job_commands() { return kCommands; }

}  // namespace brine::stock
