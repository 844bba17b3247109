// tmctl setup and doctor, with accounts that have no other rights.
#include <sstream>

#include "tests/database/dba/dba.hpp"

namespace tmd::test {
namespace {

constexpr const char* kPassword = "s3cret-word";

class Grants : public Dba {
 protected:
  Grants() {
    postgres.exec("CREATE ROLE " + keeper_ + " LOGIN PASSWORD '" + kPassword + "'");
    postgres.exec("CREATE ROLE \"" + shop_ + "\" LOGIN PASSWORD '" + kPassword + "'");
    connect(bank.orders)->exec("GRANT ALL ON accounts, ledger TO \"" + shop_ + '"');
    for (const std::string& name : {keeper_, shop_}) {
      mysql.exec("CREATE USER `" + name + "` IDENTIFIED BY '" + kPassword + "'");
    }
    for (const std::string table : {"accounts", "ledger"}) {
      connect(bank.stock)->exec("GRANT SELECT, INSERT, UPDATE ON " + table + " TO `" + shop_ + '`');
    }
    daemon.options.resources = {
        {"orders", bank.orders.as(keeper_, kPassword).url(), "schema = \"tmd's own\""},
        {"stock", bank.stock.as(keeper_, kPassword).url()}};
    shops_bank_.orders = bank.orders.as(shop_, kPassword);
    shops_bank_.stock = bank.stock.as(shop_, kPassword);
  }

  // Each statement has a line of its own.
  void run_setup(const std::vector<std::string>& more = {}) const {
    for (const auto& [name, database] : {std::pair{"orders", bank.orders}, {"stock", bank.stock}}) {
      std::vector<std::string> words{"setup",         name, "--config", daemon.config_file(),
                                     "--application", shop_};
      words.insert(words.end(), more.begin(), more.end());
      const Finished printed = daemon.tmctl(words);
      ASSERT_EQ(printed.status, 0) << printed.err;
      EXPECT_THAT(printed.out, Not(HasSubstr(kPassword)));
      const auto session = connect(database);
      std::istringstream script(printed.out);
      for (std::string line; std::getline(script, line);) {
        if (!line.empty() && !line.starts_with("--")) session->exec(line);
      }
    }
  }

  // "resource subject" of each warning and fault.
  std::vector<std::string> gaps() const {
    const Finished doctor = daemon.tmctl({"--json", "doctor", "--config", daemon.config_file()});
    EXPECT_THAT(doctor.out, Not(HasSubstr(kPassword)));
    std::vector<std::string> found;
    const auto inspection = from_json<wire::Inspection>(doctor.out);
    for (const auto& database : inspection.databases()) {
      for (const wire::Diagnosis& check : database.checks()) {
        if (check.grade() < wire::Diagnosis::WARNING) continue;
        EXPECT_THAT(check.cost(), Not(IsEmpty()));
        found.push_back(database.resource() + ' ' + check.subject());
      }
    }
    return found;
  }

  const std::string keeper_ = "keeper_" + bank.orders.database;
  const std::string shop_ = "Shop-" + bank.orders.database;
  Bank shops_bank_ = bank;
};

TEST_F(Grants, WhatSetupPrintsIsEnoughForEverything) {
  daemon.stop();
  run_setup();
  run_setup();
  daemon.start();
  expect_shows({"doctor"}, AllOf(HasSubstr("Faults: 0. Warnings: 0."),
                                 Not(ContainsRegex("note +(blockers|storage|process)"))));

  expect_committed(Teller(shops_bank_).transfer(client).id);
  EXPECT_TRUE(eventually([&] {
    return connect(bank.orders)->exec("SELECT 1 FROM \"tmd's own\".tmd_witness").empty() &&
           connect(bank.stock)->exec("SELECT 1 FROM tmd_witness").empty();
  }));

  const ForkedTransfer killed(shops_bank_, daemon.socket(), {before("XA COMMIT", kill_self)});
  killed.wait();
  expect_committed(killed.transaction_id());

  const ForkedTransfer hung(shops_bank_, daemon.socket(),
                            {before("PREPARE TRANSACTION", pause_self)}, {},
                            {.timeout = std::chrono::seconds(5)});
  ASSERT_TRUE(eventually([&] { return hung.paused(); }));
  EXPECT_TRUE(eventually([&] { return !is_locked(bank.orders) && !is_locked(bank.stock); }));
  expect_rolled_back(hung.transaction_id());

  {
    Teller shop(shops_bank_);
    Transaction tx = client.begin();
    shop.stage(tx);
    const Process on_orders = waiter_on(bank.orders);
    const Process on_stock = waiter_on(bank.stock);
    const auto entry = [&](const std::string& branch) {
      return ContainsRegex(tx.id() + branch + "\n([^\n]+\n)*who [^\n]*account " + shop_ +
                           "[^\n]*from 127[^\n]*\n([^\n]+\n)*blocks ");
    };
    expect_shows({"blockers"},
                 AllOf(entry(".0.orders"), entry(".1.stock"), Not(HasSubstr("read in part"))));
  }

  const auto stranded = strand(shops_bank_, before("XA COMMIT", pause_self), 1);
  const Finished rescued = apply();
  EXPECT_EQ(rescued.status, 0) << rescued.out << rescued.err;
  expect_committed(stranded->transaction_id());

  run_setup({"--remove"});
  EXPECT_EQ(mysql.exec("SHOW GRANTS FOR " + keeper_).size(), 1);
  EXPECT_THAT(mysql.exec("SHOW GRANTS FOR " + keeper_)[0][0], HasSubstr("GRANT USAGE ON"));
  EXPECT_THAT(connect(bank.stock)->column("SHOW TABLES"),
              testing::ElementsAre("accounts", "ledger"));
  EXPECT_THAT(
      postgres.exec("SELECT 1 FROM pg_auth_members WHERE member = '" + keeper_ + "'::regrole"),
      IsEmpty());
  connect(bank.orders)->exec("DROP ROLE " + keeper_ + "; DROP SCHEMA \"tmd's own\"");
}

TEST_F(Grants, DoctorNamesEachGapWithoutADaemon) {
  daemon.stop();
  EXPECT_THAT(gaps(), testing::IsSupersetOf(
                          {"orders tables", "orders takeover", "stock tables", "stock takeover"}));
  EXPECT_EQ(std::ranges::count(gaps(), mysql.is_mariadb() ? "stock process" : "stock server"), 1);
  EXPECT_EQ(daemon.tmctl({"doctor", "--config", daemon.config_file()}).status, 1);
  run_setup();
  EXPECT_THAT(gaps(), IsEmpty());

  connect(bank.orders)
      ->exec("CREATE UNLOGGED TABLE scratch (n int); REVOKE \"" + shop_ + "\" FROM " + keeper_);
  connect(bank.stock)->exec("CREATE TABLE scratch (n int) ENGINE = MyISAM");
  mysql.exec("SET GLOBAL innodb_flush_log_at_trx_commit = 2");
  EXPECT_THAT(gaps(), testing::ElementsAre("orders roles", "orders storage", "stock durability",
                                           "stock storage"));
  mysql.exec("SET GLOBAL innodb_flush_log_at_trx_commit = 1");
}

TEST_F(Dba, DoctorReportsADatabaseThatItCannotReach) {
  const Port unused;
  const Finished doctor = daemon.tmctl({"doctor", "--db", "orders=" + orders_url_, "--db",
                                        "away=" + bank.stock.via(unused.number()).url()});
  EXPECT_EQ(doctor.status, 1);
  EXPECT_THAT(doctor.out, AllOf(ContainsRegex("orders\n +ok +connection"),
                                ContainsRegex("away\n +fault +connection"),
                                Not(HasSubstr(bank.stock.password))));
}

TEST_F(Dba, SetupKeepsNamesAsText) {
  const auto setup = [&](const std::string& url, const std::string& application) {
    return daemon.tmctl({"setup", "--db", "a=" + url, "--application", application});
  };
  EXPECT_THAT(setup(orders_url_, "x\"; --").out, HasSubstr("GRANT \"x\"\"; --\" TO \"tmd\";"));
  EXPECT_THAT(setup(stock_url_, "x`y@10.%").out, HasSubstr("TO `x``y`@`10.%`;"));
  expect_failure(setup(orders_url_, "x\nDROP"), 2, "cannot write");
  expect_failure(daemon.tmctl({"setup"}), 2, "--config or --db");
  expect_failure(daemon.tmctl({"setup", "sales", "--config", daemon.config_file()}), 2, "sales");
}

}  // namespace
}  // namespace tmd::test
