// bench/interfaces.hpp: the ways into tmd other than the C++ library on the C drivers.
#pragma once

#include <vector>

#include "bench/tournament.hpp"

namespace tmd::bench {

// sql::Connection in place of MYSQL*.
std::vector<Contender> connector_cpp(Arena& arena);

// The C API, TX, and a third branch on a switch.
std::vector<Contender> c_and_xopen(Arena& arena);

// libpqxx in place of PGconn*, and PgBouncer in front of PostgreSQL.
std::vector<Contender> drivers(Arena& arena);

// The Python package, with each driver and framework.
std::vector<Contender> python(Arena& arena);

// A join, and the HTTP API from Node.js.
std::vector<Contender> services(Arena& arena);

}  // namespace tmd::bench
