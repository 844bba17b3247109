// tmctl run: a script takes effect on every database or on none, and the exit code says which.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "admin-cli/tmctl.pb.h"
#include "tests/database/tmctl/tmctl.hpp"
#include "tests/support/proxy.hpp"
#include "xa/wire.hpp"

namespace tmd::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST_F(Tmctl, RunsAFile) {
  write_file(home_ / "rent.sql", kTransfer + "SELECT id, amount, NULL AS note FROM ledger");
  const Finished finished = run_script("", {home_ / "rent.sql"});
  EXPECT_EQ(finished.status, 0);
  EXPECT_EQ(finished.err, "");
  EXPECT_THAT(finished.out, StartsWith("line 2 on orders: 1 row\n"
                                       "line 3 on orders: 1 row\n"
                                       "line 5 on stock: 1 row\n"
                                       "line 6 on stock: 1 row\n"
                                       "line 7 on stock: 1 row\n"
                                       "  id    amount  note\n"
                                       "  rent  10      NULL\n"
                                       "committed tmd1-"));
  expect_committed("rent");
}

TEST_F(Tmctl, ShowsProgressOnATerminal) {
  teller.orders.exec("BEGIN; LOCK TABLE ledger");
  write_file(home_ / "rent.sql", kTransfer);
  Command command = run_command("", {home_ / "rent.sql"});
  command.arguments = {"script",
                       "--quiet",
                       "--return",
                       "--command",
                       fmt::format("'{}'", fmt::join(command.arguments, "' '")),
                       "/dev/null"};
  const Process terminal(command);
  EXPECT_TRUE(
      eventually([&] { return terminal.out().find("statements, 2 of 4") != std::string::npos; }));
  teller.orders.exec("ROLLBACK");
  EXPECT_EQ(terminal.wait(), 0);
  EXPECT_THAT(terminal.out(), HasSubstr("\x1b[Kline 2 on orders"));
}

TEST_F(Tmctl, SpeaksUtf8AndJson) {
  Command command = run_command(
      "\\on orders\nSELECT length('é😀'), '\"é😀', NULL;\n"
      "\\on stock\nSELECT char_length('é😀'), '\"é😀', NULL, x'ff';",
      {"--json"});
  command.environment["PGCLIENTENCODING"] = "LATIN1";
  write_file(home_ / ".my.cnf", "[client]\ndefault-character-set=latin1\n");

  const auto result = from_json<wire::RunResult>(must_run(command));
  EXPECT_EQ(result.outcome(), wire::COMMITTED);
  ASSERT_EQ(result.statements_size(), 2);
  for (const auto& statement : result.statements()) {
    EXPECT_EQ(statement.rows(0).values(0).string_value(), "2");
    EXPECT_EQ(statement.rows(0).values(1).string_value(), "\"é😀");
    EXPECT_TRUE(statement.rows(0).values(2).has_null_value());
  }
  EXPECT_EQ(result.statements(1).rows(0).values(3).string_value(), "\\xff");
}

TEST_F(Tmctl, RollsBackAfterAnErrorOnEitherDatabase) {
  for (const std::string database : {"orders", "stock"}) {
    const Finished finished = run_script(
        fmt::format("{}\\on {}\nINSERT INTO ledger\nVALUES ('rent', 0);", kTransfer, database),
        {"--json"});
    expect_failure(finished, 1, "<stdin>:8: statement failed on database \"" + database + '"');
    const auto result = from_json<wire::ErrorResult>(finished.out);
    EXPECT_THAT(result.error().summary(), HasSubstr("uplicate"));
    EXPECT_THAT(result.id(), StartsWith("tmd1-"));
    EXPECT_EQ(result.outcome(), wire::ROLLED_BACK);
    expect_rolled_back("rent");
  }
}

TEST_F(Tmctl, RollsBackAfterAnErrorAtCommit) {
  const Finished finished = run_script(kTransfer + R"sql(\on orders
      CREATE TABLE once (n int UNIQUE DEFERRABLE INITIALLY DEFERRED);
      INSERT INTO once VALUES (1), (1);)sql");
  expect_failure(finished, 1, "duplicate key");
  EXPECT_THAT(finished.err, HasSubstr("\"orders\""));
  expect_rolled_back("rent");
}

TEST_F(Tmctl, RollsBackAfterAProcedureFailsBehindItsFirstResult) {
  connect(bank.stock)->exec("CREATE PROCEDURE p() BEGIN SELECT 1; SELECT * FROM missing; END");
  expect_failure(run_script(kTransfer + "CALL p();"), 1, "missing");
  expect_rolled_back("rent");
}

TEST_F(Tmctl, NothingInAScriptCommitsHalfOfIt) {
  write_file(home_ / ".my.cnf", "[client]\nmulti-statements\nlocal-infile=1\n");
  write_file(home_ / "rows", "extra\t0\n");
  connect(bank.stock)->exec("CREATE PROCEDURE commits() COMMIT");
  for (const auto& [trick, status] : std::initializer_list<std::pair<std::string, int>>{
           {"\\on orders\nROLLBACK; UPDATE accounts SET balance = 0;", 2},
           {"\\on orders\nCOMMIT; SELECT 1 / 0;", 2},
           {"\\on orders\nCOPY ledger FROM STDIN;", 2},
           {"\\on orders\nDO $$ BEGIN COMMIT; END $$;", 1},
           {"\\on orders\nCLOSE ALL;", 1},
           {"\\on orders\nSET standard_conforming_strings = off;\n"
            "SELECT '\\''; ROLLBACK; UPDATE accounts SET balance = 0; -- '",
            1},
           {"SET sql_mode = 'NO_BACKSLASH_ESCAPES'; SELECT '\\'; DO 1; -- '", 1},
           {"CALL commits();", 1},
           {"CREATE TABLE other (n INT);", 1},
           {"SET autocommit = 0; SET autocommit = 1;", 1},
           {fmt::format("LOAD DATA LOCAL INFILE '{}' INTO TABLE ledger", (home_ / "rows").string()),
            1}}) {
    SCOPED_TRACE(trick);
    expect_failure(run_script(kTransfer + trick), status, "ERROR:");
    expect_rolled_back("rent");
  }
}

TEST_F(Tmctl, SavepointsWork) {
  const std::string detour = "SAVEPOINT a; DELETE FROM ledger; ROLLBACK TO SAVEPOINT a;\n";
  must_run(run_command(kTransfer + detour + "\\on orders\n" + detour));
  expect_committed("rent");
}

TEST_F(Tmctl, SetsTheIsolationLevel) {
  EXPECT_THAT(must_run(run_command("\\on orders\nSHOW transaction_isolation",
                                   {"--isolation", "repeatable-read"})),
              HasSubstr("repeatable read"));
}

TEST_F(Tmctl, TimesOut) {
  expect_failure(run_script(kTransfer + "\\on orders\nSELECT pg_sleep(600);", {"--timeout", "2"}),
                 1, "--timeout gives it more");
  expect_rolled_back("rent");
}

TEST_F(Tmctl, ReportsAnUnknownOutcomeWithAnIdToAskAbout) {
  Proxy proxy(daemon.socket());
  std::string commit_request;
  xa::append_frame(commit_request, xa::encode(xa::Commit{}));
  proxy.after(commit_request, [&] {
    proxy.refuse();
    return Proxy::Verdict::Cut;
  });

  const Finished finished = run_script(kTransfer, {"--json", "--socket", proxy.socket()});
  EXPECT_EQ(finished.status, 3) << finished.err;
  const auto result = from_json<wire::ErrorResult>(finished.out);
  EXPECT_THAT(daemon.tmctl({"show", result.id()}).out,
              testing::ContainsRegex("outcome +committed"));
  expect_committed("rent");
}

TEST_F(Tmctl, ReportsAMixedOutcome) {
  Proxy proxy(bank.orders.port);
  proxy.before("COMMIT PREPARED", [&] {
    const auto dba = connect(bank.orders);
    dba->exec("ROLLBACK PREPARED '" + dba->scalar("SELECT gid FROM pg_prepared_xacts") + "'");
    return Proxy::Verdict::Forward;
  });
  orders_url_ = bank.orders.via(proxy.port()).url();
  skip_ending_check();

  const Finished finished = run_script(kTransfer, {"--json"});
  expect_failure(finished, 4, "orders");
  const auto result = from_json<wire::ErrorResult>(finished.out);
  EXPECT_EQ(result.outcome(), wire::MIXED);
  EXPECT_THAT(daemon.tmctl({"show", result.id()}).out,
              testing::ContainsRegex("0.orders +write +damaged"));
}

TEST_F(Tmctl, ExitsWithZeroIfOnlyItsOutputFails) {
  Command command = run_command(kTransfer);
  command.arguments.insert(command.arguments.begin(), {"sh", "-c", "\"$@\" >/dev/full", "sh"});
  expect_failure(run(command), 0, "is committed");
  expect_committed("rent");
}

TEST_F(Tmctl, NamesAResourceThatTheDaemonLacks) {
  expect_failure(run_script(kTransfer + "\\on other\nSELECT 1", {"--db", "other=" + orders_url_}),
                 2, "\"other\"");
  expect_rolled_back("rent");
}

TEST_F(Tmctl, TakesPasswordsFromTheDriversUsualPlaces) {
  orders_url_ = bank.orders.as(bank.orders.user, "").url();
  stock_url_ = bank.stock.as(bank.stock.user, "").url();
  Command command = run_command("\\on orders\nSELECT 1;\n\\on stock\nSELECT 1;");
  command.environment["PGPASSFILE"] = home_ / "pgpass";
  expect_failure(run(command), 1, "could not connect to database \"orders\"");

  Command by_variables = command;
  by_variables.environment["PGPASSWORD"] = bank.orders.password;
  expect_failure(run(by_variables), 1, "could not connect to database \"stock\"");
  by_variables.environment["MYSQL_PWD"] = bank.stock.password;
  must_run(by_variables);

  write_file(home_ / "pgpass", "*:*:*:*:" + bank.orders.password + '\n');
  std::filesystem::permissions(home_ / "pgpass", std::filesystem::perms::owner_read);
  write_file(home_ / ".my.cnf", "[client]\npassword=" + bank.stock.password + '\n');
  must_run(command);
}

TEST_F(Tmctl, ReachesLocalhostByThePortInTheUrl) {
  write_file(home_ / ".my.cnf", "[client]\nsocket=" + (home_ / "none.sock").string() + '\n');
  stock_url_.replace(stock_url_.find("127.0.0.1"), 9, "localhost");
  must_run(run_command(kTransfer));
  expect_committed("rent");
}

TEST_F(Tmctl, ReachesMysqlByTheSocketInTheUrl) {
  const Port unused;
  stock_url_ =
      bank.stock.via(unused.number()).url() + "?socket=" + mysql.exec("SELECT @@socket")[0][0];
  must_run(run_command(kTransfer));
  expect_committed("rent");
}

TEST_F(Tmctl, BadUsageShowsNoPassword) {
  const std::string url = "mysql://app:sesame@127.0.0.1:" + std::to_string(mysql.port());
  for (const auto& [arguments, complaint] :
       std::initializer_list<std::pair<std::vector<std::string>, const char*>>{
           {{"--db", url}, "--db takes NAME=URL"},
           {{"--db", "a=" + url + "/a/b"}, "--db a: invalid MySQL URL"},
           {{"--db", "a=x" + url}, "must start with"},
           {{"--db", "stock=" + url}, "given twice"},
           {{"a=" + url}, "No such file"},
           {{"-", "a=" + url}, "not expected"},
           {{"--timeout", url}, "--timeout"},
           {{"--timeout", "0"}, "--timeout must be"},
           {{"--isolation", "none"}, "serializable"},
           {{home_.path()}, "Is a directory"}}) {
    const Finished finished = run_script(kTransfer, arguments);
    expect_failure(finished, 2, complaint);
    EXPECT_THAT(finished.err, Not(HasSubstr("sesame")));
  }
  expect_rolled_back("rent");
}

}  // namespace
}  // namespace tmd::test
