// tmctl blockers and top, and show for another manager's branch.
#include <atomic>

#include "tests/database/dba/dba.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {
namespace {

using Blockers = Dba;

constexpr const char* kTouch = "UPDATE accounts SET balance = balance + 1 WHERE id = 1";

TEST_F(Blockers, NameAnOpenTransactionAndWhoWaitsForIt) {
  EXPECT_EQ(daemon.tmctl({"blockers"}).out, "Nothing waits for a lock, and nothing is prepared.\n");
  teller.orders.exec("SET application_name = 'till'");
  Transaction tx = client.begin();
  teller.stage(tx);
  const Process on_orders = waiter_on(bank.orders);
  const Process on_stock = waiter_on(bank.stock);

  const auto entry = [&](const std::string& branch, const std::string& schema) {
    return ContainsRegex("holder +" + tx.id() + branch +
                         "\n([^\n]+\n)*blocks +connection [^\n]* a row of " + schema +
                         ".accounts\nwhy +Its client[^\n]*\nnext +[^\n]*tmctl abort " + tx.id());
  };
  const auto both = AllOf(entry(".0.orders", "public"), entry(".1.stock", bank.stock.database),
                          HasSubstr("application till, from 127.0.0.1:"));
  expect_shows({"blockers"}, both);
  expect_shows({"blockers", "--table", "accounts"}, both);
  expect_shows({"top", "--count", "1"},
               AllOf(ContainsRegex(tx.id() + " [^\n]* in progress"), HasSubstr("per second"),
                     ContainsRegex("a row of public.accounts +" + tx.id() + ".0.orders")));

  const std::string hostile = "accounts'; DROP TABLE ledger; --";
  const auto found =
      from_json<wire::Inspection>(daemon.tmctl({"--json", "blockers", "--table", hostile}).out);
  EXPECT_THAT(found.databases(0).parties(), IsEmpty());
  expect_committed(tx.commit().id);
}

TEST_F(Blockers, NameEachPreparedBranchOfAPausedClient) {
  ForkedTransfer app(bank, daemon.socket(), {after("XA PREPARE", pause_self)});
  ForkedTransfer other(bank, daemon.socket(), {after("XA PREPARE", pause_self)}, {.account = 2});
  ASSERT_TRUE(eventually([&] { return bank.prepared().size() == 4; }));
  const Process on_orders = waiter_on(bank.orders);
  const Process on_stock = waiter_on(bank.stock);

  const auto blocks = [](const std::string& branch) {
    return ContainsRegex("holder +" + branch + "\n[^\n]+\nstate +prepared\n([^\n]+\n)*blocks ");
  };
  expect_shows({"blockers"}, AllOf(blocks(app.transaction_id() + ".0.orders"),
                                   blocks(app.transaction_id() + ".1.stock"),
                                   HasSubstr(other.transaction_id() + ".1.stock"),
                                   Not(blocks(other.transaction_id() + "[^\n]*"))));
}

TEST_F(Blockers, ShowAnOrdinaryTransactionThatHoldsUpDdl) {
  for (const Address& database : {bank.orders, bank.stock}) {
    const auto holder = connect(database);
    holder->exec("BEGIN");
    holder->exec(kTouch);
    const Process ddl([&] { connect(database)->exec("ALTER TABLE accounts ADD note INT"); });
    const bool is_postgres = database.dialect == Dialect::PostgreSQL;
    const std::string id =
        holder->scalar(is_postgres ? "SELECT pg_backend_pid()" : "SELECT CONNECTION_ID()");
    expect_shows(
        {"blockers", "--table", "ACCOUNTS"},
        AllOf(ContainsRegex("holder +connection " + id + "\n"),
              HasSubstr(is_postgres ? "pg_terminate_backend(" + id : "KILL CONNECTION " + id),
              HasSubstr(is_postgres ? "AccessExclusiveLock of" : "the metadata lock")));
    holder->exec("ROLLBACK");
    EXPECT_EQ(ddl.wait(), 0);
  }
}

TEST_F(Blockers, SuggestACommandThatEndsExactlyThatForeignBranch) {
  connect(bank.orders)
      ->exec(std::string("BEGIN; ") + kTouch + "; PREPARE TRANSACTION E'it''s $HOME\\x1b'");
  const std::string xid = "X'00ff27','b',7";
  {
    const auto stock = connect(bank.stock);
    for (const std::string& sql :
         {"XA START " + xid, std::string(kTouch), "XA END " + xid, "XA PREPARE " + xid}) {
      stock->exec(sql);
    }
  }
  for (const auto& [database, name] :
       {std::pair<Address, std::string>{bank.orders, R"(E'it\x27s $HOME\x1b')"},
        {bank.stock, xid}}) {
    const Process waiter = waiter_on(database);
    expect_shows({"show", name},
                 AllOf(HasSubstr(name), ContainsRegex("\nage +[0-9]"), HasSubstr(".accounts ("),
                       HasSubstr("\nblocks "), HasSubstr("another transaction manager")));
    const std::string text = daemon.tmctl({"show", name}).out;
    ASSERT_THAT(text, HasSubstr("tmctl abort"));
    must_run({.arguments = {"sh", "-c",
                            build_dir().string() + "/bin/" + text.substr(text.find("tmctl abort"))},
              .environment = {{"TMD_SOCKET", daemon.socket()}},
              .input = "y\n"});
    EXPECT_EQ(waiter.wait(), 0);
  }
  expect_failure(daemon.tmctl({"show", xid}), 2, "no prepared branch of that name");
}

TEST_F(Blockers, ADatabaseThatHangsHidesNoOtherAndHoldsUpNoShutdown) {
  Transaction tx = client.begin();
  teller.stage(tx);
  mysql.pause();
  EXPECT_THAT(daemon.tmctl({"blockers", "--table", "public.ledger"}).out,
              AllOf(HasSubstr(tx.id() + ".0.orders"), ContainsRegex("stock: +not read")));
  mysql.resume();
  tx.rollback();

  Proxy proxy(bank.orders.port);
  daemon.options.resources[0].url = bank.orders.via(proxy.port()).url();
  daemon.restart();
  std::atomic<bool> asked = false;
  proxy.before("pg_blocking_pids", [&] {
    asked = true;
    std::ignore = eventually([&] { return daemon.log().find("stopping") != std::string::npos; });
    return Proxy::Verdict::Cut;
  });
  const Process asking({.arguments = {built_program("tmctl"), "--socket", daemon.socket(), "top"}});
  ASSERT_TRUE(eventually([&] { return asked.load(); }));
  EXPECT_EQ(daemon.stop(), 0);
  daemon.options.resources[0].url = bank.orders.url();
}

TEST_F(Blockers, TopPrintsOneLineOfJsonForEachView) {
  teller.transfer(client);
  const std::string out = daemon.tmctl({"--json", "top", "--count", "2", "--interval", "0.1"}).out;
  EXPECT_EQ(std::ranges::count(out, '\n'), 2);
  EXPECT_EQ(from_json<wire::TopFrame>(out.substr(out.find('\n'))).status().committed(), 1);
  expect_failure(daemon.tmctl({"top", "--interval", "nan"}), 2, "--interval");
  daemon.stop();
  expect_failure(daemon.tmctl({"top"}), 5, daemon.socket());
}

}  // namespace
}  // namespace tmd::test
