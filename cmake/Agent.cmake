# The agent, which brine-ssh sends to its targets: the same objects, linked so that they need only a Linux kernel.
file(GLOB agent_sources CONFIGURE_DEPENDS src/standalone/*.cpp)
add_executable(agent ${agent_sources})
set_target_properties(agent PROPERTIES OUTPUT_NAME agent-${CMAKE_SYSTEM_PROCESSOR} RUNTIME_OUTPUT_DIRECTORY lib/brine)
target_include_directories(agent PRIVATE src)

# By their files, as their targets would bring the shared libraries along.
get_directory_property(layers BUILDSYSTEM_TARGETS)
list(FILTER layers INCLUDE REGEX "^brine_")
add_dependencies(agent ${layers})
list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>")
target_link_libraries(agent PRIVATE ${layers} ${msgpack_archive} ${ev_archive} -lssl -lcrypto -lyaml -lpcre2-8 -lutf8proc -lcrypt
                                    -larchive -lacl -lbz2 -llz4 -llzma -lnettle -lz -lzstd)
# After -static-libstdc++, GCC goes back to shared libraries for the rest, the C library among them.
get_target_property(link_options agent LINK_OPTIONS)
list(REMOVE_ITEM link_options -static-libstdc++)
set_target_properties(agent PROPERTIES LINK_OPTIONS "${link_options};-static-pie;-s")

# A C++ runtime that was built for an older C library refers to these weakly, so a static link would leave them null.
foreach(function cond_broadcast cond_destroy cond_signal cond_wait create detach getspecific join key_create key_delete
                 mutex_lock mutex_unlock once rwlock_rdlock rwlock_unlock rwlock_wrlock setspecific sigmask)
  target_link_options(agent PRIVATE -Wl,--undefined=pthread_${function})
endforeach()

# What would load one of the target's libraries goes to src/standalone instead.
foreach(function dlopen dlsym iconv_open getpwnam getpwnam_r getpwuid_r getgrnam_r getgrgid_r getgrouplist)
  target_link_options(agent PRIVATE -Wl,--wrap=${function})
endforeach()

# Of libarchive, it offers the functions that the sources load.
file(GLOB archive_sources src/modules/archive/*.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${archive_sources})
foreach(source ${archive_sources})
  file(READ ${source} text)
  string(REGEX MATCHALL "BRINE_LOADED\\([a-z_]+, [a-z0-9_]+\\)" loaded_here "${text}")
  list(APPEND archive_functions ${loaded_here})
endforeach()
list(TRANSFORM archive_functions REPLACE ".+, " "BRINE_OFFER(")
list(JOIN archive_functions "" archive_functions)
set_source_files_properties(src/standalone/libraries.cpp PROPERTIES COMPILE_DEFINITIONS "BRINE_ARCHIVE_FUNCTIONS=${archive_functions}")
