// Salt's filters for hashes, chance, dates, files and users.
#include <unistd.h>

#include "base/binary.h"
#include "base/digest.h"
#include "base/random.h"
#include "func/context.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"
#include "jinja/builtins.h"
#include "jinja/dates.h"
#include "jinja/objects.h"
#include "value/order.h"
#include "value/text.h"

namespace brine::jinja {
namespace {

Value call_salt(const TemplateCall& call, std::string_view function, List arguments) {
  return call.context().call(function, std::move(arguments), call.extra());
}

// Version 5, in Salt's namespace.
std::string uuid(std::string_view name) {
  constexpr std::string_view kNamespace = "\x91\x63\x3E\xBF\x1C\x86\x5E\x33\x93\x5A\x28\x06\x1F\x4B\x48\x0E";
  std::string hex = hex_digest("sha1", std::string(kNamespace).append(name)).substr(0, 32);
  hex[12] = '5';
  hex[16] = "89ab"[*parse_int(hex.substr(16, 1), 16) & 3];
  for (const size_t at : {20, 16, 12, 8}) hex.insert(at, 1, '-');
  return hex;
}

std::string random_hash(int64_t size, const Value& algorithm) {
  if (size < 0) fail(Fault::Value, "the size must not be negative");
  const uint64_t number = Random().below(static_cast<uint64_t>(size) + 1);
  return hex_digest(algorithm.truthy() ? algorithm.as_str() : "md5", std::to_string(number));
}

std::string random_text(int64_t size) {
  text::check_size(size);
  return base64_encode(random_bytes(size)).substr(0, size);
}

// Unlike os.path.join, a later part that starts with a slash does not replace the earlier ones.
std::string join_path(std::string_view first, const TemplateCall& call) {
  Dict keywords = call.extra();
  keywords.erase("use_posixpath");
  if (!keywords.empty())
    fail(Fault::Type, "path_join() got an unexpected keyword argument '{}'", keywords.begin()->key);
  std::string joined = path::normalize(first);
  for (const Value& part : call.rest()) joined = path::join(joined, trim_left(path::normalize(part.as_str()), "/"));
  return path::normalize(joined);
}

// Nullopt if it is not a file that can be read.
std::optional<bool> starts_as_binary(std::string_view name, size_t sample_size) {
  const std::string file(name);
  if (!host::is_file(file) || ::access(file.c_str(), R_OK) != 0) return std::nullopt;
  bool is_binary = false;
  host::read_blocks(file, [&](std::string_view block) {
    is_binary = looks_binary(block, sample_size);
    return false;
  });
  return is_binary;
}

bool is_empty_file(std::string_view name) {
  const std::optional<struct stat> info = host::stat_of(std::string(name));
  return info && info->st_size == 0;
}

// Follows links to folders, but enters none twice.
void list_tree(const std::string& name, List& paths, Dict& entered) {
  paths.emplace_back(name);
  if (!host::is_directory(name) || ::access(name.c_str(), R_OK) != 0) return;
  if (std::exchange(entered.ensure(path::resolve(name), false), true).is_true()) return;
  for (const std::string& child : host::list_directory(name)) list_tree(path::join(name, child), paths, entered);
}

List list_files(std::string_view folder) {
  List paths;
  Dict entered;
  list_tree(std::string(folder), paths, entered);
  return paths;
}

Value user_id(const Value& name) {
  if (name.is_none()) return ::geteuid();
  const std::optional<host::User> user = host::user_named(std::string(name.as_str()));
  return user ? Value(user->uid) : Value();
}

Value http_query(const Value& url, const TemplateCall& call) {
  Dict keywords = call.extra();
  if (call.rest().size() > 1) fail(Fault::Type, "http_query() takes the arguments after 'method' by name");
  if (!call.rest().empty()) keywords.set("method", call.rest().front());
  return call.context().call("http.query", {url}, std::move(keywords));
}

using Site = const TemplateCall&;

constexpr Filter kFilters[] = {
    {"base64_decode(instr)",
     [](const Value& text, Site call) { return call_salt(call, "hashutil.base64_b64decode", {text}); }},
    {"base64_encode(instr)", use<base64_encode>},
    {"hmac(string, shared_secret, challenge_hmac)",
     [](Site call) { return call_salt(call, "hashutil.hmac_signature", {call[0], call[1], call[2]}); }},
    {"hmac_compute(string, shared_secret)",
     [](Site call) { return call_salt(call, "hashutil.hmac_compute", {call[0], call[1]}); }},
    {"md5(instr)", [](std::string_view text) { return hex_digest("md5", text); }},
    {"sha1(instr)", [](std::string_view text) { return hex_digest("sha1", text); }},
    {"sha256(instr)", [](std::string_view text) { return hex_digest("sha256", text); }},
    {"sha512(instr)", [](std::string_view text) { return hex_digest("sha512", text); }},
    {"uuid(val)", use<uuid>},

    {"rand_str(size=9999999999, hash_type=None)", use<random_hash>},
    {"random_hash(size=9999999999, hash_type=None)", use<random_hash>},
    {"random_sample(value, size, seed=None)",
     [](Site call) { return call_salt(call, "random.sample", {iterate(call[0]), call[1], call[2]}); }},
    {"random_shuffle(value, seed=None)",
     [](Site call) { return call_salt(call, "random.shuffle", {iterate(call[0]), call[1]}); }},
    {"random_str(size=32)", use<random_text>},

    {"date_format(date=None, format='%Y-%m-%d')", use<format_date>},
    {"strftime(date=None, format='%Y-%m-%d')", use<format_date>},

    {"file_hashsum(path, form='sha256', chunk_size=65536)",
     [](std::string_view name, std::string_view algorithm) { return host::file_digest(std::string(name), algorithm); }},
    {"get_uid(user=None)", use<user_id>},
    {"http_query(url, *args, **kwargs)", use<http_query>},
    {"is_bin_file(path)", [](std::string_view name) { return starts_as_binary(name, 2048) == true; }},
    {"is_empty(filename)", use<is_empty_file>},
    {"is_text_file(fp_, blocksize=512)",
     [](std::string_view name, int64_t size) { return starts_as_binary(name, size) == false; }},
    {"list_files(directory)", use<list_files>},
    {"path_join(root, *parts, **kwargs)", use<join_path>},
    {"which(exe=None)",
     [](const Value& program) { return program.truthy() ? host::which(program.as_str()) : std::nullopt; }},
};

}  // namespace

std::span<const Filter> system_filters() { return kFilters; }

}  // namespace brine::jinja
