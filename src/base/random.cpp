#include "base/random.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <random>
#include <unordered_set>

#include "base/digest.h"
#include "base/error.h"

namespace brine {
namespace {

// The Mersenne Twister's standard seeding from an array, which the C++ library lacks.
struct KeySequence {
  using result_type = uint32_t;

  void generate(uint32_t* state, const uint32_t* end) const {
    const auto size = static_cast<uint32_t>(end - state);
    const auto spread = [&](uint32_t i) { return state[i - 1] ^ state[i - 1] >> 30; };
    state[0] = 19650218;
    for (uint32_t i = 1; i < size; ++i) state[i] = 1812433253 * spread(i) + i;
    uint32_t i = 1;
    const auto advance = [&] {
      if (++i < size) return;
      state[0] = state[size - 1];
      i = 1;
    };
    for (size_t step = 0; step < std::max<size_t>(size, key.size()); ++step, advance()) {
      state[i] = (state[i] ^ spread(i) * 1664525) + key[step % key.size()] + step % key.size();
    }
    for (uint32_t step = 1; step < size; ++step, advance()) state[i] = (state[i] ^ spread(i) * 1566083941) - i;
    state[0] = 0x80000000;
  }

  std::vector<uint32_t> key;  // A number, lowest word first.
};

std::vector<uint32_t> key_of(int64_t seed) {
  const uint64_t size = seed < 0 ? -static_cast<uint64_t>(seed) : seed;
  return {static_cast<uint32_t>(size), static_cast<uint32_t>(size >> 32)};
}

// Python reads the text, followed by its hash, as one big-endian number.
std::vector<uint32_t> key_of(std::string_view seed) {
  Digest digest("sha512");
  digest.update(seed);
  const std::string bytes = std::string(seed) + digest.finish();
  std::vector<uint32_t> key((bytes.size() + 3) / 4);
  for (size_t i = 0; i < bytes.size(); ++i)
    key[i / 4] |= uint32_t{static_cast<uint8_t>(bytes.rbegin()[i])} << i % 4 * 8;
  return key;
}

}  // namespace

struct Random::Twister {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): it is seeded below.
  explicit Twister(std::vector<uint32_t> key) {
    while (key.size() > 1 && key.back() == 0) key.pop_back();
    KeySequence sequence{std::move(key)};
    engine.seed(sequence);
  }

  std::mt19937 engine;
};

Random::Random() = default;
Random::Random(int64_t seed) : twister_(std::make_unique<Twister>(key_of(seed))) {}
Random::Random(std::string_view seed) : twister_(std::make_unique<Twister>(key_of(seed))) {}
Random::~Random() = default;

uint32_t Random::next_word() {
  if (twister_) return twister_->engine();
  uint32_t word = 0;
  std::memcpy(&word, random_bytes(sizeof word).data(), sizeof word);
  return word;
}

uint64_t Random::below(uint64_t limit) {
  if (limit == 0) fail(Fault::Value, "empty range for randrange()");
  const int bits = std::bit_width(limit);
  while (true) {
    uint64_t drawn = next_word() >> std::max(32 - bits, 0);
    if (bits > 32) drawn |= uint64_t{next_word() >> (64 - bits)} << 32;
    if (drawn < limit) return drawn;
  }
}

std::vector<size_t> Random::sample(size_t population, size_t count) {
  if (count > population) fail(Fault::Value, "Sample larger than population or is negative");
  // Python's two methods draw differently, and it chooses between them by this estimate of a set's size.
  size_t table_size = count > 5 ? 1 : 0;
  while (count > 5 && table_size < count * 3) table_size *= 4;
  std::vector<size_t> picked;
  if (population > 21 + table_size) {
    for (std::unordered_set<size_t> seen; picked.size() < count;) {
      if (const size_t position = below(population); seen.insert(position).second) picked.push_back(position);
    }
    return picked;
  }
  std::vector<size_t> pool(population);
  std::iota(pool.begin(), pool.end(), 0);
  for (; picked.size() < count; pool.pop_back()) {
    size_t& slot = pool[below(pool.size())];
    picked.push_back(slot);
    slot = pool.back();
  }
  return picked;
}

}  // namespace brine
