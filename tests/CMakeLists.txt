# Tests are found by their place; adding one needs no edit here.
#
#   unit/*.cpp, protocol/*.cpp   one program, test_unit, that needs no server
#   database/SUITE/*.cpp         a program, test_SUITE, that runs against real servers
#   FOLDER/CMakeLists.txt        anything else, here, in bench/ or in examples/

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Every part of the product, with the headers that are not installed.
add_library(tmd_product INTERFACE)
target_link_libraries(tmd_product INTERFACE tmd::admin_cli tmd::daemon tmd::client tmd::postgres
  tmd::mysql fmt::fmt Threads::Threads)

# Unoptimized, because compiling a test takes far longer than running it.
function(tmd_test_code target)
  target_compile_options(${target} PRIVATE -O0)
  target_compile_definitions(${target} PRIVATE TMD_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
endfunction()

function(tmd_test_program name)
  tmd_program(test_${name} ${ARGN})
  tmd_test_code(test_${name})
  target_link_libraries(test_${name} PRIVATE tmd_product GTest::gmock rapidcheck)
endfunction()

# What tests, benchmarks and the chaos run share. It does not need GoogleTest.
tmd_library(test_support support/*.cpp)
target_compile_options(tmd_test_support PRIVATE -O1)
target_compile_definitions(tmd_test_support PRIVATE TMD_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  TMD_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(tmd_test_support PUBLIC tmd_product PkgConfig::libpq PkgConfig::libmariadb
  PkgConfig::librabbitmq mysqlcppconn::mysqlcppconn protobuf::libprotobuf)

set(skipped 77)
tmd_library(test_fixtures fixtures/*.cpp)
tmd_test_code(tmd_test_fixtures)
target_compile_definitions(tmd_test_fixtures PRIVATE TMD_SKIPPED=${skipped})
target_link_libraries(tmd_test_fixtures PUBLIC tmd::test_support GTest::gmock)

# Registers a command once for each set of servers; see support/servers.hpp.
function(tmd_database_test name)
  foreach(servers debian other)
    add_test(NAME ${name}.${servers} COMMAND ${ARGN})
    set_tests_properties(${name}.${servers} PROPERTIES ENVIRONMENT TMD_TEST_SERVERS=${servers}
      LABELS ${servers} SKIP_RETURN_CODE ${skipped} TIMEOUT 1200)
  endforeach()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/database
     database/*)
foreach(suite IN LISTS suites)
  tmd_test_program(${suite} database/${suite}/*.cpp)
  target_link_libraries(test_${suite} PRIVATE tmd::test_fixtures)
  add_dependencies(test_${suite} tmd tmctl)
  tmd_database_test(${suite} test_${suite})
endforeach()
add_dependencies(test_package tmd_python)  # which it installs

target_sources(test_etcd PRIVATE unit/log_contract.cpp)
set_property(TEST etcd.debian etcd.other APPEND PROPERTY ENVIRONMENT "RC_PARAMS=seed=1 max_success=15")

# What a switch answers does not depend on the servers beside it.
set_property(TEST xopen.other APPEND PROPERTY ENVIRONMENT GTEST_FILTER=Tx.*:CApi.*:InstalledC.*)

# Nor does what a broker answers.
set_property(TEST outbox.other APPEND PROPERTY ENVIRONMENT GTEST_FILTER=-ToBroker.*)

tmd_test_program(unit unit/*.cpp protocol/*.cpp)
target_link_libraries(test_unit PRIVATE GTest::gmock_main tmd::test_support)
add_test(NAME unit COMMAND test_unit)
set_tests_properties(unit PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)

file(GLOB projects CONFIGURE_DEPENDS */CMakeLists.txt ${PROJECT_SOURCE_DIR}/examples/CMakeLists.txt
     ${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt ${PROJECT_SOURCE_DIR}/bench/*/CMakeLists.txt)
foreach(file IN LISTS projects)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
  add_subdirectory(${folder} ${PROJECT_BINARY_DIR}/${relative})
endforeach()
