// client/branch.hpp: one branch on one of the application's connections.
//
// Invariant: after a branch's last operation its connection is idle or closed, so that a pool never
// hands out a connection that is still in a transaction.
#pragma once

#include <future>
#include <memory>
#include <optional>
#include <vector>

#include <tmd/connection.hpp>

#include "client/channel.hpp"
#include "xa/branch_sql.hpp"

namespace tmd::client {

class Branch {
 public:
  Branch(xa::BranchSpec spec, std::unique_ptr<Connection> connection);

  xa::Started start(Deadline deadline);

  // Whether an operation runs only while some thread waits for it.
  bool blocks() const { return pipeline_ == nullptr; }

  // Sets an operation going. A driver that blocks runs it on a helper thread if `in_background`,
  // and else in collect().
  void launch(xa::Operation operation, bool in_background);
  xa::Reply collect(Deadline deadline);

 private:
  void run(xa::Script script, bool pipelined, bool in_background);
  std::vector<Result> results(Deadline deadline);
  bool reusable_after(const xa::Reply& reply) const;

  xa::BranchSpec spec_;
  std::unique_ptr<Connection> connection_;
  PipelinedConnection* pipeline_;
  const xa::BranchSql* sql_;
  xa::Operation operation_ = xa::Operation::Rollback;
  bool needless_ = false;  // the operation has nothing left to do
  std::optional<DatabaseError> earlier_error_;
  std::future<std::vector<Result>> running_;  // unless the statements are in the pipeline
};

}  // namespace tmd::client
