// tmd/api/remote_branch.hpp: a branch on a connection of an HTTP caller's. It turns each operation
// into a task for the caller, and the caller's results into a reply.
#pragma once

#include <optional>
#include <vector>

#include "tmd/api/api.pb.h"
#include "xa/branch_sql.hpp"
#include "xa/resource.hpp"

namespace tmd::daemon {

class RemoteBranch {
 public:
  RemoteBranch(std::uint32_t connection, const xa::ResourceInfo& resource, xa::BranchSpec spec);

  const xa::ResourceInfo& resource() const { return resource_; }
  const xa::BranchSpec& spec() const { return spec_; }

  // Each sets the script, which stays until results have come for it.
  void start();
  void launch(xa::Operation operation);
  bool busy() const { return !script_.statements.empty(); }

  // Of the script that is set, and of one that launch() would set.
  api::Task task() const;
  api::Task task_for(xa::Operation operation) const;

  // Throws Rejection, and changes nothing.
  std::vector<Result> validated(const api::TaskResults& task) const;
  void take(std::vector<Result> results);

  // Once it is no longer busy.
  xa::Started started();
  xa::Reply reply();

  // True once, when the caller must close the connection.
  bool take_spoiled();

 private:
  api::Task task_of(const xa::Script& script) const;

  std::uint32_t connection_;
  xa::ResourceInfo resource_;
  xa::BranchSpec spec_;
  const xa::BranchSql* sql_;
  std::optional<xa::Operation> operation_;  // none while it starts
  xa::Script script_;
  std::vector<Result> results_;
  bool probing_ = false;
  bool untouched_ = false;  // the connection is in a transaction of the application's own
  bool spoiled_ = false;
  bool closed_ = false;
};

}  // namespace tmd::daemon
