# What `cmake --install` installs: the programs, the client library as the package "tmd", and the
# files for operators.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tmd)

# Builds all that is installed, and no test.
add_custom_target(product)
add_dependencies(product tmd tmctl tmd_c_postgres tmd_c_mysql)
if(TARGET tmd_python)
  add_dependencies(product tmd_python)
endif()

install(TARGETS tmd tmctl tmd-switch)
install(TARGETS tmd_xa tmd_sql tmd_transport tmd_client tmd_postgres tmd_mysql EXPORT tmd-targets)
install(TARGETS tmd_libmysqlclient tmd_xopen EXPORT tmd-targets)
install(EXPORT tmd-targets NAMESPACE tmd:: DESTINATION ${package_dir})

write_basic_package_version_file(tmd-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/tmd-config.cmake cmake/client-dependencies.cmake
  ${PROJECT_BINARY_DIR}/tmd-config-version.cmake DESTINATION ${package_dir})

# Nothing goes outside the prefix, so the config is installed as a sample.
set(unit_dir lib/systemd/system)
set(data_dir ${CMAKE_INSTALL_DATADIR})
install(PROGRAMS conf/tmd-check-prepared TYPE BIN)
install(FILES conf/tmd.socket DESTINATION ${unit_dir})
install(FILES conf/sysusers.conf DESTINATION lib/sysusers.d RENAME tmd.conf)
install(FILES conf/tmd.toml conf/alerts.yml DESTINATION ${data_dir}/tmd)
install(FILES packaging/tmctl.bash DESTINATION ${data_dir}/bash-completion/completions RENAME tmctl)
install(FILES packaging/tmctl.zsh DESTINATION ${data_dir}/zsh/site-functions RENAME _tmctl)
install(DIRECTORY docs/ TYPE DOC)

configure_file(cmake/install-templates.cmake.in install-templates.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/install-templates.cmake)
