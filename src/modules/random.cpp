// The random execution module.
#include "base/random.h"

#include "base/digest.h"
#include "func/registry.h"
#include "host/password.h"
#include "value/order.h"
#include "value/text.h"

namespace brine {
namespace {

Random seeded_by(const Value& seed) {
  if (seed.is_none()) return {};
  return seed.is_int() || seed.is_bool() ? Random(seed.as_int()) : Random(str(seed));
}

Value random_text(Context&, const Args& args) {
  constexpr std::pair<std::string_view, std::string_view> kClasses[] = {
      {"lowercase", "abcdefghijklmnopqrstuvwxyz"},
      {"uppercase", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"},
      {"digits", "0123456789"},
      {"punctuation", R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)"},
      {"whitespace", kWhitespace}};
  const bool is_given = args.flag("chars") && !args.flag("printable");
  std::string alphabet = is_given ? args.text("chars") : "";
  for (const auto& [name, characters] : kClasses) {
    if (!is_given && (args.flag(name) || args.flag("printable"))) alphabet += characters;
  }
  if (alphabet.empty()) Args::reject("chars", "There are no characters to choose from");
  text::check_size(std::max<int64_t>(args.integer("length"), 0));
  const List choices = iterate(alphabet);
  Random random;
  std::string text;
  for (int64_t left = args.integer("length"); left > 0; --left) text += choices[random.below(choices.size())].as_str();
  return text;
}

Value random_integer(Context&, const Args& args) {
  const int64_t start = args.integer("start"), end = args.integer("end");
  if (end < start) Args::reject("end", fmt::format("empty range for randrange() ({}, {})", start, end));
  return start + seeded_by(args["seed"]).below(static_cast<uint64_t>(end) - start + 1);
}

Value stable_integer(Context& context, const Args& args) {
  if (args.integer("range") <= 0) Args::reject("range", "empty range for randrange()");
  return seeded_by(args["hash"].is_none() ? context.grain("id") : args["hash"]).below(args.integer("range"));
}

Value sample_of(const List& items, size_t count, const Value& seed) {
  List picked;
  for (const size_t position :
       seeded_by(seed.is_none() ? seed : hex_digest("sha512", str(seed))).sample(items.size(), count)) {
    picked.push_back(items[position]);
  }
  return picked;
}

Value shadow_hash(Context&, const Args& args) {
  return host::hash_password(args.optional_text("password").value_or(base64_encode(random_bytes(24))),
                             args.text("algorithm"), args.optional_text("crypt_salt"));
}

Value encode(Context&, const Args& args) {
  if (args["encoder"] != "base64") Args::reject("encoder", "You must specify a valid encoder");
  return base64_encode(args.text("value"));
}

constexpr Param kSeed{"seed=None", "The same seed always gives the same answer."};

constexpr FunctionDef kFunctions[] = {
    {"random.get_str",
     "Random text that is fit for a password.",
     {{"length=20", "How many characters."},
      {"chars=None", "The characters to choose from, instead of the classes below."},
      {"lowercase=True", "Use a to z."},
      {"uppercase=True", "Use A to Z."},
      {"digits=True", "Use 0 to 9."},
      {"punctuation=True", "Use ASCII punctuation."},
      {"whitespace=False", "Use white space."},
      {"printable=False", "Use all five classes."}},
     random_text},
    {"random.rand_int",
     "A random whole number.",
     {{"start=1", "The lowest."}, {"end=10", "The highest."}, kSeed},
     random_integer},
    {"random.seed",
     "A number that looks random but is always the same for this minion.",
     {{"range=10", "It is at least 0 and less than this."}, {"hash=None", "The seed, if not the minion's id."}},
     stable_integer},
    {"random.sample",
     "Some items of a list, chosen at random.",
     {{"value", "The list."}, {"size", "How many."}, kSeed},
     [](Context&, const Args& args) { return sample_of(iterate(args["value"]), args.integer("size"), args["seed"]); }},
    {"random.shuffle",
     "A list's items in random order.",
     {{"value", "The list."}, kSeed},
     [](Context&, const Args& args) {
       const List items = iterate(args["value"]);
       return sample_of(items, items.size(), args["seed"]);
     }},
    {"random.hash",
     "The hash of a text, in hexadecimal.",
     {{"value", "The text."}, {"algorithm='sha512'", "Such as md5 or sha256."}},
     [](Context&, const Args& args) -> Value { return hex_digest(args.text("algorithm"), args.text("value")); }},
    {"random.str_encode",
     "A text in base64.",
     {{"value", "The text."}, {"encoder='base64'", "There is no other."}},
     encode},
    {"random.shadow_hash",
     "A password hash for /etc/shadow.",
     {{"crypt_salt=None", "The salt. By default, a random one."},
      {"password=None", "The password. By default, a random one."},
      {"algorithm='sha512'", "sha512, sha256, blowfish, md5, crypt or yescrypt."}},
     shadow_hash},
};

}  // namespace

void add_random_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
