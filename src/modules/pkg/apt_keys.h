// The keys that apt checks repositories against. Everything fails with Fault::Command.
#pragma once

#include "func/context.h"
#include "modules/gpg/listing.h"

namespace brine::apt {

// The contents of a file, by path or URL.
std::string fetch_key(Context& context, const std::string& source, const std::string& saltenv);

// In these, an empty `keyring` stands for the one that apt-key keeps.
// `key` is binary or armoured, and replaces the contents of a named keyring.
void install_key(Context& context, const std::string& key, const std::string& keyring);
// Adds to the keyring, unless it has that key.
void receive_key(Context& context, const std::string& id, const std::string& server, const std::string& keyring);
std::vector<gpg::Key> keys_in(const std::string& keyring);
// Returns whether it was there. A named keyring that is left empty is deleted.
bool remove_key(Context& context, const std::string& id, const std::string& keyring);

}  // namespace brine::apt
