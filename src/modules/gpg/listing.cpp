#include "modules/gpg/listing.h"

#include <fmt/core.h>

#include <algorithm>

namespace brine::gpg {

std::string unescaped(std::string_view field, std::string_view mark) {
  const Views pieces = split(field, mark);
  std::string text(pieces[0]);
  for (size_t i = 1; i < pieces.size(); ++i) {
    text += static_cast<char>(parse_int(pieces[i].substr(0, 2), 16).value_or('?'));
    text += pieces[i].substr(std::min<size_t>(2, pieces[i].size()));
  }
  return text;
}

bool Key::is_named(std::string_view name) const {
  constexpr size_t kShortId = 8;
  const std::string digits = replace_all(ascii_upper(name.substr(name.starts_with("0x") ? 2 : 0)), " ", "");
  return !digits.empty() &&
         (digits == fingerprint || digits == id || (digits.size() == kShortId && id.ends_with(digits)));
}

std::vector<Key> parse_keys(std::string_view listing) {
  std::vector<Key> keys;
  for (const std::string_view line : split_lines(listing)) {
    const Views parts = split(line, ":");
    Strings fields(parts.begin(), parts.end());
    fields.resize(12);
    const std::string& kind = fields[0];
    const Key key{fields[1], fields[2], fields[3], fields[4], fields[5], fields[6], fields[8], fields[11]};
    if (kind == "pub" || kind == "sec") keys.push_back(key);
    if (keys.empty()) continue;
    Key& primary = keys.back();
    if (kind == "sub" || kind == "ssb") primary.subkeys.push_back(key);
    if (kind == "fpr") (primary.subkeys.empty() ? primary : primary.subkeys.back()).fingerprint = fields[9];
    if (kind == "uid") {
      primary.user_ids.push_back(unescaped(fields[9], "\\x"));
      primary.user_id_hash = fields[7];
    }
  }
  return keys;
}

std::vector<Signature> parse_signatures(std::string_view status_lines) {
  constexpr std::string_view kVerdicts[] = {"GOODSIG", "EXPSIG", "EXPKEYSIG", "REVKEYSIG", "BADSIG", "ERRSIG"};
  std::vector<Signature> signatures;
  for (const std::string_view line : split_lines(status_lines)) {
    Views words = split(line, " ", 3);
    words.resize(4);
    if (words[0] != "[GNUPG:]") continue;
    if (std::ranges::count(kVerdicts, words[1]) > 0)
      signatures.push_back(
          {std::string(words[1]), std::string(words[2]), std::string(words[1] == "ERRSIG" ? "" : words[3])});
    if (signatures.empty()) continue;
    if (words[1] == "VALIDSIG") signatures.back().fingerprint = split_words(line).back();
    if (words[1].starts_with("TRUST_")) signatures.back().trust = partition(words[1], "_").after;
  }
  return signatures;
}

std::optional<std::string> objection(const std::set<std::string>& signers, const Strings& any_of,
                                     const Strings& all_of) {
  const auto has_signed = [&](const std::string& key) { return signers.contains(key); };
  if (!any_of.empty() && std::ranges::none_of(any_of, has_signed))
    return "None of the public keys listed in signed_by_any provided a valid signature";
  if (const auto missing = std::ranges::find_if_not(all_of, has_signed); missing != all_of.end())
    return fmt::format("Public key {} has not provided a valid signature, but was listed in signed_by_all", *missing);
  return signers.empty() ? std::optional("The signature could not be verified.") : std::nullopt;
}

}  // namespace brine::gpg
