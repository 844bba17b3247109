// admin-cli/tables.hpp: the parts of "status" and "list" that other commands show too.
#pragma once

#include "admin-cli/daemon.hpp"
#include "admin-cli/output.hpp"

namespace tmd::cli {

wire::Status status_now(const GlobalOptions& global);
wire::Listing listing_now(const GlobalOptions& global);

Table summary_table(const wire::Status& status);

// These start with a heading.
Table resource_table(const wire::Status& status);
Table transaction_table(const wire::Listing& listing);

}  // namespace tmd::cli
