// The little of ASN.1's DER that names and extensions need. Everything is a string of bytes.
#pragma once

#include "base/strings.h"

namespace brine::x509::der {

enum Tag : unsigned char {
  kBoolean = 1,
  kInteger = 2,
  kBits = 3,
  kOctets = 4,
  kNull = 5,
  kOid = 6,
  kEnumerated = 10,
  kUtf8 = 12,
  kPrintable = 19,
  kAscii = 22,
  kTime = 24,
  kSequence = 0x30,
  kSet = 0x31,
  kField = 0x80,       // Plus its number, for [n] that stands in for a simple type.
  kGroupField = 0xA0,  // The same, for one that holds others.
};

std::string wrap(int tag, std::string_view body);
inline std::string sequence(std::string_view body) { return wrap(kSequence, body); }
std::string integer(uint64_t number, int tag = kInteger);
// Bit n of the mask is the string's bit n.
std::string bits(unsigned mask, int tag = kBits);
// Fails with Fault::Invocation unless the text is numbers with dots between them.
std::string oid(std::string_view dotted, int tag = kOid);

// Reading fails with Fault::Invocation on what is malformed.
struct Node {
  int tag = 0;
  std::string_view body, whole;

  static Node parse(std::string_view bytes);
  std::vector<Node> children() const;
  Node child(size_t position) const;
  std::optional<Node> find(int child_tag) const;

  int64_t integer() const;
  unsigned bits() const;
  std::string oid() const;
  // Any kind of string, as UTF-8.
  std::string text() const;
};

}  // namespace brine::x509::der
