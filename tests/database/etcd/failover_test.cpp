// Groups of daemons on real databases: each way in which the lead changes hands.
#include <fmt/format.h>

#include <csignal>

#include "client/session.hpp"
#include "tests/database/etcd/shared.hpp"
#include "tests/fixtures/checks.hpp"
#include "tests/fixtures/traffic.hpp"
#include "tests/support/group.hpp"
#include "xa/wire.hpp"

namespace tmd::test {
namespace {

using testing::ContainsRegex;

class Failover : public ServersTest {
 protected:
  // The first daemon leads, and reaches etcd through `link`.
  void start(const std::string& settings = "", std::chrono::seconds lease = kLongLease) {
    place.lease = lease;
    options.settings = "scan_interval_ms = 50\n" + settings;
    group.emplace(options, place, 2);
    etcd::Options linked = place;
    linked.endpoints = {server.members[0].url_at(link.port())};
    first().options.settings = "name = 'tmd0'\n" + etcd_settings(linked) + options.settings;
    group->start();
    client.emplace(group->addresses(), ClientOptions{.connect_timeout = 100ms});
    teller.transfer(*client);
  }

  Daemon& first() { return group->daemons[0]; }
  Daemon& second() { return group->daemons[1]; }

  void await_intent(const Transaction& tx) {
    EXPECT_TRUE(eventually([&] {
      return std::ranges::count(server.keys(place.prefix), place.prefix + "log/open/" + tx.id()) >
             0;
    }));
  }

  void expect_settled() {
    EXPECT_TRUE(
        eventually([&] { return bank.prepared().empty() && bank.discrepancies().empty(); }));
  }

  void TearDown() override {
    expect_settled();
    for (const Daemon& daemon : group->daemons) EXPECT_FALSE(daemon.crashed());
    EXPECT_THAT(group->logs(), Not(HasSubstr("mixed outcome")));
    if (HasFailure()) std::cout << group->logs();
  }

  EtcdCluster& server = shared_etcd();
  etcd::Options place = server.new_place(kLongLease);
  Proxy link{server.members[0].port()};
  Bank bank{postgres, mysql};
  DaemonOptions options = bank.daemon_options();
  std::optional<Group> group;
  std::optional<Client> client;
  Teller teller{bank};
};

TEST_F(Failover, ACommitInFlightOutlivesItsLeaderAndANewOneWaitsForTheLease) {
  start("", 2s);
  Daemon& leader = group->leader();
  Transaction tx = client->begin({.patience = kPatience});
  const auto kill = [&] {
    await_intent(tx);
    leader.kill();
    EXPECT_NO_THROW(client->begin());
  };
  teller.stage(tx, {}, {after("XA PREPARE", kill)});
  tx.commit();
  EXPECT_TRUE(in_ledger(bank.orders, tx.id()));
  teller.transfer(*client);
}

TEST_F(Failover, APausedLeaderLosesItsLocksAndItsClientsAndComesBackAsAStandby) {
  start();
  Transaction tx = client->begin({.patience = kPatience});
  const auto pause = [&] {
    await_intent(tx);
    first().pause();
    server.depose(place);
  };
  teller.stage(tx, {}, {after("XA PREPARE", pause)});
  tx.commit();
  teller.transfer(*client);

  first().resume();
  EXPECT_TRUE(eventually_shows(first(), {"status"}, "tmd1 +leader"));
  EXPECT_THAT(group->tmctl({"status"}).out, Not(HasSubstr("trouble")));
  teller.transfer(*client);
}

TEST_F(Failover, AClientThatAwaitsNoAnswerLeavesAPausedLeaderToo) {
  start();
  first().pause();
  server.depose(place);
  const auto begins_with_successor = [&] {
    std::this_thread::sleep_for(100ms);  // too seldom to fill the socket's buffer in time
    const std::string id = client->begin().id();
    return xa::TxId::parse(id).value_or(xa::TxId{}).incarnation == 2;
  };
  EXPECT_TRUE(eventually(begins_with_successor));
  first().resume();
}

TEST_F(Failover, AStandbyThatWouldRefuseAClientDoesNotHideTheLeader) {
  start();
  client::Channel channel;
  ASSERT_FALSE(channel.connect(second().socket(), {}, client::after(kPatience)));
  channel.send(xa::encode(xa::Hello{.version = xa::kProtocolVersion + 1}),
               client::after(kPatience));
  const xa::Response answer =
      xa::decode_response(channel.receive(client::after(kPatience)).value_or(""));
  EXPECT_TRUE(std::get<xa::Goodbye>(answer).standby);
}

// Or a copy of etcd from a quiet hour would pass for the original.
TEST_F(Failover, AnIdleLeaderKeepsItsStampsMoving) {
  start();
  const auto stamp = [&] { return teller.orders.number("SELECT log_position FROM tmd_identity"); };
  constexpr int kMoreThanATransferWrites = 4;
  EXPECT_TRUE(eventually([&] { return stamp() >= kMoreThanATransferWrites; }));
}

TEST_F(Failover, WithoutAStampTheLockIsTakenOnceAndNotFoughtOver) {
  for (DaemonResource& resource : options.resources) resource.settings = "witness = false";
  start();
  link.hold();
  server.depose(place);
  EXPECT_TRUE(first().eventually_logs("another tmd with a copy of this log"));
  teller.transfer(Client(second().socket()));
  EXPECT_THAT(second().log(), Not(HasSubstr("cannot reach")));
  link.heal();
}

TEST_F(Failover, ALeaderThatDoesNotKnowItIsDeposedCannotDecideACommit) {
  start("overlap = false");
  Transaction tx = client->begin({.patience = kPatience});
  teller.stage(tx);
  link.hold();
  server.depose(place);
  group->leader(&first());

  EXPECT_TRUE(failed_commit(tx).retryable());
  link.heal();  // now its record reaches etcd
  EXPECT_TRUE(first().eventually_logs("no longer its group's leader"));
  EXPECT_EQ(client->outcome(tx.id()), Outcome::RolledBack);
  EXPECT_FALSE(in_ledger(bank.orders, tx.id()));
}

TEST_F(Failover, ADeposedLeaderDoesNotTakeAPrunedWitnessForARollback) {
  start("retention_seconds = 1");
  Proxy session(first().socket());
  Transaction tx = Client(session.socket()).begin();
  const auto witnesses = [&] { return connect(bank.orders)->column("SELECT * FROM tmd_witness"); };
  const auto lose_the_release = [&] {
    EXPECT_THAT(witnesses(), testing::Contains(tx.id() + ".0.orders"));
    link.hold();
    server.depose(place);
    EXPECT_TRUE(eventually([&] { return witnesses().empty(); }));
    session.cut();
  };
  tx.enlist("orders", hooked(borrow(teller.orders), {after("COMMIT", lose_the_release)}));
  teller.orders.exec("UPDATE accounts SET balance = balance WHERE id = 1");
  tx.commit();

  EXPECT_TRUE(first().eventually_logs("taking over " + tx.id()));
  EXPECT_TRUE(eventually([&] { return server.keys(place.prefix + "log/done/").empty(); }));
  const Client of_the_deposed(first().socket());
  EXPECT_FALSE(
      eventually([&] { return of_the_deposed.outcome(tx.id()) == Outcome::RolledBack; }, 500ms));
  link.heal();
  EXPECT_TRUE(eventually_shows(first(), {"status"}, "a standby"));
  EXPECT_THAT(group->tmctl({"status"}).out, Not(HasSubstr("trouble")));
}

TEST_F(Failover, PlannedHandoversFailNoCommit) {
  start("drain_seconds = 60");
  Traffic traffic(bank, Client(group->addresses()), {.threads = 4});
  ASSERT_TRUE(traffic.commits(20));
  EXPECT_EQ(group->tmctl({"handover", "--yes", "--reason", "new kernel"}).out,
            "Done. \"tmd1\" leads.\n");
  ASSERT_TRUE(traffic.commits(20));
  EXPECT_EQ(second().stop(), 0);
  ASSERT_TRUE(traffic.commits(20));
  write_file(first().config_file(), "overlap = false\n" + read_file(first().config_file()));
  first().process().signal(SIGHUP);
  ASSERT_TRUE(first().eventually_logs("incarnation 4"));
  ASSERT_TRUE(traffic.commits(20));
  traffic.stop();
  EXPECT_EQ(traffic.count(Outcome::Committed), traffic.total());

  const Finished alone = group->tmctl({"handover", "--yes", "--reason", "again"});
  EXPECT_EQ(alone.status, 1);
  EXPECT_THAT(alone.err, HasSubstr("no standby is running"));
  EXPECT_THAT(group->tmctl({"audit"}).out, ContainsRegex("handover +tmd0 +new kernel +accepted"));
  EXPECT_THAT(group->tmctl({"audit", "--verify"}).out, HasSubstr("intact"));
}

TEST_F(Failover, AStandbyShowsTheMembersAndNamesTheLeader) {
  start();
  EXPECT_TRUE(
      eventually_shows(second(), {"status"}, "tmd1, a standby[^$]*tmd0 +leader.*\ntmd1 +standby"));
  EXPECT_THAT(second().tmctl({"--json", "status"}).out, HasSubstr("\"standby\":true"));
  EXPECT_THAT(group->tmctl({"status"}).out, HasSubstr("tmd0, the leader"));

  const Port metrics;
  second().stop();
  second().options.settings += fmt::format("metrics.listen = '127.0.0.1:{}'", metrics.number());
  second().start();
  const auto page = [&](const std::string& path) {
    const Descriptor socket = connect_to(metrics.number());
    send_all(socket, "GET " + path + " HTTP/1.0\r\n\r\n");
    std::string text;
    for (std::string more; !(more = receive_some(socket)).empty();) text += more;
    return text;
  };
  EXPECT_TRUE(eventually(
      [&] { return page("/metrics").find("\ntmd_group_members 2") != std::string::npos; }));
  EXPECT_THAT(page("/metrics"), ContainsRegex("\ntmd_leader 0.*\ntmd_group_has_leader 1"));
  EXPECT_THAT(page("/readyz"), ContainsRegex("503.*tmd is a standby"));

  const Finished list = second().tmctl({"list"});
  EXPECT_EQ(list.status, 5);
  EXPECT_THAT(list.err, HasSubstr("it is a standby, and \"tmd0\" leads"));
  const std::string sloppy = fmt::format("tcp://no port, {} ,,{}\r\n", second().socket().string(),
                                         first().socket().string());
  teller.transfer(Client(sloppy));
  EXPECT_EQ(second().stop(), 0);
}

TEST_F(Failover, IndependentGroupsLeaveEachOtherAlone) {
  start();
  const etcd::Options elsewhere = server.new_place(kLongLease);
  DaemonOptions eager = bank.daemon_options();
  eager.settings = "scan_interval_ms = 10\nretention_seconds = 1";
  Group other(eager, elsewhere, 2);
  other.start();

  ForkedTransfer waiting(bank, group->addresses(), {after("XA PREPARE", pause_self)}, {2, 5});
  ASSERT_TRUE(eventually([&] { return waiting.paused() && bank.prepared().size() == 2; }));
  other.daemons[0].pause();
  server.depose(elsewhere);
  EXPECT_TRUE(eventually_shows(other.leader(), {"list"}, "another tmd log"));
  Teller(bank).transfer(Client(other.daemons[1].socket()));

  EXPECT_EQ(bank.prepared().size(), 2U);
  EXPECT_THAT(first().log(), Not(HasSubstr("cannot reach")));
  waiting.resume();
  EXPECT_EQ(waiting.answer(), Outcome::Committed);
  EXPECT_EQ(welcome_at(group->addresses()).value_or(xa::Welcome{}).incarnation, 1U);
}

TEST_F(Failover, AMajorityOfEtcdIsEnoughAndWithoutOneNewWorkIsRefusedAtOnce) {
  EtcdCluster three({.members = 3});
  group.emplace(bank.daemon_options(), three.new_place(2s), 1);
  group->start();
  const Client patient(group->addresses(), {.connect_timeout = 10 * kPatience});
  const auto commits = [&] {
    try {
      Teller(bank).transfer(patient);
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  three.members[0].kill();
  EXPECT_TRUE(eventually(commits));

  three.members[1].kill();
  EXPECT_TRUE(eventually_shows(first(), {"status"}, "trouble.*etcd has no quorum"));
  EXPECT_THAT(thrown<Unavailable>([&] { patient.begin(); }).what(),
              HasSubstr("etcd has no quorum"));

  three.members[0].start();
  EXPECT_TRUE(eventually(commits));
  expect_settled();
}

}  // namespace
}  // namespace tmd::test
