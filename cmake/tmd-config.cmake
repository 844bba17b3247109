# find_package(tmd) gives tmd::client, and tmd::postgres and tmd::mysql for the drivers.

include(${CMAKE_CURRENT_LIST_DIR}/client-dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tmd-targets.cmake)
