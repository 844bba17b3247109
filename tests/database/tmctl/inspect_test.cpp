// tmctl status, list and show.
#include "admin-cli/tmctl.pb.h"
#include "tests/database/tmctl/tmctl.hpp"
#include "xa/ids.hpp"

namespace tmd::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

TEST_F(Tmctl, ShowsStatus) {
  must_run(run_command(kTransfer));
  const std::string text = daemon.tmctl({"status"}).out;
  EXPECT_THAT(text, HasSubstr("1 committed, 0 rolled back"));
  EXPECT_THAT(text, ContainsRegex("\norders +postgresql +ready "));
  EXPECT_THAT(text, ContainsRegex("\nstock +mysql +ready "));

  const std::string json = daemon.tmctl({"status", "--json"}).out;
  EXPECT_EQ(from_json<wire::Status>(json).resources_size(), 2);
  EXPECT_THAT(json, HasSubstr("\"rolled_back\":\"0\""));
}

TEST_F(Tmctl, StatusSaysWhyAResourceIsNotReady) {
  const Port unused;
  daemon.options.resources.push_back({"away", bank.orders.via(unused.number()).url()});
  daemon.restart();
  EXPECT_TRUE(eventually([&] {
    return testing::Value(
        daemon.tmctl({"status"}).out,
        ContainsRegex("\naway +postgresql +unreachable +never .*\naway: .*refused"));
  }));
}

TEST_F(Tmctl, ListsATransactionInProgress) {
  EXPECT_EQ(daemon.tmctl({"list"}).out, "No unfinished transactions.\n");

  PostgresSession orders(bank.orders);
  Transaction transaction = Client(daemon.socket(), {.application = "shop\x1b[2J"}).begin();
  transaction.enlist("orders", borrow(orders));
  std::string text;
  EXPECT_TRUE(eventually([&] {
    text = daemon.tmctl({"list"}).out;
    return text.ends_with("orders open\n");
  }));
  EXPECT_THAT(text, ContainsRegex(transaction.id() + " .* in progress +shop.x1b"));
  EXPECT_EQ(from_json<wire::Listing>(daemon.tmctl({"--json", "list"}).out).transactions(0).id(),
            transaction.id());
}

TEST_F(Tmctl, ListsABranchOfAnotherLog) {
  const std::string name = xa::BranchId{.tx = {.log = 1}, .resource = "orders"}.str();
  const auto orders = connect(bank.orders);
  orders->exec("BEGIN; PREPARE TRANSACTION '" + name + "'");
  EXPECT_TRUE(
      eventually([&] { return testing::Value(daemon.tmctl({"list"}).out, HasSubstr(name)); }));
  orders->exec("ROLLBACK PREPARED '" + name + "'");
}

TEST_F(Tmctl, ShowsATransactionByItsIdOrABranch) {
  const std::string id =
      from_json<wire::RunResult>(must_run(run_command(kTransfer, {"--json"}))).id();
  std::string text;
  EXPECT_TRUE(eventually([&] {
    text = daemon.tmctl({"show", id}).out;
    return testing::Value(
        text, ContainsRegex(id + ".0.orders +write +done\n" + id + ".1.stock +write +done\n"));
  })) << text;
  EXPECT_THAT(text, ContainsRegex("outcome +committed\n"));
  EXPECT_EQ(daemon.tmctl({"show", id + ".1.stock"}).out, text);
  EXPECT_EQ(from_json<wire::Transaction>(daemon.tmctl({"--json", "show", id}).out).outcome(),
            wire::COMMITTED);

  EXPECT_THAT(daemon.tmctl({"show", xa::TxId{.log = 1}.str()}).out,
              ContainsRegex("outcome +unknown"));
  expect_failure(daemon.tmctl({"show", "42"}), 2, "not a transaction id");
}

TEST_F(Tmctl, NeedsACommand) {
  expect_failure(daemon.tmctl({}), 2, "A command is required");
  expect_failure(daemon.tmctl({"stats"}), 2, "stats");
  EXPECT_THAT(daemon.tmctl({"run", "--help"}).out, HasSubstr("\\on NAME"));
}

TEST_F(Tmctl, NeedsADaemon) {
  daemon.stop();
  expect_failure(daemon.tmctl({"status"}), 5, daemon.socket());
  expect_failure(run_script(kTransfer), 5, daemon.socket());
  expect_rolled_back("rent");
}

}  // namespace
}  // namespace tmd::test
