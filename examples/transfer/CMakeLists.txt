# An application that uses an installed tmd. Copy this folder anywhere, then:
#
#   cmake -B build -DCMAKE_PREFIX_PATH=/where/tmd/is/installed && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(transfer LANGUAGES CXX)

find_package(tmd REQUIRED)

# PGconn* alone. It links no MySQL library.
add_executable(transfer_postgres postgres.cpp)
target_link_libraries(transfer_postgres PRIVATE tmd::client tmd::postgres)

# PGconn* and MYSQL*.
add_executable(transfer_mysql mysql.cpp)
target_link_libraries(transfer_mysql PRIVATE tmd::client tmd::postgres tmd::mysql)

# PGconn* and sql::Connection*. Connector/C++ is under the GPL, so tmd leaves it to you to link.
find_library(MYSQLCPPCONN_LIBRARY mysqlcppconn REQUIRED)
add_executable(transfer_connector connector.cpp)
target_link_libraries(transfer_connector PRIVATE tmd::client tmd::postgres tmd::mysql
  ${MYSQLCPPCONN_LIBRARY})
