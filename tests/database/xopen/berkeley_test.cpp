// Berkeley DB 5.3's own switch. It may call exit(), so only forks use it.
#include <db.h>

#include <csignal>
#include <iostream>

#include "tests/database/xopen/queue.hpp"

namespace tmd::test {
namespace {

void must(int error) {
  if (error != 0) throw std::runtime_error(db_strerror(error));
}

DBT thing(std::string& text) {
  return {.data = text.data(), .size = static_cast<u_int32_t>(text.size())};
}

class Berkeley : public BankTest {
 protected:
  Berkeley() {
    daemon.options.settings = "scan_interval_ms = 20";
    daemon.options.resources.push_back(
        {"archive", "",
         fmt::format("library = 'libdb-5.3.so'\nsymbol = 'db_xa_switch'\nopen = '{}'",
                     home_.path().string())});
  }

  // In a fork: makes a transfer, files its id in the archive, and calls `end`. Returns the id.
  std::string transfer(const std::function<void(Transaction&)>& end, const Hooks& hooks = {}) {
    EXPECT_TRUE(eventually_shows(daemon, {"status"}, "archive +xopen +ready"));
    const Process process([&] {
      Switch archive({.library = "libdb-5.3.so", .symbol = "db_xa_switch", .open = home_.path()});
      DB* table = nullptr;
      must(db_create(&table, nullptr, DB_XA_CREATE));
      must(table->open(table, nullptr, "ids.db", nullptr, DB_BTREE,
                       DB_CREATE | DB_AUTO_COMMIT | DB_THREAD, 0600));
      Teller own(bank);
      Transaction tx = Client(daemon.socket()).begin();
      std::string id = tx.id();
      std::cout << id << std::flush;
      own.stage(tx, {}, hooks);
      tx.enlist("archive", &archive);
      DBT entry = thing(id);
      must(table->put(table, nullptr, &entry, &entry, 0));
      end(tx);
      must(table->close(table, 0));
    });
    EXPECT_EQ(process.wait(), hooks.empty() ? 0 : kSignalled + SIGKILL) << process.err();
    return process.out();
  }

  // In a fork, by Berkeley DB's own API. Returns what `use` prints.
  std::string natively(const std::function<void(DB_ENV*)>& use) {
    const Process process([&] {
      DB_ENV* environment = nullptr;
      must(db_env_create(&environment, 0));
      must(environment->set_thread_count(environment, 25));
      must(environment->open(environment, home_.path().c_str(),
                             DB_CREATE | DB_INIT_LOCK | DB_INIT_LOG | DB_INIT_MPOOL | DB_INIT_TXN |
                                 DB_THREAD | DB_REGISTER | DB_RECOVER,
                             0));
      use(environment);
      must(environment->close(environment, 0));
    });
    EXPECT_EQ(process.wait(), 0) << process.err();
    return process.out();
  }

  bool archived(std::string id) {
    return "yes" == natively([&](DB_ENV* environment) {
             DB* table = nullptr;
             must(db_create(&table, environment, 0));
             must(table->open(table, nullptr, "ids.db", nullptr, DB_BTREE, DB_RDONLY, 0));
             DBT key = thing(id);
             std::cout << (table->exists(table, nullptr, &key, 0) == 0 ? "yes" : "no")
                       << std::flush;
             must(table->close(table, 0));
           });
  }

  TempDir home_;
};

TEST_F(Berkeley, CommitsAndRollsBack) {
  const std::string kept = transfer([](Transaction& tx) { tx.commit(); });
  const std::string dropped = transfer([](Transaction& tx) { tx.rollback(); });
  expect_committed(kept);
  expect_rolled_back(dropped);
  EXPECT_TRUE(archived(kept));
  EXPECT_FALSE(archived(dropped));
}

// Its xa_commit() does not flush the log, and the first xa_open() after a client's death runs crash
// recovery. That brings the branch back without its XID's lengths, and in a state that XA rejects.
TEST_F(Berkeley, ABranchThatItsCrashRecoveryManglesKeepsItsDecision) {
  const std::string id =
      transfer([](Transaction& tx) { tx.commit(); }, {before("COMMIT PREPARED", kill_self)});
  expect_committed(id);
  ASSERT_TRUE(eventually_shows(daemon, {"show", id}, "archive +write +done"));

  daemon.stop();
  daemon.start();
  ASSERT_TRUE(eventually_shows(daemon, {"show", id}, "archive +write +returned.*XAER_PROTO"));
  EXPECT_EQ(client.outcome(id), Outcome::Committed);

  daemon.stop();
  natively([](DB_ENV* environment) {
    DB_PREPLIST prepared{};
    long count = 0;
    must(environment->txn_recover(environment, &prepared, 1, &count, DB_FIRST));
    must(count == 1 ? prepared.txn->commit(prepared.txn, DB_TXN_SYNC) : DB_NOTFOUND);
  });
  daemon.start();
  EXPECT_TRUE(eventually_shows(daemon, {"show", id}, "archive +write +done"));
  EXPECT_TRUE(archived(id));
}

}  // namespace
}  // namespace tmd::test
