// Hints that spare a short-lived process most of its page faults. None changes what it computes.
#pragma once

#include <cstddef>

namespace brine::host {

// Freed memory stays in the heap, instead of going back to the kernel and being faulted in again.
void keep_freed_memory();

// For a daemon, which would otherwise shrink and grow its heap for each request.
void keep_some_freed_memory();

// Faults in this much of the heap with one system call.
void warm_heap(size_t bytes);

// About this much is to be allocated. Once such amounts add up, the heap grows in huge pages.
void expect_allocations(size_t bytes);

}  // namespace brine::host
