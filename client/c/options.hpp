// client/c/options.hpp: the C API's options and enums, as the C++ library's. Throws UsageError.
#pragma once

#include <tmd/tmd.h>
#include <tmd/client.hpp>

struct tmd_client {
  tmd::Client client;
};

namespace tmd::c {

ClientOptions from_c(const tmd_client_options* given);
TransactionOptions from_c(const tmd_transaction_options* given);
JoinOptions from_c(const tmd_join_options* given);
BranchOptions from_c(const tmd_branch_options* given);

static_assert(TMD_IS_UNKNOWN == static_cast<int>(Outcome::Unknown) &&
              TMD_IS_IN_PROGRESS == static_cast<int>(Outcome::InProgress) &&
              TMD_IS_COMMITTED == static_cast<int>(Outcome::Committed) &&
              TMD_IS_ROLLED_BACK == static_cast<int>(Outcome::RolledBack) &&
              TMD_IS_MIXED == static_cast<int>(Outcome::Mixed));

inline tmd_outcome to_c(Outcome outcome) { return static_cast<tmd_outcome>(outcome); }

}  // namespace tmd::c
