// The hashutil execution module.
#include "base/digest.h"
#include "base/utf8.h"
#include "func/registry.h"
#include "host/files.h"

namespace brine {
namespace {

std::string checked_algorithm(const Args& args) {
  std::string name = args.text("checksum");
  if (name != "md5" && name != "sha256" && name != "sha512")
    fail(Fault::Command, "Hash func '{}' is not supported.", name);
  return name;
}

Value digest_file(Context&, const Args& args) {
  if (!host::is_file(args.text("infile"))) fail(Fault::Command, "File path '{}' not found.", args["infile"]);
  return host::file_digest(args.text("infile"), checked_algorithm(args));
}

// As MIME has it, in lines of 76 characters.
Value base64_lines(std::string_view bytes) {
  constexpr size_t kBytesInLine = 57;
  std::string text;
  for (size_t start = 0; start < bytes.size(); start += kBytesInLine)
    text += base64_encode(bytes.substr(start, kBytesInLine)) + "\n";
  return text;
}

std::string decoded(const Args& args) {
  std::optional<std::string> bytes = base64_decode(args.text("instr"));
  if (!bytes) Args::reject("instr", "The text is not base64");
  return std::move(*bytes);
}

Value decode(Context&, const Args& args) {
  const std::string bytes = decoded(args);
  return utf8::is_valid(bytes) ? Value(bytes) : Value::bytes(bytes);
}

Value decode_to_file(Context&, const Args& args) {
  host::write_file(args.text("outfile"), decoded(args));
  return true;
}

std::string signature(const Args& args, std::string_view algorithm) {
  return hmac(algorithm, args.text("shared_secret"), args.text("string"));
}

// Comparing their hashes keeps the time taken from telling how much of a guess was right.
bool is_same_secret(std::string_view left, std::string_view right) {
  return hex_digest("sha256", left) == hex_digest("sha256", right);
}

Value github_signature(Context&, const Args& args) {
  const std::string challenge = args.text("challenge_hmac");
  const Partition parts = partition(challenge, "=");
  return is_same_secret(hex_encode(signature(args, parts.before)), parts.after);
}

constexpr Param kText{"instr", "The text."};
constexpr Param kChecksum{"checksum='md5'", "md5, sha256 or sha512."};
constexpr Param kMessage{"string", "The message."};
constexpr Param kSecret{"shared_secret", "The key."};

constexpr FunctionDef kFunctions[] = {
    {"hashutil.digest",
     "The hash of a text, in hexadecimal.",
     {kText, kChecksum},
     [](Context&, const Args& args) -> Value { return hex_digest(checked_algorithm(args), args.text("instr")); }},
    {"hashutil.digest_file", "The hash of a file, in hexadecimal.", {{"infile", "Its path."}, kChecksum}, digest_file},
    {"hashutil.md5_digest",
     "The MD5 hash of a text.",
     {kText},
     [](Context&, const Args& args) -> Value { return hex_digest("md5", args.text("instr")); }},
    {"hashutil.sha256_digest",
     "The SHA-256 hash of a text.",
     {kText},
     [](Context&, const Args& args) -> Value { return hex_digest("sha256", args.text("instr")); }},
    {"hashutil.sha512_digest",
     "The SHA-512 hash of a text.",
     {kText},
     [](Context&, const Args& args) -> Value { return hex_digest("sha512", args.text("instr")); }},
    {"hashutil.base64_b64encode",
     "A text in base64, on one line.",
     {kText},
     [](Context&, const Args& args) -> Value { return base64_encode(args.text("instr")); }},
    {"hashutil.base64_encodestring",
     "A text in base64, in lines of 76 characters.",
     {kText},
     [](Context&, const Args& args) { return base64_lines(args.text("instr")); }},
    {"hashutil.base64_encodefile",
     "A file in base64, in lines of 76 characters.",
     {{"fname", "Its path."}},
     [](Context&, const Args& args) { return base64_lines(host::read_file(args.text("fname"))); }},
    {"hashutil.base64_b64decode", "Decode base64, to text if it is UTF-8 and else to bytes.", {kText}, decode},
    {"hashutil.base64_decodestring", "The same as hashutil.base64_b64decode.", {kText}, decode},
    {"hashutil.base64_decodefile",
     "Decode base64 into a file.",
     {kText, {"outfile", "The file's path."}},
     decode_to_file},
    {"hashutil.hmac_compute",
     "A message's HMAC-SHA256, in hexadecimal.",
     {kMessage, kSecret},
     [](Context&, const Args& args) -> Value { return hex_encode(signature(args, "sha256")); }},
    {"hashutil.hmac_signature",
     "Whether a message has this HMAC-SHA256.",
     {kMessage, kSecret, {"challenge_hmac", "The HMAC, in base64."}},
     [](Context&, const Args& args) -> Value {
       return is_same_secret(base64_encode(signature(args, "sha256")), args.text("challenge_hmac"));
     }},
    {"hashutil.github_signature",
     "Whether a webhook's body has this signature.",
     {kMessage, kSecret, {"challenge_hmac", "Such as `sha256=` and the HMAC in hexadecimal."}},
     github_signature},
};

}  // namespace

void add_hashutil_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
