# What the client library links. The installed package reads this too, so a driver that an
# application does not use may be missing.

find_package(fmt REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Protobuf 22 and later need their own package file, which Debian's 3.21 lacks.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()

pkg_check_modules(libpq QUIET IMPORTED_TARGET GLOBAL libpq)
pkg_check_modules(libmariadb QUIET IMPORTED_TARGET GLOBAL libmariadb)
