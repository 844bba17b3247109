// client/opening.hpp: how a process gets into a transaction: it begins one, or it joins one.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "client/session_pool.hpp"
#include "xa/committer.hpp"

namespace tmd::client {

struct Opening {
  std::unique_ptr<Session> session;
  xa::TxId id;
  xa::Committer committer;
  std::string token;  // of a join
};

// These throw Unavailable, or UsageError for bad options.
Opening begin(SessionPool& pool, const TransactionOptions& options);
Opening join(SessionPool& pool, std::string_view token, xa::Duration patience);  // or JoinRefused

}  // namespace tmd::client
