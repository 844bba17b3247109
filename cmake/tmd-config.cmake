# find_package(tmd) gives tmd::client, and for the drivers tmd::postgres, tmd::mysql and
# tmd::libmysqlclient.

include(${CMAKE_CURRENT_LIST_DIR}/client-dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tmd-targets.cmake)
