cmake_minimum_required(VERSION 4.4)
project(brine VERSION 0.1.0 DESCRIPTION "A fast replacement for SaltStack" LANGUAGES CXX)

option(BRINE_TESTS "Build the unit tests" ON)

include(cmake/Compiler.cmake)
include(GNUInstallDirs)

find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto SSL)
find_package(RapidJSON REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(crypt REQUIRED IMPORTED_TARGET libcrypt)
find_library(msgpack_archive libmsgpackc.a REQUIRED)  # Static, as each shared library slows every start and fork.
find_library(ev_archive libev.a REQUIRED)
find_library(yaml_archive libyaml.a REQUIRED)
find_library(utf8proc_archive libutf8proc.a REQUIRED)
set_target_properties(PkgConfig::utf8proc PROPERTIES INTERFACE_LINK_LIBRARIES ${utf8proc_archive})
pkg_check_modules(toml REQUIRED tomlplusplus)  # Used header-only, for the same reason.
# Only the headers of these: the libraries are loaded on first use.
pkg_check_modules(loaded REQUIRED libarchive libcurl libgit2 libmicrohttpd pam libpq libzstd sqlite3)

# One static library for each folder under src/. tools/check-layers holds the order that their includes must follow.
function(brine_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(NOT sources)
    add_library(brine_${name} INTERFACE)
    target_link_libraries(brine_${name} INTERFACE ${ARGN})
    return()
  endif()
  add_library(brine_${name} STATIC ${sources})
  target_include_directories(brine_${name} PUBLIC src)
  target_link_libraries(brine_${name} PUBLIC ${ARGN})
endfunction()

brine_library(base fmt::fmt OpenSSL::Crypto PkgConfig::pcre2 PkgConfig::utf8proc)
brine_library(value brine_base)
brine_library(codec brine_value ${yaml_archive} ${msgpack_archive})
brine_library(host brine_value PkgConfig::crypt ${CMAKE_DL_LIBS})
brine_library(func brine_value)
brine_library(config brine_codec brine_host)
brine_library(jinja brine_codec brine_func brine_host)
brine_library(target brine_func brine_host)
brine_library(roots brine_func brine_host brine_codec)
brine_library(net brine_codec brine_host OpenSSL::SSL ${ev_archive})
brine_library(python brine_func brine_host)
brine_library(store brine_codec brine_host)
target_include_directories(brine_store SYSTEM PRIVATE ${loaded_INCLUDE_DIRS})
brine_library(sls brine_jinja brine_target)
brine_library(fleet brine_net brine_roots brine_store)
brine_library(schedule brine_fleet)
brine_library(engine brine_sls)
brine_library(pillar brine_sls brine_roots)
brine_library(grains brine_config brine_func)
brine_library(stock brine_fleet brine_engine brine_pillar brine_grains)
brine_library(agent brine_fleet brine_func brine_python)
brine_library(modules brine_agent brine_schedule brine_engine brine_pillar brine_grains brine_python)
brine_library(states brine_modules)
brine_library(plugins brine_output brine_modules brine_store)
brine_library(output brine_codec)
brine_library(runners brine_modules brine_store)
brine_library(minion brine_stock brine_states brine_plugins brine_runners brine_python)
brine_library(master brine_minion)
brine_library(check brine_minion)
brine_library(api brine_minion)
brine_library(ssh brine_master)
brine_library(cli brine_ssh brine_api brine_check brine_master brine_output)
# These spend their time in system calls and in the layers below. Smaller code there means fewer pages in memory.
foreach(name grains modules states plugins runners minion agent ssh cli)
  target_compile_options(brine_${name} PRIVATE $<$<CONFIG:Release>:-Os>)
endforeach()
set_source_files_properties(src/base/version.cpp PROPERTIES COMPILE_DEFINITIONS BRINE_VERSION="${PROJECT_VERSION}")

# One program, which tells from its name what to do.
add_executable(brine src/cli/main.cpp)
target_link_libraries(brine PRIVATE brine_cli)
# The linker keeps the first copy of an inline function. These come first, so that it is one built for speed.
foreach(name base value func host config sls engine jinja)
  target_link_options(brine PRIVATE LINKER:--whole-archive,$<TARGET_FILE:brine_${name}>,--no-whole-archive)
endforeach()
set_target_properties(brine PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin LINK_DEPENDS ${CMAKE_SOURCE_DIR}/cmake/code-order.txt)
set(commands api call cp key master minion run ssh)  # Those that Salt has too.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/bin ${CMAKE_BINARY_DIR}/salt-bin)
file(CREATE_LINK ../bin/brine ${CMAKE_BINARY_DIR}/salt-bin/salt SYMBOLIC)
file(CREATE_LINK brine ${CMAKE_BINARY_DIR}/bin/brine-check SYMBOLIC)
foreach(command ${commands})
  file(CREATE_LINK brine ${CMAKE_BINARY_DIR}/bin/brine-${command} SYMBOLIC)
  file(CREATE_LINK ../bin/brine ${CMAKE_BINARY_DIR}/salt-bin/salt-${command} SYMBOLIC)
endforeach()

# The program finds its Python package beside itself, in the build as in an install.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/share/brine)
file(CREATE_LINK ${CMAKE_SOURCE_DIR}/python ${CMAKE_BINARY_DIR}/share/brine/python SYMBOLIC)

add_executable(fleet-simulator EXCLUDE_FROM_ALL bench/simulator.cpp)
target_link_libraries(fleet-simulator PRIVATE brine_stock)

include(cmake/Agent.cmake)
# It links only in a Fuzz build, and takes just the files that it needs from the upper layers.
add_executable(fuzzer EXCLUDE_FROM_ALL tests/fuzz/parsers.cpp src/fleet/job_format.cpp src/net/message.cpp
                                       src/stock/fields.cpp src/stock/zmtp.cpp)
# RapidJSON adds to a null pointer before it first allocates.
set_source_files_properties(src/codec/json_load.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Fuzz,Address>:-fno-sanitize=pointer-overflow>)
target_link_libraries(fuzzer PRIVATE brine_config brine_jinja brine_target -fsanitize=fuzzer)

include(cmake/Packaging.cmake)

if(BRINE_TESTS)
  find_package(GTest REQUIRED)
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/*.cpp)
  add_executable(unit-tests EXCLUDE_FROM_ALL ${unit_tests})
  target_compile_options(unit-tests PRIVATE -O0)
  target_link_libraries(unit-tests PRIVATE brine_cli GTest::gtest_main)
endif()
