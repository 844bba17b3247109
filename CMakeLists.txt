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

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
