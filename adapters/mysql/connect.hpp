// adapters/mysql/connect.hpp: opens a MYSQL* of MariaDB Connector/C as a URL says.
#pragma once

#include <mysql.h>

#include "adapters/mysql/url.hpp"

namespace tmd::mysql {

// `connection` is fresh from mysql_init(). Throws xa::Problem, and then it must be closed.
void connect(MYSQL* connection, const Endpoint& endpoint, unsigned long flags);

}  // namespace tmd::mysql
