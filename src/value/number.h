// Python's conversions between numbers and text.
#pragma once

#include "value/value.h"

namespace brine {

// int(text, base) and float(text), or nullopt where those raise ValueError. Base 0 goes by the prefix.
// A decimal integer beyond 64 bits gives a BigInt.
std::optional<Value> read_int(std::string_view text, int base = 10);
std::optional<double> read_float(std::string_view text);

// int(number), which drops the fraction.
int64_t truncate(double number);
// round(number, digits): to the nearest, and to even at a tie.
Value round_to(const Value& number, int64_t digits);

[[noreturn]] void fail_overflow();

}  // namespace brine
