// xa/inspector.hpp: one database, as a DBA wants to see it: who holds what, whether it is set up
// well, and the SQL that sets it up.
//
// Invariant: an inspector changes nothing. What it may not see is named, never shown as absent.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "xa/resource.hpp"

namespace tmd::xa {

struct Diagnosis {
  enum class Grade { Ok, Note, Warning, Fault };

  std::string subject;
  Grade grade = Grade::Ok;
  std::string finding;
  std::string cost;  // the promise that it puts at risk, and how
  std::string remedy;
};

// NAME, or NAME@HOST on MySQL.
struct Accounts {
  std::string daemon;  // if empty, the user in the URL
  std::vector<std::string> applications;
};

struct SetupStep {
  std::string comment;
  std::vector<std::string> statements;
  std::vector<std::string> removal;
};

// Blocking with a bounded wait, and used by one thread at a time. Throws ResourceError.
class Inspector {
 public:
  virtual ~Inspector() = default;

  // These need no connection.
  virtual const ResourceInfo& info() const = 0;
  virtual std::vector<SetupStep> setup(const Accounts& accounts) const = 0;
  virtual SetupStep grants(const std::vector<std::string>& rights,
                           const std::string& account) const = 0;  // if empty, the URL's user
  virtual std::string sql_to_finish(const BranchId& branch, Resolution resolution) const = 0;
  virtual std::string sql_to_end(const std::string& connection) const = 0;

  // The connection that the rest uses. The caller opens it.
  virtual Resource& resource() = 0;

  // As Resource's, in full depth.
  virtual Activity activity(Branches live) = 0;

  virtual std::vector<Diagnosis> checkup() = 0;

  // Why tmd's tables cannot be used; empty if they can.
  virtual std::string table_trouble() = 0;

  // The connection, if any, on which each branch's client may still be at work.
  virtual std::map<BranchId, std::string> connections(Branches branches) = 0;

  // Witnesses, committed or not, where the server shows both. It needs tmd's tables.
  virtual std::vector<BranchId> witnesses_in_flight(std::span<const TxId> transactions) = 0;
};

}  // namespace tmd::xa
