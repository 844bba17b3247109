// adapters/common/sql_resource.hpp: the part of the daemon's work on tmd's tables that reads the
// same in every SQL dialect.
#pragma once

#include <string>
#include <vector>

#include "adapters/common/tables.hpp"
#include "xa/resource.hpp"

namespace tmd::adapters {

// Bounds each wait for a database, so that one that hangs is noticed.
inline constexpr std::chrono::seconds kConnectTimeout{3};
inline constexpr std::chrono::seconds kStatementTimeout{5};

// The name of the lock that keeps two daemons with one log apart; at most 64 bytes.
std::string log_lock_name(xa::LogId log, std::string_view resource);

class SqlResource : public xa::Resource {
 public:
  std::string check_tables(bool create) override;
  std::optional<xa::Identity> identity(xa::LogId log) override;
  void set_identity(xa::LogId log, const xa::Identity& identity) override;
  std::set<xa::BranchId> witnessed(xa::Branches branches) override;
  std::vector<xa::BranchId> witnesses_of(std::span<const xa::TxId> transactions) override;
  std::vector<xa::BranchId> witnesses_between(const std::string& after, const std::string& before,
                                              std::size_t limit) override;

  // What an inspector builds on.

  using Rows = std::vector<std::vector<std::string>>;

  // Returns the server's error. Throws if the connection is lost.
  virtual Result attempt(const std::string& sql) = 0;

  // Throws on any error.
  Rows query(const std::string& sql);

  // Runs them until one fails.
  std::optional<DatabaseError> first_error(const std::vector<std::string>& statements);

  // The account that this connection uses, as GRANT spells it.
  virtual std::string grantee() = 0;

  const std::string& witness_table() const { return witness_table_; }
  const std::string& identity_table() const { return identity_table_; }
  virtual std::vector<std::string> table_definitions() const = 0;

  // The error, if any, that the daemon would meet on its tables.
  std::optional<DatabaseError> try_tables();

  // What the daemon needs on each table, as it stands between GRANT and TO.
  std::vector<std::string> table_rights() const;

 protected:
  using TableNamer = std::string (*)(std::string_view schema, std::string_view table);

  SqlResource(const xa::ResourceInfo& info, TableNamer table_name);

  // What follows an INSERT into the identity table to make it set `assignments` on a duplicate.
  virtual std::string on_duplicate_identity(const std::string& assignments) const = 0;

  // 'a', 'b', 'c'
  static std::string name_list(xa::Branches branches);

  std::string log_lock_name(xa::LogId log) const { return adapters::log_lock_name(log, name_); }

  const std::string name_;
  const std::string witness_table_;
  const std::string identity_table_;

 private:
  std::vector<xa::BranchId> select_witnesses(const std::string& condition);
};

}  // namespace tmd::adapters
