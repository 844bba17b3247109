# An application that gets tmd's library by FetchContent, where the daemon's dependencies are missing.
cmake_minimum_required(VERSION 3.25)
project(fetcher LANGUAGES CXX)

foreach(package CLI11 GTest spdlog SQLite3 tomlplusplus)
  set(CMAKE_DISABLE_FIND_PACKAGE_${package} ON)
endforeach()

include(CTest)
include(FetchContent)
FetchContent_Declare(tmd GIT_REPOSITORY ${TMD_URL} GIT_TAG ${TMD_TAG})
FetchContent_MakeAvailable(tmd)

add_executable(transfer ${tmd_SOURCE_DIR}/examples/transfer/postgres.cpp)
target_link_libraries(transfer PRIVATE tmd::client tmd::postgres)
