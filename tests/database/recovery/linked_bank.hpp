// A bank that the daemon reaches through proxies, so that a test can keep it from a database.
#pragma once

#include "tests/fixtures/paths.hpp"
#include "tests/fixtures/sides.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {

class LinkedBank : public BankTest {
 protected:
  LinkedBank() {
    daemon.options.settings = "scan_interval_ms = 50\n";
    daemon.options.resources[0].url = bank.orders.via(orders_link.port()).url();
    daemon.options.resources[1].url = bank.stock.via(stock_link.port()).url();
  }

  Proxy& link_to(const Side& side) { return side.is_postgres ? orders_link : stock_link; }

  // Adds a line to the daemon's config, and restarts it.
  void configure(const std::string& setting) {
    daemon.options.settings += setting + '\n';
    daemon.stop();
    daemon.start();
  }

  // Commits a transfer whose branch on `side` stays prepared until that side's link is healed.
  std::string commit_except_on(const Side& side, const Transfer& transfer = {}) {
    Teller doomed(bank);
    doomed.transfer(client, transfer);  // so that the short patience need not cover first checks
    const auto cut_off = [&] {
      link_to(side).refuse();
      borrow(side.is_postgres ? doomed.orders : *doomed.stock)->close();
    };
    Transaction tx = client.begin({.patience = kShortWait});
    doomed.stage(tx, transfer, {before(side.commit, cut_off)});
    EXPECT_THAT(tx.commit().pending, testing::ElementsAre(side.resource));
    return tx.id();
  }

  void expect_unlocked() {
    EXPECT_TRUE(eventually([&] { return !is_locked(bank.orders) && !is_locked(bank.stock); }));
  }

  Proxy orders_link{bank.orders.port};
  Proxy stock_link{bank.stock.port};
  Side orders{*this, Dialect::PostgreSQL};
  Side stock{*this, Dialect::MySQL};
};

}  // namespace tmd::test
