// tests/database/harness: hooks and the proxy interrupt a real client where they say they do.
#include <csignal>

#include "tests/fixtures/bank.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

class HookedClient : public BankTest, public testing::WithParamInterface<MysqlDriver> {};

TEST_P(HookedClient, SeesAStatementBeforeAndAfterItTakesEffect) {
  std::vector<std::size_t> prepared;
  const auto count = [&] { prepared.push_back(mysql.prepared().size()); };
  const Receipt receipt =
      Teller(bank, GetParam())
          .transfer(client, {}, {before("XA PREPARE", count), after("XA PREPARE", count)});
  EXPECT_THAT(prepared, ElementsAre(0, 1));
  expect_committed(receipt.id);
}

TEST_P(HookedClient, PausesAndGoesOn) {
  ForkedTransfer child(bank, daemon.socket(), {after("XA PREPARE", pause_self)}, {}, {},
                       GetParam());
  ASSERT_TRUE(eventually([&] { return child.paused(); })) << child.err();
  EXPECT_THAT(mysql.prepared(), ElementsAre(StartsWith(child.transaction_id())));
  child.resume();
  EXPECT_EQ(child.answer(), Outcome::Committed);
  expect_committed(child.transaction_id());
}

TEST_P(HookedClient, DiesWithoutAnAnswer) {
  const ForkedTransfer child(bank, daemon.socket(), {before("XA COMMIT", kill_self)}, {}, {},
                             GetParam());
  EXPECT_EQ(child.wait(), kSignalled + SIGKILL);
  EXPECT_EQ(child.answer(), Outcome::Unknown);
  expect_committed(child.transaction_id());
}

INSTANTIATE_TEST_SUITE_P(Harness, HookedClient,
                         testing::Values(MysqlDriver::C, MysqlDriver::Connector));

using ProxiedClient = BankTest;

TEST_F(ProxiedClient, ReachesTheDaemonUntilItIsRefused) {
  Proxy proxy(daemon.socket());
  std::atomic<bool> greeted = false;
  proxy.on_reply("orders", [&] {
    greeted = true;
    return Proxy::Verdict::Forward;
  });
  expect_committed(teller.transfer(Client(proxy.socket())).id);
  EXPECT_TRUE(greeted);

  proxy.refuse();
  EXPECT_THROW(Client(proxy.socket(), {.connect_timeout = {}}).begin(), Unavailable);
}

}  // namespace
}  // namespace tmd::test
