#pragma once

#include "func/context.h"
#include "value/masking.h"
#include "value/order.h"

namespace brine {

// In a job's memo. Nothing in a pillar shows which values these were, so a master has to tell its minion.
struct Decrypted {
  List values;
};

inline void note_decrypted(const Context& context, const Value& data) {
  learn_all_secrets(known_secrets(), data);
  context.memo.get<Decrypted>().values.push_back(data);
}

inline void note_secret_keys(const Context& context, const Value& pillar) {
  learn_secrets(known_secrets(), pillar, to_strings(context.option("secret_keys")));
}

// The key under which a master adds the decrypted values to a pillar, for a minion that asks for them.
inline constexpr std::string_view kDecryptedKey = "__decrypted__";

// Takes that key out, and notes all of the pillar's secrets.
inline void receive_pillar(const Context& context, const Value& pillar) {
  if (const std::optional<Value> decrypted = pillar.as_dict().take(kDecryptedKey)) note_decrypted(context, *decrypted);
  note_secret_keys(context, pillar);
}

}  // namespace brine
