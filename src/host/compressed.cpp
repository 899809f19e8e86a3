#include "host/compressed.h"

#include <zstd.h>

#include "host/library.h"

namespace brine::host {
namespace {

struct Zstd {
  Library library{"libzstd.so.1"};
  BRINE_LOADED(library, ZSTD_createCCtx);
  BRINE_LOADED(library, ZSTD_compressCCtx);
  BRINE_LOADED(library, ZSTD_decompress);
  BRINE_LOADED(library, ZSTD_isError);
  ZSTD_CCtx* workspace = ZSTD_createCCtx();  // Kept, as making one costs as much as using it.

  size_t check(size_t result) const {
    if (ZSTD_isError(result)) fail(Fault::Os, "Out of memory for compression");
    return result;
  }
};

const Zstd& zstd() {
  static const Zstd loaded;
  return loaded;
}

}  // namespace

Compressed::Compressed(std::string_view bytes) : size_(bytes.size()) {
  std::string room(ZSTD_COMPRESSBOUND(size_), '\0');
  packed_.assign(
      room, 0,
      zstd().check(zstd().ZSTD_compressCCtx(zstd().workspace, room.data(), room.size(), bytes.data(), size_, 1)));
}

std::string Compressed::bytes() const {
  std::string bytes(size_, '\0');
  zstd().check(zstd().ZSTD_decompress(bytes.data(), size_, packed_.data(), packed_.size()));
  return bytes;
}

}  // namespace brine::host
