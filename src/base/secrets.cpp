#include "base/secrets.h"

#include <cstring>

namespace brine {
namespace {

uint64_t start_of(std::string_view text) {
  uint64_t start = 0;
  static_assert(sizeof start == Secrets::kDistinctSize);
  std::memcpy(&start, text.begin(), sizeof start);
  return start;
}

size_t spread(uint64_t start, size_t bits) { return (start * 0x9E3779B97F4A7C15) >> (64 - bits); }

bool is_in_word(std::string_view text, size_t offset) {
  return offset < text.size() && (std::isalnum(text[offset] & 0xFF) || text[offset] == '_');
}

}  // namespace

void Secrets::index(std::string_view form) {
  const auto [kept, is_new] = all_.emplace(form);
  if (!is_new) return;
  if (form.size() < kDistinctSize) return short_.push_back(*kept);
  by_start_.emplace(start_of(form), *kept);
  sieve_.set(spread(start_of(form), kSieveBits));
}

void Secrets::add(std::string_view secret) {
  const Views lines = split_lines(trim(secret));
  for (const std::string_view whole : lines) {
    const std::string_view line = trim(whole);
    // The armour of a key is that of every other.
    if (lines.size() > 1 && (line.size() < kDistinctSize || line.starts_with("-----"))) continue;
    index(line);
    if (line.find_first_of("\\'\"") == std::string_view::npos) continue;
    const std::string escaped = replace_all(line, "\\", "\\\\");
    for (const std::string& form : {replace_all(escaped, "\"", "\\\""), replace_all(escaped, "'", "\\'"), escaped,
                                    replace_all(line, "'", "''"), replace_all(line, "'", "'\"'\"'")})
      index(form);
  }
  if (lines.size() > 1) index(trim(secret));
}

void Secrets::scan(std::string_view text, const auto& visit) const {
  for (size_t at = 0; at < text.size() && !empty(); ++at) {
    if (!short_.empty() && (at == 0 || !is_in_word(text, at - 1))) {
      for (const std::string_view secret : short_) {
        if (text.substr(at).starts_with(secret) && !is_in_word(text, at + secret.size())) visit(at, secret);
      }
    }
    if (at + kDistinctSize > text.size() || !sieve_[spread(start_of(text.substr(at)), kSieveBits)]) continue;
    for (auto [entry, end] = by_start_.equal_range(start_of(text.substr(at))); entry != end; ++entry) {
      if (text.substr(at).starts_with(entry->second)) visit(at, entry->second);
    }
  }
}

bool Secrets::occur_in(std::string_view text, std::set<std::string>* found) const {
  bool has_any = false;
  scan(text, [&](size_t /*offset*/, std::string_view secret) {
    has_any = true;
    if (found) found->emplace(secret);
  });
  return has_any;
}

std::string Secrets::masked(std::string_view text) const {
  std::string out;
  size_t done = 0;
  scan(text, [&](size_t offset, std::string_view secret) {
    if (offset >= done) out.append(text.substr(done, offset - done)).append(kMask);
    done = std::max(done, offset + secret.size());
  });
  return out.append(text.substr(done));
}

Secrets& known_secrets() {
  // Never freed, as the last words of the process must be masked too.
  static Secrets& instance = *new Secrets;
  return instance;
}

bool& masks_secrets() {
  static bool is_on = true;
  return is_on;
}

std::string for_output(std::string_view text) {
  return masks_secrets() ? known_secrets().masked(text) : std::string(text);
}

}  // namespace brine
