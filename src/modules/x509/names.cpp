// Distinguished names, and the general names that extensions hold.
#include <idn2.h>

#include <algorithm>

#include "base/ip.h"
#include "base/regex.h"
#include "base/utf8.h"
#include "host/library.h"
#include "host/url.h"
#include "modules/x509/x509.h"

namespace brine::x509 {
namespace {

struct Field {
  std::string_view name, oid;
  std::string_view old_names;
  bool is_in_rfc4514 = true;  // Whether the text of a name calls it this, rather than by its OID.
  der::Tag type = der::kUtf8;
};

// In the order in which they make up a name. DC is only known in text.
constexpr Field kFields[] = {
    {"C", "2.5.4.6", "countryName", true, der::kPrintable},
    {"ST", "2.5.4.8", "stateOrProvinceName"},
    {"L", "2.5.4.7", "localityName"},
    {"STREET", "2.5.4.9"},
    {"O", "2.5.4.10", "organizationName"},
    {"OU", "2.5.4.11", "organizationUnitName organizationalUnitName"},
    {"CN", "2.5.4.3", "commonName"},
    {"MAIL", "1.2.840.113549.1.9.1", "Email emailAddress", false, der::kAscii},
    {"SN", "2.5.4.4", "surname", false},
    {"GN", "2.5.4.42", "givenName", false},
    {"UID", "0.9.2342.19200300.100.1.1"},
    {"SERIALNUMBER", "2.5.4.5", "serialNumber", false, der::kPrintable},
    {"DC", "0.9.2342.19200300.100.1.25", "", true, der::kAscii},
};
constexpr std::span kKeywordFields = std::span(kFields).first(std::size(kFields) - 1);

const Field* field_called(std::string_view name) {
  const auto* const field =
      std::ranges::find_if(kFields, [&](const Field& each) { return each.name == name || each.oid == name; });
  return field == std::end(kFields) ? nullptr : field;
}

std::string attribute(std::string_view name, const std::string& value) {
  const Field* const field = field_called(name_field(name).value_or(name));
  const Field known = field ? *field : Field{"", name};
  const size_t length = utf8::length(value);
  if (known.name == "C" && length != 2) Args::reject("C", "Country name must be a 2 character country code");
  if (known.name == "CN" && (length < 1 || length > 64))
    Args::reject("CN", "A common name has from 1 to 64 characters");
  if (known.type != der::kUtf8 && !utf8::is_ascii(value))
    Args::reject(known.name, fmt::format("{} must be ASCII", known.name));
  return der::sequence(der::oid(known.oid) + der::wrap(known.type, value));
}

// At the separators that have no backslash before them.
Views split_unescaped(std::string_view text, char separator) {
  Views parts;
  size_t start = 0;
  for (size_t at = 0; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text[at] != separator) continue;
    parts.push_back(text.substr(start, at - start));
    start = at + 1;
  }
  parts.push_back(text.substr(start));
  return parts;
}

std::string unescaped(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\' || at + 1 == text.size()) {
      plain += text[at];
    } else if (const std::optional<std::string> byte = parse_hex(text.substr(at + 1, 2))) {
      plain += *byte;
      at += 2;
    } else {
      plain += text[++at];
    }
  }
  return plain;
}

// "CN=a" or "CN=a+UID=b".
std::string relative_name(std::string_view text) {
  Strings attributes;
  for (const std::string_view part : split_unescaped(text, '+')) {
    const auto [name, value, found] = partition(part, "=");
    if (!found) fail(Fault::Invocation, "Failed parsing rdn string: {}", text);
    attributes.push_back(attribute(trim(name), unescaped(value)));
  }
  std::ranges::sort(attributes);
  return der::wrap(der::kSet, join(attributes, ""));
}

std::string ascii_domain(std::string_view domain) {
  std::string name(domain);
  if (!utf8::is_ascii(name)) {
    struct {
      host::Library library{"libidn2.so.0"};
      BRINE_LOADED(library, idn2_to_ascii_8z);
      BRINE_LOADED(library, idn2_free);
    } const idn;
    char* converted = nullptr;
    if (idn.idn2_to_ascii_8z(name.c_str(), &converted, IDN2_NONTRANSITIONAL) == IDN2_OK) name = converted;
    idn.idn2_free(converted);
  }
  if (!Regex(R"([\w-]+(\.[\w-]+)*\.?)", Regex::kAscii).full_match(name))
    fail(Fault::Invocation, "'{}' is not a domain name", domain);
  return name;
}

// A leading dot stands for any subdomain in a constraint.
std::string domain_pattern(std::string_view text) {
  const size_t prefix = text.starts_with("*.") ? 2 : text.starts_with('.') ? 1 : 0;
  return std::string(text.substr(0, prefix)) + ascii_domain(text.substr(prefix));
}

std::string address_bytes(const ip::Address& address) {
  std::string bytes;
  for (int shift = address.width() - 8; shift >= 0; shift -= 8)
    bytes += static_cast<char>(address.bits >> shift & 0xFF);
  return bytes;
}

ip::Address address_from(std::string_view bytes) {
  ip::Address address{.version = bytes.size() == 4 ? 4 : 6};
  for (const unsigned char byte : bytes) address.bits = address.bits << 8 | byte;
  return address;
}

// An address, or one with a netmask. IPv6 is written in full.
std::string address_text(std::string_view bytes) {
  if (bytes.size() == 8 || bytes.size() == 32) {
    const size_t half = bytes.size() / 2;
    return fmt::format("{}/{}", address_text(bytes.substr(0, half)),
                       ip::prefix_of(address_from(bytes.substr(half))).value_or(0));
  }
  if (bytes.size() == 4) return address_from(bytes).str();
  return Regex("(..):(..)").substitute(ascii_lower(pretty_hex(bytes)), R"(\1\2)").text;
}

enum GeneralName {
  kOther = der::kGroupField + 0,
  kEmail = der::kField + 1,
  kDns = der::kField + 2,
  kDirectory = der::kGroupField + 4,
  kUri = der::kField + 6,
  kAddress = der::kField + 7,
  kRegistered = der::kField + 8,
};

}  // namespace

std::optional<std::string_view> name_field(std::string_view key) {
  for (const Field& field : kKeywordFields) {
    if (key == field.name || std::ranges::count(split_words(field.old_names), key) > 0) return field.name;
  }
  return std::nullopt;
}

std::string make_name(const Value& description) {
  std::string parts;
  if (description.is_dict()) {
    for (const Field& field : kKeywordFields) {
      const Value value = description.as_dict().get(field.name);
      if (value.is_bool())
        Args::reject(field.name, fmt::format("YAML reads this {} as a boolean. Put it in quotes.", field.name));
      if (!value.is_none()) parts += der::wrap(der::kSet, attribute(field.name, str(value)));
    }
  } else if (description.is_sequence()) {
    for (const Value& part : description.as_list()) parts += relative_name(str(part));
  } else {
    const std::string text = str(description);
    for (const std::string_view part : split_unescaped(text, ',')) parts.insert(0, relative_name(part));
  }
  return der::sequence(parts);
}

std::string name_text(std::string_view name) {
  const Regex special(R"([\\"+,;<>]|^[ #]| \Z)");
  Strings parts;
  for (const der::Node& part : der::Node::parse(name).children()) {
    Strings attributes;
    for (const der::Node& pair : part.children()) {
      const std::string oid = pair.child(0).oid();
      const Field* const field = field_called(oid);
      attributes.push_back(fmt::format("{}={}", field && field->is_in_rfc4514 ? field->name : oid,
                                       special.substitute(pair.child(1).text(), R"(\\\g<0>)").text));
    }
    parts.insert(parts.begin(), join(attributes, "+"));
  }
  return join(parts, ",");
}

Dict name_fields(std::string_view name) {
  Dict by_oid, fields;
  for (const der::Node& part : der::Node::parse(name).children()) {
    for (const der::Node& pair : part.children()) by_oid.ensure(pair.child(0).oid(), pair.child(1).text());
  }
  for (const Field& field : kKeywordFields) {
    if (const Value* value = by_oid.find(field.oid)) fields.set(field.name, *value);
  }
  return fields;
}

std::string make_general_name(std::string_view kind, const Value& value) {
  const std::string type = ascii_lower(kind), text = str(value);
  if (type == "dirname") return der::wrap(kDirectory, make_name(value));
  if (type == "rid") return der::oid(text, kRegistered);
  if (type == "dns") return der::wrap(kDns, domain_pattern(text));
  if (type == "email") {
    const size_t domain = text.rfind('@') + 1;
    return der::wrap(kEmail, text.substr(0, domain) + domain_pattern(text.substr(domain)));
  }
  if (type == "uri") {
    const std::string_view host = Url::parse(text).host();
    return der::wrap(kUri, utf8::is_ascii(host) ? text : replace_all(text, host, ascii_domain(host)));
  }
  if (type == "ip" || type == "ip address") {
    if (const std::optional<ip::Address> address = ip::Address::parse(text))
      return der::wrap(kAddress, address_bytes(*address));
    const std::optional<ip::Network> network = ip::Network::parse_strict(text);
    if (!network)
      fail(Fault::Invocation, "Provided value {} does not seem to be an IP address or network range.", text);
    return der::wrap(kAddress, address_bytes(network->first()) + address_bytes(network->netmask()));
  }
  if (const auto [oid, name, found] = partition(text, ";UTF8:"); type == "othername" && found) {
    return der::wrap(kOther, der::oid(oid) + der::wrap(der::kGroupField, der::wrap(der::kUtf8, name)));
  }
  fail(Fault::Invocation, "GeneralName type {} is invalid", type);
}

std::string general_name_text(const der::Node& name) {
  const std::string text = utf8::replace_invalid(name.body);
  switch (name.tag) {
    case kDns: return "DNS:" + text;
    case kEmail: return "mail:" + text;
    case kUri: return "URI:" + text;
    case kAddress: return "IP:" + address_text(name.body);
    case kRegistered: return "RID:" + name.oid();
    case kDirectory: return "dirName:" + name_text(name.body);
    case kOther: return fmt::format("otherName:{};{}", name.child(0).oid(), pretty_hex(name.child(1).body));
    default: return "DER:" + pretty_hex(name.whole);
  }
}

}  // namespace brine::x509
