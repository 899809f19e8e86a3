if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Brine needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Name another compiler in CXX, and remove ${CMAKE_BINARY_DIR}/CMakeCache.txt.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # There are none, and looking would read each file twice.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug, Fuzz, Address or Thread" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -D_FORTIFY_SOURCE=2")
set(CMAKE_CXX_FLAGS_DEBUG "-O0 -g1")
# For clang, which has libFuzzer and lacks some of GCC's warnings.
set(CMAKE_CXX_FLAGS_FUZZ "-O1 -g1 -w -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all")
# Optimizing these would take longer than it saves the tests.
set(CMAKE_CXX_FLAGS_ADDRESS "-O0 -g1 -w -DBRINE_SANITIZED -fsanitize=address,undefined -fno-sanitize-recover=all")
set(CMAKE_CXX_FLAGS_THREAD "-O0 -g1 -w -DBRINE_SANITIZED -fsanitize=thread")

# Records leave trailing fields to their defaults, hence the warning that is off.
add_compile_options(-Wall -Wextra -Wshadow=local -Werror -Wno-missing-field-initializers)
# GCC takes these for dangling: a temporary in one arm of `?:`, and what a lookup by a temporary key returns.
add_compile_options(-Wdangling-pointer=1 -Wno-dangling-reference)
# Brine runs as root, so bounds checks and stack guards stay on in releases.
add_compile_options(-D_GLIBCXX_ASSERTIONS -fstack-protector-strong -ffunction-sections -fdata-sections)
# Loading the shared C++ runtime would take longer than most calls do.
add_link_options(-static-libstdc++ -static-libgcc -Wl,--gc-sections,--as-needed,-z,relro,-z,now)
# A call's memory is mostly the pages of the program that it touches, so those are kept few. tools/order-code lists the
# functions that go side by side. One that is missing from the list, or is gone, costs only a page.
add_link_options(-B/usr/lib/llvm-22/bin -fuse-ld=lld -Wl,-z,pack-relative-relocs,--no-warn-symbol-ordering $<$<CONFIG:Release>:-Wl,--icf=safe>
                 -Wl,--symbol-ordering-file=${CMAKE_SOURCE_DIR}/cmake/code-order.txt)

find_program(CCACHE ccache)
if(CCACHE)
  # Paths relative to the checkout let several clones share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${CMAKE_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()
