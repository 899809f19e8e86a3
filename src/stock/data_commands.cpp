// A stock minion's requests about its pillar, its tops and the mine.
#include "fleet/answers.h"
#include "pillar/secrets.h"
#include "stock/commands.h"
#include "value/nested.h"

namespace brine::stock {
namespace {

constexpr size_t kMostSecrets = 10'000;

// Gives the pillar without the master's note of what it decrypted. Most are the same as the minion's last.
std::string remember_secrets(const Dict& options, Member& member, const std::string& packed) {
  std::string digest = hex_digest("sha256", packed);
  if (digest == member.pillar_digest && !contains(packed, kDecryptedKey)) return packed;
  const Value pillar = net::unpack(packed);
  Secrets secrets;
  learn_all_secrets(secrets, pillar.as_dict().take(kDecryptedKey).value_or(Value()));
  learn_secrets(secrets, pillar, to_strings(options.at("secret_keys")));
  if (member.secrets.size() > kMostSecrets) member.secrets.clear();
  if (!secrets.empty()) masked(secrets, pillar, &member.secrets);
  member.pillar_digest = std::move(digest);
  return net::pack(pillar);
}

// The request does not say whether its environment is the minion's usual one. That of its first is taken to be.
void pillar(const Request& request) {
  const Fields& load = request.load;
  Member& member = request.member;
  const Value pillarenv = load.get("pillarenv");
  if (!member.usual_pillarenv) member.usual_pillarenv = pillarenv;
  MapWriter body({{"wants_decrypted", true}});
  body.add_packed("grains", load.packed("grains"));
  if (load.packed("pillar_override") != kPackedNone) body.add_packed("overrides", load.packed("pillar_override"));
  if (load.get("ext").truthy()) body.add_packed("on_demand", load.packed("ext"));
  const Dict head{{"op", "pillar"},
                  {"saltenv", load.get("saltenv")},
                  {"pillarenv", pillarenv},
                  {"is_usual", !request.is_repeat && pillarenv == *member.usual_pillarenv},
                  {"is_repeat", request.is_repeat}};
  member.inlet->ask({head, body.packed()},
                    [&options = request.options, &member, answer = request.answer](const net::Message& message) {
                      if (message.head.contains("error"))
                        return answer(net::pack(Dict{{"_errors", List{message.head.at("error")}}}));
                      answer(remember_secrets(options, member, message.body));
                    });
}

void state_options(const Request& request) {
  const Value answer = request.member.inlet->call("state_options");
  Dict& options = answer.as_dict();
  options.erase("master_tops");
  options.set("state_aggregate", request.options.at("state_aggregate"));
  const Value roots = options.at("file_roots");
  for (auto& [saltenv, folders] : roots.as_dict()) folders = List();
  request.reply(answer);
}

Dict merge_tops(const Value& tops) {
  Dict merged;
  for (const Value& found : tops.as_list()) {
    for (const auto& [saltenv, names] : found.truthy() ? found.as_dict() : Dict())
      merged.set(saltenv, with_missing_items(listify(merged.get(saltenv)), listify(names)));
  }
  return merged;
}

void tops(const Request& request) {
  if (!request.options.at("master_tops").truthy()) return request.reply(Dict());
  const std::string body =
      MapWriter().add_packed("grains", Fields(request.load.packed("opts")).packed("grains")).packed();
  request.member.inlet->ask({{{"op", "tops"}}, body}, [answer = request.answer](const net::Message& message) {
    std::optional<std::string> packed;
    try {
      packed = net::pack(merge_tops(fleet::open_answer(message)));
    } catch (const Error&) {
      packed.reset();  // A highstate without its tops must not pass for a whole one.
    }
    answer(packed);
  });
}

// Salt wraps data that only some minions may read, in a map of two to four entries.
bool set_mine_entry(Inlet& inlet, std::string_view name, std::string_view packed) {
  Dict fields{{"name", name}};
  if (const auto code = static_cast<uint8_t>(packed.front()); code >= 0x82 && code <= 0x84) {
    const Fields wrapper(packed);
    if (wrapper.has("__saltmine_acl__")) {
      packed = wrapper.packed("__data__");
      if (const Value readers = wrapper.get("allow_tgt"); !readers.is_none())
        fields.set("readers", Dict{{"tgt", readers}, {"tgt_type", wrapper.get("allow_tgt_type", "glob")}});
    }
  }
  return inlet.attempt("mine_set", std::move(fields), std::string(packed));
}

void mine_set(const Request& request) {
  const Fields data(request.load.packed("data"));
  if (request.load.get("clear").truthy()) request.member.inlet->call("mine_delete");
  bool all_stored = true;
  for (const auto& [name, packed] : data.entries()) all_stored &= set_mine_entry(*request.member.inlet, name, packed);
  request.reply(all_stored);
}

void mine_get(const Request& request) {
  const Value wanted = request.load.get("fun");
  const Value names = wanted.is_list() ? wanted : Value::list_of(split(wanted.as_str(), ","));
  const Value found = request.member.inlet->call(
      "mine_get",
      {{"tgt", request.load.get("tgt")}, {"tgt_type", request.load.get("tgt_type", "glob")}, {"names", names}});
  if (!wanted.is_list() && names.as_list().size() == 1)
    return request.answer(splice(found.as_dict().get(wanted, Dict()).as_dict()).packed());
  MapWriter by_name;
  for (const auto& [name, by_minion] : found.as_dict())
    by_name.add_packed(name.as_str(), splice(by_minion.as_dict()).packed());
  request.answer(by_name.packed());
}

constexpr Command kCommands[] = {
    {"_pillar", pillar},
    {"_master_opts", state_options},
    {"_master_tops", tops},
    {"_mine", mine_set},
    {"_mine_get", mine_get},
    {"_mine_delete",
     [](const Request& request) {
       request.reply(request.member.inlet->call("mine_delete", {{"name", request.load.bytes("fun")}}));
     }},
    {"_mine_flush", [](const Request& request) { request.reply(request.member.inlet->call("mine_delete")); }},
    {"revoke_auth", [](const Request& request) { request.reply(request.member.inlet->attempt("revoke")); }},
};

}  // namespace

std::span<const Command> data_commands() { return kCommands; }

MapWriter splice(const Dict& bodies, std::string_view inner_key) {
  MapWriter all;
  for (const auto& [minion, body] : bodies) {
    const std::string_view packed = body.as_str().empty() ? kPackedNone : body.as_str();
    if (!msgpack::is_one_value(packed)) continue;
    all.add_packed(minion.as_str(), inner_key.empty() ? packed : MapWriter().add_packed(inner_key, packed).packed());
  }
  return all;
}

}  // namespace brine::stock
