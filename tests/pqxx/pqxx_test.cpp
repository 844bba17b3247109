// tmd/pqxx.hpp. It uses only what libpqxx 6.4, 7 and 8 have in common, where it can.

#include <tmd/pqxx.hpp>

#include "tests/fixtures/checks.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {
namespace {

using testing::HasSubstr;

void enter(pqxx::transaction_base& work, const std::string& id, int amount) {
  const std::string sql =
      "WITH entry AS (INSERT INTO ledger VALUES ($1, $2) RETURNING amount) "
      "UPDATE accounts SET balance = balance + amount FROM entry WHERE id = 1";
#if PQXX_VERSION_MAJOR == 6
  work.exec_params(sql, id, amount);
#else
  work.exec(sql, pqxx::params{id, amount});
#endif
}

int number(pqxx::transaction_base& work, const std::string& sql) {
  return work.exec(sql)[0][0].as<int>();
}

class Pqxx : public BankTest {
 protected:
  // The other half of a transfer.
  void credit(Transaction& tx, const Hooks& hooks = {}) {
    tx.enlist("stock", hooked(borrow(*teller.stock), hooks));
    book(*teller.stock, tx.id(), {});
  }

  // On the one-phase path and on the two-phase one. Afterwards the connection must be idle.
  void expect_no_vote(const std::string& cause, const std::function<void(PqxxBranch&)>& mistake) {
    for (const bool alone : {true, false}) {
      Transaction tx = client.begin();
      PqxxBranch orders(tx, "orders", connection);
      if (!alone) credit(tx);
      enter(orders, tx.id(), -10);
      mistake(orders);
      const RolledBack error = failed_commit(tx);
      EXPECT_EQ(error.resource(), "orders");
      EXPECT_THAT(error.what(), HasSubstr(cause));
      expect_rolled_back(tx.id());
      expect_idle_with_entries(0);
    }
  }

  void expect_idle_with_entries(int entries) {
    pqxx::nontransaction plain(connection);
    EXPECT_EQ(number(plain, "SELECT (now() = statement_timestamp())::int"), 1);
    EXPECT_EQ(number(plain, "SELECT count(*) FROM ledger"), entries);
  }

  Proxy link{bank.orders.port};
  pqxx::connection connection{bank.orders.via(link.port()).url()};
};

TEST_F(Pqxx, CommitsAndRollsBackAndThenIsClosed) {
  for (const bool commits : {false, true}) {
    Transaction tx = client.begin();
    PqxxBranch orders(tx, "orders", connection, {.isolation = Isolation::Serializable});
    credit(tx);
    enter(orders, tx.id(), -10);
    EXPECT_STREQ(orders.exec("SHOW transaction_isolation")[0][0].c_str(), "serializable");
    commits ? void(tx.commit()) : tx.rollback();

    EXPECT_THROW(orders.exec("DELETE FROM ledger"), pqxx::usage_error);
    EXPECT_THROW(orders.commit(), pqxx::usage_error);
    orders.abort();
    commits ? expect_committed(tx.id()) : expect_rolled_back(tx.id());
    expect_idle_with_entries(commits ? 1 : 0);
  }
}

TEST_F(Pqxx, MayOutliveItsTransaction) {
  std::optional<Transaction> tx = client.begin();
  PqxxBranch orders(*tx, "orders", connection);
  enter(orders, "dropped", -10);
  tx.reset();
  EXPECT_THROW(orders.exec("SELECT 1"), pqxx::usage_error);
  expect_idle_with_entries(0);
}

TEST_F(Pqxx, ServesAJoinerToo) {
  Transaction tx = client.begin();
  credit(tx);
  Part part = client.join(tx.token());
  PqxxBranch orders(part, "orders", connection);
  enter(orders, tx.id(), -10);
  part.prepare();
  EXPECT_THROW(orders.exec("SELECT 1"), pqxx::usage_error);
  tx.commit();
  EXPECT_EQ(part.wait(), Outcome::Committed);
  expect_committed(tx.id());
  expect_idle_with_entries(1);
}

TEST_F(Pqxx, SubtransactionsNestAndUndoOnlyTheirOwnWork) {
  Transaction tx = client.begin();
  PqxxBranch orders(tx, "orders", connection);
  credit(tx);
  {
    pqxx::subtransaction kept(orders);
    kept.exec("SELECT");  // libpqxx 6 sets the savepoint at the first exec(), and at no other call
    enter(kept, tx.id(), -10);
    {
      pqxx::subtransaction failed(kept);
      failed.exec("SELECT");
      enter(failed, "undone", -500);
      EXPECT_THROW(failed.exec("SELECT 1 / 0"), pqxx::sql_error);
    }
    kept.commit();
  }
  expect_committed(tx.commit().id);
  expect_idle_with_entries(1);
}

TEST_F(Pqxx, RunStartsOverAfterASerializationFailure) {
  for (const bool body_throws : {true, false}) {
    int attempts = 0;
    const auto body = [&](Transaction& tx) {
      PqxxBranch orders(tx, "orders", connection, {.isolation = Isolation::RepeatableRead});
      orders.exec("SELECT balance FROM accounts WHERE id = 1");
      if (++attempts == 1) teller.transfer(client);
      credit(tx);
      try {
        orders.exec("SELECT FROM accounts WHERE id = 1 FOR UPDATE");
        enter(orders, tx.id(), -10);
      } catch (const pqxx::serialization_failure&) {
        if (body_throws) throw;
      }
    };
    expect_committed(client.run(body).id);
    EXPECT_EQ(attempts, 2);
  }
}

TEST_F(Pqxx, VotesNoAfterAStrayCommitOrAbortOrAnIgnoredError) {
  // libpqxx lets a statement with parameters through on a transaction that it has closed.
  const auto keep_writing = [](PqxxBranch& orders) {
    try {
      enter(orders, "stray", -1);
    } catch (const pqxx::usage_error&) {
      // Or else it refuses, which is as good.
    }
  };
  expect_no_vote("called commit()", [&](PqxxBranch& orders) {
    EXPECT_THROW(orders.commit(), pqxx::usage_error);
    keep_writing(orders);
  });
  expect_no_vote("called abort()", [&](PqxxBranch& orders) {
    orders.abort();
    keep_writing(orders);
  });
  expect_no_vote("already ended",
                 [](PqxxBranch& orders) { EXPECT_THROW(orders.exec("COMMIT"), pqxx::sql_error); });
  expect_no_vote("division by zero", [](PqxxBranch& orders) {
    EXPECT_THROW(orders.exec("SELECT 1 / 0"), pqxx::sql_error);
  });
}

TEST_F(Pqxx, VotesNoIfAnExceptionDestroyedIt) {
  Transaction tx = client.begin();
  credit(tx);
  EXPECT_THROW(
      {
        PqxxBranch orders(tx, "orders", connection);
        enter(orders, tx.id(), -10);
        throw std::out_of_range("halfway");
      },
      std::out_of_range);
  EXPECT_THAT(failed_commit(tx).what(), HasSubstr("an exception destroyed"));
  expect_rolled_back(tx.id());
  expect_idle_with_entries(0);
}

// The pipeline has not sent its statement, which a commit would lose.
TEST_F(Pqxx, VotesNoWhileAPipelineIsOpen) {
  Transaction tx = client.begin();
  PqxxBranch orders(tx, "orders", connection);
  credit(tx);
  pqxx::pipeline pipeline(orders);
  pipeline.retain(10);
  pipeline.insert("UPDATE accounts SET balance = balance - 10 WHERE id = 1");
  EXPECT_THAT(failed_commit(tx).what(), HasSubstr("still open"));
  expect_rolled_back(tx.id());
}

TEST_F(Pqxx, NoOtherLibpqxxTransactionBeginsInsideIt) {
  Transaction tx = client.begin();
  {
    PqxxBranch orders(tx, "orders", connection);
    enter(orders, tx.id(), -10);
    EXPECT_THROW(pqxx::work{connection}, pqxx::usage_error);
  }
  EXPECT_THROW(pqxx::work{connection}, pqxx::usage_error);
  tx.rollback();
  expect_idle_with_entries(0);
}

TEST_F(Pqxx, AConnectionThatIsDestroyedTooSoonIsANoVote) {
  Transaction tx = client.begin();
  credit(tx);
  {
    const auto local = std::make_unique<pqxx::connection>(bank.orders.url());
    PqxxBranch orders(tx, "orders", *local);
    enter(orders, tx.id(), -10);
  }
  EXPECT_EQ(failed_commit(tx).resource(), "orders");
  expect_rolled_back(tx.id());
}

TEST_F(Pqxx, AMistakeAtTheStartHarmsNothing) {
  Transaction tx = client.begin();
  EXPECT_THROW(PqxxBranch(tx, "ordres", connection), UsageError);
  {
    const pqxx::work local(connection);
    EXPECT_THROW(PqxxBranch(tx, "orders", connection), pqxx::usage_error);
  }
  PqxxBranch orders(tx, "orders", connection);
  credit(tx);
  enter(orders, tx.id(), -10);
  expect_committed(tx.commit().id);
}

// libpqxx 6 would reconnect for the second or third attempt.
TEST_F(Pqxx, ALostConnectionStaysLostUntilTheEnd) {
  for (const bool alone : {true, false}) {
    pqxx::connection doomed(bank.orders.via(link.port()).url());
    Transaction tx = client.begin();
    PqxxBranch orders(tx, "orders", doomed);
    if (!alone) credit(tx);
    link.cut();
    for (int attempts = 0; attempts < 3; ++attempts) {
      EXPECT_THROW(orders.exec("INSERT INTO ledger VALUES ('stray', 0)"), std::exception);
      EXPECT_THROW(enter(orders, "stray", 0), std::exception);
    }
    EXPECT_EQ(failed_commit(tx).resource(), "orders");
    expect_rolled_back("stray");
#if PQXX_VERSION_MAJOR == 6
    EXPECT_TRUE(eventually([&] {
      try {
        Transaction next = client.begin();
        PqxxBranch revived(next, "orders", doomed);
        return number(revived, "SELECT 1") == 1;
      } catch (const pqxx::broken_connection&) {
        return false;
      }
    }));
#endif
  }
}

// Its statement is held up until the other branch is prepared.
TEST_F(Pqxx, PreparesBesideTheOtherBranches) {
  link.before("PREPARE TRANSACTION", [&] {
    EXPECT_TRUE(eventually([&] { return !mysql.prepared().empty(); }));
    return Proxy::Verdict::Forward;
  });
  Transaction tx = client.begin();
  PqxxBranch orders(tx, "orders", connection);
  credit(tx);
  enter(orders, tx.id(), -10);
  expect_committed(tx.commit().id);
}

}  // namespace
}  // namespace tmd::test
