// Decrypts the PGP messages inside data, with the gpg program.
#include "base/utf8.h"
#include "func/master.h"
#include "func/registry.h"
#include "host/path.h"
#include "host/process.h"
#include "pillar/secrets.h"
#include "plugins/pillar/parameters.h"

namespace brine {
namespace {

constexpr std::string_view kBegin = "-----BEGIN PGP MESSAGE-----";
constexpr std::string_view kEnd = "-----END PGP MESSAGE-----";

struct Plaintexts {
  std::map<std::string, std::string> by_message;
};

class Decryptor {
 public:
  Decryptor(Context& context, const Args& args)
      : context_(context), translates_newlines_(args.extra().get("translate_newlines").truthy()) {}

  // Lists and mappings are changed in place.
  Value decrypt_all(const Value& data) {
    if (path_.size() > kMostNesting) fail(Fault::Recursion, "maximum recursion depth exceeded while decrypting");
    const auto descend = [&](std::string step, Value& inner) {
      path_.push_back(std::move(step));
      inner = decrypt_all(inner);
      path_.pop_back();
    };
    if (data.is_dict()) {
      for (auto& [key, value] : data.as_dict()) descend(str(key), value);
    } else if (data.is_list()) {
      for (size_t i = 0; i < data.as_list().size(); ++i) descend(std::to_string(i), data.as_list()[i]);
    } else if ((data.is_str() || data.is_bytes()) && contains(data.as_str(), kBegin)) {
      return decrypt_text(translates_newlines_ ? replace_all(data.as_str(), "\\n", "\n") : data.as_str());
    }
    return data;
  }

 private:
  Value decrypt_text(std::string_view text) {
    std::string plain;
    for (size_t begin = 0; (begin = text.find(kBegin)) != text.npos;) {
      // One without its last line has been cut short, and gpg will say so.
      const size_t end = std::min(text.find(kEnd, begin), text.size() - kEnd.size()) + kEnd.size();
      plain.append(text.substr(0, begin)).append(decrypt(replace_all(text.substr(begin, end - begin), "\\n", "\n")));
      text.remove_prefix(end);
    }
    plain.append(text).resize(trim_right(plain, "\n").size());
    return utf8::is_valid(plain) ? Value(plain) : Value::bytes(plain);
  }

  std::string decrypt(const std::string& message) {
    auto& known = context_.memo.get<Plaintexts>().by_message;
    if (known.contains(message)) return known.at(message);
    // A minion chooses its grains, and must not choose the master's keyring.
    const Value configured = context_.call("config.get", {"gpg_keydir"}, {{"omit_grains", is_on_master(context_)}});
    const std::string keys =
        configured.truthy() ? str(configured) : path::join(path::dirname(str(context_.option("conf_file"))), "gpgkeys");
    const host::Finished done = host::run(
        {.argv = {"gpg", "--homedir", keys, "--batch", "--no-tty", "--quiet", "--decrypt"}, .input = message});
    if (done.status == 0) {
      note_decrypted(context_, done.out);
      return known[message] = done.out;
    }
    if (!context_.option("gpg_decrypt_must_succeed").truthy()) return message;
    const std::string key = join(path_, ":");
    throw Error(Error(Fault::Render, fmt::format("Could not decrypt {}: {}",
                                                 key.empty() ? "the text" : fmt::format("'{}'", key), trim(done.err)))
                    .blame(key));
  }

  Context& context_;
  bool translates_newlines_;  // As a command line has them: a backslash and an n.
  Strings path_;
};

constexpr FunctionDef kRenderers[] = {
    {"gpg.render",
     "The data, with each PGP message in it decrypted.",
     {{"gpg_data", "Text or data."}, {"*args", "The environment and the SLS."}, {"**kwargs", "As for any renderer."}},
     [](Context& context, const Args& args) { return Decryptor(context, args).decrypt_all(args["gpg_data"]); }},
};

constexpr FunctionDef kPillars[] = {
    {"gpg.ext_pillar",
     "The pillar so far, decrypted.",
     {kMinionId, kPillarSoFar, {"*args", "Unused."}, {"**kwargs", "Unused."}},
     [](Context& context, const Args& args) { return Decryptor(context, args).decrypt_all(args["pillar"]); }},
};

}  // namespace

void add_gpg_renderer(Registry& registry) {
  registry.add(kRenderers, Plugin::Renderer);
  registry.add(kPillars, Plugin::Pillar);
}

}  // namespace brine
