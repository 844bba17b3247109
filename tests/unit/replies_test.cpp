// How each dialect reads the replies that look like something they are not.
#include <gtest/gtest.h>

#include "adapters/mysql/sql.hpp"
#include "adapters/postgres/sql.hpp"

namespace tmd::xa {
namespace {

using Status = Reply::Status;

Result ok(std::string tag = "") { return {std::move(tag)}; }
Result value(std::string text) { return {.rows = {{std::move(text)}}}; }
Result state(std::string sqlstate) { return {.error = DatabaseError{std::move(sqlstate)}}; }
Result code(int number, std::string message = "") {
  return {.error = DatabaseError{"HY000", number, std::move(message)}};
}

Reply pg(Operation operation, const std::vector<Result>& results,
         const std::optional<DatabaseError>& earlier = {}) {
  return postgres::branch_sql().read(operation, results, earlier);
}

Reply my(Operation operation, const std::vector<Result>& results) {
  return mysql::branch_sql().read(operation, results, {});
}

TEST(PostgresReplies, SuccessNeedsTheRightTag) {
  EXPECT_EQ(pg(Operation::Prepare, {ok("PREPARE TRANSACTION")}).status, Status::Done);
  EXPECT_EQ(pg(Operation::Prepare, {ok("ROLLBACK")}).status, Status::Refused);
  EXPECT_EQ(pg(Operation::CommitOnePhase, {ok("ROLLBACK")}).status, Status::Refused);
  EXPECT_EQ(pg(Operation::CommitOnePhase, {ok("")}).status, Status::Lost);
  EXPECT_EQ(pg(Operation::CommitPrepared, {}).status, Status::Lost);
  EXPECT_EQ(pg(Operation::CommitPrepared, {state("42704")}).status, Status::Refused);
}

TEST(PostgresReplies, AnEndedSessionIsNotANo) {
  for (const char* sqlstate : {"", "08006", "08P01", "57P01", "57P02", "XX000"}) {
    EXPECT_EQ(pg(Operation::Prepare, {state(sqlstate)}).status, Status::Lost) << sqlstate;
  }
}

TEST(PostgresReplies, AnInterruptIsNotANo) {
  for (const Operation vote : {Operation::Prepare, Operation::CommitOnePhase}) {
    for (const char* sqlstate : {"57014", "55P03", "25P04"}) {
      EXPECT_EQ(pg(vote, {state(sqlstate)}).status, Status::Lost) << sqlstate;
    }
    EXPECT_EQ(pg(vote, {state("25P02")}, DatabaseError{"57014"}).status, Status::Refused);
  }
}

TEST(PostgresReplies, APanicIsNotANoWhateverItsState) {
  EXPECT_EQ(pg(Operation::CommitOnePhase, {state("53100")}).status, Status::Refused);
  EXPECT_EQ(pg(Operation::CommitOnePhase, {state("53100"), state("")}).status, Status::Lost);
}

TEST(PostgresReplies, AnAbortedTransactionNamesItsFirstError) {
  const Reply reply = pg(Operation::Prepare, {state("25P02")}, DatabaseError{"40P01"});
  EXPECT_EQ(reply.error->sqlstate, "40P01");
  EXPECT_TRUE(reply.conflict);
  EXPECT_FALSE(pg(Operation::Prepare, {state("23505")}).conflict);
}

TEST(MysqlReplies, PhaseTwoNeedsBothOkAndTheLock) {
  EXPECT_EQ(my(Operation::CommitPrepared, {ok(), value("1")}).status, Status::Done);
  EXPECT_EQ(my(Operation::CommitPrepared, {ok(), value("")}).status, Status::Lost);
  EXPECT_EQ(my(Operation::CommitPrepared, {ok()}).status, Status::Lost);
  EXPECT_EQ(my(Operation::CommitPrepared, {code(1397), value("1")}).status, Status::Refused);
}

TEST(MysqlReplies, OnlyAnErrorBeforeAnyEffectIsANo) {
  EXPECT_EQ(my(Operation::Prepare, {code(1399), code(1399)}).status, Status::Refused);
  EXPECT_EQ(my(Operation::CommitOnePhase, {ok(), code(1399), code(1399)}).status, Status::Refused);
  EXPECT_EQ(my(Operation::Prepare, {code(2013)}).status, Status::Lost);
  for (const int number : {1180, 1317, 1927, 2013}) {
    EXPECT_EQ(my(Operation::Prepare, {ok(), code(number)}).status, Status::Lost) << number;
    EXPECT_EQ(my(Operation::CommitOnePhase, {ok(), ok(), code(number)}).status, Status::Lost)
        << number;
  }
}

TEST(MysqlReplies, ADeadlockVictimIsKnownOnBothServers) {
  EXPECT_TRUE(my(Operation::Prepare, {code(1614), code(1399)}).conflict);
  EXPECT_TRUE(my(Operation::Rollback, {code(1399, "in the ROLLBACK ONLY state"), ok()}).conflict);
  EXPECT_FALSE(
      my(Operation::Prepare, {code(1399, "in the NON-EXISTING state"), code(1399)}).conflict);
}

}  // namespace
}  // namespace tmd::xa
