// The beacon that warns of certificates which are about to expire.
#include <openssl/x509v3.h>

#include <cmath>

#include "base/log.h"
#include "host/files.h"
#include "modules/x509/x509.h"
#include "plugins/beacons/config.h"
#include "value/order.h"

namespace brine {
namespace beacons {
namespace {

// Takes what OpenSSL has allocated.
std::string taken(void* text, size_t size) {
  std::string copy(static_cast<const char*>(text), size);
  OPENSSL_free(text);
  return copy;
}

void describe_name(Dict& report, const std::string& key, const X509_NAME* name) {
  Strings parts;
  Dict fields;
  for (int i = 0; i < X509_NAME_entry_count(name); ++i) {
    const X509_NAME_ENTRY* entry = X509_NAME_get_entry(name, i);
    unsigned char* text = nullptr;
    const int size = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(entry));
    x509::check(size >= 0, "read a name");
    const std::string field = OBJ_nid2sn(OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry))), value = taken(text, size);
    parts.push_back(fmt::format("{}=\"{}\"", field, value));
    fields.set(field, value);
  }
  report.update({{key, join(parts, ",")}, {key + "_dict", fields}});
}

List describe_extensions(const X509* certificate) {
  List all;
  for (int i = 0; i < X509_get_ext_count(certificate); ++i) {
    X509_EXTENSION* extension = X509_get_ext(certificate, i);
    const std::unique_ptr<BIO, int (*)(BIO*)> out(BIO_new(BIO_s_mem()), BIO_free);
    X509V3_EXT_print(out.get(), extension, X509V3_EXT_DUMP_UNKNOWN, 0);
    char* text = nullptr;
    const auto size = static_cast<size_t>(BIO_get_mem_data(out.get(), &text));
    all.emplace_back(Dict{{"ext_name", OBJ_nid2sn(OBJ_obj2nid(X509_EXTENSION_get_object(extension)))},
                          {"ext_data", std::string_view(text, size)}});
  }
  return all;
}

// As on Salt's bus, a number that is too large for MessagePack is text.
Value serial_number(const X509* certificate) {
  const std::unique_ptr<BIGNUM, void (*)(BIGNUM*)> number(
      ASN1_INTEGER_to_BN(X509_get0_serialNumber(certificate), nullptr), BN_free);
  char* const text = BN_bn2dec(number.get());
  const std::string digits = taken(text, std::string_view(text).size());
  return parse_int(digits) ? Value(parse_int(digits)) : digits;
}

// None if it has more days left than that, unless they are negative.
Value describe(const std::string& path, double notify_days) {
  const x509::Certificate certificate = x509::load_certificate(Value::bytes(host::read_file(path)), "files");
  const X509* const raw = certificate.get();
  const time_t start = x509::time_of(X509_get0_notBefore(raw)), end = x509::time_of(X509_get0_notAfter(raw));
  const double seconds_left = std::difftime(end, std::time(nullptr));
  if (notify_days >= 0 && std::floor(seconds_left / 86400) > notify_days) return {};
  Dict report{{"cert_path", path},
              {"serial_number", serial_number(raw)},
              {"signature_algorithm", OBJ_nid2ln(X509_get_signature_nid(raw))},
              {"version", X509_get_version(raw)},
              {"extensions", describe_extensions(raw)},
              {"has_expired", seconds_left < 0}};
  describe_name(report, "issuer", X509_get_issuer_name(raw));
  describe_name(report, "subject", X509_get_subject_name(raw));
  for (const auto& [key, time] : {std::pair<std::string, time_t>{"notBefore", start}, {"notAfter", end}}) {
    const std::string text = x509::time_text(time);
    std::string digits = text;
    std::erase_if(digits, [](char c) { return c < '0' || c > '9'; });
    report.update({{key, text + "Z"}, {key + "_raw", digits + "Z"}});
  }
  return report;
}

Value expiring(Context& /*context*/, const Args& args) {
  const Dict settings = settings_in(args["config"]);
  List certificates;
  for (const Value& file : listify(settings.get("files"))) {
    for (const auto& [path, options] : file.is_dict() ? file.as_dict() : Dict{{file, {}}}) {
      try {
        const Value days = mapping(options).get("notify_days", settings.get("notify_days", 45));
        if (const Value report = describe(str(path), days.as_float()); report.truthy()) certificates.push_back(report);
      } catch (const Error& error) {
        log::error("Unable to load certificate {} ({})", path, error.message());
      }
    }
  }
  return certificates.empty() ? List() : List(1, Dict{{"certificates", certificates}});
}

constexpr FunctionDef kBeacons[] = {
    {"cert_info.beacon", "Report the certificates that expire soon.", {kConfig}, expiring},
    {"cert_info.validate", kValidateDoc, {kConfig}, validate_settings},
};

}  // namespace
}  // namespace beacons

void add_certificate_beacons(Registry& registry) { registry.add(beacons::kBeacons, Plugin::Beacon); }

}  // namespace brine
