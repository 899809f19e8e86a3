#include "master/passwords.h"

#include <openssl/crypto.h>
#include <security/pam_appl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/digest.h"
#include "base/log.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/library.h"
#include "host/password.h"

namespace brine::master {
namespace {

struct Claim {
  std::string user, password;
};

struct Pam {
  host::Library library{"libpam.so.0"};
  BRINE_LOADED(library, pam_start);
  BRINE_LOADED(library, pam_authenticate);
  BRINE_LOADED(library, pam_acct_mgmt);
  BRINE_LOADED(library, pam_strerror);
  BRINE_LOADED(library, pam_end);
};

// PAM frees the answers.
int converse(int count, const pam_message** prompts, pam_response** answers, void* data) {
  const Claim& claim = *static_cast<const Claim*>(data);
  *answers = static_cast<pam_response*>(std::calloc(count, sizeof(pam_response)));
  if (!*answers) return PAM_BUF_ERR;
  for (int i = 0; i < count; ++i) {
    if (prompts[i]->msg_style == PAM_PROMPT_ECHO_OFF) (*answers)[i].resp = strdup(claim.password.c_str());
    if (prompts[i]->msg_style == PAM_PROMPT_ECHO_ON) (*answers)[i].resp = strdup(claim.user.c_str());
  }
  return PAM_SUCCESS;
}

std::optional<Strings> ask_pam(const std::string& service, Claim claim) {
  const Pam pam;
  const pam_conv conversation{converse, &claim};
  pam_handle_t* handle = nullptr;
  int status = pam.pam_start(service.c_str(), claim.user.c_str(), &conversation, &handle);
  if (status == PAM_SUCCESS) status = pam.pam_authenticate(handle, PAM_DISALLOW_NULL_AUTHTOK);
  // A right password is not enough if the account has expired.
  if (status == PAM_SUCCESS) status = pam.pam_acct_mgmt(handle, PAM_DISALLOW_NULL_AUTHTOK);
  if (status != PAM_SUCCESS) log::info("PAM refuses {}: {}", claim.user, pam.pam_strerror(handle, status));
  if (handle) pam.pam_end(handle, status);
  if (status != PAM_SUCCESS) return std::nullopt;
  const std::optional<host::User> account = host::user_named(claim.user);
  Strings groups;
  for (const gid_t id : account ? host::group_ids_of(*account) : std::vector<gid_t>()) {
    if (const std::optional<host::Group> group = host::group_with_id(id)) groups.push_back(group->name);
  }
  return groups;
}

std::string digest_of(std::string_view algorithm, std::string_view bytes) {
  Digest digest(algorithm);
  digest.update(bytes);
  return digest.finish();
}

// In a time that says nothing about either.
bool is_same_secret(std::string_view first, std::string_view second) {
  const std::string digest = digest_of("sha256", first);
  return CRYPTO_memcmp(digest.data(), digest_of("sha256", second).data(), digest.size()) == 0;
}

// What htpasswd writes by default, and libcrypt lacks: MD5-crypt under another prefix.
std::string apache_md5(const std::string& password, const std::string& salt) {
  const std::string mixed = digest_of("md5", password + salt + password);
  std::string start = password + "$apr1$" + salt;
  for (size_t i = 0; i < password.size(); ++i) start += mixed[i % mixed.size()];
  for (size_t bits = password.size(); bits > 0; bits /= 2) start += bits % 2 ? '\0' : password[0];
  std::string hash = digest_of("md5", start);
  for (int round = 0; round < 1000; ++round) {
    hash = digest_of("md5", fmt::format("{}{}{}{}", round % 2 ? password : hash, round % 3 ? salt : "",
                                        round % 7 ? password : "", round % 2 ? hash : password));
  }
  constexpr std::string_view kDigits = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  constexpr std::array kByteOrder = {12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11};
  std::string text = "$apr1$" + salt + '$';
  unsigned bits = 0, count = 0;
  for (const int place : kByteOrder) {
    bits |= static_cast<unsigned char>(hash[place]) << count;
    for (count += 8; count >= 6; count -= 6, bits /= 64) text += kDigits[bits % 64];
  }
  return text + kDigits[bits];
}

bool fits_htpasswd(const std::string& password, const std::string& stored) {
  if (stored.starts_with("{SHA}")) return is_same_secret(stored, "{SHA}" + base64_encode(digest_of("sha1", password)));
  if (!stored.starts_with("$apr1$")) return host::password_matches(password, stored);
  return is_same_secret(stored, apache_md5(password, std::string(split(stored, "$").at(2))));
}

// The options of `file`, which stand among its users with a ^ in front.
class PasswordFile {
 public:
  explicit PasswordFile(const Dict& table)
      : path_(str(table.get("^filename", ""))),
        kind_(ascii_lower(str(table.get("^filetype", "text")))),
        hash_(str(table.get("^hashtype", "plaintext"))),
        realm_(str(table.get("^realm", ""))) {
    if (path_.empty()) fail(Fault::Config, "'file' in 'external_auth' needs a ^filename");
    if (kind_ == "text") {
      separator_ = str(table.get("^field_separator", ":"));
      user_field_ = field(table, "^username_field", 1);
      password_field_ = field(table, "^password_field", 2);
      if (separator_.empty()) fail(Fault::Config, "^field_separator in 'external_auth' is empty");
      if (hash_ != "plaintext") digest_of(hash_, "");
    } else if (kind_ == "htdigest") {
      password_field_ = 2;
      if (realm_.empty()) fail(Fault::Config, "The ^filetype htdigest in 'external_auth' needs a ^realm");
    } else if (kind_ != "htpasswd") {
      fail(Fault::Config, "^filetype in 'external_auth' must be text, htpasswd or htdigest, not '{}'", kind_);
    }
  }

  bool admits(const Claim& claim) const {
    const std::string text = replace_all(host::read_file(path_), "\xEF\xBB\xBF", "");
    for (const std::string_view line : split_lines(text)) {
      const Views fields = split(trim(line), separator_);
      if (trim(line).starts_with('#') || fields.size() <= std::max(user_field_, password_field_)) continue;
      if (fields[user_field_] == claim.user && (kind_ != "htdigest" || fields[1] == realm_))
        return fits(claim, std::string(fields[password_field_]));
    }
    return false;
  }

 private:
  static size_t field(const Dict& table, std::string_view option, int usual) {
    const int64_t number = parse_int(str(table.get(option, usual))).value_or(0);
    if (number < 1) fail(Fault::Config, "{} in 'external_auth' must be a number from 1", option);
    return number - 1;
  }

  bool fits(const Claim& claim, const std::string& stored) const {
    if (kind_ == "htpasswd") return fits_htpasswd(claim.password, stored);
    if (kind_ == "htdigest")
      return is_same_secret(stored, hex_digest("md5", fmt::format("{}:{}:{}", claim.user, realm_, claim.password)));
    return is_same_secret(stored, hash_ == "plaintext" ? claim.password : hex_digest(hash_, claim.password));
  }

  std::string path_, kind_, hash_, realm_, separator_ = ":";
  size_t user_field_ = 0, password_field_ = 1;
};

Dict ways_to_log_in(const Dict& options) {
  const Value ways = options.get("external_auth");
  if (ways.truthy() && !ways.is_dict()) fail(Fault::Config, "'external_auth' must be a mapping");
  return ways.truthy() ? ways.as_dict() : Dict();
}

}  // namespace

void check_external_auth(const Dict& options) {
  for (const auto& [eauth, table] : ways_to_log_in(options)) {
    if (eauth != "pam" && eauth != "file")
      fail(Fault::Unsupported, "Brine does not support '{}' in 'external_auth'. It has pam and file", eauth);
    if (!table.is_dict()) fail(Fault::Config, "'{}' in 'external_auth' must map users to what they may run", eauth);
    if (eauth == "file") PasswordFile{table.as_dict()};
  }
}

std::optional<Strings> authenticate(const Dict& options, const std::string& eauth, const std::string& user,
                                    const std::string& password) {
  constexpr size_t kMostUserBytes = 256, kMostPasswordBytes = 4096;
  const Value table = ways_to_log_in(options).get(eauth);
  // C would read only as far as a NUL, and a line break would make up a line of the log.
  if (table.is_none() || user.empty() || user.size() > kMostUserBytes || password.empty() ||
      password.size() > kMostPasswordBytes || password.contains('\0') ||
      std::ranges::any_of(user, [](unsigned char c) { return c < ' '; })) {
    return std::nullopt;
  }
  if (eauth == "pam") return ask_pam(str(options.get("auth.pam.service", "login")), {user, password});
  return PasswordFile(table.as_dict()).admits({user, password}) ? std::optional(Strings()) : std::nullopt;
}

}  // namespace brine::master
