cmake_minimum_required(VERSION 3.25)
project(tmd VERSION 0.1.0 DESCRIPTION "Transaction manager for PostgreSQL, MySQL and MariaDB"
        LANGUAGES CXX)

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
foreach(schema tmd audit inspection operations outbox sagas)
  tmd_message_schema(xa xa/${schema}.proto)
endforeach()
target_link_libraries(tmd_xa PRIVATE $<BUILD_INTERFACE:Boost::headers> fmt::fmt protobuf::libprotobuf)

# The adapters come in three layers, so that an application links only the drivers that it uses:
# each dialect's statements, the drivers that carry them, and the daemon's side.
tmd_library(sql adapters/*/sql.cpp)
target_link_libraries(tmd_sql PUBLIC tmd::xa PRIVATE $<BUILD_INTERFACE:Boost::headers> fmt::fmt)

if(libpq_FOUND)
  tmd_library(postgres adapters/postgres/*_driver.cpp)
  tmd_public_headers(postgres adapters/postgres/include)
  target_link_libraries(tmd_postgres PUBLIC tmd::xa PkgConfig::libpq)
endif()

if(libmariadb_FOUND AND MYSQLCPPCONN_INCLUDE_DIR)
  tmd_library(mysql adapters/mysql/*_driver.cpp)
  tmd_public_headers(mysql adapters/mysql/include)
  target_include_directories(tmd_mysql SYSTEM PRIVATE ${MYSQLCPPCONN_INCLUDE_DIR})
  target_link_libraries(tmd_mysql PUBLIC tmd::xa PkgConfig::libmariadb)
endif()

# The driver for Oracle's C library is all in headers, and the application brings that library.
add_library(tmd_libmysqlclient INTERFACE)
add_library(tmd::libmysqlclient ALIAS tmd_libmysqlclient)
set_target_properties(tmd_libmysqlclient PROPERTIES EXPORT_NAME libmysqlclient)
target_include_directories(tmd_libmysqlclient INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/adapters/mysql/include>)
target_link_libraries(tmd_libmysqlclient INTERFACE tmd::xa)

# X/Open switches, in an application or in tmd-switch.
file(GLOB xopen_sources CONFIGURE_DEPENDS adapters/xopen/*.cpp)
list(FILTER xopen_sources EXCLUDE REGEX "/main\\.cpp$")
tmd_library(xopen ${xopen_sources})
tmd_public_headers(xopen adapters/xopen/include)
target_link_libraries(tmd_xopen PUBLIC tmd::xa PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

# Sockets and TLS, for the client library and the daemon alike.
tmd_library(transport transport/*.cpp)
target_link_libraries(tmd_transport PUBLIC tmd::xa PRIVATE fmt::fmt OpenSSL::SSL)

# The client library.
tmd_library(client client/*.cpp)
tmd_public_headers(client client/include)
target_link_libraries(tmd_client PUBLIC tmd::xa PRIVATE tmd::sql tmd::transport fmt::fmt Threads::Threads
  protobuf::libprotobuf)

option(TMD_PYTHON "Build the Python package, if Python's headers are there" ${PROJECT_IS_TOP_LEVEL})
if(TMD_PYTHON)
  add_subdirectory(client/python)
endif()

# An application that embeds tmd, as by FetchContent, gets the library and nothing else.
if(NOT PROJECT_IS_TOP_LEVEL)
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

# The decision log.
tmd_library(journal journal/*.cpp)
tmd_message_schema(journal journal/branches.proto)
target_link_libraries(tmd_journal PUBLIC tmd::xa
  PRIVATE Boost::headers fmt::fmt OpenSSL::Crypto protobuf::libprotobuf SQLite::SQLite3)

# The same log in etcd, and the election of its leader.
tmd_library(etcd journal/etcd/*.cpp)
tmd_message_schema(etcd journal/etcd/api.proto)
tmd_message_schema(etcd journal/etcd/records.proto)
target_link_libraries(tmd_etcd PUBLIC tmd::journal PRIVATE fmt::fmt protobuf::libprotobuf PkgConfig::grpc)

# The scanner, takeover, and the engine that joins them to the protocol.
tmd_library(recovery recovery/*.cpp)
target_link_libraries(tmd_recovery PUBLIC tmd::xa PRIVATE fmt::fmt)

# Config files and URLs, for the daemon and for tx_open().
tmd_library(settings settings/*.cpp)
target_link_libraries(tmd_settings PUBLIC tmd::xa PRIVATE tmd::xopen fmt::fmt tomlplusplus::tomlplusplus)

tmd_library(postgres_url adapters/postgres/url.cpp)
target_link_libraries(tmd_postgres_url PRIVATE tmd::postgres fmt::fmt)

tmd_library(mysql_url adapters/mysql/url.cpp adapters/mysql/connect.cpp)
target_link_libraries(tmd_mysql_url PRIVATE tmd::mysql fmt::fmt PkgConfig::liburiparser)

include(cmake/c-api.cmake)

# HTTP calls, and the config keys for them and for retries.
tmd_library(http adapters/http/*.cpp)
target_link_libraries(tmd_http PUBLIC tmd::xa PRIVATE Boost::headers fmt::fmt OpenSSL::Crypto PkgConfig::libcurl)
tmd_library(call_settings tmd/workflows/call_settings.cpp)
target_link_libraries(tmd_call_settings PUBLIC tmd::settings PRIVATE tmd::transport fmt::fmt)

# The daemon's side of the adapters.
tmd_library(sql_resource adapters/common/*.cpp)
target_link_libraries(tmd_sql_resource PUBLIC tmd::sql fmt::fmt)

tmd_library(postgres_resource adapters/postgres/resource.cpp adapters/postgres/activity.cpp
  adapters/postgres/inspector.cpp)
target_link_libraries(tmd_postgres_resource PUBLIC tmd::xa tmd::postgres_url
  PRIVATE tmd::sql_resource tmd::postgres)

tmd_library(mysql_resource adapters/mysql/resource.cpp adapters/mysql/xid.cpp
  adapters/mysql/activity.cpp adapters/mysql/inspector.cpp adapters/mysql/trx_table.cpp)
target_link_libraries(tmd_mysql_resource PUBLIC tmd::xa tmd::mysql_url
  PRIVATE tmd::sql_resource tmd::mysql mysqlcppconn::mysqlcppconn)

tmd_library(xopen_resource adapters/xopen/daemon/*.cpp)
target_link_libraries(tmd_xopen_resource PUBLIC tmd::xopen PRIVATE fmt::fmt)
tmd_program(tmd-switch adapters/xopen/main.cpp)
target_link_libraries(tmd-switch PRIVATE tmd::xopen)

# What sagas and the outbox share, and the connections that they work on.
tmd_library(work adapters/*/work.cpp adapters/mysql/parameters.cpp)
target_link_libraries(tmd_work PUBLIC tmd::xa
  PRIVATE tmd::sql_resource tmd::postgres tmd::mysql tmd::mysql_url)

tmd_library(workflows tmd/workflows/connections.cpp adapters/guard/provision.cpp)
target_link_libraries(tmd_workflows PUBLIC tmd::recovery tmd::settings tmd::sql
  PRIVATE tmd::work tmd::postgres_resource tmd::mysql_resource fmt::fmt)

# Sagas: their machine, scheduler and calls; and their config, threads and views in the daemon.
tmd_library(sagas workflows/sagas/*.cpp)
tmd_message_schema(sagas workflows/sagas/records.proto)
target_link_libraries(tmd_sagas PUBLIC tmd::xa
  PRIVATE tmd::http tmd::sql_resource nlohmann_json::nlohmann_json OpenSSL::Crypto protobuf::libprotobuf)
tmd_library(saga_service tmd/sagas/*.cpp)
target_link_libraries(tmd_saga_service PUBLIC tmd::sagas tmd::workflows
  PRIVATE tmd::call_settings tmd::http fmt::fmt protobuf::libprotobuf)

# The outbox: its relay, without I/O; its tables and destinations; its threads and config.
tmd_library(relay workflows/outbox/*.cpp)
target_link_libraries(tmd_relay PUBLIC tmd::xa PRIVATE fmt::fmt)
tmd_library(outbox_adapters adapters/outbox/*.cpp adapters/amqp/*.cpp)
target_link_libraries(tmd_outbox_adapters PUBLIC tmd::xa
  PRIVATE tmd::http tmd::sql_resource tmd::postgres OpenSSL::SSL PkgConfig::librabbitmq)
tmd_library(outbox tmd/outbox/*.cpp)
target_link_libraries(tmd_outbox PUBLIC tmd::relay tmd::outbox_adapters tmd::workflows
  PRIVATE tmd::call_settings tmd::http fmt::fmt protobuf::libprotobuf)

# The daemon.
file(GLOB daemon_sources CONFIGURE_DEPENDS tmd/*.cpp tmd/api/*.cpp)
list(FILTER daemon_sources EXCLUDE REGEX "/main\\.cpp$")
tmd_library(daemon ${daemon_sources})
tmd_message_schema(daemon tmd/log_line.proto)
tmd_message_schema(daemon tmd/api/api.proto)
target_compile_definitions(tmd_daemon PUBLIC TMD_VERSION="${PROJECT_VERSION}")
target_link_libraries(tmd_daemon
  PUBLIC tmd::recovery tmd::transport tmd::journal tmd::postgres_resource tmd::mysql_resource
         tmd::xopen_resource tmd::settings tmd::etcd tmd::workflows tmd::saga_service tmd::outbox
  PRIVATE Boost::headers fmt::fmt protobuf::libprotobuf spdlog::spdlog PkgConfig::libsystemd)
tmd_program(tmd tmd/main.cpp)
target_link_libraries(tmd PRIVATE tmd::daemon CLI11::CLI11)
add_dependencies(tmd tmd-switch)

# tmctl.
file(GLOB admin_cli_sources CONFIGURE_DEPENDS admin-cli/*.cpp)
list(FILTER admin_cli_sources EXCLUDE REGEX "/main\\.cpp$")
tmd_library(admin_cli ${admin_cli_sources})
tmd_message_schema(admin_cli admin-cli/tmctl.proto)
tmd_message_schema(admin_cli admin-cli/dba.proto)
target_link_libraries(tmd_admin_cli PUBLIC tmd::client protobuf::libprotobuf
  PRIVATE tmd::daemon tmd::postgres tmd::mysql Boost::headers fmt::fmt)
target_link_libraries(tmd_admin_cli PRIVATE tmd::journal CLI11::CLI11 tomlplusplus::tomlplusplus)
tmd_program(tmctl admin-cli/main.cpp)
target_compile_definitions(tmctl PRIVATE TMD_VERSION="${PROJECT_VERSION}")
target_link_libraries(tmctl PRIVATE tmd::admin_cli CLI11::CLI11)

include(cmake/install.cmake)

option(BUILD_TESTING "Build the tests, benchmarks and examples" ON)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
