// The Node.js client of examples/node, on pg and mysql2.
#include <fmt/format.h>

#include <atomic>
#include <future>

#include "tests/database/http/caller.hpp"
#include "tests/support/node.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {
namespace {

using testing::EndsWith;

class NodeClient : public HttpTest {
 protected:
  NodeClient() { configure(fmt::format("listen = '127.0.0.1:{}'", port_.number())); }

  Command teller_js(const std::string& last_statement, const std::string& token = "") const {
    return node("tests/database/http/teller.js", {std::to_string(link_.port()), bank.orders.url(),
                                                  bank.stock.url(), last_statement, token});
  }

  Command teller_with(const std::string& json, const std::string& token = "") const {
    Command command = teller_js("SELECT 1", token);
    command.environment["TELLER"] = json;
    return command;
  }

  Proxy::Hook restart_and_lose() {
    return [this] {
      daemon.restart();
      return Proxy::lose();
    };
  }

  static std::string id_in(const std::string& out) { return out.substr(0, out.find('\n')); }

  static bool prepares(const Process& joiner) {
    return eventually([&] { return !joiner.running() || joiner.out().ends_with("PREPARED\n"); }) &&
           joiner.running();
  }

  Proxy link_{port_.number()};
};

TEST_F(NodeClient, CommitsOrRollsBack) {
  const std::string out = must_run(teller_js("SELECT 1"));
  EXPECT_THAT(out, EndsWith("COMMITTED\n"));
  expect_committed(id_in(out));
  for (const char* last :
       {"SELECT 1 / 0", "ROLLBACK", "SELECT pg_terminate_backend(pg_backend_pid())"}) {
    const std::string failed = must_run(teller_js(last));
    EXPECT_THAT(failed, EndsWith("ROLLED_BACK\n")) << last;
    expect_rolled_back(id_in(failed));
  }
}

TEST_F(NodeClient, RefusesAPool) {
  EXPECT_THAT(must_run(teller_with(R"({"pool": true})")), EndsWith("not a pool\n"));
}

TEST_F(NodeClient, JoinsATransactionBegunInCppAndOutlastsACutConnection) {
  Transaction tx = client.begin();
  const Process joiner(teller_js("SELECT 1", tx.token()));
  ASSERT_TRUE(prepares(joiner)) << joiner.out() << joiner.err();
  link_.cut();
  link_.heal();
  EXPECT_THAT(tx.commit().pending, testing::IsEmpty());
  EXPECT_TRUE(in_ledger(bank.orders, tx.id()) && in_ledger(bank.stock, tx.id()));
  EXPECT_EQ(joiner.wait(), 0);
  EXPECT_THAT(joiner.out(), EndsWith("COMMITTED\n"));
}

TEST_F(NodeClient, LearnsTheOutcomeAfterARestartOfTheDaemon) {
  Transaction tx = client.begin();
  const Process joiner(teller_js("SELECT 1", tx.token()));
  ASSERT_TRUE(prepares(joiner)) << joiner.out() << joiner.err();
  daemon.restart();
  EXPECT_EQ(joiner.wait(), 0);
  EXPECT_THAT(joiner.out(), EndsWith("ROLLED_BACK\n"));
  expect_rolled_back(tx.id());
}

TEST_F(NodeClient, PrepareDoesNotThrowIfTheLeaseEndsAfterTheVote) {
  std::atomic<bool> voted = false;
  link_.on_reply(R"("state":"PREPARED")", [&] {
    link_.refuse();
    voted = true;
    return Proxy::lose();
  });
  Transaction tx = client.begin();
  const Process joiner(teller_with(R"({"options": {"lease_ms": 2000}})", tx.token()));
  ASSERT_TRUE(eventually([&] { return voted.load(); })) << joiner.out() << joiner.err();
  tx.commit();
  expect_committed(tx.id());
  link_.heal();
  EXPECT_EQ(joiner.wait(), 0);
  EXPECT_THAT(joiner.out(), EndsWith("PREPARED\n0 pending\nCOMMITTED\n"));
}

TEST_F(NodeClient, RefusesAConnectionThatIsInATransaction) {
  EXPECT_THAT(must_run(teller_with(R"({"first": "BEGIN"})")),
              EndsWith("is already in a transaction\n"));
}

TEST_F(NodeClient, WithoutItsLeaseItWaitsUntilACommitIsVisible) {
  link_.on_reply("COMMIT PREPARED", restart_and_lose());
  const std::string out = must_run(teller_js("SELECT 1"));
  EXPECT_TRUE(in_ledger(bank.orders, id_in(out)) && in_ledger(bank.stock, id_in(out)));
  EXPECT_THAT(out, EndsWith("0 pending\nCOMMITTED\n"));
}

TEST_F(NodeClient, ACommitWaitsForOneRequest) {
  std::promise<void> exited;
  std::atomic<bool> prepared_ahead = false;
  link_.before(R"("head_start":true)", [&] {
    prepared_ahead = eventually([&] { return bank.prepared().size() == 2; });
    return Proxy::Verdict::Forward;
  });
  std::atomic<bool> told = false;
  link_.before(R"("step":4,)", [&, gone = exited.get_future().share()] {
    gone.wait();
    told = true;
    return Proxy::Verdict::Forward;
  });
  const Finished teller = run(teller_with(R"({"clock": 0})"));
  exited.set_value();
  EXPECT_THAT(teller.out, EndsWith("COMMITTED\n"));
  EXPECT_TRUE(prepared_ahead);
  EXPECT_TRUE(eventually([&] { return told.load(); }));
  expect_committed(id_in(teller.out));
}

TEST_F(NodeClient, AfterASilenceItPreparesNothingUnasked) {
  link_.before("/v1/commit", [&] {
    daemon.kill();
    return Proxy::lose();
  });
  const std::string out = must_run(teller_with(R"({"clock": 101, "patience": 300})"));
  EXPECT_THAT(out, EndsWith("UNKNOWN\n"));
  EXPECT_THAT(bank.prepared(), testing::IsEmpty());
}

// With its lock gone, the connection's OK to the commit proves nothing.
TEST_F(NodeClient, AForeseenEndingDoesNotStandWithoutItsProof) {
  link_.on_reply(R"("state":"ENDED")", [&] {
    link_.refuse();
    return Proxy::lose();
  });
  const std::string out =
      must_run(teller_with(R"-({"stock": "DO RELEASE_ALL_LOCKS()", "patience": 300})-"));
  EXPECT_THAT(out, EndsWith("UNKNOWN\n"));
}

TEST_F(NodeClient, WithoutItsLeaseItKnowsThatARollbackStands) {
  link_.before("/v1/rollback", restart_and_lose());
  const std::string out = must_run(teller_with(R"({"end": "rollback"})"));
  EXPECT_THAT(out, EndsWith("ROLLED_BACK\n"));
  expect_rolled_back(id_in(out));
}

TEST_F(NodeClient, WaitsLongForADaemonThatRenewsAndGivesUpOnOneThatIsFrozen) {
  Transaction tx = client.begin();
  const Process joiner(
      teller_with(R"({"options": {"lease_ms": 1500, "patience_ms": 1000}})", tx.token()));
  ASSERT_TRUE(prepares(joiner)) << joiner.out() << joiner.err();
  EXPECT_FALSE(eventually([&] { return !joiner.running(); }, std::chrono::seconds(5)));
  daemon.process().pause();
  EXPECT_EQ(joiner.wait(), 0);
  daemon.process().resume();
  EXPECT_THAT(joiner.out(), EndsWith("UNKNOWN\n"));
  tx.rollback();
  expect_rolled_back(tx.id());
}

}  // namespace
}  // namespace tmd::test
