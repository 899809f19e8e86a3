// The acme state.
#include "modules/acme.h"

#include <algorithm>

#include "func/registry.h"
#include "modules/arguments.h"
#include "modules/change.h"
#include "value/order.h"

namespace brine {
namespace {

// The entries of one description that the other does not share.
Dict own_part(const Dict& description, const Dict& other) {
  Dict part;
  for (const auto& [key, value] : description) {
    if (other.get(key) != value) part.set(key, value);
  }
  return part;
}

bool covers_domains(const Dict& certificate, const Args& args) {
  const Value names = certificate.get("extensions", Dict()).as_dict().get("subjectAltName", Dict());
  const Strings covered = to_strings(names.as_dict().get("value"));
  const auto is_covered = [&](const std::string& domain) {
    return std::ranges::count(covered, "DNS:" + ascii_lower(domain)) > 0;
  };
  return std::ranges::all_of(comma_list(args["name"]), is_covered) &&
         std::ranges::all_of(comma_list(args["aliases"]), is_covered);
}

Outcome request(Context& context, const Args& args, const Value& name, const Dict& before) {
  const Dict report = context.call("acme.cert", {}, given_keywords(args, acme::kCertParams)).as_dict();
  Outcome outcome{
      .result = !report.get("result").is_false(), .comment = report.get("comment"), .extra = {{"name", name}}};
  const Dict after = context.call("acme.info", {name}).as_dict();
  for (const auto& [key, part] : old_and_new(own_part(before, after), own_part(after, before))) {
    if (part.truthy()) outcome.changes.as_dict().set(key, part);
  }
  return outcome;
}

Plan plan_cert(Context& context, const Args& args) {
  const Value name = args[args.flag("certname") ? "certname" : "name"];
  const Dict current = context.call("acme.info", {name}).as_dict();
  const auto saying = [&](std::optional<bool> result, std::string_view what) {
    return Outcome{
        .result = result, .comment = fmt::format("Certificate {} {}.", name, what), .extra = {{"name", name}}};
  };
  if (!current.empty() && covers_domains(current, args) &&
      !context.call("acme.needs_renewal", {name, args["renew"]}).truthy())
    return saying(true, "exists and does not need renewal");
  return {saying(std::nullopt, current.empty() ? "would have been obtained" : "would have been renewed")
              .with_changes(old_and_new("current certificate", "new certificate")),
          [&context, &args, name, current] { return request(context, args, name, current); }};
}

constexpr StateDef kStates[] = {{"acme.cert",
                                 "Have a certificate for some domains, and renew it in time.",
                                 {},
                                 plan_cert,
                                 nullptr,
                                 acme::kCertParams,
                                 acme::unavailable}};

}  // namespace

void add_acme_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
