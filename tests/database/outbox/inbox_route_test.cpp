// A route from each database into the other one's tmd_inbox.
#include <atomic>
#include <csignal>
#include <sstream>

#include <tmd/saga.hpp>

#include "tests/database/outbox/outbox.hpp"
#include "tests/support/proxy.hpp"
#include "workflows/outbox/route.hpp"

namespace tmd::test {
namespace {

class ToInbox : public OnEachSide<OutboxTest> {
 protected:
  void start(const std::string& settings = {}) {
    OutboxTest::start(side.resource, "resource:" + other.resource, settings);
  }

  // The daemon reaches the inbox's database through it.
  Proxy& interpose() {
    proxy_.emplace(other.address.port);
    daemon.options.resources[other.is_postgres ? 0 : 1].url =
        other.address.via(proxy_->port()).url();
    return *proxy_;
  }

  void forbid(const std::string& payload) {
    other.session.exec(
        fmt::format("ALTER TABLE tmd_inbox ADD CONSTRAINT picky CHECK (payload <> '{}')", payload));
  }

  std::optional<Proxy> proxy_;
};

TMD_ON_EACH_SIDE(ToInbox);

TEST_P(ToInbox, DeliversWhatIsCommittedAndPrunesIt) {
  start();
  side.session.exec("BEGIN");
  publish(side.session, "B-1", "never");
  side.session.exec("ROLLBACK");
  publish(side.session, "B-1", "local");

  Transaction tx = client.begin();
  teller.stage(tx);
  publish(side.session, "", "global");
  tx.commit();

  EXPECT_TRUE(inbox_becomes(other.address, {"local", "global"}));
  EXPECT_TRUE(drains(side.address));
  EXPECT_THAT(connect(other.address)->exec("SELECT topic, message_key FROM tmd_inbox ORDER BY id"),
              ElementsAre(Texts{"bill", "B-1"}, Texts{"bill", ""}));
  EXPECT_THAT(connect(other.address)->column("SELECT message_id FROM tmd_inbox"),
              testing::Each(testing::MatchesRegex(
                  "[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")));
  EXPECT_THAT(daemon.tmctl({"outbox", "status"}).out,
              ContainsRegex("bills +" + side.resource + " +bill +resource:[a-z]+ +0 +- +0 +2"));
  EXPECT_THROW(rows_in(side.address, "tmd_inbox"), SqlError);
  EXPECT_THROW(rows_in(other.address, "tmd_outbox"), SqlError);
}

TEST_P(ToInbox, ARowWithALowIdThatCommitsLateIsDeliveredToo) {
  start();
  const auto slow = connect(side.address);
  slow->exec("BEGIN");
  publish(*slow, "k", "low id");
  publish(side.session, "k", "high id");
  EXPECT_TRUE(inbox_becomes(other.address, {"high id"}));
  EXPECT_TRUE(drains(side.address));

  slow->exec("COMMIT");
  EXPECT_TRUE(inbox_becomes(other.address, {"high id", "low id"}));
}

TEST_P(ToInbox, APreparedRowHoldsUpNothingAndComesAfterARestart) {
  start();
  auto prepared = connect(side.address);
  prepared->exec(side.is_postgres ? "BEGIN" : "XA START 'slow'");
  publish(*prepared, "k", "prepared");
  if (!side.is_postgres) prepared->exec("XA END 'slow'");
  prepared->exec(side.prepare + " 'slow'");

  Texts expected;
  for (const char* payload : {"before the restart", "after it"}) {
    publish(side.session, "k", expected.emplace_back(payload));
    EXPECT_TRUE(drains(side.address));
    daemon.restart();
  }
  await_tables();
  prepared->exec(side.commit + " 'slow'");
  expected.emplace_back("prepared");
  EXPECT_TRUE(inbox_becomes(other.address, expected));
}

TEST_P(ToInbox, PayloadsArriveByteForByte) {
  start();
  Texts payloads = awkward_payloads();
  publish_bytes(side.address, payloads);
  publish(side.session, "k", side.is_postgres ? R"(é "\n\\" \101)" : R"(é "\\n\\\\" \\101)");
  payloads.emplace_back(R"(é "\n\\" \101)");
  publish(side.session, "k", side.is_postgres ? R"(\xdead)" : R"(\\xdead)");
  payloads.emplace_back(R"(\xdead)");
  EXPECT_TRUE(inbox_becomes(other.address, payloads));
}

TEST_P(ToInbox, ATopicOrKeyThatCannotBeDeliveredFailsThePublisher) {
  start();
  if (!side.is_postgres) side.session.exec("SET sql_mode = ''");
  EXPECT_THROW(publish(side.session, std::string(300, 'k'), "x"), SqlError);
  EXPECT_THROW(publish(side.session, "k", "x", std::string(256, 't')), SqlError);
  if (!side.is_postgres) {
    const std::string insert = "INSERT INTO tmd_outbox (topic, payload, message_key) VALUES ";
    EXPECT_THROW(side.session.exec(insert + "('bill', '', X'61ff')"), SqlError);
    EXPECT_THROW(side.session.exec(insert + "('bill', '', X'6100')"), SqlError);
  }
  publish(side.session, std::string(255, 'k'), "fits");
  EXPECT_TRUE(inbox_becomes(other.address, {"fits"}));
}

TEST_P(ToInbox, AMessageThatIsSentAgainMakesNoSecondRow) {
  start();
  publish(side.session, "k", "first");
  ASSERT_TRUE(inbox_becomes(other.address, {"first"}));
  const std::string id = connect(other.address)->scalar("SELECT message_id FROM tmd_inbox");
  ASSERT_TRUE(drains(side.address));
  connect(other.address)->exec("DELETE FROM tmd_inbox");

  side.session.exec("BEGIN");
  side.session.exec(fmt::format(
      "INSERT INTO tmd_outbox (topic, message_id, payload) VALUES ('bill', '{}', 'first')", id));
  publish(side.session, "k", "second");
  side.session.exec("COMMIT");
  EXPECT_TRUE(drains(side.address));
  EXPECT_THAT(inbox_payloads(other.address), ElementsAre("second"));
}

TEST_P(ToInbox, IdsAreForgottenWhenTheirTimeIsUp) {
  start("remember_seconds = 1");
  publish(side.session, "k", "soon forgotten");
  ASSERT_TRUE(inbox_becomes(other.address, {"soon forgotten"}));
  EXPECT_TRUE(eventually([&] {
    status();
    return rows_in(other.address, "tmd_guard") == 0;
  }));
}

TEST_P(ToInbox, AnOutageParksNothingAndKeepsTheOrderThroughARestart) {
  Proxy& network = interpose();
  start(kHasty);
  network.refuse();
  const auto slow = connect(side.address);
  slow->exec("BEGIN");
  publish(*slow, "k", "visible last");
  publish(side.session, "k", "visible first");
  await_failures(5);
  ASSERT_TRUE(eventually([&] { return rows_in(side.address, "tmd_outbox WHERE turn > 0") == 1; }));
  EXPECT_THAT(status().trouble(), Not(IsEmpty()));
  EXPECT_TRUE(metrics_show("tmd_outbox_route_up{route=\"bills\"} 0"));
  EXPECT_TRUE(metrics_show("tmd_outbox_backlog{route=\"bills\"} 1"));

  daemon.kill();
  slow->exec("COMMIT");
  network.heal();
  daemon.start();
  EXPECT_TRUE(inbox_becomes(other.address, {"visible first", "visible last"}));
}

TEST_P(ToInbox, AMessageThatKeepsFailingHoldsUpOnlyItsKeyUntilItIsRetried) {
  start(kHasty);
  forbid("bad");
  side.session.exec("BEGIN");
  for (const auto& [key, payload] :
       {std::pair{"a", "a1"}, {"a", "bad"}, {"a", "a3"}, {"b", "b1"}}) {
    publish(side.session, key, payload);
  }
  side.session.exec("COMMIT");

  const wire::ParkedMessages::Message bad = parked(1).at(0);
  EXPECT_EQ(bad.key(), "a");
  EXPECT_EQ(bad.attempts(), 3U);
  EXPECT_EQ(bad.behind(), 1U);
  EXPECT_THAT(bad.error(), testing::AllOf(HasSubstr("picky"), Not(HasSubstr("626164"))));  // "bad"
  EXPECT_TRUE(daemon.eventually_logs("has parked message " + bad.id()));
  EXPECT_TRUE(metrics_show("tmd_outbox_parked{route=\"bills\"} 1"));

  daemon.restart();
  publish(side.session, "a", "a4");
  publish(side.session, "b", "b2");
  EXPECT_TRUE(inbox_becomes(other.address, {"a1", "b1", "b2"}));

  other.session.exec("ALTER TABLE tmd_inbox DROP CONSTRAINT picky");
  EXPECT_EQ(release("retry", bad.id()).status, 0);
  EXPECT_TRUE(inbox_becomes(other.address, {"a1", "b1", "b2", "bad", "a3", "a4"}));
  EXPECT_THAT(daemon.tmctl({"audit"}).out,
              testing::AllOf(HasSubstr("outbox-retry"), HasSubstr("bills/" + bad.id()),
                             HasSubstr("ticket 7")));
}

TEST_P(ToInbox, APayloadOverTheLimitIsParkedUntilItIsDiscarded) {
  start("max_payload_bytes = 5000");
  publish_bytes(side.address, {std::string(5001, 'x'), std::string(5000, 'y')});
  const wire::ParkedMessages::Message large = parked(1).at(0);
  EXPECT_THAT(daemon.tmctl({"outbox", "parked", "bills"}).out,
              ContainsRegex(large.id() + ".*over max_payload_bytes, 5000"));
  EXPECT_THAT(inbox_payloads(other.address), IsEmpty());

  EXPECT_THAT(release("discard", "no-such-id").err, HasSubstr("no parked message with that id"));
  EXPECT_THAT(daemon.tmctl({"outbox", "discard", "bills", "--all", "--reason", "r"}, "n\n").err,
              HasSubstr("not confirmed"));
  EXPECT_EQ(release("discard", "--all").status, 0);
  EXPECT_TRUE(inbox_becomes(other.address, {std::string(5000, 'y')}));
  EXPECT_TRUE(drains(side.address));
  EXPECT_THAT(daemon.tmctl({"audit"}).out,
              testing::AllOf(HasSubstr("outbox-discard"), HasSubstr("1 in all: " + large.id())));
}

TEST_P(ToInbox, ATopicWithoutARouteIsReportedAndWaitsForOne) {
  start();
  publish(side.session, "k", "early", "refund");
  EXPECT_TRUE(eventually_shows(daemon, {"outbox", "status"}, "\"refund\" .* has no route: 1 wait"));
  EXPECT_TRUE(daemon.eventually_logs("the topic \"refund\""));
  EXPECT_TRUE(metrics_show(fmt::format("tmd_outbox_unrouted{{resource=\"{}\"}} 1", side.resource)));

  write_file(daemon.config_file(),
             fmt::format("{}[outbox.refunds]\nfrom = '{}'\ntopic = 'refund'\nto = 'resource:{}'\n",
                         read_file(daemon.config_file()), side.resource, other.resource));
  daemon.process().signal(SIGHUP);
  EXPECT_TRUE(inbox_becomes(other.address, {"early"}));
}

TEST_P(ToInbox, ASecondDaemonWithAnotherLogKeepsOff) {
  start();
  publish(side.session, "k", "first");
  ASSERT_TRUE(drains(side.address));
  DaemonOptions options = bank.daemon_options();
  options.settings = route(side.resource, "resource:" + side.resource);
  Daemon second(options);
  second.start();
  EXPECT_TRUE(eventually_shows(second, {"outbox", "status"}, "another tmd.* relays this topic"));
  publish(side.session, "k", "second");
  EXPECT_TRUE(inbox_becomes(other.address, {"first", "second"}));
  EXPECT_THAT(inbox_payloads(side.address), IsEmpty());
}

TEST_P(ToInbox, ABacklogOfManyPassesKeepsItsOrder) {
  start();
  daemon.stop();
  Texts payloads;
  std::string rows;
  for (int i = 0; i < 3500; ++i) {
    rows += fmt::format(",('bill', 'k{}', '{}')", i % 7, payloads.emplace_back(std::to_string(i)));
  }
  side.session.exec("INSERT INTO tmd_outbox (topic, message_key, payload) VALUES " +
                    rows.substr(1));
  daemon.start();
  ASSERT_TRUE(drains(side.address));
  Texts arrived = inbox_payloads(other.address);
  const auto by_key = [](const std::string& payload) { return std::stoi(payload) % 7; };
  std::ranges::stable_sort(arrived, {}, by_key);
  std::ranges::stable_sort(payloads, {}, by_key);
  EXPECT_EQ(arrived, payloads);
}

TEST_P(ToInbox, ASagaPublishesAsAStep) {
  start(fmt::format(R"toml(
[[sagas.order.steps]]
name = "announce"
resource = "{0}"
action = "INSERT INTO tmd_outbox (topic, message_key, payload) VALUES ('bill', :saga.key, :bill)"
compensation = "INSERT INTO tmd_outbox (topic, message_key, payload) VALUES ('bill', :saga.key, 'void')"

[[sagas.order.steps]]
name = "check"
resource = "{0}"
action = {{ rows = 1, sql = "UPDATE accounts SET balance = balance WHERE id = :account" }}
)toml",
                    side.resource));
  for (int copy = 0; copy < 2; ++copy) {
    client.start_saga("order", "good", R"({"account": 1, "bill": "é\\1"})");
  }
  EXPECT_TRUE(inbox_becomes(other.address, {"é\\1"}));
  client.start_saga("order", "bad", R"({"account": 0, "bill": "second"})");
  EXPECT_TRUE(inbox_becomes(other.address, {"é\\1", "second", "void"}));
}

using Routes = OutboxTest;

TEST_F(Routes, WithoutAnyThereIsNoTableAndNoMetric) {
  daemon.options.settings =
      fmt::format("[metrics]\nlisten = '127.0.0.1:{}'\n", metrics_port_.number());
  daemon.start();
  expect_committed(teller.transfer(client).id);
  for (const char* table : {"tmd_outbox", "tmd_inbox", "tmd_guard"}) {
    EXPECT_THROW(rows_in(bank.orders, table), SqlError);
    EXPECT_THROW(rows_in(bank.stock, table), SqlError);
  }
  EXPECT_THAT(metrics(), testing::AllOf(HasSubstr("tmd_ready"), Not(HasSubstr("tmd_outbox"))));
  EXPECT_EQ(daemon.tmctl({"outbox", "status"}).out, "The config has no routes.\n");
  EXPECT_THAT(daemon.tmctl({"outbox", "parked", "bills"}).err, HasSubstr("no such route"));
  EXPECT_THAT(release("retry", "--all").err, HasSubstr("no such route"));
}

TEST_F(Routes, AnyErrorOfOneMessageParksItAndOneOfTheTableParksNone) {
  start("stock", "resource:orders", kHasty);
  teller.orders.exec(
      "CREATE FUNCTION picky() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN IF NEW.payload = 'bad' "
      "THEN RAISE 'no' USING ERRCODE = 'U0001'; END IF; RETURN NEW; END$$; "
      "CREATE TRIGGER picky BEFORE INSERT ON tmd_inbox FOR EACH ROW EXECUTE FUNCTION picky()");
  teller.stock->exec(
      "INSERT INTO tmd_outbox (topic, payload) VALUES ('bill', 'bad'), ('bill', 'a')");
  EXPECT_THAT(parked(1).at(0).error(), HasSubstr("U0001"));
  EXPECT_TRUE(inbox_becomes(bank.orders, {"a"}));

  teller.orders.exec("ALTER TABLE tmd_inbox RENAME TO elsewhere");
  publish(*teller.stock, "k", "b");
  await_failures(5);
  teller.orders.exec("ALTER TABLE elsewhere RENAME TO tmd_inbox");
  EXPECT_TRUE(inbox_becomes(bank.orders, {"a", "b"}));
}

TEST_F(Routes, NoMessageMovesWhileARestorePointIsMade) {
  Proxy network(postgres.port());
  daemon.options.resources[0].url = bank.orders.via(network.port()).url();
  start("orders", "resource:stock");
  std::atomic<std::int64_t> arrived_meanwhile = -1;
  network.before("pg_create_restore_point", [&] {
    publish(*connect(bank.orders), "k", "later");
    std::this_thread::sleep_for(10 * outbox::Rules().poll);
    arrived_meanwhile = rows_in(bank.stock, "tmd_inbox");
    return Proxy::Verdict::Forward;
  });
  daemon.tmctl({"restore-point", "now", "--resource", "orders"});  // too slow to count, perhaps
  EXPECT_EQ(arrived_meanwhile, 0);
  EXPECT_TRUE(inbox_becomes(bank.stock, {"later"}));
}

TEST_F(Routes, TextThatHasNoFormInUtf8FailsThePublisher) {
  const Address western = postgres.address("western");
  postgres.exec("CREATE DATABASE western ENCODING 'WIN1252' TEMPLATE template0");
  daemon.options.resources.push_back({"western", western.url()});
  start("western", "resource:stock");
  const std::string insert = "INSERT INTO tmd_outbox (topic, payload) VALUES ('bill', ";
  EXPECT_THROW(connect(western)->exec(insert + "chr(129))"), SqlError);
  connect(western)->exec(insert + "chr(233))");
  EXPECT_TRUE(inbox_becomes(bank.stock, {"é"}));
  postgres.exec("DROP DATABASE western WITH (FORCE)");
}

TEST_F(Routes, WhatSetupPrintsIsEnoughAndCanBeUndone) {
  const std::string suffix = '_' + bank.orders.database;
  for (const std::string& name : {"keeper" + suffix, "worker" + suffix, "shop" + suffix}) {
    postgres.exec("CREATE ROLE " + name + " LOGIN PASSWORD 'word'");
    mysql.exec("CREATE USER " + name + " IDENTIFIED BY 'word'");
  }
  const auto as = [&](const Address& database, const char* name) {
    return database.as(name + suffix, "word");
  };
  const auto run_setup = [&](const Texts& more) {
    for (const auto& [name, database] : {std::pair{"orders", bank.orders}, {"stock", bank.stock}}) {
      Texts words{"setup",         name,           "--config", daemon.config_file(),
                  "--application", "shop" + suffix};
      words.insert(words.end(), more.begin(), more.end());
      std::istringstream script(daemon.tmctl(words).out);
      const auto session = connect(database);
      for (std::string line; std::getline(script, line);) {
        if (!line.empty() && !line.starts_with("--")) session->exec(line);
      }
    }
  };
  daemon.options.resources = {{"orders", as(bank.orders, "keeper").url()},
                              {"stock", as(bank.stock, "keeper").url(),
                               fmt::format("workflow_url = '{}'", as(bank.stock, "worker").url())}};
  daemon.options.settings =
      route("orders", "resource:stock") +
      "[outbox.replies]\nfrom = 'stock'\ntopic = 'bill'\nto = 'resource:orders'\n";
  daemon.start();
  daemon.stop();
  run_setup({});
  daemon.start();

  publish(*connect(as(bank.orders, "shop")), "k", "there");
  publish(*connect(as(bank.stock, "shop")), "k", "and back");
  EXPECT_TRUE(inbox_becomes(as(bank.stock, "shop"), {"there"}));
  EXPECT_TRUE(inbox_becomes(as(bank.orders, "shop"), {"and back"}));

  for (const Address& database : {bank.orders, bank.stock}) {
    EXPECT_THROW(connect(as(database, "shop"))
                     ->exec("INSERT INTO tmd_outbox (topic, payload, turn) VALUES ('bill', '', 1)"),
                 SqlError);
  }

  connect(bank.orders)->exec("REVOKE DELETE ON tmd_outbox FROM keeper" + suffix);
  daemon.restart();
  EXPECT_TRUE(eventually_shows(daemon, {"outbox", "status"}, "Have a DBA run: .*GRANT"));
  for (const Texts& doctor : {Texts{"doctor"}, {"doctor", "--config", daemon.config_file()}}) {
    EXPECT_THAT(daemon.tmctl(doctor).out,
                testing::AllOf(ContainsRegex("warning +tmd_outbox +permission denied"),
                               ContainsRegex("ok +tmd_inbox")));
  }

  daemon.stop();
  run_setup({"--remove"});
  EXPECT_THROW(publish(*connect(as(bank.orders, "shop")), "k", "too late"), SqlError);
  EXPECT_THAT(inbox_payloads(bank.stock), ElementsAre("there"));
}

}  // namespace
}  // namespace tmd::test
