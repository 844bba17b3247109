// adapters/mysql/work.hpp: a working connection to MySQL or MariaDB, with prepared statements.
#pragma once

#include <memory>
#include <stop_token>

#include "xa/work.hpp"

namespace tmd::mysql {

std::unique_ptr<xa::WorkConnection> make_work(const xa::ResourceConfig& account,
                                              std::stop_token stop, Isolation isolation);

}  // namespace tmd::mysql
