# find_package(tmd) gives tmd::client, and for the drivers tmd::postgres, tmd::mysql,
# tmd::libmysqlclient and tmd::xopen. For C it gives tmd::c, tmd::c_postgres and tmd::c_mysql.

include(${CMAKE_CURRENT_LIST_DIR}/client-dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tmd-targets.cmake)
