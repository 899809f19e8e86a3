// Signing policies, and certificates that one minion signs for another.
#include <openssl/x509.h>

#include "base/log.h"
#include "engine/run_lock.h"
#include "fleet/outbox.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/x509/params.h"
#include "modules/x509/x509.h"
#include "value/operators.h"
#include "value/order.h"

namespace brine::x509 {
namespace {

constexpr int kSecondsForAnswer = 60;

Dict local_policy(Context& context, const Value& name) {
  Value found;
  for (const std::string_view source : {"pillar.get", "config.get"}) {
    const Value policies = context.call(source, {"x509_signing_policies"});
    if (!found.truthy() && policies.is_dict()) found = policies.as_dict().get(name);
  }
  if (!found.truthy()) return {};
  Dict policy;
  for (const auto& [key, value] : found.is_dict() ? found.as_dict() : repack_dictlist(found, "signing_policy")) {
    const std::string given = str(key);
    policy.set(name_field(given).value_or(extension_name(given, kInCertificate).value_or(given)), deep_copy(value));
  }
  return policy;
}

// A subject that the policy only begins may be continued, but parts that it fixes cannot be got around.
Dict overridden(Dict settings, const Dict& policy) {
  const Value asked = settings.get("subject"), fixed = policy.get("subject");
  for (const auto& [key, value] : policy) {
    if (name_field(str(key))) settings.erase("subject");
  }
  const bool may_continue = settings.contains("subject");
  if (policy.get("days_valid").truthy()) settings.erase("not_after");
  settings.update(policy);
  if (may_continue && asked.is_list() && fixed.is_list()) settings.set("subject", op::add(fixed, asked));
  if (may_continue && asked.is_dict() && fixed.is_dict()) {
    Dict both = asked.as_dict();
    both.update(fixed.as_dict());
    settings.set("subject", both);
  }
  return settings;
}

// What a minion may ask for. Which key signs, and where files are read and written, is for the policy alone.
Dict request_part(const Dict& settings) {
  Dict part;
  for (const auto& [key, value] : settings) {
    const std::string name = str(key);
    const bool is_plain =
        op::is_in(key, List{"subject", "digest", "serial_number", "not_before", "not_after", "days_valid"});
    const bool is_inline = (name == "public_key" || name == "csr") && value.is_bytes();
    if (is_plain || is_inline || name_field(name) == name || extension_name(name, kInCertificate) == name)
      part.set(key, value);
  }
  return part;
}

Certificate sign_and_keep_copy(const CertificateDraft& draft, const Dict& settings) {
  Certificate certificate = draft.sign(settings.get("digest"));
  if (!settings.get("copypath").truthy()) return certificate;
  const Value common_name = name_fields(draft.subject).get("CN");
  const std::string serial = ascii_lower(replace_all(serial_text(X509_get0_serialNumber(certificate.get())), ":", ""));
  const bool has_prefix = settings.get("prepend_cn").truthy() && common_name.truthy();
  const std::string file =
      fmt::format("{}{}.crt", has_prefix ? replace_all(str(common_name), "/", "_") + "-" : "", trim_left(serial, "0"));
  host::write_file(path::join(str(settings.at("copypath")), file), to_pem("CERTIFICATE", to_der(certificate)),
                   {.mode = 0600});
  return certificate;
}

Value ask_authority(Context& context, const Dict& settings, const Dict& request, bool only_for_policy) {
  if (!settings.get("signing_policy").truthy()) {
    Args::reject("ca_server", "signing_policy must be specified to request a certificate from a remote ca_server");
  }
  const Value answers = context.call(
      "publish.publish", {settings.at("ca_server"), "x509.sign_remote_certificate"},
      {{"arg", List{settings.at("signing_policy"), request, only_for_policy}}, {"timeout", kSecondsForAnswer}});
  if (!answers.truthy()) {
    Args::reject(
        "ca_server",
        "ca_server did not respond. Salt master must permit peers to call the sign_remote_certificate function.");
  }
  const Value answer = answers.as_dict().begin()->value;
  if (!answer.is_dict() || !answer.as_dict().contains("data")) {
    fail_for("ca_server", fmt::format("Received invalid return value from ca_server: {}", answer));
  }
  const Value errors = answer.as_dict().get("errors");
  if (errors.truthy()) fail_for("ca_server", "ca_server reported errors:\n" + join(to_strings(errors), "\n"));
  return answer.as_dict().at("data");
}

Dict policy_for(Context& context, const Dict& settings) {
  const Value name = settings.get("signing_policy");
  if (!settings.get("ca_server").truthy()) return name.is_none() ? Dict() : local_policy(context, name);
  struct RemotePolicies {
    Dict by_place;
  };
  const Value place = Value::tuple({settings.at("ca_server"), name});
  if (const Value* known = context.memo.get<RemotePolicies>().by_place.find(place)) return deep_copy(*known).as_dict();
  Dict policy = ask_authority(context, settings, {}, true).as_dict();
  if (Value* certificate = policy.find("signing_cert")) *certificate = to_pem("CERTIFICATE", certificate->as_str());
  context.memo.get<RemotePolicies>().by_place.set(place, deep_copy(policy));
  return policy;
}

// The master names the minion in the job itself, so no argument can claim to be another.
std::optional<std::string> requesting_minion(Context& context) {
  for (const Value& job : fleet::Outbox(context.opts.as_dict()).running()) {
    const std::string user = str(job.as_dict().get("user"));
    const auto [role, name, found] = partition(user, ":");
    if (job.as_dict().get("jid") == job_id_of(context) && found && role == "minion") return std::string(name);
  }
  return std::nullopt;
}

void require_permission(Context& context, const Value& allowed) {
  const std::optional<std::string> minion = requesting_minion(context);
  if (!minion) fail(Fault::Command, "minion sending this request could not be identified");
  for (const std::string& target : to_strings(allowed)) {
    // Only the master knows another minion's grains and pillar.
    if (!contains(target, "@")) {
      if (glob_match(target, *minion)) return;
    } else {
      const Value match = context.call("publish.runner", {"match.compound_matches"}, {{"arg", List{target, *minion}}});
      if (match.is_dict() && str(match.as_dict().get("res")) == *minion) return;
    }
  }
  fail(Fault::Command, "minion not permitted to use specified signing policy");
}

Value serve(Context& context, const Args& args) {
  Dict policy = local_policy(context, args["signing_policy"]);
  if (policy.empty()) fail(Fault::Command, "signing_policy must be specified and defined on signing minion");
  if (const std::optional<Value> allowed = policy.take("minions")) require_permission(context, *allowed);
  if (args.flag("get_signing_policy_only")) {
    policy.erase("signing_private_key");
    policy.erase("signing_private_key_passphrase");
    if (Value* certificate = policy.find("signing_cert"))
      *certificate = Value::bytes(to_der(load_certificate(*certificate, "signing_cert")));
    return policy;
  }
  // Without one, the signer's own key would be certified under the name that was asked for.
  if (!policy.get("signing_cert").truthy()) fail(Fault::Command, "The signing policy has no signing_cert");
  const Dict settings = overridden(request_part(args["kwargs"].as_dict()), policy);
  return Value::bytes(to_der(sign_and_keep_copy({settings, true}, settings)));
}

Value sign_remote_certificate(Context& context, const Args& args) {
  try {
    return Dict{{"data", serve(context, args)}, {"errors", List()}};
  } catch (const Error& error) {
    log::error("A certificate was not signed: {}", error.message());
    return Dict{{"data", {}}, {"errors", List{error.message()}}};
  }
}

constexpr Param kPolicyName{"signing_policy", "An entry of `x509_signing_policies` in the pillar or config."};

constexpr FunctionDef kFunctions[] = {
    {"x509.get_signing_policy",
     "A signing policy. That of another minion comes without its key.",
     {kPolicyName, kCaServer},
     [](Context& context, const Args& args) { return Value(policy_for(context, args.keywords())); }},
    {"x509.sign_remote_certificate",
     "Sign a certificate for the minion that asks, if the policy's `minions` matches it. Returns `data` and `errors`.",
     {kPolicyName,
      {"kwargs", "The key or request as bytes, and the name, extensions and validity that are asked for."},
      {"get_signing_policy_only=False", "Return the policy instead, without its key."},
      {"**more_kwargs", "What Salt's master adds.", Support::NoEffect}},
     sign_remote_certificate},
};

}  // namespace

Dict with_signing_policy(Context& context, const Dict& settings) {
  const Dict policy = policy_for(context, settings);
  if (policy.empty() && settings.get("signing_policy").truthy()) {
    Args::reject("signing_policy", fmt::format("There is no signing policy '{}'", settings.at("signing_policy")));
  }
  return overridden(settings, policy);
}

std::string issue_certificate(Context& context, const Dict& settings) {
  const Dict whole = with_signing_policy(context, settings);
  const bool is_signed_here = !settings.get("ca_server").truthy();
  const CertificateDraft draft(whole, is_signed_here);
  if (is_signed_here) return encode(sign_and_keep_copy(draft, whole), draft.private_key, settings);
  Dict request = request_part(settings);
  request.set("public_key", Value::bytes(public_der(draft.parties.subject_key)));
  if (settings.get("csr").truthy()) request.set("csr", Value::bytes(to_der(load_request(settings.at("csr")))));
  const Certificate certificate = load_certificate(ask_authority(context, settings, request, false), "ca_server");
  if (!is_same_key(public_key_of(certificate), draft.parties.subject_key))
    fail_for("ca_server", "ca_server certified another key");
  return encode(certificate, draft.private_key, settings);
}

void add_authority_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::x509
