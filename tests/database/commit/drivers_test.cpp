// Plain commits and rollbacks, with every kind of connection that an application may bring.
#include <cppconn/connection.h>

#include <atomic>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

#include "tests/fixtures/checks.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {
namespace {

using testing::IsEmpty;

// A driver such as an application would write: it can only block.
class BlockingPostgres final : public Connection {
 public:
  explicit BlockingPostgres(PGconn* handle) : handle_(handle) {}

  Dialect dialect() const override { return Dialect::PostgreSQL; }

  State state() const override {
    if (PQstatus(handle_) != CONNECTION_OK) return State::Broken;
    return PQtransactionStatus(handle_) == PQTRANS_IDLE ? State::Idle : State::InTransaction;
  }

  Result run(const std::string& sql) override {
    const std::unique_ptr<PGresult, void (*)(PGresult*)> raw(PQexec(handle_, sql.c_str()), PQclear);
    if (const char* sqlstate = PQresultErrorField(raw.get(), PG_DIAG_SQLSTATE)) {
      return {.error = DatabaseError{sqlstate, 0, PQerrorMessage(handle_)}};
    }
    Result result{.tag = PQcmdStatus(raw.get())};
    for (int row = 0; row < PQntuples(raw.get()); ++row) {
      auto& values = result.rows.emplace_back();
      for (int column = 0; column < PQnfields(raw.get()); ++column) {
        values.emplace_back(PQgetvalue(raw.get(), row, column));
      }
    }
    return result;
  }

  void close() noexcept override { Driver<PGconn>::borrow(handle_)->close(); }

 private:
  PGconn* handle_;
};

struct Wiring {
  std::string name;
  MysqlDriver driver = MysqlDriver::C;
  unsigned long client_flags = 0;
  bool autocommit = true;
  bool reconnects = false;
  bool own_postgres_driver = false;
};

void PrintTo(const Wiring& wiring, std::ostream* out) { *out << wiring.name; }

const Wiring kPlain{"Plain"};
const Wiring kConnector{.name = "Connector", .driver = MysqlDriver::Connector};
const Wiring kAllBlocking{
    .name = "AllBlocking", .driver = MysqlDriver::Connector, .own_postgres_driver = true};

// Its connections lead through proxies.
class WiredTest : public BankTest, public testing::WithParamInterface<Wiring> {
 protected:
  WiredTest() {
    const Wiring& wiring = GetParam();
    const Address address = bank.stock.via(stock_link.port());
    if (wiring.driver == MysqlDriver::Connector) {
      auto session = std::make_unique<ConnectorSession>(address);
      session->get()->setAutoCommit(wiring.autocommit);
      stock = std::move(session);
    } else {
      auto session = std::make_unique<MysqlSession>(address, wiring.client_flags);
      mysql_autocommit(session->get(), static_cast<my_bool>(wiring.autocommit));
      mysql_options(session->get(), MYSQL_OPT_RECONNECT, &wiring.reconnects);
      stock = std::move(session);
    }
  }

  Transaction staged() {
    Transaction tx = client.begin();
    if (GetParam().own_postgres_driver) {
      tx.enlist("orders", std::make_unique<BlockingPostgres>(orders.get()));
    } else {
      tx.enlist("orders", orders.get());
    }
    tx.enlist("stock", borrow(*stock));
    book(orders, tx.id(), {.amount = -10});
    book(*stock, tx.id(), {.amount = 10});
    return tx;
  }

  void expect_idle() {
    EXPECT_EQ(condition_of(orders), Condition::Idle);
    EXPECT_EQ(condition_of(*stock), Condition::Idle);
  }

  Proxy orders_link{bank.orders.port};
  Proxy stock_link{bank.stock.port};
  PostgresSession orders{bank.orders.via(orders_link.port())};
  std::unique_ptr<Session> stock;
};

using AnyDriver = WiredTest;

TEST_P(AnyDriver, CommitsAreVisibleWhenTheyReturn) {
  for (int made = 1; made <= 3; ++made) {
    EXPECT_THAT(staged().commit().pending, IsEmpty());
    EXPECT_EQ(balance(bank.orders), kOpeningBalance - made * std::int64_t{10});
    EXPECT_EQ(balance(bank.stock), kOpeningBalance + made * std::int64_t{10});
    expect_idle();
  }
}

TEST_P(AnyDriver, RollsBackOnRequestAtTheEndOfTheScopeAndAfterANoVote) {
  staged().rollback();
  expect_idle();

  staged();
  expect_idle();

  Transaction refused = staged();
  EXPECT_THROW(orders.exec("SELECT 1 / 0"), SqlError);
  EXPECT_EQ(failed_commit(refused).resource(), "orders");
  expect_idle();

  EXPECT_THAT(bank.prepared(), IsEmpty());
  EXPECT_EQ(balance(bank.orders), kOpeningBalance);
  EXPECT_EQ(balance(bank.stock), kOpeningBalance);
}

TEST_P(AnyDriver, NoStatementAutocommitsAfterTheConnectionIsLost) {
  Transaction tx = staged();
  stock_link.cut();
  for (int tries = 0; tries < 3; ++tries) EXPECT_THROW(book(*stock, tx.id(), {}), SqlError);
  EXPECT_EQ(failed_commit(tx).resource(), "stock");
  EXPECT_EQ(condition_of(orders), Condition::Idle);
  EXPECT_NE(condition_of(*stock), Condition::Dirty);
  expect_rolled_back(tx.id());
}

INSTANTIATE_TEST_SUITE_P(
    , AnyDriver,
    testing::Values(kPlain, kConnector, kAllBlocking,
                    Wiring{.name = "AutocommitOff", .autocommit = false},
                    Wiring{.name = "AutoReconnect", .reconnects = true},
                    Wiring{.name = "Compressed", .client_flags = CLIENT_COMPRESS},
                    Wiring{.name = "MultiStatements", .client_flags = CLIENT_MULTI_STATEMENTS},
                    Wiring{"ConnectorAutocommitOff", MysqlDriver::Connector, 0, false}),
    testing::PrintToStringParamName());

using AllAtOnce = WiredTest;

// Neither server gets its statement until the other's is on the way.
TEST_P(AllAtOnce, NeitherPhaseWaitsForOneDatabaseBeforeItTurnsToTheOther) {
  std::atomic<int> prepares = 0;
  std::atomic<int> commits = 0;
  const auto meet = [](std::atomic<int>& arrived) {
    return [&arrived] {
      ++arrived;
      EXPECT_TRUE(eventually([&] { return arrived == 2; }));
      return Proxy::Verdict::Forward;
    };
  };
  orders_link.before("PREPARE TRANSACTION", meet(prepares));
  stock_link.before("XA END", meet(prepares));
  orders_link.before("COMMIT PREPARED", meet(commits));
  stock_link.before("XA COMMIT", meet(commits));
  expect_committed(staged().commit().id);
  EXPECT_EQ(prepares + commits, 4);
}

INSTANTIATE_TEST_SUITE_P(, AllAtOnce, testing::Values(kPlain, kConnector, kAllBlocking),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace tmd::test
