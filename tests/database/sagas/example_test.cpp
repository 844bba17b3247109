// examples/saga.
#include <sstream>

#include "tests/database/sagas/sagas.hpp"

namespace tmd::test {
namespace {

using SagaExample = SagaTest;

TEST_F(SagaExample, AHeldSeatIsNeitherFreeNorSold) {
  const std::filesystem::path folder = source_dir() / "examples/saga";
  const auto orders = connect(bank.orders);
  const auto wallets = connect(bank.stock);
  orders->exec(read_file(folder / "orders.sql"));
  std::istringstream script(read_file(folder / "wallets.sql"));
  for (std::string line; std::getline(script, line);) {
    if (!line.starts_with("--")) wallets->exec(line);
  }
  serve(read_file(folder / "trip.toml"));
  const auto seats = [&] { return orders->column("SELECT state FROM seats ORDER BY seat"); };

  wallets->exec("BEGIN");
  wallets->exec("SELECT 1 FROM wallets FOR UPDATE");
  client.start_saga("trip", "B-1", R"({"seat": "7A", "customer": 1})");
  ASSERT_TRUE(reaches("trip", "B-1", "payment"));
  EXPECT_THAT(seats(), ElementsAre("held", "free"));
  EXPECT_EQ(run("trip", "B-2", R"({"seat": "7A", "customer": 2})").state, State::Compensated);
  wallets->exec("COMMIT");

  EXPECT_EQ(await("trip", "B-1").state, State::Completed);
  EXPECT_EQ(run("trip", "B-3", R"({"seat": "7B", "customer": 1})").state, State::Compensated);
  EXPECT_THAT(seats(), ElementsAre("sold", "free"));
  EXPECT_THAT(wallets->column("SELECT balance FROM wallets ORDER BY customer"),
              ElementsAre("379.50", "500.00"));
}

}  // namespace
}  // namespace tmd::test
