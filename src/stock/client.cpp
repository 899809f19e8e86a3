#include "stock/client.h"

#include <sys/stat.h>

#include "base/one_of.h"
#include "base/time.h"
#include "config/state_options.h"
#include "host/files.h"
#include "net/watcher.h"
#include "stock/subscription.h"
#include "stock/zmtp.h"
#include "value/order.h"

namespace brine::stock {
namespace {

// As long as a Brine master lets a pillar or a runner take.
constexpr double kAnswerSeconds = 600;
constexpr double kSignInSeconds = 30, kHeartbeatSeconds = 10;

// Salt's master answers with "" when a handler fails, which must not pass for an empty result.
Value expect(Kind kind, Value answer, std::string_view command) {
  if (answer.kind() != kind) fail(Fault::Command, "The master failed to serve {}. Its log has the reason", command);
  return answer;
}

Dict packed_each(const Dict& values, std::string_view inner_key = {}) {
  Dict packed;
  for (const auto& [minion, value] : values)
    packed.set(minion, Value::bytes(net::pack(inner_key.empty() ? value : value.as_dict().get(inner_key))));
  return packed;
}

void note_blackout(const Dict& options, const Dict& pillar) {
  const std::string path = blackout_path(options);
  if (!pillar.get("minion_blackout").truthy()) return host::remove_all(path);
  host::make_directories(str(options.at("cachedir")));
  host::write_file(path, net::pack(listify(pillar.get("minion_blackout_whitelist"))), {.mode = 0600});
}

}  // namespace

Client::Client(const Dict& options, Identity identity, host::Descriptor socket)
    : options_(options),
      session_(options, std::move(identity)),
      stream_(zmtp_stream(std::move(socket), Zmtp::Role::Requester)) {}

bool Client::shake_hands(double seconds) {
  try {
    stream_.await(seconds);
    return true;
  } catch (const net::BrokenConnection&) {
    if (may_speak_tls(stream_)) return false;
    throw;
  }
}

void Client::check_connection() {
  while (stream_.receive()) continue;
}

std::string Client::exchange(std::string request, double seconds) {
  stream_.send({.body = std::move(request)});
  double heard = net::now();
  for (const double deadline = heard + seconds; net::now() < std::min(deadline, heard + 3 * kHeartbeatSeconds);) {
    std::optional<net::Message> message = stream_.wait(kHeartbeatSeconds);
    if (message && message->head.empty()) return std::move(message->body);
    if (message) heard = net::now();
    if (!message) stream_.send({{{"op", "ping"}}});
  }
  throw net::BrokenConnection("it did not answer in time");
}

net::Message Client::sign_in() { return session_.take_sign_in(exchange(session_.sign_in_request(), kSignInSeconds)); }

std::string Client::send_packed(const MapWriter& load, bool is_pillar) {
  for (const bool is_last_try : {false, true}) {
    const std::string reply = exchange(session_.seal(load), kAnswerSeconds);
    if (std::optional<std::string> answer = is_pillar ? session_.open_pillar(reply) : session_.open(reply))
      return std::move(*answer);
    if (is_last_try) break;
    if (const net::Message verdict = sign_in(); !verdict.is("accepted"))
      fail(Fault::Command, "{}", verdict.text("why"));
  }
  fail(Fault::Command, "The master did not serve the request. Its log has the reason");
}

Value Client::send(std::string_view command, const Dict& fields) {
  return net::unpack(send_packed(MapWriter(fields).add("cmd", command), command == "_pillar"));
}

Value Client::ask(const net::Message& request) {
  constexpr std::pair<std::string_view, Value (Client::*)(const net::Message&)> kOperations[] = {
      {"environments", &Client::environments},
      {"list", &Client::list},
      {"versions", &Client::versions},
      {"file", &Client::file},
      {"upload", &Client::upload},
      {"pillar", &Client::pillar},
      {"grains", &Client::pillar},  // Salt's master takes grains in no other way.
      {"state_options", &Client::state_options},
      {"tops", &Client::tops},
      {"mine_set", &Client::mine_set},
      {"mine_get", &Client::mine_get},
      {"mine_delete", &Client::mine_delete},
      {"peer_publish", &Client::peer_publish},
      {"peer_run", &Client::peer_run},
      {"event", &Client::event},
      {"beacon", &Client::beacon},
      {"record", &Client::record},
      {"revoke", &Client::revoke},
  };
  for (const auto& [name, translate] : kOperations) {
    if (request.is(name)) return (this->*translate)(request);
  }
  fail(Fault::Command, "A Salt master does not serve {}", repr(request.head.get("op")));
}

Value Client::environments(const net::Message& /*request*/) {
  return expect(Kind::List, send("_file_envs"), "_file_envs");
}

Value Client::list(const net::Message& request) {
  const std::string folder(trim(request.text("path"), "/"));
  const Dict fields{{"saltenv", request.text("saltenv")}, {"prefix", folder}};
  const auto is_outside = [&](const Value& name) {
    return name == "." || !(folder.empty() || name.as_str().starts_with(folder + '/'));
  };
  const auto names = [&](std::string_view command) {
    Value all = expect(Kind::List, send(command, fields), command);
    std::erase_if(all.as_list(), is_outside);
    return all;
  };
  // Most folders that are asked about, such as `_modules`, are not there.
  const Value files = names("_file_list"), folders = names("_dir_list");
  Dict listing{{"files", files}, {"directories", folders}};
  listing.set("empty_directories", folders.truthy() ? names("_file_list_emptydirs") : List());
  const Value links =
      files.truthy() || folders.truthy() ? expect(Kind::Dict, send("_symlink_list", fields), "_symlink_list") : Dict();
  for (const Value& name : links.as_dict().keys()) {
    if (is_outside(name)) links.as_dict().erase(name);
  }
  listing.set("symlinks", links);
  return listing;
}

// Salt's master answers for one file at a time. No copy has this version, so the job asks about those that it needs.
// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it is a row of the table.
Value Client::versions(const net::Message& request) { return List(request.list("files").size(), false); }

// Returns whether the master has the file. Its version is its hash and its mode.
bool Client::start_download(const Dict& name) {
  const Value hashed = send("_file_hash", name);
  if (!hashed.truthy()) return false;
  const Value status = expect(Kind::Dict, send("_file_find", name), "_file_find").as_dict().get("stat");
  download_.hash = str(hashed.as_dict().at("hsum"));
  download_.mode = status.truthy() ? status.as_list().front().as_int() & ALLPERMS : 0644;
  download_.version = fmt::format("{}:{:o}", download_.hash, download_.mode);
  download_.digest.emplace(str(hashed.as_dict().at("hash_type")));
  return true;
}

Value Client::file(const net::Message& request) {
  // The bar keeps the master from reading an environment out of the path.
  const std::string path = request.text("path");
  Dict name{{"saltenv", request.text("saltenv")}, {"path", contains(path, "?") ? '|' + path : path}};
  const int64_t offset = request.integer("offset");
  // One that is taken up again on a new connection has no hash to check, and its version shows any change.
  if (offset == 0 || download_.version.empty()) {
    if (!start_download(name)) return {};
    if (offset > 0) download_.digest.reset();
  }
  Dict piece{{"version", download_.version}};
  if (request.head.get("unless") == download_.version) return piece;
  const std::string answer = send_packed(MapWriter(name).add("cmd", "_serve_file").add("loc", offset));
  if (!bytes_in(answer).empty() || answer == net::pack("")) expect(Kind::Dict, {}, "_serve_file");
  const std::string_view data = Fields(answer).bytes("data");
  if (download_.digest && !data.empty()) download_.digest->update(data);
  if (download_.digest && data.empty() && hex_encode(download_.digest->finish()) != download_.hash)
    fail(Fault::Command, "salt://{} does not have the hash that the master gave. It may have just changed", path);
  piece.update(
      {{"data", Value::bytes(data)}, {"is_last", data.empty()}, {"mode", download_.mode}, {"is_settled", true}});
  return piece;
}

Value Client::upload(const net::Message& request) {
  const std::string path = request.text("path");
  const Value data = net::unpack(request.body);
  const int64_t offset = request.integer("offset");
  const Dict fields{{"path", Value::list_of(split(trim_left(path, "/"), "/"))},
                    {"loc", offset},
                    {"size", offset + std::ssize(data.as_str())},
                    {"data", data}};
  if (!send("_file_recv", fields).truthy())
    fail(Fault::Command, "The master refused the file. See its 'file_recv' and 'file_recv_max_size'");
  return true;
}

Value Client::pillar(const net::Message& request) {
  const Value body = net::unpack(request.body);
  const Dict& given = body.as_dict();
  if (given.get("explain").truthy()) fail(Fault::Command, "A Salt master cannot explain a pillar");
  Dict fields{{"ver", "2"},
              {"grains", given.at("grains")},
              {"saltenv", request.head.get("saltenv", options_.get("saltenv"))},
              {"pillarenv", request.head.get("pillarenv", options_.get("pillarenv"))},
              {"pillar_override", given.get("overrides", Dict())},
              {"extra_minion_data", Dict()}};
  if (given.get("on_demand").truthy()) fields.set("ext", given.at("on_demand"));
  Value pillar = expect(Kind::Dict, send("_pillar", fields), "_pillar");
  if (request.head.get("is_usual").truthy() && !given.get("overrides").truthy() && !fields.contains("ext") &&
      !pillar.as_dict().contains("_errors"))
    note_blackout(options_, pillar.as_dict());
  return pillar;
}

// The master does not say whether it has external tops.
Value Client::state_options(const net::Message& /*request*/) {
  const Value given = expect(Kind::Dict, send("_master_opts"), "_master_opts");
  Dict chosen;
  for (const auto& [name, value] : state_options_of(given.as_dict())) {
    if (given.as_dict().contains(name)) chosen.set(name, value);
  }
  chosen.set("master_tops", true);
  return chosen;
}

Value Client::tops(const net::Message& request) {
  Dict options{{"grains", net::unpack(request.body).as_dict().at("grains")}};
  for (const std::string_view name : {"id", "saltenv", "pillarenv"}) options.set(name, options_.get(name));
  return List{expect(Kind::Dict, send("_master_tops", {{"opts", std::move(options)}}), "_master_tops")};
}

Value Client::mine_set(const net::Message& request) {
  Value data = net::unpack(request.body);
  if (request.head.contains("readers")) {
    data = Dict{{"__saltmine_acl__", 1},
                {"__data__", data},
                {"allow_tgt", request.dict("readers").at("tgt")},
                {"allow_tgt_type", request.dict("readers").at("tgt_type")}};
  }
  return expect(Kind::Bool, send("_mine", {{"data", Dict{{request.text("name"), data}}}, {"clear", false}}), "_mine");
}

Value Client::mine_get(const net::Message& request) {
  const Dict fields{{"tgt", request.head.get("tgt")},
                    {"tgt_type", request.head.get("tgt_type", "glob")},
                    {"fun", request.list("names")}};
  Value found = expect(Kind::Dict, send("_mine_get", fields), "_mine_get");
  for (auto& [name, by_minion] : found.as_dict()) by_minion = packed_each(by_minion.as_dict());
  return found;
}

Value Client::mine_delete(const net::Message& request) {
  const Value name = request.head.get("name");
  return (name.is_none() ? send("_mine_flush") : send("_mine_delete", {{"fun", name}})).truthy();
}

Value Client::peer_publish(const net::Message& request) {
  const double seconds = static_cast<double>(request.integer("milliseconds")) / 1000, deadline = net::now() + seconds;
  Dict job = request.dict("job");
  job.set("tmo", seconds);
  const Value published = expect(Kind::Dict, send("minion_pub", job), "minion_pub");
  if (!published.truthy())
    fail(Fault::Command, "Permission denied: the master's 'peer' does not allow {} on that target", job.at("fun"));
  const size_t awaited = listify(published.as_dict().get("minions")).size();
  Value returns = Dict();
  for (double pause = 0.02; returns.as_dict().size() < awaited && net::now() < deadline;
       pause = std::min(2 * pause, 0.3)) {
    sleep_seconds(pause);
    returns = expect(Kind::Dict, send("pub_ret", {{"jid", published.as_dict().at("jid")}}), "pub_ret");
  }
  return packed_each(returns.as_dict(), "ret");
}

Value Client::peer_run(const net::Message& request) {
  return send("minion_runner", {{"fun", request.text("fun")}, {"arg", request.list("arg")}});
}

Value Client::event(const net::Message& request) {
  Dict fields;
  for (const auto& [name, value] : request.head.get("preload").truthy() ? request.dict("preload") : Dict()) {
    if (!is_one_of(str(name), {"cmd", "id", "ts", "nonce", "tok", "sig", "events"})) fields.set(name, value);
  }
  fields.update({{"tag", request.text("tag")}, {"data", request.head.get("data")}, {"pretag", Value()}});
  send("_minion_event", fields);
  return true;
}

Value Client::beacon(const net::Message& request) {
  Dict data = request.dict("data");
  data.set("id", options_.at("id"));
  const Dict event{{"tag", fmt::format("salt/beacon/{}/{}", options_.at("id"), request.text("tag"))}, {"data", data}};
  send("_minion_event", {{"events", List{event}}, {"pretag", Value()}});
  return true;
}

// The master makes up the job's id.
Value Client::record(const net::Message& request) {
  send("_return", {{"jid", "req"},
                   {"fun", request.head.get("fun")},
                   {"fun_args", request.head.get("arg")},
                   {"retcode", request.integer("retcode")},
                   {"success", request.integer("retcode") == 0},
                   {"out", request.text("out")},
                   {"return", net::unpack(request.body)}});
  return true;
}

Value Client::revoke(const net::Message& /*request*/) {
  if (!send("revoke_auth").is_true())
    fail(Fault::Command, "Permission denied: the master's 'allow_minion_key_revoke' is off");
  return true;
}

}  // namespace brine::stock
