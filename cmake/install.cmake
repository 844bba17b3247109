# What `cmake --install` installs: the programs, and the client library as the package "tmd".

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tmd)

install(TARGETS tmd tmctl)
install(TARGETS tmd_xa tmd_sql tmd_transport tmd_client tmd_postgres tmd_mysql EXPORT tmd-targets)
install(EXPORT tmd-targets NAMESPACE tmd:: DESTINATION ${package_dir})

write_basic_package_version_file(tmd-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/tmd-config.cmake cmake/client-dependencies.cmake
  ${PROJECT_BINARY_DIR}/tmd-config-version.cmake DESTINATION ${package_dir})
