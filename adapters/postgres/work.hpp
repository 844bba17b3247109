// adapters/postgres/work.hpp: a working connection to PostgreSQL, in libpq's pipeline mode.
#pragma once

#include <memory>
#include <stop_token>

#include "xa/work.hpp"

namespace tmd::postgres {

std::unique_ptr<xa::WorkConnection> make_work(const xa::ResourceConfig& account,
                                              std::stop_token stop, Isolation isolation);

}  // namespace tmd::postgres
