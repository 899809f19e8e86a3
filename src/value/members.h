#pragma once

#include <algorithm>

#include "value/order.h"

namespace brine {

// A set that can also hold lists and dicts, though it finds those slowly.
class Members {
 public:
  Members() = default;
  explicit Members(const Value& iterable) {
    for (const Value& item : iterate(iterable)) add(item);
  }

  bool has(const Value& item) const {
    return item.kind() <= Kind::Bytes ? scalars_.contains(item) : std::ranges::contains(others_, item);
  }
  void add(const Value& item) { item.kind() <= Kind::Bytes ? scalars_.set(item, {}) : others_.push_back(item); }

 private:
  Dict scalars_;
  List others_;
};

}  // namespace brine
