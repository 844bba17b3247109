# The C API and X/Open TX: libtmd, and one library for each driver, so that a program links only the
# drivers that it uses. The soname changes only with a change that breaks programs.

set(c_soname 1)
set(c_symbols ${PROJECT_SOURCE_DIR}/client/c/symbols.map)

# A process can hold only one copy of the message schema, so a test or benchmark that also uses the
# C++ library links this in place of the shared ones.
add_library(tmd_c_api INTERFACE)

# Declares the shared tmd::NAME, as the file libFILE.so. Its code is the static tmd_NAME_code.
function(tmd_c_library name file)
  tmd_library(${name}_code ${ARGN})
  target_include_directories(tmd_${name}_code PUBLIC ${PROJECT_SOURCE_DIR}/client/c/include)
  target_link_libraries(tmd_c_api INTERFACE tmd_${name}_code)

  add_library(tmd_${name} SHARED $<TARGET_OBJECTS:tmd_${name}_code>)
  add_library(tmd::${name} ALIAS tmd_${name})
  set_target_properties(tmd_${name} PROPERTIES EXPORT_NAME ${name} OUTPUT_NAME ${file}
    SOVERSION ${c_soname} VERSION ${c_soname}.${PROJECT_VERSION} INSTALL_RPATH $ORIGIN
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${c_symbols})
  target_link_libraries(tmd_${name} PRIVATE tmd_${name}_code)

  # It is never unloaded, because it has threads and fork handlers.
  target_link_options(tmd_${name} PRIVATE
    LINKER:--version-script=${c_symbols},--undefined-version,-z,defs,-z,nodelete)
  install(TARGETS tmd_${name} EXPORT tmd-targets)
endfunction()

tmd_c_library(c tmd client/c/*.cpp client/c/tx/*.cpp)
tmd_public_headers(c client/c/include)
target_include_directories(tmd_c INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/adapters/xopen/include>)
target_compile_definitions(tmd_c_code PRIVATE TMD_VERSION="${PROJECT_VERSION}")
target_link_libraries(tmd_c_code PUBLIC tmd::xopen PRIVATE tmd::client tmd::settings fmt::fmt)

tmd_c_library(c_postgres tmd-postgres client/c/drivers/postgres.cpp)
target_link_libraries(tmd_c_postgres_code PRIVATE tmd::postgres tmd::postgres_url)
target_link_libraries(tmd_c_postgres PUBLIC tmd::c PkgConfig::libpq)
tmd_sources(tmd_c_postgres xa/problem.cpp)  # from tmd::xa, it could bring the schema along
target_link_libraries(tmd_c_postgres PRIVATE fmt::fmt)

tmd_c_library(c_mysql tmd-mysql client/c/drivers/mysql.cpp)
target_link_libraries(tmd_c_mysql_code PRIVATE tmd::mysql tmd::mysql_url)
target_link_libraries(tmd_c_mysql PUBLIC tmd::c PkgConfig::libmariadb)

target_link_libraries(tmd_c_api INTERFACE tmd_c_code)  # again, after those that need it

# The paths are relative to the file, so that --prefix may be given at install time.
function(tmd_pkg_config name description requires cflags libs)
  set(folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${folder}
    OUTPUT_VARIABLE to_headers)
  configure_file(packaging/tmd.pc.in pkgconfig/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

tmd_pkg_config(tmd "The C API" "" [[-I${includedir}]] [[-L${libdir} -ltmd]])
tmd_pkg_config(tmd-tx "X/Open TX, as <tx.h>" tmd [[-I${includedir}/tmd/xopen]] "")
tmd_pkg_config(tmd-postgres "The driver for PGconn" "tmd libpq" "" -ltmd-postgres)
tmd_pkg_config(tmd-mysql "The driver for MYSQL" "tmd libmariadb" "" -ltmd-mysql)
