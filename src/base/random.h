// Random choices. With a seed they are those of Python's random module, so a tree's seeded values stay what they were.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace brine {

class Random {
 public:
  // From the kernel; fit for secrets.
  Random();
  explicit Random(int64_t seed);
  explicit Random(std::string_view seed);
  ~Random();

  // Python's randrange(limit). The limit must be positive.
  uint64_t below(uint64_t limit);
  // The positions that Python's sample() picks from a population of that size.
  std::vector<size_t> sample(size_t population, size_t count);

 private:
  struct Twister;

  uint32_t next_word();

  std::unique_ptr<Twister> twister_;  // Null without a seed.
};

}  // namespace brine
