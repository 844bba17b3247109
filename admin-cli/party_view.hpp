// admin-cli/party_view.hpp: the transactions in a database and their locks, as people see them.
#pragma once

#include <string>

#include "admin-cli/daemon.hpp"
#include "admin-cli/output.hpp"

namespace tmd::cli {

using Findings = wire::Inspection::Database;

wire::Inspection inspect(const GlobalOptions& global, wire::InspectionRequest::Subject subject);

// Keeps whoever holds or wants the table, or with no table whoever waits or is prepared. Also keeps
// those that they wait for, and that wait for them.
void keep_blockers(wire::Inspection& inspection, const std::string& table);

// Its branch, or else its connection.
std::string name_of(const wire::Party& party);

// "a row of public.accounts"
std::string wanted_by(const wire::Party& party);

Table party_table(const Findings& database, const wire::Party& party);

// A line for each database that could not be read, or not in full.
std::string caveats(const wire::Inspection& inspection);

}  // namespace tmd::cli
