#include "codec/msgpack.h"

#include <msgpack.h>

#include <span>

#include "base/error.h"
#include "base/utf8.h"
#include "codec/msgpack_scan.h"
#include "value/big_int.h"

namespace brine::msgpack {
namespace {

// Salt sends a datetime as 20200102T03:04:05.000006. It becomes text, as Python prints one.
Value convert_extension(const msgpack_object_ext& extension) {
  constexpr int8_t kDatetime = 78;
  const std::string_view text(extension.ptr, extension.size);
  if (extension.type != kDatetime || text.size() != 24 || text.find_first_not_of("0123456789T:.") != text.npos ||
      text[8] != 'T')
    fail(Fault::Render, "MessagePack extension types are not supported");
  return fmt::format("{}-{}-{} {}", text.substr(0, 4), text.substr(4, 2), text.substr(6, 2),
                     text.substr(9, text.ends_with(".000000") ? 8 : text.npos));
}

Value convert(const msgpack_object& object) {
  const msgpack_object_union& data = object.via;
  switch (object.type) {
    case MSGPACK_OBJECT_NIL: return {};
    case MSGPACK_OBJECT_BOOLEAN: return data.boolean;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
      return data.u64 > INT64_MAX ? Value::make<BigInt>(std::to_string(data.u64)) : Value(data.u64);
    case MSGPACK_OBJECT_NEGATIVE_INTEGER: return data.i64;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64: return data.f64;
    case MSGPACK_OBJECT_BIN: return Value::bytes({data.bin.ptr, data.bin.size});
    case MSGPACK_OBJECT_STR: {
      const std::string_view text(data.str.ptr, data.str.size);
      return utf8::is_valid(text) ? Value(text) : Value::bytes(text);
    }
    case MSGPACK_OBJECT_ARRAY: {
      List items;
      for (const msgpack_object& item : std::span(data.array.ptr, data.array.size)) items.push_back(convert(item));
      return items;
    }
    case MSGPACK_OBJECT_MAP: {
      Dict entries;
      for (const auto& [key, value] : std::span(data.map.ptr, data.map.size)) entries.set(convert(key), convert(value));
      return entries;
    }
    default: return convert_extension(data.ext);
  }
}

void pack(msgpack_packer* packer, const Value& value, int depth) {
  if (depth > kMostNesting) fail(Fault::Recursion, "The data is nested too deeply for MessagePack");
  switch (value.kind()) {
    case Kind::None: msgpack_pack_nil(packer); break;
    case Kind::Bool: (value.is_true() ? msgpack_pack_true : msgpack_pack_false)(packer); break;
    case Kind::Int: msgpack_pack_int64(packer, value.as_int()); break;
    case Kind::Float: msgpack_pack_double(packer, value.as_float()); break;
    case Kind::Str: msgpack_pack_str_with_body(packer, value.as_str().data(), value.as_str().size()); break;
    case Kind::Bytes: msgpack_pack_bin_with_body(packer, value.as_str().data(), value.as_str().size()); break;
    case Kind::Tuple:
    case Kind::List:
      msgpack_pack_array(packer, value.as_list().size());
      for (const Value& item : value.as_list()) pack(packer, item, depth + 1);
      break;
    case Kind::Dict:
      msgpack_pack_map(packer, value.as_dict().size());
      for (const auto& [key, item] : value.as_dict()) {
        pack(packer, key, depth + 1);
        pack(packer, item, depth + 1);
      }
      break;
    case Kind::Object: pack(packer, value.as_object().to_data(), depth + 1); break;
  }
}

}  // namespace

Value load(std::string_view bytes) {
  msgpack_unpacked unpacked{};
  const std::unique_ptr<msgpack_unpacked, void (*)(msgpack_unpacked*)> cleanup(&unpacked, msgpack_unpacked_destroy);
  size_t offset = 0;
  // msgpack-c makes room for as many items as an array claims to have.
  if (!is_one_value(bytes) ||
      msgpack_unpack_next(&unpacked, bytes.data(), bytes.size(), &offset) != MSGPACK_UNPACK_SUCCESS) {
    fail(Fault::Render, "The data is not MessagePack, or is nested more than 32 levels deep");
  }
  return convert(unpacked.data);
}

std::string dump(const Value& value) {
  std::string bytes;
  msgpack_packer packer{&bytes, [](void* out, const char* data, size_t size) {
                          static_cast<std::string*>(out)->append(data, size);
                          return 0;
                        }};
  pack(&packer, value, 0);
  return bytes;
}

}  // namespace brine::msgpack
