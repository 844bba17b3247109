# Third-party libraries, all packaged by Debian 12.

include(${CMAKE_CURRENT_LIST_DIR}/client-dependencies.cmake)

find_package(Boost 1.74 REQUIRED CONFIG)
find_path(MYSQLCPPCONN_INCLUDE_DIR cppconn/connection.h PATH_SUFFIXES jdbc mysql-cppconn/jdbc)

# The rest is for the programs.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(tomlplusplus REQUIRED)

pkg_check_modules(libpq REQUIRED IMPORTED_TARGET GLOBAL libpq)
pkg_check_modules(libmariadb REQUIRED IMPORTED_TARGET GLOBAL libmariadb)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc)
pkg_check_modules(libcurl REQUIRED IMPORTED_TARGET libcurl>=7.87)
pkg_check_modules(librabbitmq REQUIRED IMPORTED_TARGET librabbitmq)
pkg_check_modules(libsystemd REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(liburiparser REQUIRED IMPORTED_TARGET liburiparser)

if(NOT MYSQLCPPCONN_INCLUDE_DIR)
  message(FATAL_ERROR "The headers of MySQL Connector/C++ are missing: install libmysqlcppconn-dev")
endif()
find_library(MYSQLCPPCONN_LIBRARY mysqlcppconn REQUIRED)
add_library(mysqlcppconn::mysqlcppconn UNKNOWN IMPORTED)
set_target_properties(mysqlcppconn::mysqlcppconn PROPERTIES
  IMPORTED_LOCATION ${MYSQLCPPCONN_LIBRARY}
  INTERFACE_INCLUDE_DIRECTORIES ${MYSQLCPPCONN_INCLUDE_DIR})
