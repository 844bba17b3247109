// The client of scripts/demo: it makes a transfer and dies halfway through the commit.
//
// tmd has no switch for that. This program wraps the MySQL driver, to catch the XA COMMIT.
#include <csignal>
#include <iostream>
#include <utility>

#include <tmd/client.hpp>

#include "examples/transfer/mysql_database.hpp"
#include "examples/transfer/postgres_database.hpp"

namespace {

class DiesBeforeCommit : public tmd::PipelinedConnection {
 public:
  DiesBeforeCommit(MYSQL* handle, std::string id)
      : driver_(tmd::Driver<MYSQL>::borrow(handle)), id_(std::move(id)) {}

  void send(std::span<const std::string> statements) override {
    for (const std::string& sql : statements) {
      if (sql.starts_with("XA COMMIT")) die();
    }
    pipeline().send(statements);
  }

  std::vector<tmd::Result> receive(Deadline limit) override { return pipeline().receive(limit); }
  tmd::Dialect dialect() const override { return driver_->dialect(); }
  State state() const override { return driver_->state(); }
  void close() noexcept override { driver_->close(); }

 private:
  PipelinedConnection& pipeline() { return dynamic_cast<PipelinedConnection&>(*driver_); }

  // Waits for input first, so that the demo can show the databases in this state.
  void die() const {
    std::cout << id_ << std::endl;
    std::cin.get();
    std::raise(SIGKILL);
  }

  std::unique_ptr<tmd::Connection> driver_;
  std::string id_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) {
    std::cerr << "usage: dying_client SOCKET ORDERS_PORT STOCK_PORT AMOUNT\n";
    return 2;
  }
  const tmd::Client client(argv[1]);
  PostgresDatabase orders({"orders", "127.0.0.1", argv[2], "tmd", "orders"});
  MysqlDatabase stock({"stock", "127.0.0.1", argv[3], "tmd", "stock"});
  const std::string amount = std::to_string(std::stoi(argv[4]));

  tmd::Transaction tx = client.begin();
  tx.enlist(orders.resource, orders.handle());
  tx.enlist(stock.resource, std::make_unique<DiesBeforeCommit>(stock.handle(), tx.id()));
  orders.execute("UPDATE accounts SET balance = balance - " + amount + " WHERE id = 1");
  stock.execute("UPDATE accounts SET balance = balance + " + amount + " WHERE id = 1");
  tx.commit();
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
