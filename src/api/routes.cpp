#include "api/routes.h"

#include <algorithm>
#include <span>

#include "api/media.h"
#include "api/session.h"
#include "base/digest.h"
#include "base/log.h"
#include "codec/json.h"
#include "fleet/answers.h"
#include "host/path.h"
#include "host/url.h"
#include "roots/local_roots.h"
#include "value/order.h"

namespace brine::api {
namespace {

constexpr std::string_view kCookie = "session_id", kTokenHeader = "X-Auth-Token";
// A comment is sent this often, which keeps proxies from closing the stream and shows when the client has gone.
constexpr double kQuietStreamSeconds = 15;

std::string token_in(const Request& request) {
  const std::string header = request.header(kTokenHeader);
  return header.empty() ? str(request.cookies.get(kCookie, "")) : header;
}

struct Call {
  const Dict& options;
  const Request& request;
  std::string rest;  // What follows the route's own part of the path, without the slash.
  Session session{options, request, token_in(request)};

  Value setting(std::string_view name) const { return options.at("rest_cherrypy").as_dict().get(name); }
  Response respond(const Value& data, int status = 200) const { return respond_with(request, data, status); }
  Response returning(Value data) const { return respond(Dict{{"return", std::move(data)}}); }
};

// One mapping, or a list of them.
std::vector<Dict> lows_in(const Request& request) {
  const Value data = data_in(request);
  const List items = listify(data);
  if (data.is_none() || !std::ranges::all_of(items, &Value::is_dict)) throw Failure(400, "Lowstates must be a list");
  std::vector<Dict> lows;
  std::ranges::transform(items, std::back_inserter(lows), &Value::as_dict);
  return lows;
}

Dict only_low_in(const Request& request) {
  const std::vector<Dict> lows = lows_in(request);
  if (lows.size() != 1) throw Failure(400, "The body must be one mapping");
  return lows.front();
}

// By the token or the password in the low data itself, and never by a cookie.
List run_with_own_credentials(const Call& call, const Dict& low) {
  Session session(call.options, call.request, str(low.get("token", "")));
  if (!low.contains("token") && !low.contains("eauth")) throw fleet::Denied("No authentication credentials given");
  low.contains("token") ? void(session.master().ask("check_token")) : void(session.log_in(low));
  return session.run(low);
}

Response run_each(const Call& call, const std::function<List(const Dict&)>& run) {
  List returns;
  for (const Dict& low : lows_in(call.request)) std::ranges::move(run(low), std::back_inserter(returns));
  return call.returning(std::move(returns));
}

Response welcome(Call& call) {
  return call.respond(Dict{{"return", "Welcome"}, {"clients", Value::list_of(std::span(kClients))}});
}

Response run_in_session(Call& call) { return run_each(call, std::bind_front(&Session::run, &call.session)); }

Response run_without_session(Call& call) {
  return run_each(call, std::bind_front(run_with_own_credentials, std::cref(call)));
}

Response invite(Call& call) {
  Response response = call.respond(Dict{{"status", {}}, {"return", "Please log in"}});
  response.headers.set("WWW-Authenticate", "Session");
  return response;
}

// SameSite keeps the pages of other sites, which CORS lets in, from acting with the user's cookie.
std::string cookie_for(const Call& call, const Value& token, double seconds) {
  return fmt::format("{}={}; Max-Age={:.0f}; Path=/; HttpOnly; SameSite=Lax{}", kCookie, token, seconds,
                     call.setting("disable_ssl").truthy() ? "" : "; Secure");
}

Response log_in(Call& call) {
  const Dict login = call.session.log_in(only_low_in(call.request));
  Dict shown{{"user", login.at("name")}};
  for (const std::string_view key : {"token", "expire", "start", "eauth", "perms"}) shown.set(key, login.at(key));
  Response response = call.returning(List(1, shown));
  response.headers.update({{kTokenHeader, login.at("token")},
                           {"Set-Cookie", cookie_for(call, login.at("token"),
                                                     login.at("expire").as_float() - login.at("start").as_float())}});
  return response;
}

Response log_out(Call& call) {
  call.session.master().ask("logout");
  Response response = call.returning("Your token has been cleared");
  response.headers.set("Set-Cookie", cookie_for(call, "", 0));
  return response;
}

Response make_tokens(Call& call) {
  List logins;
  for (const Dict& credentials : lows_in(call.request)) {
    logins.emplace_back(call.session.log_in(credentials));
    logins.back().as_dict().erase("perms");
  }
  return call.respond(logins);
}

Response show_minions(Call& call) {
  return call.returning(
      call.session.run({{"client", "local"}, {"tgt", call.rest.empty() ? "*" : call.rest}, {"fun", "grains.items"}}));
}

Response start_jobs(Call& call) {
  List jobs, links;
  for (Dict& low : lows_in(call.request)) {
    low.set("client", "local_async");
    jobs.push_back(call.session.run(low).at(0));
    if (jobs.back().truthy())
      links.emplace_back(Dict{{"href", fmt::format("/jobs/{}", jobs.back().as_dict().at("jid"))}});
  }
  return call.respond(Dict{{"return", std::move(jobs)}, {"_links", Dict{{"jobs", std::move(links)}}}}, 202);
}

// The return of a runner or a wheel function, which has to succeed.
Value unwrapped(const List& returns, int status_of_failure) {
  const Dict& report = returns.at(0).as_dict().at("data").as_dict();
  if (!report.at("success").truthy()) throw Failure(status_of_failure, str(report.at("return")));
  return report.at("return");
}

Response show_jobs(Call& call) {
  if (call.rest.empty()) return call.returning(call.session.run({{"client", "runner"}, {"fun", "jobs.list_jobs"}}));
  const Value job = unwrapped(
      call.session.run({{"client", "runner"}, {"fun", "jobs.list_job"}, {"jid", call.rest}, {"full_return", true}}),
      404);
  Dict returns = job.as_dict().at("Result").as_dict();
  for (auto& [minion, result] : returns) result = result.as_dict().get("return");
  return call.respond(Dict{{"info", List(1, job)}, {"return", List(1, returns)}});
}

Response show_keys(Call& call) {
  const Dict low{{"client", "wheel"}, {"fun", call.rest.empty() ? "key.list_all" : "key.finger"}, {"match", call.rest}};
  return call.returning(unwrapped(call.session.run(low), 500));
}

Response make_keys(Call& call) {
  Dict low = only_low_in(call.request);
  low.update({{"client", "wheel"}, {"fun", "key.gen_accept"}});
  if (const std::optional<Value> id = low.take("mid")) low.set("id_", *id);
  const Value pair = unwrapped(run_with_own_credentials(call, low), 400);
  if (!pair.truthy()) throw Failure(409, "That minion has a key. Pass force=true to replace it");
  return {200,
          {{"Content-Type", "application/x-tar"},
           {"Content-Disposition",
            fmt::format("attachment; filename=\"saltkeys-{}.tar\"", percent_encode(str(low.get("id_"))))},
           {"Cache-Control", "no-store"}},
          tar_of({{"minion.pub", pair.as_dict().at("pub")}, {"minion.pem", pair.as_dict().at("priv")}})};
}

Response stream_events(Call& call) {
  if (!call.request.query.empty())
    throw Failure(400,
                  "The /events endpoint takes no query parameters. Send the token as X-Auth-Token, or as the cookie");
  const auto bus = std::make_shared<fleet::Client>(std::move(call.session.master()));
  bus->ask("subscribe");
  const auto next = [bus]() -> std::optional<std::string> {
    try {
      const auto event = bus->next_event(kQuietStreamSeconds);
      if (!event) return ":\n\n";
      return fmt::format("tag: {}\ndata: {}\n\n", replace_all(event->first, "\n", " "),
                         json::dump(Dict{{"tag", event->first}, {"data", event->second}}, {.ensure_ascii = true}));
    } catch (const Error& error) {
      log::info("A stream of events ends: {}", error.message());
      return std::nullopt;
    }
  };
  return {200,
          {{"Content-Type", "text/event-stream"}, {"Cache-Control", "no-cache"}, {"Connection", "close"}},
          "retry: 400\n",
          next};
}

Response fire_hook(Call& call) {
  if (!call.setting("webhook_disable_auth").truthy()) call.session.master().ask("check_token");
  const Value data = data_in(call.request);
  Dict headers = call.request.headers;
  headers.set("Remote-Addr", call.request.address);
  // All who listen to events would learn the token.
  headers.erase("Cookie");
  if (!call.setting("webhook_disable_auth").truthy()) headers.erase(kTokenHeader);
  const Dict event{{"path", call.rest.empty() ? "" : '/' + call.rest},
                   {"body", call.request.body},
                   {"post", data.truthy() ? data : Dict()},
                   {"headers", std::move(headers)}};
  return call.respond(Dict{{"success", call.session.master().ask("hook", event)}});
}

Response show_stats(Call& call) {
  const Value metrics = call.session.master().ask("stats");
  Dict stats;
  for (const Value& metric : metrics.as_list()) stats.set(metric.as_list().at(0), metric.as_list().at(2));
  return call.respond(Dict{{"Brine", std::move(stats)}});
}

// A scraper cannot renew a token, so it may send its password each time.
Response show_metrics(Call& call) {
  const std::string authorization = call.request.header("Authorization");
  if (const auto pair =
          authorization.starts_with("Basic ") ? base64_decode(partition(authorization, " ").after) : std::nullopt) {
    call.session.log_in({{"eauth", call.request.query.get("eauth", "pam")},
                         {"username", partition(*pair, ":").before},
                         {"password", partition(*pair, ":").after}});
  }
  const Value metrics = call.session.master().ask("metrics");
  std::string text;
  for (const Value& metric : metrics.as_list()) {
    const List& parts = metric.as_list();
    text += fmt::format("# HELP brine_{0} {1}\n# TYPE brine_{0} {2}\nbrine_{0} {3}\n", parts.at(0), parts.at(1),
                        parts.at(0).as_str().ends_with("_total") ? "counter" : "gauge", parts.at(2));
  }
  return {200, {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}, text};
}

Response check_health(Call& call) {
  constexpr double kMostSeconds = 5;
  call.session.master().ask("health", {}, {}, kMostSeconds);
  return call.returning("OK");
}

Response show_app(Call& call) { return respond_with_file(str(call.setting("app"))); }
Response show_icon(Call& call) { return respond_with_file(str(call.setting("favicon"))); }

Response show_static_file(Call& call) {
  const std::optional<std::string> name = confined(call.rest);
  if (!name) throw Failure(404, "There is no such file");
  return respond_with_file(path::join(str(call.setting("static")), *name));
}

struct Route {
  enum Trait : unsigned {
    kToken = 1,     // The master is asked about the token before the body is read.
    kRest = 2,      // The path may go on.
    kSessions = 4,  // `enable_sessions: False` takes it away.
    kOwnType = 8,   // It answers in neither JSON nor YAML.
  };

  std::string_view method, name;
  Response (*handle)(Call&);
  unsigned traits = 0;
  std::string_view renaming_setting = {}, needed_setting = {};
};
using enum Route::Trait;

constexpr Route kRoutes[] = {
    {"GET", "", welcome},
    {"POST", "", run_in_session, kToken},
    {"POST", "run", run_without_session},
    {"GET", "login", invite, kSessions},
    {"POST", "login", log_in, kSessions},
    {"POST", "logout", log_out, kSessions},
    {"POST", "token", make_tokens},
    {"GET", "minions", show_minions, kToken | kRest | kSessions},
    {"POST", "minions", start_jobs, kToken | kSessions},
    {"GET", "jobs", show_jobs, kToken | kRest | kSessions},
    {"GET", "keys", show_keys, kToken | kRest},
    {"POST", "keys", make_keys, kOwnType},
    {"GET", "events", stream_events, kOwnType},
    {"POST", "hook", fire_hook, kRest, "webhook_url"},
    {"GET", "stats", show_stats},
    {"GET", "metrics", show_metrics, kOwnType},
    {"GET", "health", check_health, kOwnType},
    {"GET", "static", show_static_file, kRest | kOwnType, "static_path", "static"},
    {"GET", "app", show_app, kRest | kOwnType, "app_path", "app"},
    {"GET", "favicon.ico", show_icon, kOwnType, "", "favicon"},
};

// What follows `start` in the path, if the path is that or lies below it.
std::optional<std::string_view> below(std::string_view path, std::string_view start) {
  path = trim(path, "/");
  start = trim(start, "/");
  if (start.empty()) return path;
  if (path != start && !path.starts_with(fmt::format("{}/", start))) return std::nullopt;
  return trim(path.substr(start.size()), "/");
}

Response dispatch(const Dict& options, const Request& request) {
  const Dict& settings = options.at("rest_cherrypy").as_dict();
  const std::optional<std::string_view> path = below(request.path, str(settings.get("root_prefix", "")));
  const std::string method = request.method == "HEAD" ? "GET" : request.method;
  // A browser that asks for a page gets the application, whatever the path.
  const bool wants_app = method == "GET" && settings.contains("app") && contains(request.header("Accept"), "text/html");
  bool is_known = false;
  for (const Route& route : kRoutes) {
    const auto rest = path ? below(*path, str(settings.get(route.renaming_setting, route.name))) : std::nullopt;
    if (!rest || (!rest->empty() && !(route.traits & kRest)) ||
        (!route.needed_setting.empty() && !settings.contains(route.needed_setting)) ||
        ((route.traits & kSessions) && settings.get("enable_sessions").is_false())) {
      continue;
    }
    is_known = true;
    if (route.method != method || (wants_app && !(route.traits & kOwnType))) continue;
    if (!(route.traits & kOwnType) && !accepted_type(request))
      throw Failure(406, "The answer can only be application/json or application/x-yaml");
    Call call{options, request, std::string(*rest)};
    if (route.traits & kToken) call.session.master().ask("check_token");
    return route.handle(call);
  }
  if (wants_app && path) return respond_with_file(str(settings.at("app")));
  throw is_known ? Failure(405, "That method is not allowed here") : Failure(404, "There is no such path");
}

Response preflight(const Request& request) {
  const std::string method = request.header("Access-Control-Request-Method");
  if (method != "GET" && method != "POST") return {};
  return {200,
          {{"Access-Control-Allow-Methods", "GET, POST"},
           {"Access-Control-Allow-Headers", "Content-Type, X-Auth-Token, X-Requested-With"},
           {"Access-Control-Max-Age", "1400"}}};
}

Response answer(const Dict& options, const Request& request) {
  const auto failure = [&](int status, const std::string& message) {
    return respond_with(request, Dict{{"status", status}, {"return", message}}, status);
  };
  try {
    const Strings addresses = to_strings(options.at("rest_cherrypy").as_dict().get("authorized_ips"));
    if (!addresses.empty() && !std::ranges::count(addresses, request.address)) return failure(403, "Bad IP");
    if (request.is_too_large) return failure(413, "The body is larger than max_request_body_size");
    return request.method == "OPTIONS" ? preflight(request) : dispatch(options, request);
  } catch (const Failure& error) {
    return failure(error.status, error.message);
  } catch (const fleet::Denied& error) {
    return failure(401, error.message());
  } catch (const fleet::Unanswered& error) {
    return failure(504, error.message());
  } catch (const net::BrokenConnection&) {
    return failure(503, "Salt Master is not available.");
  } catch (const Error& error) {
    if (error.fault() != Fault::Os) return failure(400, error.message());
    log::error("{} {} failed: {}", request.method, repr(request.path), error.message());
    return failure(500, "An unexpected error occurred");
  }
}

}  // namespace

Response route(const Dict& options, const Request& request) {
  Response response = answer(options, request);
  response.headers.update({{"Access-Control-Allow-Origin", request.headers.get("Origin", "*")},
                           {"Access-Control-Expose-Headers", "GET, POST"},
                           {"Access-Control-Allow-Credentials", "true"},
                           {"Vary", "Accept, Origin"},
                           {"X-Content-Type-Options", "nosniff"}});
  return response;
}

}  // namespace brine::api
