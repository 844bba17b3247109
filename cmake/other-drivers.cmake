# Drivers that only tests, examples and benchmarks link: Debian's libpqxx, and those under
# TMD_TEST_DRIVERS_PREFIX. That is a conda-forge environment, made as in .ci/run, with current
# libpqxx, a compiler new enough for it, and Oracle's libmysqlclient.
include_guard(GLOBAL)

pkg_check_modules(libpqxx REQUIRED IMPORTED_TARGET GLOBAL libpqxx)

set(TMD_TEST_DRIVERS_PREFIX "" CACHE PATH "Current libpqxx and Oracle's libmysqlclient, for tests")
if(NOT TMD_TEST_DRIVERS_PREFIX)
  return()
endif()

# Each needs the newer C++ runtime and libpq beside it, which are meant to hide the system's.
function(tmd_other_driver target library)
  set(folder ${TMD_TEST_DRIVERS_PREFIX}/lib)
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_link_libraries(${target} INTERFACE -l:${library} -l:libstdc++.so.6)
  target_link_options(${target} INTERFACE -L${folder} LINKER:-rpath,${folder}
    LINKER:--allow-shlib-undefined)
endfunction()

tmd_other_driver(current::pqxx libpqxx.so)
tmd_other_driver(oracle::library libmysqlclient.so)
add_library(oracle::headers INTERFACE IMPORTED GLOBAL)
target_include_directories(oracle::headers INTERFACE ${TMD_TEST_DRIVERS_PREFIX}/include/mysql)

# One source, which the environment's compiler compiles because libpqxx 8 needs <format>. The further
# arguments are what it links.
function(tmd_program_on_current_pqxx name source)
  set(prefix ${TMD_TEST_DRIVERS_PREFIX})
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  set(ours . xa/include client/include adapters/postgres/include adapters/mysql/include)
  list(TRANSFORM ours PREPEND -I${PROJECT_SOURCE_DIR}/)
  list(TRANSFORM libmariadb_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mariadb)
  file(GLOB compiler ${prefix}/bin/*-linux-gnu-g++)
  add_custom_command(OUTPUT ${object}
    COMMAND ${compiler} -std=c++20 -fPIE -Wall -Wextra -Wno-missing-field-initializers
      $<IF:$<BOOL:${TMD_WERROR}>,-Werror,-Wno-error> ${ours} ${mariadb} -isystem ${prefix}/include
      -idirafter /usr/include -MD -MF ${object}.d -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}
    DEPENDS ${source} DEPFILE ${object}.d VERBATIM)
  add_executable(${name} ${object})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${name} PRIVATE current::pqxx ${ARGN})
endfunction()
