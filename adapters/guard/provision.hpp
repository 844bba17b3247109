// adapters/guard/provision.hpp: creates and grants the tables of sagas and the outbox.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "xa/work.hpp"

namespace tmd::adapters {

// What the working account needs for any work, as each stands between GRANT and TO.
std::vector<std::string> rights_beside_tables(const xa::ResourceInfo& resource);

// Why the account cannot use the table, or nothing. It blocks, and changes nothing.
std::string table_trouble(const xa::ResourceConfig& account, const xa::WorkTable& table);

// Sees to it that the working account can use the table, as far as the daemon's own account may
// create and grant. Returns why it cannot, with the SQL that mends it, or nothing. It blocks, on
// connections of its own.
std::string provide_table(const xa::WorkLogin& login, const xa::Warrant& warrant,
                          const xa::WorkTable& table, bool may_create, const std::stop_token& stop);

}  // namespace tmd::adapters
