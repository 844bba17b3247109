// adapters/guard/sql.hpp: the statements on tmd_guard, in both dialects.
//
//   id       a saga's step, or a message
//   state    see adapters/guard/rules.hpp
//   result   what the action gave, for whoever repeats it; or why it was refused
//   calls    how often it was asked for
//   expires  seconds since 1970; NULL in a saga's rows, which go with it
//
// Every call begins by writing the row. That takes its lock in one step, where a failed insert
// would leave shared locks for MySQL to deadlock on. It also makes each commit wait for the disk,
// so nobody reports a state that it has seen and that a crash could still take back.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tmd/connection.hpp>

#include "adapters/guard/rules.hpp"
#include "xa/work.hpp"

namespace tmd::guard {

inline constexpr std::size_t kMaxId = 255;
inline constexpr std::size_t kPruneBatch = 500;

struct Row {
  State state = State::New;
  std::string result;
};

// Ids and results are written in hexadecimal, so no setting of the connection can change them.
class Sql {
 public:
  // Without a schema, the table is wherever the connection finds it.
  Sql(Dialect dialect, std::string_view schema);

  std::string definition() const;
  std::vector<std::string> trials() const;
  xa::WorkTable work_table() const;
  static constexpr const char* kRights = "SELECT, INSERT, UPDATE, DELETE";

  // For an application's connection. They fail on one that is in a transaction, if it cannot tell.
  std::vector<std::string> begin(Isolation isolation) const;
  std::string commit() const;
  std::string rollback() const;

  // Around the application's work. The savepoint shows that the transaction is still the same.
  static constexpr const char* kStartWork = "SAVEPOINT tmd_guard";
  static constexpr const char* kKeepWork = "RELEASE SAVEPOINT tmd_guard";
  static constexpr const char* kUndoWork = "ROLLBACK TO SAVEPOINT tmd_guard";

  // The daemon's short way for an action, with the id as its parameter. It fails if there is a row.
  std::string claim() const;
  std::string claim_many(std::size_t count, std::chrono::seconds keep) const;

  // Those of the ids that have a row.
  std::string present(std::span<const std::string> ids) const;

  // Sets the result of a row that was just claimed. Its parameters are the result and the id.
  std::string keep_result() const;

  std::string lock(std::string_view id, std::optional<std::chrono::seconds> keep) const;
  std::string read(std::string_view id) const;
  std::string write(std::string_view id, const Row& row) const;

  // From the first two columns that read() gives. Nothing if a later tmd wrote them.
  static std::optional<Row> row_of(std::string_view state, const std::string& result);

  // Up to kPruneBatch expired ids that sort between these, each to be passed through decode().
  std::string expired(std::string_view after, std::optional<std::string_view> before = {}) const;
  std::string lasting(std::string_view after) const;  // the same for ids that never expire
  static std::string decode(const std::string& column);

  std::string erase(std::span<const std::string> ids, bool only_if_expired) const;

  // As a literal.
  std::string text(std::string_view value) const;

 private:
  std::string page(std::string_view after, const std::string& condition) const;
  std::string bytes(std::string_view value) const;
  std::vector<std::string> texts(std::span<const std::string> values) const;
  std::string_view now() const;

  bool postgres_;
  std::string table_;
};

}  // namespace tmd::guard
