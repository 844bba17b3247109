cmake_minimum_required(VERSION 3.25)
project(tmd VERSION 0.1.0 DESCRIPTION "Transaction manager for PostgreSQL, MySQL and MariaDB"
        LANGUAGES CXX)

option(BUILD_TESTING "Build the tests, benchmarks and examples" ${PROJECT_IS_TOP_LEVEL})
option(TMD_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")  # assertions stay on in every build
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# The protocol, without I/O.
tmd_library(xa xa/*.cpp)
tmd_public_headers(xa xa/include)
tmd_message_schema(xa xa/tmd.proto)
target_link_libraries(tmd_xa PRIVATE fmt::fmt protobuf::libprotobuf)

# The decision log.
tmd_library(journal journal/*.cpp)
tmd_message_schema(journal journal/branches.proto)
target_link_libraries(tmd_journal PUBLIC tmd::xa
  PRIVATE fmt::fmt protobuf::libprotobuf SQLite::SQLite3)

# The daemon's side of each kind of database.
tmd_library(postgres_resource adapters/postgres/url.cpp)
target_link_libraries(tmd_postgres_resource PUBLIC tmd::xa PRIVATE fmt::fmt PkgConfig::libpq)
tmd_library(mysql_resource adapters/mysql/url.cpp)
target_link_libraries(tmd_mysql_resource PUBLIC tmd::xa PRIVATE fmt::fmt PkgConfig::liburiparser)

# The daemon.
file(GLOB daemon_sources CONFIGURE_DEPENDS tmd/*.cpp)
list(FILTER daemon_sources EXCLUDE REGEX "/main\\.cpp$")
tmd_library(daemon ${daemon_sources})
target_link_libraries(tmd_daemon PUBLIC tmd::xa tmd::journal tmd::postgres_resource tmd::mysql_resource
  PRIVATE fmt::fmt tomlplusplus::tomlplusplus)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
