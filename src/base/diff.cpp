#include "base/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <unordered_map>

namespace brine {
namespace {

constexpr size_t kContext = 3;
constexpr int64_t kMostSteps = 200'000'000;

// Lines [a, a_end) of the old text beside lines [b, b_end) of the new.
struct Region {
  size_t a, a_end, b, b_end;
};

// Ratcliff and Obershelp's method, which difflib uses: keep the longest common run, then do the same on each side.
class Matcher {
 public:
  Matcher(const Views& before, const Views& after) : runs_(after.size() + 1) {
    std::unordered_map<std::string_view, uint32_t> numbers(after.size());
    const auto number = [&](std::string_view line) { return numbers.emplace(line, numbers.size()).first->second; };
    for (const std::string_view line : after) b_.push_back(number(line));
    for (const std::string_view line : before) a_.push_back(number(line));
    places_.resize(numbers.size());
    for (uint32_t j = 0; j < b_.size(); ++j) places_[b_[j]].push_back(j);
    // In a long text, a line that makes up over 1% of it can extend a run but not anchor one.
    for (std::vector<uint32_t>& places : places_) {
      if (b_.size() >= 200 && places.size() > b_.size() / 100 + 1) places.clear();
    }
  }

  // The regions that differ, in order.
  std::vector<Region> edits() {
    std::vector<Region> found;
    std::vector<std::pair<Region, size_t>> pending{{{0, a_.size(), 0, b_.size()}, SIZE_MAX}};
    while (!pending.empty()) {
      const auto [region, bound] = pending.back();
      pending.pop_back();
      const Region anchor = longest_run(region, bound);
      const Region same = widen(anchor, region);
      if (same.a < same.a_end) {
        const size_t length = anchor.a_end - anchor.a;
        pending.push_back({{same.a_end, region.a_end, same.b_end, region.b_end}, length});
        pending.push_back({{region.a, same.a, region.b, same.b}, length});
      } else if (region.a < region.a_end || region.b < region.b_end) {
        found.push_back(region);
      }
    }
    return found;
  }

 private:
  // The run that ends at one line of the new text, and the row of the search in which it was measured.
  struct Run {
    uint64_t row = 0;
    size_t length = 0;
  };

  // The first of the longest. None can beat `bound`, the best of the enclosing region, so reaching it ends the search;
  // that keeps a file with many evenly spread changes from taking quadratic time.
  Region longest_run(const Region& region, size_t bound) {
    Region best{region.a, region.a, region.b, region.b};
    size_t best_length = 0;
    ++row_;
    for (size_t i = region.a; i < region.a_end && best_length < bound && steps_ < kMostSteps; ++i) {
      ++row_;
      const std::vector<uint32_t>& places = places_[a_[i]];
      const auto first = std::lower_bound(places.begin(), places.end(), region.b);
      const auto last = std::lower_bound(first, places.end(), region.b_end);
      steps_ += 1 + (last - first);
      // Backwards, so that the previous row's runs are read before this row's replace them.
      for (auto place = last; place != first;) {
        const size_t j = *--place;
        const size_t length = runs_[j].row == row_ - 1 ? runs_[j].length + 1 : 1;
        runs_[j + 1] = {row_, length};
        if (length > best_length || (length == best_length && best.a_end == i + 1)) {
          best_length = length;
          best = {i + 1 - length, i + 1, j + 1 - length, j + 1};
        }
      }
    }
    return best;
  }

  Region widen(Region run, const Region& limit) const {
    while (run.a > limit.a && run.b > limit.b && a_[run.a - 1] == b_[run.b - 1]) --run.a, --run.b;
    while (run.a_end < limit.a_end && run.b_end < limit.b_end && a_[run.a_end] == b_[run.b_end])
      ++run.a_end, ++run.b_end;
    return run;
  }

  std::vector<uint32_t> a_, b_;                // Equal lines have equal numbers.
  std::vector<std::vector<uint32_t>> places_;  // For each number, where it is in b_.
  std::vector<Run> runs_;
  uint64_t row_ = 1;
  int64_t steps_ = 0;
};

std::string range_text(size_t begin, size_t end) {
  if (end - begin == 1) return std::to_string(begin + 1);
  return fmt::format("{},{}", begin == end ? begin : begin + 1, end - begin);
}

void append_hunk(Strings& out, std::span<const Region> edits, const Views& before, const Views& after) {
  const auto copy = [&](char mark, const Views& lines, size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) out.emplace_back(1, mark).append(lines[i]);
  };
  const size_t lead = std::min(kContext, edits.front().a);
  const size_t tail = std::min(kContext, before.size() - edits.back().a_end);
  size_t position = edits.front().a - lead;
  out.push_back(fmt::format("@@ -{} +{} @@\n", range_text(position, edits.back().a_end + tail),
                            range_text(edits.front().b - lead, edits.back().b_end + tail)));
  for (const Region& edit : edits) {
    copy(' ', before, position, edit.a);
    copy('-', before, edit.a, edit.a_end);
    copy('+', after, edit.b, edit.b_end);
    position = edit.a_end;
  }
  copy(' ', before, position, position + tail);
}

}  // namespace

Strings unified_diff(const Views& before, const Views& after, std::string_view before_name,
                     std::string_view after_name) {
  const std::vector<Region> edits = Matcher(before, after).edits();
  if (edits.empty()) return {};
  Strings out{fmt::format("--- {}\n", before_name), fmt::format("+++ {}\n", after_name)};
  size_t first = 0;
  for (size_t next = 1; next <= edits.size(); ++next) {
    if (next < edits.size() && edits[next].a - edits[next - 1].a_end <= 2 * kContext) continue;
    append_hunk(out, std::span(edits).subspan(first, next - first), before, after);
    first = next;
  }
  return out;
}

}  // namespace brine
