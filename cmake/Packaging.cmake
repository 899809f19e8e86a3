# What `cmake --install` installs, and the two Debian packages that CPack makes of it.
install(TARGETS brine-call COMPONENT brine)
install(DIRECTORY python DESTINATION share/brine COMPONENT brine PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT brine)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS COMPONENT brine)

# Salt's names would hide an installed Salt, so they come only when asked for: --component salt-names.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/links)
file(CREATE_LINK brine-call ${CMAKE_BINARY_DIR}/links/salt-call SYMBOLIC)
install(FILES ${CMAKE_BINARY_DIR}/links/salt-call DESTINATION ${CMAKE_INSTALL_BINDIR} COMPONENT salt-names EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Brine developers")
set(CPACK_PACKAGE_DIRECTORY ${CMAKE_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL brine salt-names)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)

set(CPACK_DEBIAN_BRINE_PACKAGE_NAME brine)
set(CPACK_DEBIAN_BRINE_DESCRIPTION "Applies Salt's states, pillar and config, unchanged. It can be installed beside Salt.")
set(CPACK_DEBIAN_BRINE_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_BRINE_PACKAGE_DEPENDS "libcurl4, ca-certificates")  # Loaded on first use, so dpkg cannot see it.
set(CPACK_DEBIAN_BRINE_PACKAGE_RECOMMENDS "patch, python3")
set(CPACK_DEBIAN_BRINE_PACKAGE_SUGGESTS "gnupg, libpq5, libsqlite3-0")
set(CPACK_DEBIAN_BRINE_PACKAGE_CONTROL_EXTRA ${CMAKE_SOURCE_DIR}/cmake/debian/postinst ${CMAKE_SOURCE_DIR}/cmake/debian/prerm)
set(CPACK_DEBIAN_BRINE_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_SALT-NAMES_PACKAGE_NAME brine-salt-names)
set(CPACK_DEBIAN_SALT-NAMES_DESCRIPTION "Makes Brine answer to Salt's command names, in place of Salt.")
set(CPACK_DEBIAN_SALT-NAMES_PACKAGE_ARCHITECTURE all)
set(CPACK_DEBIAN_SALT-NAMES_PACKAGE_DEPENDS "brine (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_SALT-NAMES_PACKAGE_CONFLICTS "salt-common")

include(CPack)
