// Keeps each return as a CouchDB document.
#include "base/time.h"
#include "codec/json.h"
#include "host/http.h"
#include "host/url.h"
#include "plugins/returners/settings.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr int kNotFound = 404;
constexpr int kConflict = 409;

class Database {
 public:
  explicit Database(Context& context) : options_(context.opts) {
    const ReturnerSettings settings(context, "couchdb");
    url_ = fmt::format("{}/{}", trim_right(settings.text("url", "http://salt:5984/"), "/"),
                       percent_encode(settings.text("db", "salt")));
  }

  // Nullopt on the status that the caller expects to meet.
  std::optional<Value> send(const char* method, const std::string& path, const Value& body, int expected = 0) const {
    http::Request request(url_ + path, options_.as_dict());
    request.method = method;
    request.headers = {{"Content-Type", "application/json"}};
    if (!body.is_none()) request.body = json::dump(body);
    const http::Response response = http::send(request);
    if (expected != 0 && response.status == expected) return std::nullopt;
    if (!response.error.empty())
      fail(Fault::Command, "{}: {} {}", redact_url(url_), response.error, trim(response.body));
    return json::load(response.body);
  }

  List find(const Dict& selector, const List& fields = {}) const {
    Dict query{{"selector", selector}, {"limit", INT32_MAX}};
    if (!fields.empty()) query.set("fields", fields);
    const std::optional<Value> found = send("POST", "/_find", query, kNotFound);
    return found ? found->as_dict().at("docs").as_list() : List();
  }

 private:
  Value options_;
  std::string url_;
};

Value store(Context& context, const Args& args) {
  const Database database(context);
  if (!database.send("GET", "", {}, kNotFound))
    database.send("PUT", "", {}, /*expected=*/412);  // Another may just have.
  Dict document = args["ret"].as_dict();
  document.set("timestamp", std::chrono::duration<double>(Clock::now().time_since_epoch()).count());
  // The first to return takes the job's id, as in Salt, where the others' returns are lost.
  const std::string path = '/' + percent_encode(str(document.at("jid")));
  if (!database.send("PUT", path, document, kConflict))
    database.send("PUT", path + '-' + percent_encode(str(document.at("id"))), document);
  return {};
}

// Job ids are times, so of each minion's documents the one with the greatest is the latest.
Value latest_by_minion(Context& context, const Args& args) {
  const Dict selector = args.keywords();
  Dict latest;
  for (const Value& document : Database(context).find({{selector.begin()->key, str(selector.begin()->value)}})) {
    Value& held = latest.ensure(document.as_dict().at("id"), document);
    if (less(held.as_dict().at("jid"), document.as_dict().at("jid"))) held = document;
  }
  return latest;
}

List summaries(Context& context) {
  return Database(context).find({{"jid", Dict{{"$exists", true}}}}, {"jid", "id", "fun", "fun_args"});
}

Value get_jids(Context& context, const Args& /*args*/) {
  Dict jobs;
  for (const Value& job : summaries(context))
    jobs.set(job.as_dict().at("jid"), describe_job(str(job.as_dict().at("jid")), job.as_dict()));
  return jobs;
}

Value get_minions(Context& context, const Args& /*args*/) {
  Dict minions;
  for (const Value& job : summaries(context)) minions.set(job.as_dict().at("id"), true);
  return sorted(minions.keys());
}

constexpr FunctionDef kReturners[] = {
    {"couchdb.returner", "Store the job.", {kReturn}, store},
    {"couchdb.get_jid", "See ret.get_jid.", {kJobId}, latest_by_minion},
    {"couchdb.get_fun", "See ret.get_fun.", {kFunction}, latest_by_minion},
    {"couchdb.get_jids", "See ret.get_jids.", {}, get_jids},
    {"couchdb.get_minions", "See ret.get_minions.", {}, get_minions},
};

}  // namespace

void add_couchdb_returner(Registry& registry) { registry.add(kReturners, Plugin::Returner); }

}  // namespace brine
