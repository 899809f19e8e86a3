#pragma once

#include "value/value.h"

namespace brine {

// An integer beyond 64 bits, such as a long serial number. It keeps its digits and does no arithmetic.
class BigInt : public Object {
 public:
  explicit BigInt(std::string_view digits) : digits_(digits) {}

  std::string_view type_name() const override { return "int"; }
  std::string repr() const override { return digits_; }
  bool equals(const Value& other) const override {
    return other.as<BigInt>() && other.as<BigInt>()->digits_ == digits_;
  }
  size_t hash() const override { return std::hash<std::string>()(digits_); }

 private:
  std::string digits_;  // Decimal, with a minus sign if negative.
};

}  // namespace brine
