#include "host/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace brine::host {
namespace {

// Later allocations take the place of the block.
void advise_on_free_room(size_t bytes, int advice) {
  const std::unique_ptr<void, void (*)(void*)> room(std::aligned_alloc(getpagesize(), bytes), std::free);
  if (room) madvise(room.get(), bytes, advice);
}

constexpr size_t kMegabyte = 1 << 20;
constexpr int kMostFromHeap = 32 * kMegabyte;  // The most that malloc allows. It maps a larger block by itself.

}  // namespace

void keep_freed_memory() {
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_MMAP_THRESHOLD, kMostFromHeap);
}

void keep_some_freed_memory() {
  mallopt(M_TRIM_THRESHOLD, 2 * kMegabyte);
  mallopt(M_MMAP_THRESHOLD, kMegabyte);
}

void warm_heap(size_t bytes) { advise_on_free_room(bytes, MADV_POPULATE_WRITE); }

void expect_allocations(size_t bytes) {
  constexpr size_t kLeast = 8 * kMegabyte, kMostAhead = 512 * kMegabyte;
  constexpr int kUsualMappings = 65536;
  static size_t expected = 0, provided = kLeast;
  expected += bytes;
  if (expected <= provided) return;
  const size_t ahead =
      std::min(std::max(bytes, std::min<size_t>(expected, kMostFromHeap)), kMostAhead) / kMegabyte * kMegabyte;
  provided = expected - bytes + ahead;
  keep_freed_memory();
  mallopt(M_MMAP_MAX, 0);
  advise_on_free_room(ahead, MADV_HUGEPAGE);
  mallopt(M_MMAP_MAX, kUsualMappings);
}

}  // namespace brine::host
