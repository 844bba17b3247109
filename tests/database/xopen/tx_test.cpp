// X/Open TX: the standard's state table, and each return code.
#include <tmd/mysql.h>
#include <tmd/postgres.h>
#include <tmd/xopen/tx.h>

#include <cstdlib>
#include <future>

#include "tests/database/xopen/queue.hpp"

namespace tmd::test {
namespace {

enum TxState { S0, S1, S2, S3, S4 };

TxState tx_state() {
  TXINFO info{};
  const int mode = tx_info(&info);
  if (mode == TX_PROTOCOL_ERROR) return S0;
  EXPECT_EQ(info.xid.formatID == -1, mode == 0);
  return static_cast<TxState>(1 + 2 * mode + info.transaction_control);
}

void enter(TxState state) {
  if (tx_state() != S0) tx_set_transaction_control(TX_UNCHAINED);
  if (tx_state() == S3) tx_rollback();
  if (state == S0) return void(tx_close());
  tx_open();
  if (state == S2 || state == S4) tx_set_transaction_control(TX_CHAINED);
  if (state >= S3) tx_begin();
  ASSERT_EQ(tx_state(), state) << tmd_last_error()->message;
}

TRANSACTION_STATE transaction_state() {
  TXINFO info{};
  EXPECT_EQ(tx_info(&info), 1);
  return info.transaction_state;
}

bool on_postgres(const std::string& sql) {
  const std::unique_ptr<PGresult, decltype(&PQclear)> result(
      PQexec(tmd_tx_postgres("orders"), sql.c_str()), PQclear);
  return PQresultStatus(result.get()) != PGRES_FATAL_ERROR;
}

class Tx : public QueueTest {
 protected:
  Tx() { configure(); }
  ~Tx() override { enter(S0); }

  void configure(const std::string& settings = "") {
    use_file(fmt::format(
        "socket = '{}'\n{}\n[resources.orders]\nurl = '{}'\n[resources.stock]\nurl = '{}'\n"
        "[resources.queue]\n{}",
        daemon.socket().string(), settings, bank.orders.url(), bank.stock.url(),
        switch_settings("app")));
  }

  void use_file(const std::string& text) {
    write_file(folder / "tx.toml", text);
    ::setenv("TMD_TX_CONFIG", (folder / "tx.toml").c_str(), 1);
  }

  // On all three. Returns the transaction's id.
  std::string work() {
    std::string id = tmd_tx_id();
    const std::string sql = fmt::format("INSERT INTO ledger VALUES ('{}', 0)", id);
    EXPECT_TRUE(on_postgres(sql));
    EXPECT_EQ(mysql_query(tmd_tx_mysql(nullptr), sql.c_str()), 0);
    EXPECT_TRUE(script->write(1));
    return id;
  }
};

TEST_F(Tx, TheStateTable) {
  constexpr int kNo = -1;  // TX_PROTOCOL_ERROR, and no change
  struct Row {
    const char* name;
    int (*call)();
    std::array<int, 5> next;
    int code = TX_OK;
  };
  const std::array<int, 5> stays{kNo, S1, S2, S3, S4};
  const std::vector<Row> table{
      {"open", tx_open, {S1, S1, S2, S3, S4}},
      {"close", tx_close, {S0, S0, S0, kNo, kNo}},
      {"begin", tx_begin, {kNo, S3, S4, kNo, kNo}},
      {"commit", tx_commit, {kNo, kNo, kNo, S1, S4}},
      {"rollback", tx_rollback, {kNo, kNo, kNo, S1, S4}},
      {"info", [] { return std::min(tx_info(nullptr), 0); }, stays},
      {"chained", [] { return tx_set_transaction_control(TX_CHAINED); }, {kNo, S2, S2, S4, S4}},
      {"unchained", [] { return tx_set_transaction_control(TX_UNCHAINED); }, {kNo, S1, S1, S3, S3}},
      {"bad control", [] { return tx_set_transaction_control(2); }, stays, TX_EINVAL},
      {"completed", [] { return tx_set_commit_return(TX_COMMIT_COMPLETED); }, stays},
      {"logged", [] { return tx_set_commit_return(TX_COMMIT_DECISION_LOGGED); }, stays,
       TX_NOT_SUPPORTED},
      {"bad return", [] { return tx_set_commit_return(2); }, stays, TX_EINVAL},
      {"timeout", [] { return tx_set_transaction_timeout(86'400); }, stays},
      {"long timeout", [] { return tx_set_transaction_timeout(86'401); }, stays, TX_EINVAL},
      {"bad timeout", [] { return tx_set_transaction_timeout(-1); }, stays, TX_EINVAL}};
  for (const TxState from : {S0, S1, S2, S3, S4}) {
    for (const Row& row : table) {
      SCOPED_TRACE(fmt::format("{} in S{}", row.name, static_cast<int>(from)));
      enter(from);
      const int next = row.next.at(from);
      EXPECT_EQ(row.call(), next == kNo ? TX_PROTOCOL_ERROR : row.code);
      EXPECT_EQ(tx_state(), next == kNo ? from : next);
    }
  }
}

TEST_F(Tx, CommitsAndRollsBackOnAllThree) {
  enter(S4);
  const std::string kept = work();
  TXINFO info{};
  tx_info(&info);
  EXPECT_EQ(std::string(info.xid.data, info.xid.gtrid_length), kept);
  EXPECT_EQ(tx_commit(), TX_OK);
  const std::string dropped = work();
  EXPECT_EQ(tx_rollback(), TX_OK);
  enter(S1);
  expect_committed(kept);
  expect_rolled_back(dropped);
  expect_queue(1);
  EXPECT_EQ(tmd_tx_id(), nullptr);
  EXPECT_EQ(tmd_tx_postgres("stock"), nullptr);
}

TEST_F(Tx, EachOutcomeInEachMode) {
  const std::vector<std::pair<Rule, int>> outcomes{
      {{.times = 0}, TX_OK},
      {{Side::App, Verb::Prepare, XA_RBINTEGRITY}, TX_ROLLBACK},
      {{Side::App, Verb::Commit, XA_HEURRB}, TX_MIXED},
      {{Side::App, Verb::Commit, XA_HEURHAZ}, TX_HAZARD}};
  for (const auto& [rule, code] : outcomes) {
    for (const auto& [from, to] : {std::pair{S3, S1}, {S4, S4}, {S4, S2}}) {
      SCOPED_TRACE(fmt::format("{} to S{}", code, static_cast<int>(to)));
      enter(from);
      const std::string id = work();
      script->add(rule);
      if (to == S2) script->add({Side::App, Verb::Start, XAER_INVAL});
      EXPECT_EQ(tx_commit(), code + (to == S2 ? TX_NO_BEGIN : 0));
      EXPECT_TRUE(code == TX_OK || tmd_last_error()->id == id) << tmd_last_error()->message;
      EXPECT_EQ(tx_state(), to);
    }
  }
  enter(S4);
  script->add({Side::App, Verb::Start, XAER_INVAL});
  EXPECT_EQ(tx_rollback(), TX_NO_BEGIN);
  EXPECT_EQ(tx_state(), S2);

  enter(S3);
  script->add({Side::App, Verb::Rollback, XA_HEURHAZ});
  EXPECT_EQ(tx_rollback(), TX_HAZARD);
}

TEST_F(Tx, ALocalTransactionIsOutside) {
  enter(S1);
  ASSERT_EQ(mysql_query(tmd_tx_mysql("stock"), "BEGIN"), 0);
  EXPECT_EQ(tx_begin(), TX_OUTSIDE);
  ASSERT_EQ(mysql_query(tmd_tx_mysql("stock"), "COMMIT"), 0);
  script->add({Side::App, Verb::Start, XAER_OUTSIDE});
  EXPECT_EQ(tx_begin(), TX_OUTSIDE);
  EXPECT_EQ(tx_begin(), TX_OK);
}

TEST_F(Tx, AFailedStatementMakesItRollbackOnly) {
  enter(S3);
  EXPECT_EQ(transaction_state(), TX_ACTIVE);
  EXPECT_FALSE(on_postgres("SELECT 1 / 0"));
  EXPECT_EQ(transaction_state(), TX_ROLLBACK_ONLY);
  EXPECT_EQ(tx_commit(), TX_ROLLBACK);
  EXPECT_STREQ(tmd_last_error()->sqlstate, "22012");
}

TEST_F(Tx, GoesOnAfterATimeoutWithTheSameHandles) {
  enter(S1);
  const auto handles = std::pair(tmd_tx_postgres(nullptr), tmd_tx_mysql(nullptr));
  tx_set_transaction_timeout(2);
  ASSERT_EQ(tx_begin(), TX_OK);
  const std::string late = work();
  tx_set_transaction_timeout(0);
  ASSERT_TRUE(eventually_shows(daemon, {"show", late}, "stock +write +done"));
  EXPECT_EQ(transaction_state(), TX_TIMEOUT_ROLLBACK_ONLY);
  EXPECT_EQ(tx_commit(), TX_ROLLBACK);

  ASSERT_EQ(tx_begin(), TX_OK) << tmd_last_error()->message;
  const std::string next = work();
  EXPECT_EQ(tx_commit(), TX_OK);
  EXPECT_EQ(std::pair(tmd_tx_postgres(nullptr), tmd_tx_mysql(nullptr)), handles);
  expect_rolled_back(late);
  expect_committed(next);
}

TEST_F(Tx, ReconnectsWhatDiedUnnoticedUnlessToldNotTo) {
  for (const bool reconnect : {true, false}) {
    enter(S0);
    configure(fmt::format("reconnect = {}", reconnect));
    enter(S1);
    mysql.exec(fmt::format("KILL {}", mysql_thread_id(tmd_tx_mysql(nullptr))));
    EXPECT_FALSE(on_postgres("SELECT pg_terminate_backend(pg_backend_pid())"));
    script->add({Side::App, Verb::Start, XAER_RMERR, reconnect ? 1 : 0});
    EXPECT_EQ(tx_begin(), reconnect ? TX_OK : TX_FAIL) << tmd_last_error()->message;
  }
}

TEST_F(Tx, WhatMayPassIsAnError) {
  script->add({Side::App, Verb::Open, XAER_RMERR});
  EXPECT_EQ(tx_open(), TX_ERROR);
  EXPECT_THAT(tmd_last_error()->message, HasSubstr("cannot open \"queue\""));
  EXPECT_EQ(tx_state(), S0);

  enter(S1);
  daemon.stop();
  EXPECT_EQ(tx_begin(), TX_ERROR);
  EXPECT_EQ(tx_state(), S1);
  daemon.start();
  EXPECT_EQ(tx_begin(), TX_OK);
}

TEST_F(Tx, AWrongFileFailsAndSaysWhere) {
  const std::string queue = "[resources.queue]\n" + switch_settings("app");
  const std::map<std::string, std::string> complaints{
      {"", "there are none"},
      {"sockets = 'x'\n" + queue, "tx.toml:1: sockets: unknown key"},
      {"[resources.a]\nurl = 'oracle://x'", "tx.toml:2: resources.a.url: this program has no"},
      {"[resources.a]\nlibrary = 'x.so'", "resources.a.symbol: is missing"},
      {"[resources.a]\nlibrary = './x.so'\nsymbol = 'x'", "cannot open \"a\": could not load"},
      {"[resources.queue]\n" + switch_settings("bad"), "XAER_INVAL"},
      {queue + "open_file = 'tx.toml'", "open_file"}};
  for (const auto& [text, complaint] : complaints) {
    use_file(text);
    EXPECT_EQ(tx_open(), TX_FAIL) << text;
    EXPECT_THAT(tmd_last_error()->message, HasSubstr(complaint));
    EXPECT_THAT(tmd_last_error()->message, Not(HasSubstr(kQueuePassword)));
  }
  ::unsetenv("TMD_TX_CONFIG");
  EXPECT_EQ(tx_open(), TX_FAIL);

  write_file(folder / "open", "\xef\xbb\xbf" + open_string("app") + "\r\n\r\n");
  use_file(
      fmt::format("\xef\xbb\xbf[resources.queue]\r\n\r\nlibrary = '{}'\r\n"
                  "symbol = 'scripted_switch'\r\nopen_file = 'open'",
                  scripted_library()));
  EXPECT_EQ(tx_open(), TX_OK) << tmd_last_error()->message;
}

TEST_F(Tx, EachThreadAndEachChildHasItsOwnState) {
  enter(S3);
  const std::string ours = work();
  const auto leave_one_open = [&] {
    EXPECT_EQ(tx_state(), S0);
    enter(S3);
    return work();
  };
  std::packaged_task<std::string()> task(leave_one_open);
  std::future<std::string> theirs = task.get_future();
  std::thread(std::move(task)).join();
  EXPECT_EQ(script->branches_left(), 1) << "the end of a thread rolls back";

  const Process child([] {
    if (tx_commit() != TX_PROTOCOL_ERROR || tx_close() != TX_OK) throw std::logic_error("not S0");
  });
  EXPECT_EQ(child.wait(), 0) << child.err();
  EXPECT_EQ(tx_commit(), TX_OK);
  expect_committed(ours);
  expect_rolled_back(theirs.get());
}

TEST_F(Tx, OthersCanJoin) {
  enter(S3);
  work();
  client.join(tmd_tx_token()).rollback();
  EXPECT_EQ(tx_commit(), TX_ROLLBACK);
  EXPECT_EQ(tmd_tx_token(), nullptr);

  enter(S3);
  daemon.kill();
  EXPECT_EQ(tmd_tx_token(), nullptr);
  EXPECT_EQ(transaction_state(), TX_ROLLBACK_ONLY);
  EXPECT_FALSE(on_postgres("INSERT INTO ledger VALUES ('stray', 0)"));
  EXPECT_EQ(tx_commit(), TX_ROLLBACK);
  daemon.start();
  EXPECT_EQ(tx_begin(), TX_OK);
}

}  // namespace
}  // namespace tmd::test
