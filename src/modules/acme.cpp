// The acme execution module: certificates from Let's Encrypt and its like, through certbot.
#include "modules/acme.h"

#include "base/time.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/system_tool.h"
#include "modules/user_tool.h"
#include "modules/x509/x509.h"

namespace brine {
namespace acme {
namespace {

constexpr const char* kLive = "/etc/letsencrypt/live";

std::optional<std::string> certbot() {
  for (const char* name :
       {"certbot", "letsencrypt", "certbot-auto", "letsencrypt-auto", "/opt/letsencrypt/letsencrypt-auto"}) {
    if (std::optional<std::string> found = host::which(name)) return found;
  }
  return std::nullopt;
}

std::string file_of(const std::string& name, std::string_view part = "cert") {
  if (contains(name, "/") || name == "..")
    Args::reject("name", fmt::format("'{}' cannot be a certificate's name", name));
  return fmt::format("{}/{}/{}.pem", kLive, name, part);
}

Clock::time_point renewal_time(Context& context, const std::string& name, int64_t days_before) {
  const Value certificate = context.call("x509.read_certificate", {file_of(name)});
  return Clock::from_time_t(x509::parse_time(certificate.as_dict().at("not_after"), "name")) -
         std::chrono::days(days_before);
}

Value shown(Clock::time_point time) { return format_time(time, "%Y-%m-%dT%H:%M:%S"); }

int64_t days_in(const Args& args, std::string_view parameter) {
  return args.flag(parameter) ? args.integer(parameter) : 0;
}

bool is_due(Context& context, const std::string& name, const Args& args, std::string_view window) {
  return is_among(ascii_lower(str(args[window])), "force true") ||
         renewal_time(context, name, days_in(args, window)) <= Clock::now();
}

Strings challenge_options(const Args& args) {
  if (args.flag("webroot"))
    return Strings{"--authenticator=webroot"} +
           words_if(!args["webroot"].is_true(), {"--webroot-path=" + args.text("webroot")});
  if (!args.flag("dns_plugin")) return {"--authenticator=standalone"};
  const std::string plugin = "dns-" + args.text("dns_plugin");
  return Strings{"--authenticator=" + plugin} +
         option_from(args, "dns_plugin_credentials", fmt::format("--{}-credentials", plugin)) +
         option_from(args, "dns_plugin_propagate_seconds", fmt::format("--{}-propagation-seconds", plugin));
}

Strings request_for(const Args& args) {
  constexpr std::pair<const char*, const char*> kOptions[] = {{"server", "server"},
                                                              {"email", "email"},
                                                              {"keysize", "rsa-key-size"},
                                                              {"preferred_challenges", "preferred-challenges"},
                                                              {"tls_sni_01_port", "tls-sni-01-port"},
                                                              {"tls_sni_01_address", "tls-sni-01-address"},
                                                              {"http_01_port", "http-01-port"},
                                                              {"http_01_address", "http-01-address"}};
  Strings argv = {certbot().value(), "certonly", "--non-interactive", "--agree-tos", "--expand"};
  for (const auto& [parameter, option] : kOptions) {
    if (args.flag(parameter)) argv.push_back(fmt::format("--{}={}", option, args.text(parameter)));
  }
  for (const std::string& domain : Strings{args.text("name")} + to_strings(args["aliases"]))
    argv.push_back("--domains=" + domain);
  return argv + words_if(args.flag("test_cert"), {"--test-cert"}) + challenge_options(args);
}

Value cert(Context& context, const Args& args) {
  const auto refusal = [](const std::string& why) { return Dict{{"result", false}, {"comment", why}}; };
  if (args.flag("test_cert") && args.flag("server")) return refusal("Use either server or test_cert, not both");
  const std::string name = args.optional_text("certname").value_or(args.text("name"));
  const std::string file = file_of(name);
  const std::optional<std::string> before = host::try_read_file(file);
  const bool must_renew = before && is_due(context, name, args, "renew");
  const ToolOutput done = change_with_user_tool(
      context, request_for(args) + Strings{"--cert-name=" + name} + words_if(must_renew, {"--force-renewal"}), {});
  if (!done.ok()) return refusal(fmt::format("Certificate {} renewal failed with:\n{}", args["name"], done.err));
  const bool is_unchanged = before == host::read_file(file);
  const Dict report{{"comment", is_unchanged ? fmt::format("Certificate {} unchanged", file)
                                             : fmt::format("Certificate {} {}", name, before ? "renewed" : "obtained")},
                    {"not_after", shown(renewal_time(context, name, 0))},
                    {"changes", Dict()},
                    {"result", is_unchanged ? Value() : true}};
  const Value checked =
      context.call("file.check_perms", {file_of(name, "privkey"), report, args["owner"], args["group"], args["mode"]},
                   {{"follow_symlinks", true}});
  return checked.as_list().at(0);
}

Value certs(Context&, const Args&) {
  Strings names = host::is_directory(kLive) ? host::list_directory(kLive) : Strings();
  std::erase_if(names, [](const std::string& name) { return !host::is_directory(path::join(kLive, name)); });
  return Value::list_of(names);
}

Value has(Context&, const Args& args) { return host::is_file(file_of(args.text("name"))); }

Value info(Context& context, const Args& args) {
  return has(context, args).truthy() ? context.call("x509.read_certificate", {file_of(args.text("name"))}) : Dict();
}

Value expires(Context& context, const Args& args) { return shown(renewal_time(context, args.text("name"), 0)); }
Value needs_renewal(Context& context, const Args& args) { return is_due(context, args.text("name"), args, "window"); }

Value renew_by(Context& context, const Args& args) {
  return shown(renewal_time(context, args.text("name"), days_in(args, "window")));
}

constexpr Param kName{"name", "The certificate's name."};

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"acme.cert", "Obtain or renew a certificate.", {}, cert, kCertParams, unavailable},
    {"acme.certs", "The names of certbot's certificates.", {}, certs, {}, unavailable},
    {"acme.has", "Whether there is a certificate.", {kName}, has, {}, unavailable},
    {"acme.info", "What a certificate says, as `x509.read_certificate` gives it.", {kName}, info, {}, unavailable},
    {"acme.expires", "When a certificate ends, in local time.", {kName}, expires, {}, unavailable},
    {"acme.renew_by", "When to renew a certificate, in local time.", {kName, {"window=None", "Days before its end."}},
     renew_by, {}, unavailable},
    {"acme.needs_renewal", "Whether it is time to renew a certificate.",
     {kName, {"window=None", "Days before its end, or `force`."}}, needs_renewal, {}, unavailable},
};
// clang-format on

}  // namespace

std::optional<std::string> unavailable(Context&) {
  if (certbot()) return std::nullopt;
  return "certbot is not installed";
}

}  // namespace acme

void add_acme_functions(Registry& registry) { registry.add(acme::kFunctions); }

}  // namespace brine
