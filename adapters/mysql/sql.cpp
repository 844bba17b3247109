#include "adapters/mysql/sql.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>

#include "adapters/common/tables.hpp"
#include "adapters/mysql/error_codes.hpp"

namespace tmd::mysql {
namespace {

using xa::Operation;
using xa::Reply;
using Status = Reply::Status;

constexpr std::string_view kYes = "1";

bool is_any(const DatabaseError& error, std::initializer_list<int> codes) {
  return std::ranges::count(codes, error.code) > 0;
}

// InnoDB has undone the whole branch. MariaDB says so only by naming the state.
bool was_victim(const DatabaseError& error) {
  return is_any(error, {kDeadlock, kXaRolledBack, kXaTimedOut, kXaDeadlocked}) ||
         (error.code == kWrongXaState && error.message.find("ROLLBACK ONLY") != std::string::npos);
}

// After any other error from a prepare or a one-phase commit, it may have happened all the same.
bool came_before_any_effect(const DatabaseError& error) {
  return was_victim(error) ||
         is_any(error, {kUnknownXid, kWrongXaState, kLockWaitTimeout, kReadOnlyServer});
}

// MariaDB keeps a branch attached when its commit fails, and then the lock must stay too.
std::string release_lock(const xa::BranchId& branch) {
  return fmt::format("/*M! NOT @@in_transaction AND */ RELEASE_LOCK('{}')", branch.short_name());
}

std::string confirm_release(const xa::BranchId& branch) {
  return "SELECT " + release_lock(branch) + " held";
}

// The place in its script of the statement that does it.
std::size_t decisive_statement(Operation operation) {
  if (operation == Operation::CommitOnePhase) return 2;
  return operation == Operation::Prepare || operation == Operation::Rollback ? 1 : 0;
}

bool says_one(const Result& result) {
  return !result.rows.empty() && !result.rows[0].empty() && result.rows[0][0] == kYes;
}

const DatabaseError* first_error(std::span<const Result> results) {
  const auto failed =
      std::ranges::find_if(results, [](const Result& r) { return r.error.has_value(); });
  return failed == results.end() ? nullptr : &*failed->error;
}

// The top of UUID_SHORT() is the server's start time. MariaDB skips the versioned comment.
std::string lock_and_identify(const xa::BranchId& branch) {
  return fmt::format(
      "SELECT GET_LOCK('{}', 0) locked, /*!80029 @@xa_detach_on_prepare AND */ 1 detaches, "
      "CONCAT_WS(' ', UUID_SHORT() >> 24, @@hostname, @@port, @@datadir, "
      "@@innodb_flush_log_at_trx_commit, @@sync_binlog) fingerprint",
      branch.short_name());
}

class MysqlSql : public xa::BranchSql {
 public:
  xa::Script start(const xa::BranchSpec& branch) const override {
    std::vector<std::string> statements;
    if (branch.isolation != Isolation::Default) {
      statements.push_back(
          fmt::format("SET TRANSACTION ISOLATION LEVEL {}", xa::sql_name(branch.isolation)));
    }
    if (branch.read_only) statements.emplace_back("SET TRANSACTION READ ONLY");
    statements.push_back("XA START " + xid(branch.id));
    if (!branch.schema.empty()) {
      statements.push_back(
          adapters::insert_witness(table_name(branch.schema, adapters::kWitnessTable), branch.id));
    }
    statements.push_back(lock_and_identify(branch.id));
    return {std::move(statements)};
  }

  xa::Started read_start(const xa::BranchSpec& branch,
                         std::span<const Result> results) const override {
    if (const DatabaseError* error = first_error(results)) {
      xa::Started failed{{connection_lost(*error) ? Status::Lost : Status::Refused, *error}};
      failed.untouched = is_any(*error, {kWorkOutsideXa, kWrongXaState, kTransactionInProgress});
      const std::string table = table_name(branch.schema, adapters::kWitnessTable);
      if (error->code == kTableAccessDenied) {
        failed.reply.remark = fmt::format("the account needs GRANT INSERT ON {}", table);
      } else if (error->code == kNoSuchTable) {
        failed.reply.remark = adapters::kOtherDatabase;
      }
      return failed;
    }
    if (results.empty() || !says_one(results.back()) || results.back().rows[0].size() != 3) {
      return {{.status = Status::Refused, .remark = "the branch's lock could not be taken"}};
    }
    const std::vector<std::string>& row = results.back().rows.front();
    if (row[1] != "1") {
      return {{.status = Status::Refused,
               .remark = "xa_detach_on_prepare is OFF, which can lose a commit; turn it ON"}};
    }
    return {.reply = {Status::Done}, .fingerprint = row[2]};
  }

  // Few callers look at what mysql_rollback() returns. It has undone nothing.
  std::optional<Reply> veto(const DatabaseError& earlier) const override {
    if (earlier.code != kWrongXaState || was_victim(earlier)) return {};
    return Reply{.status = Status::Refused,
                 .error = earlier,
                 .remark = "the application had tried to end the transaction by itself"};
  }

  // Every statement runs, whatever became of those before it.
  xa::Script script(Operation operation, const xa::BranchSpec& branch) const override {
    const xa::BranchId& id = branch.id;
    const auto second_phase = [&](xa::Resolution resolution) -> xa::Script {
      return {{finish_statement(id, resolution), confirm_release(id)}, false};
    };
    switch (operation) {
      case Operation::Prepare: {
        const std::string name = xid(id);
        return {{"XA END " + name, "XA PREPARE " + name}, false};
      }
      case Operation::CommitOnePhase:
        return {{fmt::format("DO GET_LOCK('{}', 0)", one_phase_lock(id)), "XA END " + xid(id),
                 finish_statement(id, xa::Resolution::Commit) + " ONE PHASE",
                 fmt::format("DO {}, RELEASE_LOCK('{}')", release_lock(id), one_phase_lock(id))},
                false};
      case Operation::Rollback:
        return {
            {"XA END " + xid(id), finish_statement(id, xa::Resolution::Abort), confirm_release(id)},
            false};
      case Operation::CommitPrepared: return second_phase(xa::Resolution::Commit);
      case Operation::RollbackPrepared: return second_phase(xa::Resolution::Abort);
      case Operation::Abandon: return {{"DO " + release_lock(id)}};
    }
    return {};
  }

  std::string_view proof_of_second_phase() const override { return kYes; }

  Reply read(Operation operation, std::span<const Result> results,
             const std::optional<DatabaseError>& earlier) const override {
    const bool second_phase =
        operation == Operation::CommitPrepared || operation == Operation::RollbackPrepared;
    const std::size_t decisive = decisive_statement(operation);
    Reply reply = explain(results.first(std::min(results.size(), decisive + 1)), earlier);
    if (results.size() <= decisive) return reply;

    if (const std::optional<DatabaseError>& error = results[decisive].error) {
      const bool certain =
          xa::is_vote(operation) ? came_before_any_effect(*error) : !connection_lost(*error);
      reply.status = certain ? Status::Refused : Status::Lost;
      // A one-phase commit that failed has ended the branch. The lock shows that it was this
      // session's.
      if (operation == Operation::Rollback && error->code == kUnknownXid &&
          says_one(results.back())) {
        reply.status = Status::Done;
      }
    } else if (second_phase) {
      // On a connection that has silently reconnected, OK proves nothing. The lock tells.
      reply.status = results.size() > 1 && says_one(results[1]) ? Status::Done : Status::Lost;
    } else {
      reply.status = operation == Operation::Abandon ? Status::Refused : Status::Done;
    }
    return reply;
  }

 private:
  // The first error is the cause of those behind it.
  static Reply explain(std::span<const Result> results,
                       const std::optional<DatabaseError>& earlier) {
    const DatabaseError* error = first_error(results);
    if (!error) return {};
    Reply reply{.error = *error, .conflict = was_victim(*error)};
    if (reply.conflict) {
      reply.remark = "the server had rolled the branch back";
      if (earlier && is_any(*earlier, {kDeadlock, kLockWaitTimeout, kSnapshotConflict})) {
        reply.error = earlier;
      }
    } else if (is_any(*error, {kUnknownXid, kWrongXaState})) {
      reply.remark = "the branch was no longer on its connection, as after a reset or a reconnect";
    }
    return reply;
  }
};

// An XA transaction takes its view at its first read, so this is a plain one. The savepoint shows
// at the end that the application has not ended it, and read on in another.
class SnapshotSql final : public MysqlSql {
 public:
  xa::Script start(const xa::BranchSpec& branch) const override {
    return {{"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
             "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY", "SAVEPOINT tmd_snapshot",
             lock_and_identify(branch.id)}};
  }

  xa::Script script(Operation operation, const xa::BranchSpec& branch) const override {
    if (operation == Operation::Abandon) return MysqlSql::script(operation, branch);
    xa::Script script{{"ROLLBACK AND NO CHAIN NO RELEASE", "DO " + release_lock(branch.id)}, false};
    if (operation == Operation::CommitOnePhase) {
      script.statements.insert(script.statements.begin(), "RELEASE SAVEPOINT tmd_snapshot");
    }
    return script;
  }

  Reply read(Operation /*operation*/, std::span<const Result> results,
             const std::optional<DatabaseError>& /*earlier*/) const override {
    const DatabaseError* error = first_error(results);
    if (!error) return {Status::Done};
    if (error->code != kNoSuchSavepoint) return {Status::Lost, *error};
    return {.status = Status::Refused,
            .remark = "the application had already ended the snapshot or reset the connection"};
  }
};

constinit const MysqlSql kBranchSql;
constinit const SnapshotSql kSnapshotSql;

}  // namespace

const xa::BranchSql& branch_sql() { return kBranchSql; }

const xa::BranchSql& snapshot_sql() { return kSnapshotSql; }

std::string xid_data(const xa::BranchId& branch) {
  std::string data = branch.tx.str();
  data.resize(kXidPartSize, kXidPadding);
  data.append(branch.qualifier()).resize(2 * kXidPartSize, kXidPadding);
  return data;
}

std::string xid(const xa::BranchId& branch) {
  const std::string data = xid_data(branch);
  return fmt::format("'{}','{}',{}", data.substr(0, kXidPartSize), data.substr(kXidPartSize),
                     kFormatId);
}

std::string table_name(std::string_view schema, std::string_view table) {
  return fmt::format("{}.{}", xa::enclose(schema, '`'), table);
}

std::string finish_statement(const xa::BranchId& branch, xa::Resolution resolution) {
  return finish_statement(xid(branch), resolution);
}

std::string finish_statement(const std::string& xid, xa::Resolution resolution) {
  return (resolution == xa::Resolution::Commit ? "XA COMMIT " : "XA ROLLBACK ") + xid;
}

std::string one_phase_lock(const xa::BranchId& branch) { return branch.short_name() + '!'; }

// Numbers in the 2000s and 5000s come from the client library, not from the server.
bool connection_lost(const DatabaseError& error) {
  return error.code == 0 || error.code / 1000 == 2 || error.code / 1000 == 5 ||
         error.sqlstate.starts_with("08") ||
         is_any(error, {kServerShutdown, kConnectionKilled, kIdleDisconnect});
}

}  // namespace tmd::mysql
