// The extensions of RFC 5280: from Salt's descriptions, which are OpenSSL's text or the same as data, and back.
#include <openssl/x509v3.h>

#include <algorithm>

#include "base/digest.h"
#include "base/regex.h"
#include "modules/x509/x509.h"
#include "value/order.h"

namespace brine::x509 {
namespace {

using der::kField;
using der::kGroupField;
using der::Node;

// A description without its mark of being critical.
struct Terms {
  bool critical = false;
  List items;  // Each is text, such as "DNS:a", or a dict.

  explicit Terms(const Value& description) {
    if (description.is_dict()) {
      for (const auto& [key, value] : description.as_dict()) {
        if (key == "critical") critical = value.truthy();
        if (key != "critical") items.emplace_back(Dict{{key, value}});
      }
      return;
    }
    if (description.is_sequence()) {
      items = description.as_list();
    } else {
      const std::string text = Regex(R"(^\s*critical\s)").substitute(str(description), "critical,").text;
      for (const std::string_view item : split(text, ",")) {
        if (!trim(item).empty()) items.emplace_back(trim(item));
      }
    }
    critical = std::erase(items, Value("critical")) > 0;
  }

  // Text is cut at the separator, and a lone word has the value None.
  std::vector<std::pair<std::string, Value>> pairs(std::string_view separator = ":") const {
    std::vector<std::pair<std::string, Value>> all;
    for (const Value& item : items) {
      if (item.is_dict()) {
        for (const auto& [key, value] : item.as_dict()) all.emplace_back(str(key), value);
      } else {
        const std::string text = str(item);
        const auto [key, value, found] = partition(text, separator);
        all.emplace_back(trim(key), found ? Value(trim(value)) : Value());
      }
    }
    return all;
  }

  // By keys in lower case, which must be among those known.
  Dict options(std::string_view known) const {
    const std::string names = ascii_lower(known);
    Dict all;
    for (const auto& [key, value] : pairs()) {
      if (std::ranges::count(split_words(names), ascii_lower(key)) == 0)
        fail(Fault::Invocation, "'{}' is not one of: {}", key, known);
      all.set(ascii_lower(key), value);
    }
    return all;
  }

  std::string only() const {
    if (items.size() != 1) fail(Fault::Invocation, "It takes one value");
    return str(items[0].is_dict() ? items[0].as_dict().get("value") : items[0]);
  }
};

// Names for numbers: each word stands for its position, and "-" for none.
constexpr std::string_view kKeyUsages =
    "digitalSignature nonRepudiation keyEncipherment dataEncipherment keyAgreement keyCertSign cRLSign encipherOnly "
    "decipherOnly";
constexpr std::string_view kReasonFlags =
    "- keyCompromise cACompromise affiliationChanged superseded cessationOfOperation certificateHold "
    "privilegeWithdrawn aACompromise";
constexpr std::string_view kReasonCodes =
    "unspecified keyCompromise cACompromise affiliationChanged superseded cessationOfOperation certificateHold - "
    "removeFromCRL privilegeWithdrawn aACompromise";
constexpr std::string_view kTlsFeatures = "- - - - - status_request - - - - - - - - - - - status_request_v2";
constexpr std::string_view kNetscapeTypes = "client server email objsign reserved sslCA emailCA objCA";

unsigned number_of(std::string_view names, std::string_view word) {
  Views known = split_words(names);
  const auto at = std::ranges::find(known, ascii_lower(word), ascii_lower);
  if (at != known.end() && word != "-") return at - known.begin();
  std::erase(known, "-");
  fail(Fault::Invocation, "'{}' is not one of: {}", word, join(known, " "));
}

Value name_of(std::string_view names, int64_t number) {
  const Views known = split_words(names);
  return number >= 0 && number < std::ssize(known) && known[number] != "-" ? Value(known[number]) : number;
}

unsigned mask_of(std::string_view names, const List& items) {
  const std::string words = join(to_strings(items), " ");
  unsigned mask = 0;
  for (const std::string_view word : split_words(words)) mask |= 1U << number_of(names, word);
  return mask;
}

List names_in_mask(std::string_view names, const std::optional<Node>& bits) {
  Strings found;
  for (unsigned bit = 0; bits && bit < 32; ++bit) {
    if (bits->bits() >> bit & 1) found.push_back(str(name_of(names, bit)));
  }
  std::ranges::sort(found);
  return {found.begin(), found.end()};
}

constexpr std::pair<std::string_view, std::string_view> kOidNames[] = {
    {"serverAuth", "1.3.6.1.5.5.7.3.1"},     {"clientAuth", "1.3.6.1.5.5.7.3.2"},
    {"codeSigning", "1.3.6.1.5.5.7.3.3"},    {"emailProtection", "1.3.6.1.5.5.7.3.4"},
    {"timeStamping", "1.3.6.1.5.5.7.3.8"},   {"OCSPSigning", "1.3.6.1.5.5.7.3.9"},
    {"ipsecIKE", "1.3.6.1.5.5.7.3.17"},      {"msSmartcardLogin", "1.3.6.1.4.1.311.20.2.2"},
    {"pkInitKDC", "1.3.6.1.5.2.3.5"},        {"msCodeInd", "1.3.6.1.4.1.311.2.1.21"},
    {"msCodeCom", "1.3.6.1.4.1.311.2.1.22"}, {"msCTLSign", "1.3.6.1.4.1.311.10.3.1"},
    {"msEFS", "1.3.6.1.4.1.311.10.3.4"},     {"OCSP", "1.3.6.1.5.5.7.48.1"},
    {"caIssuers", "1.3.6.1.5.5.7.48.2"},     {"caRepository", "1.3.6.1.5.5.7.48.5"}};
constexpr std::string_view kPracticeStatement = "1.3.6.1.5.5.7.2.1", kUserNotice = "1.3.6.1.5.5.7.2.2";
constexpr std::string_view kSubjectKeyId = "2.5.29.14", kSubjectAltName = "2.5.29.17";

std::string named_oid(std::string_view name) {
  for (const auto& [known, oid] : kOidNames) {
    if (known == name) return der::oid(oid);
  }
  return der::oid(name);
}

std::string oid_name(const Node& node) {
  std::string dotted = node.oid();
  for (const auto& [name, oid] : kOidNames) {
    if (oid == dotted) return std::string(name);
  }
  return dotted;
}

std::string count(const Value& value, int tag = der::kInteger) {
  const std::optional<int64_t> number = parse_int(str(value));
  if (!number || *number < 0) fail(Fault::Invocation, "{} is not a whole number", repr(value));
  return der::integer(*number, tag);
}

Value count_in(const std::optional<Node>& node) { return node ? Value(node->integer()) : Value(); }

std::string general_names(const Value& names) {
  std::string bytes;
  for (const auto& [kind, name] : Terms(listify(names)).pairs()) bytes += make_general_name(kind, name);
  return bytes;
}

List general_name_texts(const std::optional<Node>& names) {
  List texts;
  for (const Node& name : names ? names->children() : std::vector<Node>()) texts.emplace_back(general_name_text(name));
  return texts;
}

// The field, unless it would be empty.
std::string group_field(int number, const std::string& body) {
  return body.empty() ? "" : der::wrap(kGroupField + number, body);
}

std::optional<std::string> issuers_own(const Parties& parties, std::string_view oid) {
  for (const Extension& extension :
       read_extensions(parties.issuer ? X509_get0_extensions(parties.issuer.get()) : nullptr)) {
    if (extension.oid == oid) return std::string(Node::parse(extension.value).body);
  }
  return std::nullopt;
}

std::string basic_constraints(const Terms& terms, const Parties&) {
  const Dict options = terms.options("CA pathlen");
  if (!options.contains("ca")) fail(Fault::Invocation, "It must say CA:true or CA:false");
  const bool is_authority = number_of("false true", str(options.at("ca"))) == 1;
  const Value depth = options.get("pathlen");
  if (!is_authority && !depth.is_none()) fail(Fault::Invocation, "Only a CA has a pathlen");
  return der::sequence((is_authority ? der::wrap(der::kBoolean, "\xFF") : "") + (depth.is_none() ? "" : count(depth)));
}

Dict read_basic_constraints(const Node& node) {
  const std::optional<Node> flag = node.find(der::kBoolean);
  return {{"ca", flag && flag->integer() != 0}, {"pathlen", count_in(node.find(der::kInteger))}};
}

Dict read_key_usage(const Node& node) {
  Dict usages;
  for (const std::string_view name : split_words(kKeyUsages)) usages.set(name, (node.bits() >> usages.size() & 1) != 0);
  return usages;
}

template <std::string (*kEncode)(std::string_view)>
std::string sequence_of(const Terms& terms, const Parties&) {
  std::string bytes;
  for (const Value& item : terms.items) bytes += kEncode(str(item));
  return der::sequence(bytes);
}

template <auto kRead>
Dict read_each(const Node& node) {
  List values;
  for (const Node& child : node.children()) values.emplace_back(kRead(child));
  return {{"value", values}};
}

std::string tls_feature(std::string_view name) { return der::integer(number_of(kTlsFeatures, name)); }
Value read_tls_feature(const Node& node) { return name_of(kTlsFeatures, node.integer()); }

std::string subject_key_identifier(const Terms& terms, const Parties& parties) {
  const std::optional<std::string> id =
      terms.only() == "hash" ? key_identifier(parties.subject_key) : parse_hex(terms.only());
  if (!id) fail(Fault::Invocation, "It must be 'hash', or a hash in hexadecimal");
  return der::wrap(der::kOctets, *id);
}

// The key can always be identified, so the issuer is only added when that is insisted on, or asked for alone.
std::string authority_key_identifier(const Terms& terms, const Parties& parties) {
  const Dict options = terms.options("keyid issuer");
  std::string bytes;
  if (options.contains("keyid")) {
    bytes = der::wrap(kField, issuers_own(parties, kSubjectKeyId).value_or(key_identifier(parties.issuer_key)));
  }
  if (options.get("issuer") == "always" || bytes.empty()) {
    if (!parties.issuer) fail(Fault::Invocation, "The issuer can only be named from a signing_cert");
    const std::string issuer = to_der(parties.issuer);
    bytes += group_field(1, group_field(4, to_der(X509_get_issuer_name(parties.issuer.get()))));
    bytes += der::wrap(kField + 2, Node::parse(issuer).child(0).find(der::kInteger).value().body);
  }
  return der::sequence(bytes);
}

Dict read_authority_key_identifier(const Node& node) {
  const std::optional<Node> key = node.find(kField), issuer = node.find(kGroupField + 1),
                            serial = node.find(kField + 2);
  return {{"keyid", key ? Value(pretty_hex(key->body)) : Value()},
          {"issuer", issuer ? Value(general_name_texts(issuer)) : Value()},
          {"issuer_sn", serial ? Value(pretty_hex(trim_left(serial->body, {"\0", 1}))) : Value()}};
}

std::string alternative_names(const Terms& terms, const Parties& parties) {
  std::string bytes;
  for (const auto& [kind, name] : terms.pairs()) {
    if (kind != "issuer" || name != "copy") {
      bytes += make_general_name(kind, name);
    } else if (const std::optional<std::string> copied = issuers_own(parties, kSubjectAltName)) {
      bytes += *copied;
    } else {
      fail(Fault::Invocation, "There is no signing_cert with a subjectAltName to copy");
    }
  }
  return der::sequence(bytes);
}

std::string information_access(const Terms& terms, const Parties&) {
  std::string bytes;
  for (const auto& [method, place] : terms.pairs(";")) bytes += der::sequence(named_oid(method) + general_names(place));
  return der::sequence(bytes);
}

Dict read_access(const Node& node) {
  return {{oid_name(node.child(0)), partition(general_name_text(node.child(1)), ":").after}};
}

std::string point_name(const Dict& point) {
  if (!point.get("relativename").truthy()) return group_field(0, group_field(0, general_names(point.get("fullname"))));
  if (point.get("fullname").truthy()) fail(Fault::Invocation, "A point has a fullname or a relativename, not both");
  const std::string name = make_name(List{point.at("relativename")});
  return group_field(0, group_field(1, std::string(Node::parse(name).child(0).body)));
}

std::string reason_flags(const Value& reasons, int field) {
  return reasons.truthy() ? der::bits(mask_of(kReasonFlags, listify(reasons)), kField + field) : "";
}

Dict read_point_name(const Node& point) {
  const Node name = point.find(kGroupField).value_or(Node());
  const std::optional<Node> relative = name.find(kGroupField + 1);
  return {{"fullname", general_name_texts(name.find(kGroupField))},
          {"relativename", relative ? Value(name_text(der::sequence(der::wrap(der::kSet, relative->body)))) : Value()}};
}

std::string distribution_points(const Terms& terms, const Parties&) {
  std::string bytes;
  for (const Value& item : terms.items) {
    const Dict point =
        item.is_dict() ? Terms(item).options("fullname relativename reasons crlissuer") : Dict{{"fullname", item}};
    bytes += der::sequence(point_name(point) + reason_flags(point.get("reasons"), 1) +
                           group_field(2, general_names(point.get("crlissuer"))));
  }
  return der::sequence(bytes);
}

Dict read_distribution_point(const Node& node) {
  Dict point = read_point_name(node);
  point.update({{"crlissuer", general_name_texts(node.find(kGroupField + 2))},
                {"reasons", names_in_mask(kReasonFlags, node.find(kField + 1))}});
  return point;
}

std::string issuing_point(const Terms& terms, const Parties&) {
  const Dict point = terms.options("fullname relativename onlyuser onlyCA onlysomereasons indirectCRL onlyAA");
  const auto flag = [&](std::string_view key, int field) {
    return point.get(key).truthy() ? der::wrap(kField + field, "\xFF") : "";
  };
  return der::sequence(point_name(point) + flag("onlyuser", 1) + flag("onlyca", 2) +
                       reason_flags(point.get("onlysomereasons"), 3) + flag("indirectcrl", 4) + flag("onlyaa", 5));
}

// Here and in a notice, a misspelt key is Salt's.
Dict read_issuing_point(const Node& node) {
  Dict point = read_point_name(node);
  point.set("onysomereasons", names_in_mask(kReasonFlags, node.find(kField + 3)));
  for (const auto& [key, field] : {std::pair("onlyuser", 1), {"onlyCA", 2}, {"indirectCRL", 4}, {"onlyAA", 5}}) {
    point.set(key, node.find(kField + field).has_value());
  }
  return point;
}

std::string policy_qualifier(const Value& qualifier) {
  if (!qualifier.is_dict()) return der::sequence(der::oid(kPracticeStatement) + der::wrap(der::kAscii, str(qualifier)));
  const Dict options = Terms(qualifier).options("organization noticeNumbers text");
  std::string numbers, notice;
  for (const Value& number : listify(options.get("noticenumbers"))) numbers += count(number);
  if (!numbers.empty())
    notice = der::sequence(der::wrap(der::kUtf8, str(options.get("organization", ""))) + der::sequence(numbers));
  if (options.get("text").truthy()) notice += der::wrap(der::kUtf8, str(options.at("text")));
  return der::sequence(der::oid(kUserNotice) + der::sequence(notice));
}

std::string policies(const Terms& terms, const Parties&) {
  std::string bytes;
  for (const auto& [oid, qualifiers] : terms.pairs()) {
    std::string more;
    for (const Value& qualifier : listify(qualifiers)) more += policy_qualifier(qualifier);
    bytes += der::sequence(der::oid(oid) + (more.empty() ? "" : der::sequence(more)));
  }
  return der::sequence(bytes);
}

Dict read_qualifier(const Node& node) {
  if (node.child(0).oid() != kUserNotice) return {{"practice_statement", node.child(1).text()}};
  Dict notice = {{"organizataion", {}}, {"notice_numbers", {}}, {"explicit_text", {}}};
  for (const Node& part : node.child(1).children()) {
    if (part.tag != der::kSequence) {
      notice.set("explicit_text", part.text());
      continue;
    }
    notice.set("organizataion", part.child(0).text());
    notice.set("notice_numbers", read_each<count_in>(part.child(1)).at("value"));
  }
  return notice;
}

Dict read_policy(const Node& node) {
  return {{node.child(0).oid(), read_each<read_qualifier>(node.find(der::kSequence).value_or(Node())).at("value")}};
}

std::string policy_constraints(const Terms& terms, const Parties&) {
  const Dict options = terms.options("requireExplicitPolicy inhibitPolicyMapping");
  const auto field = [&](std::string_view key, int number) {
    return options.contains(key) ? count(options.at(key), kField + number) : "";
  };
  return der::sequence(field("requireexplicitpolicy", 0) + field("inhibitpolicymapping", 1));
}

Dict read_policy_constraints(const Node& node) {
  return {{"inhibitPolicyMapping", count_in(node.find(kField + 1))},
          {"requireExplicitPolicy", count_in(node.find(kField))}};
}

std::string name_constraints(const Terms& terms, const Parties&) {
  std::string subtrees[2];
  for (const auto& [scope, names] : terms.pairs(";")) {
    for (const Value& name : listify(names))
      subtrees[number_of("permitted excluded", scope)] += der::sequence(general_names(name));
  }
  return der::sequence(group_field(0, subtrees[0]) + group_field(1, subtrees[1]));
}

std::string read_subtree(const Node& node) { return general_name_text(node.child(0)); }

Dict read_name_constraints(const Node& node) {
  const auto names = [&](int field) {
    return read_each<read_subtree>(node.find(kGroupField + field).value_or(Node())).at("value");
  };
  return {{"excluded", names(1)}, {"permitted", names(0)}};
}

std::string number(const Terms& terms, const Parties&) { return count(terms.only()); }

// A list's number may have twenty bytes.
Dict read_number(const Node& node) {
  return {{"value", node.body.size() > sizeof(int64_t) ? Value(pretty_hex(node.body)) : node.integer()}};
}

std::string invalidity_date(const Terms& terms, const Parties&) {
  return der::wrap(der::kTime,
                   Regex(R"(\D)").substitute(time_text(parse_time(terms.only(), "revoked")), "").text + "Z");
}

Dict read_date(const Node& node) {
  return {{"value", Regex(R"((\d{4})(..)(..)(..)(..)(..).*)").substitute(node.body, R"(\1-\2-\3 \4:\5:\6)").text}};
}

struct Type {
  std::string_view name, oid;
  unsigned places;
  std::string (*make)(const Terms&, const Parties&);
  Dict (*read)(const Node&);
  std::string_view old_name;
  std::string_view reported_name;  // In a state's changes, where that is not `name`.
  bool may_be_critical = true;
};

constexpr unsigned kAskedFor = kInCertificate | kInRequest, kByIssuer = kInCertificate | kInList;

constexpr Type kTypes[] = {
    {"basicConstraints", "2.5.29.19", kAskedFor, basic_constraints, read_basic_constraints, "X509v3 Basic Constraints"},
    {"keyUsage", "2.5.29.15", kAskedFor,
     [](const Terms& terms, const Parties&) { return der::bits(mask_of(kKeyUsages, terms.items)); }, read_key_usage,
     "X509v3 Key Usage"},
    {"extendedKeyUsage", "2.5.29.37", kAskedFor, sequence_of<named_oid>, read_each<oid_name>,
     "X509v3 Extended Key Usage"},
    {"subjectKeyIdentifier", kSubjectKeyId, kAskedFor, subject_key_identifier,
     [](const Node& node) { return Dict{{"value", pretty_hex(node.body)}}; }, "X509v3 Subject Key Identifier", "",
     false},
    {"authorityKeyIdentifier", "2.5.29.35", kByIssuer, authority_key_identifier, read_authority_key_identifier,
     "X509v3 Authority Key Identifier", "", false},
    {"issuerAltName", "2.5.29.18", kByIssuer, alternative_names, read_each<general_name_text>,
     "X509v3 Issuer Alternative Name"},
    {"authorityInfoAccess", "1.3.6.1.5.5.7.1.1", kByIssuer, information_access, read_each<read_access>,
     "Authority Information Access", "", false},
    {"subjectAltName", kSubjectAltName, kAskedFor, alternative_names, read_each<general_name_text>,
     "X509v3 Subject Alternative Name"},
    {"crlDistributionPoints", "2.5.29.31", kInCertificate, distribution_points, read_each<read_distribution_point>,
     "X509v3 CRL Distribution Points", "cRLDistributionPoints"},
    {"issuingDistributionPoint", "2.5.29.28", kInList, issuing_point, read_issuing_point,
     "X509v3 Issuing Distribution Point"},
    {"certificatePolicies", "2.5.29.32", kAskedFor, policies, read_each<read_policy>, "X509v3 Certificate Policies"},
    {"policyConstraints", "2.5.29.36", kAskedFor, policy_constraints, read_policy_constraints,
     "X509v3 Policy Constraints"},
    {"inhibitAnyPolicy", "2.5.29.54", kAskedFor, number, read_number, "X509v3 Inhibit Any Policy"},
    {"nameConstraints", "2.5.29.30", kAskedFor, name_constraints, read_name_constraints, "X509v3 Name Constraints"},
    {"noCheck", "1.3.6.1.5.5.7.48.1.5", kAskedFor,
     [](const Terms&, const Parties&) { return der::wrap(der::kNull, ""); },
     [](const Node&) { return Dict{{"value", true}}; }, "OCSP No Check", "OCSPNoCheck"},
    {"tlsfeature", "1.3.6.1.5.5.7.1.24", kAskedFor, sequence_of<tls_feature>, read_each<read_tls_feature>,
     "TLS Feature", "TLSFeature"},
    {"nsComment", "2.16.840.1.113730.1.13", kAskedFor,
     [](const Terms& terms, const Parties&) { return der::wrap(der::kAscii, join(to_strings(terms.items), ", ")); },
     [](const Node& node) { return Dict{{"value", node.text()}}; }, "Netscape Comment"},
    {"nsCertType", "2.16.840.1.113730.1.1", kAskedFor,
     [](const Terms& terms, const Parties&) { return der::bits(mask_of(kNetscapeTypes, terms.items)); },
     [](const Node& node) { return Dict{{"value", names_in_mask(kNetscapeTypes, node)}}; },
     "Netscape Certificate Type"},
    {"cRLNumber", "2.5.29.20", kInList, number, read_number, "X509v3 CRLNumber", "", false},
    {"deltaCRLIndicator", "2.5.29.27", kInList, number, read_number, "X509v3 Delta CRL Indicator"},
    {"freshestCRL", "2.5.29.46", kInList, distribution_points, read_each<read_distribution_point>,
     "x509v3 Freshest CRL", "", false},
    {"certificateIssuer", "2.5.29.29", kInEntry, alternative_names, read_each<general_name_text>},
    {"CRLReason", "2.5.29.21", kInEntry,
     [](const Terms& terms, const Parties&) {
       return der::integer(number_of(kReasonCodes, terms.only()), der::kEnumerated);
     },
     [](const Node& node) { return Dict{{"value", name_of(kReasonCodes, node.integer())}}; }},
    {"invalidityDate", "2.5.29.24", kInEntry, invalidity_date, read_date},
};

const Extension* find_in(const Extensions& extensions, std::string_view oid) {
  const auto found = std::ranges::find(extensions, oid, &Extension::oid);
  return found == extensions.end() ? nullptr : &*found;
}

std::string reported_name(const std::string& oid) {
  const auto* const type = std::ranges::find(kTypes, oid, &Type::oid);
  return type == std::end(kTypes) ? oid : std::string(type->reported_name.empty() ? type->name : type->reported_name);
}

}  // namespace

std::string key_identifier(const Key& key) {
  const std::string info = public_der(key);
  Digest hash("sha1");
  hash.update(Node::parse(info).child(1).body.substr(1));
  return hash.finish();
}

std::optional<std::string_view> extension_name(std::string_view key, Place place) {
  for (const Type& type : kTypes) {
    if (type.places & place && (key == type.name || key == type.old_name)) return type.name;
  }
  return std::nullopt;
}

Extensions make_extensions(const Dict& settings, Place place, const Parties& parties, const Extensions& requested) {
  Extensions made;
  for (const Type& type : kTypes) {
    const Value description = settings.get(type.name);
    if (!(type.places & place) || description.is_none() || description.is_false()) continue;
    try {
      const Terms terms(description);
      if (terms.critical && !type.may_be_critical) fail(Fault::Invocation, "It must be marked as non-critical");
      if (terms.items.empty() && type.name != "noCheck") fail(Fault::Invocation, "It is empty");
      made.push_back({std::string(type.oid), terms.critical, type.make(terms, parties)});
    } catch (const Error& error) {
      const std::string_view parameter = place == kInList ? "extensions" : place == kInEntry ? "revoked" : type.name;
      Args::reject(parameter, fmt::format("Invalid {}: {}", type.name, error.message()));
    }
  }
  for (const Type& type : kTypes) {
    const Extension* const asked = find_in(requested, type.oid);
    if (asked && type.places & kInRequest && !settings.contains(type.name)) made.push_back(*asked);
  }
  return made;
}

Extensions read_extensions(const stack_st_X509_EXTENSION* stack) {
  Extensions extensions;
  for (int i = 0; i < X509v3_get_ext_count(stack); ++i) {
    X509_EXTENSION* const extension = X509v3_get_ext(stack, i);
    const ASN1_OBJECT* const oid = X509_EXTENSION_get_object(extension);
    const ASN1_OCTET_STRING* const value = X509_EXTENSION_get_data(extension);
    extensions.push_back(
        {Node{.body = {reinterpret_cast<const char*>(OBJ_get0_data(oid)), OBJ_length(oid)}}.oid(),
         X509_EXTENSION_get_critical(extension) != 0,
         std::string(reinterpret_cast<const char*>(ASN1_STRING_get0_data(value)), ASN1_STRING_length(value))});
  }
  return extensions;
}

Dict describe(const Extensions& extensions) {
  Dict described;
  for (const Type& type : kTypes) {
    if (const Extension* const extension = find_in(extensions, type.oid)) {
      described.ensure(type.name, Dict{{"critical", extension->critical}})
          .as_dict()
          .update(type.read(Node::parse(extension->value)));
    }
  }
  return described;
}

Value compare(const Extensions& current, const Extensions& wanted) {
  List added, changed, removed;
  for (const Extension& extension : wanted) {
    const Extension* const old = find_in(current, extension.oid);
    if (!old || *old != extension) (old ? changed : added).emplace_back(reported_name(extension.oid));
  }
  for (const Extension& extension : current) {
    if (!find_in(wanted, extension.oid)) removed.emplace_back(reported_name(extension.oid));
  }
  if (added.empty() && changed.empty() && removed.empty()) return {};
  return Dict{{"added", added}, {"changed", changed}, {"removed", removed}};
}

}  // namespace brine::x509
