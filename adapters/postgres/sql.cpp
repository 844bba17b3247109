#include "adapters/postgres/sql.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/common/tables.hpp"

namespace tmd::postgres {
namespace {

using xa::Operation;
using xa::Reply;
using Status = Reply::Status;

constexpr std::string_view kNoSuchCursor = "34000";

// The tag of success. An aborted transaction answers COMMIT and PREPARE with "ROLLBACK".
std::string_view tag_of(Operation operation) {
  switch (operation) {
    case Operation::Prepare: return "PREPARE TRANSACTION";
    case Operation::CommitOnePhase: return "COMMIT";
    case Operation::CommitPrepared: return "COMMIT PREPARED";
    case Operation::RollbackPrepared: return "ROLLBACK PREPARED";
    case Operation::Rollback: return "SELECT";  // of the latch; any tag will do
    case Operation::Abandon: break;
  }
  return {};
}

std::optional<Reply> failure_in(std::span<const Result> results) {
  const auto failed =
      std::ranges::find_if(results, [](const Result& r) { return r.error.has_value(); });
  if (failed == results.end()) return std::nullopt;
  const DatabaseError& error = *failed->error;

  // A panic has the state of its cause, such as a full disk. Only the loss behind it gives it away.
  const bool lost = std::ranges::any_of(
      results, [](const Result& result) { return result.error && connection_lost(*result.error); });
  return Reply{lost ? Status::Lost : Status::Refused, error, is_conflict(error)};
}

class PostgresSql final : public xa::BranchSql {
 public:
  xa::Script start(const xa::BranchSpec& branch) const override {
    std::string begin = branch.read_only ? "BEGIN READ ONLY" : "BEGIN";
    if (branch.isolation != Isolation::Default) {
      begin.append(" ISOLATION LEVEL ").append(xa::sql_name(branch.isolation));
    }
    return {{std::move(begin),
             fmt::format("DECLARE \"{}\" CURSOR WITH HOLD FOR "
                         "SELECT current_setting('tmd.only_tmd_may_commit_this_transaction')",
                         branch.id.short_name()),
             fmt::format("SELECT pg_advisory_xact_lock_shared({}), {}, current_user, session_user, "
                         "current_database(), pg_postmaster_start_time(), current_setting('fsync')",
                         lock_key(branch.id.str()), force_synchronous_commit(true))}};
  }

  xa::Started read_start(const xa::BranchSpec& /*branch*/,
                         std::span<const Result> results) const override {
    if (std::optional<Reply> failure = failure_in(results)) return {std::move(*failure)};
    if (results.empty() || results.back().rows.size() != 1 || results.back().rows[0].size() != 7) {
      return {{.status = Status::Lost, .remark = "the driver returned no row for a SELECT"}};
    }
    const std::vector<std::string>& row = results.back().rows.front();
    xa::Started started{.reply = {Status::Done}, .account = row[2]};
    for (const std::string& value : std::span(row).subspan(2)) started.fingerprint += value + '\0';
    return started;
  }

  // A transaction whose PREPARE or COMMIT fails has ended, and a ROLLBACK after it draws a warning.
  bool moot(Operation operation, const Connection& connection) const override {
    return operation == Operation::Rollback && connection.state() == Connection::State::Idle;
  }

  xa::Script script(Operation operation, const xa::BranchSpec& branch) const override {
    switch (operation) {
      case Operation::Prepare:
        return guarded(branch, fmt::format("PREPARE TRANSACTION '{}'", branch.id.str()));
      case Operation::CommitOnePhase:
        // The application may have turned it off since the start, and this commit is the decision.
        return guarded(branch, "COMMIT", ", " + force_synchronous_commit(true));
      case Operation::CommitPrepared:
        return {{finish_statement(branch.id.str(), xa::Resolution::Commit)}};
      case Operation::Rollback:
        // One string has one reply. The latch comes last, because a failed transaction takes no
        // lock.
        return {{"ROLLBACK; SELECT " + pass_latch(branch)}};
      case Operation::RollbackPrepared:
        return {{finish_statement(branch.id.str(), xa::Resolution::Abort)}};
      case Operation::Abandon: break;  // the connection let go of it when it was prepared
    }
    return {};
  }

  std::string_view tag_of_success(Operation operation) const override { return tag_of(operation); }

  Reply read(Operation operation, std::span<const Result> results,
             const std::optional<DatabaseError>& earlier) const override {
    if (operation == Operation::Abandon) return {Status::Refused};
    if (std::optional<Reply> failure = failure_in(results)) {
      if (failure->error->sqlstate == kAborted) {
        if (earlier) failure->error = earlier;
        failure->conflict = is_conflict(*failure->error);
        failure->remark = "an earlier statement had failed";
      } else if (failure->error->sqlstate == kNoSuchCursor) {
        failure->remark =
            "the application had already ended the transaction or reset the connection, and any "
            "statement after that was outside it";
      } else if (is_interrupt(*failure->error)) {
        failure->status = Status::Lost;
      }
      return *failure;
    }
    const std::string_view tag = results.empty() ? std::string_view() : results.back().tag;
    if (operation == Operation::Rollback ? tag.empty() : tag != tag_of(operation)) {
      return {.status = tag == "ROLLBACK" ? Status::Refused : Status::Lost,
              .remark = fmt::format("the server answered {} with \"{}\"", tag_of(operation), tag)};
    }
    if (earlier && is_conflict(*earlier)) return {Status::Done, earlier, true};
    return {Status::Done};
  }

 private:
  static std::string pass_latch(const xa::BranchSpec& branch) {
    return fmt::format("pg_advisory_xact_lock_shared({})", latch_key(branch.id.str()));
  }

  // An error anywhere in the batch stops the rest of it. `riders` are more expressions to evaluate.
  static xa::Script guarded(const xa::BranchSpec& branch, std::string ending,
                            const std::string& riders = {}) {
    const std::string carrier =
        branch.schema.empty() ? "SELECT "
                              : adapters::insert_witness(
                                    table_name(branch.schema, adapters::kWitnessTable), branch.id) +
                                    " RETURNING ";
    return {{fmt::format("CLOSE \"{}\"", branch.id.short_name()),
             carrier + pass_latch(branch) + riders, std::move(ending)}};
  }
};

constinit const PostgresSql kBranchSql;

}  // namespace

const xa::BranchSql& branch_sql() { return kBranchSql; }

std::string table_name(std::string_view schema, std::string_view table) {
  return fmt::format("{}.{}", xa::enclose(schema, '"'), table);
}

std::int64_t lock_key(std::string_view name) {
  return static_cast<std::int64_t>(xa::stable_hash(name) >> 1);
}

std::int64_t latch_key(std::string_view name) { return -lock_key(name); }

std::string finish_statement(std::string_view name, xa::Resolution resolution) {
  const std::string_view quote = name.starts_with("E'") ? "" : "'";
  return fmt::format("{0} PREPARED {1}{2}{1}",
                     resolution == xa::Resolution::Commit ? "COMMIT" : "ROLLBACK", quote, name);
}

std::string name_of_gid(std::string_view gid) {
  const auto plain = [](char c) { return c > ' ' && c <= '~' && c != '\'' && c != '\\'; };
  if (!gid.empty() && std::ranges::all_of(gid, plain)) return std::string(gid);
  std::string literal = "E'";
  for (const char c : gid) {
    literal += plain(c) || c == ' ' ? std::string(1, c)
                                    : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return literal += '\'';
}

bool is_conflict(const DatabaseError& error) {
  return error.sqlstate == "40001" || error.sqlstate == "40P01";
}

// Class 08 is a connection failure, 57P a shutdown or termination, and 58 and XX can be a crash.
bool is_interrupt(const DatabaseError& error) {
  return error.sqlstate == "57014" || error.sqlstate == "55P03" || error.sqlstate == "25P04";
}

bool connection_lost(const DatabaseError& error) {
  const std::string& state = error.sqlstate;
  return state.empty() || state.starts_with("08") || state.starts_with("57P") ||
         state.starts_with("58") || state.starts_with("XX");
}

std::string force_synchronous_commit(bool for_transaction_only) {
  return fmt::format(
      "CASE current_setting('synchronous_commit') WHEN 'off' "
      "THEN set_config('synchronous_commit', 'on', {}) END",
      for_transaction_only);
}

}  // namespace tmd::postgres
