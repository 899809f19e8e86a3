#include "modules/x509/der.h"

#include <openssl/asn1.h>
#include <openssl/err.h>
#include <openssl/objects.h>

#include "modules/x509/x509.h"

namespace brine::x509::der {
namespace {

[[noreturn]] void malformed() {
  ERR_clear_error();
  fail(Fault::Invocation, "A name or extension is not well-formed DER");
}

std::string big_endian(uint64_t number) {
  std::string bytes;
  for (; number > 0; number >>= 8) bytes.insert(bytes.begin(), static_cast<char>(number & 0xFF));
  return bytes;
}

}  // namespace

std::string wrap(int tag, std::string_view body) {
  std::string head(1, static_cast<char>(tag));
  if (body.size() < 0x80) {
    head += static_cast<char>(body.size());
  } else {
    const std::string size = big_endian(body.size());
    head += static_cast<char>(0x80 + size.size()) + size;
  }
  return head.append(body);
}

std::string integer(uint64_t number, int tag) {
  std::string bytes = big_endian(number);
  if (bytes.empty() || bytes[0] & 0x80) bytes.insert(bytes.begin(), '\0');
  return wrap(tag, bytes);
}

// The first byte counts the unused bits at the end.
std::string bits(unsigned mask, int tag) {
  std::string bytes(1, '\0');
  for (unsigned bit = 0; mask >> bit; ++bit) {
    if (bit % 8 == 0) bytes += '\0';
    bytes.back() |= static_cast<char>((mask >> bit & 1) << (7 - bit % 8));
    bytes[0] = static_cast<char>(7 - bit % 8);
  }
  return wrap(tag, bytes);
}

std::string oid(std::string_view dotted, int tag) {
  const std::shared_ptr<ASN1_OBJECT> object(OBJ_txt2obj(std::string(dotted).c_str(), 1), ASN1_OBJECT_free);
  ERR_clear_error();
  if (!object) fail(Fault::Invocation, "Invalid oid: {}", dotted);
  return wrap(tag, {reinterpret_cast<const char*>(OBJ_get0_data(object.get())), OBJ_length(object.get())});
}

Node Node::parse(std::string_view bytes) {
  const unsigned char* at = unsigned_bytes(bytes);
  long size = 0;
  int number = 0, kind = 0;
  if (bytes.empty() || ASN1_get_object(&at, &size, &number, &kind, std::ssize(bytes)) & 0x81) malformed();
  const size_t head = at - unsigned_bytes(bytes);
  return {*unsigned_bytes(bytes), bytes.substr(head, size), bytes.substr(0, head + size)};
}

std::vector<Node> Node::children() const {
  std::vector<Node> nodes;
  for (std::string_view rest = body; !rest.empty(); rest.remove_prefix(nodes.back().whole.size())) {
    nodes.push_back(parse(rest));
  }
  return nodes;
}

Node Node::child(size_t position) const {
  const std::vector<Node> nodes = children();
  if (position >= nodes.size()) malformed();
  return nodes[position];
}

std::optional<Node> Node::find(int child_tag) const {
  for (const Node& node : children()) {
    if (node.tag == child_tag) return node;
  }
  return std::nullopt;
}

int64_t Node::integer() const {
  if (body.size() > sizeof(int64_t)) fail(Fault::Invocation, "The number {} is too large", pretty_hex(body));
  uint64_t number = 0;
  for (const unsigned char byte : body) number = number << 8 | byte;
  return static_cast<int64_t>(number);
}

unsigned Node::bits() const {
  unsigned mask = 0;
  for (unsigned bit = 0; bit < 32 && 1 + bit / 8 < body.size(); ++bit) {
    mask |= (static_cast<unsigned char>(body[1 + bit / 8]) >> (7 - bit % 8) & 1U) << bit;
  }
  return mask;
}

std::string Node::oid() const {
  const std::string plain = wrap(kOid, body);
  const unsigned char* at = unsigned_bytes(plain);
  const std::shared_ptr<ASN1_OBJECT> object(d2i_ASN1_OBJECT(nullptr, &at, std::ssize(plain)), ASN1_OBJECT_free);
  if (!object) malformed();
  char dotted[256] = {};
  OBJ_obj2txt(dotted, sizeof dotted, object.get(), 1);
  return dotted;
}

std::string Node::text() const {
  const std::shared_ptr<ASN1_STRING> string(ASN1_STRING_type_new(tag), ASN1_STRING_free);
  ASN1_STRING_set(string.get(), body.data(), std::ssize(body));
  unsigned char* converted = nullptr;
  const int size = ASN1_STRING_to_UTF8(&converted, string.get());
  if (size < 0) malformed();
  std::string result(reinterpret_cast<char*>(converted), size);
  OPENSSL_free(converted);
  return result;
}

}  // namespace brine::x509::der
