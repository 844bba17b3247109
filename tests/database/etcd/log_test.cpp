// The log in etcd: the contract, the fence around a deposed leader, and requests that get lost.
#include <future>

#include "journal/etcd/client.hpp"
#include "journal/etcd/upkeep.hpp"
#include "tests/database/etcd/shared.hpp"
#include "tests/unit/log_contract.hpp"

namespace tmd::test {
namespace {

using etcd::EtcdLog;

class EtcdStorage : public LogStorage {
 public:
  std::unique_ptr<xa::Log> open() override {
    return std::make_unique<EtcdLog>(seat_.cluster, seat_.mandate());
  }

  static std::unique_ptr<LogStorage> make() { return std::make_unique<EtcdStorage>(); }

 private:
  Seat seat_{shared_etcd().new_place(kLongLease)};
};

INSTANTIATE_TEST_SUITE_P(Etcd, LogContract, testing::Values(&EtcdStorage::make));

xa::LogBatch many_transfers(xa::LogId log, int count, std::optional<std::int64_t> finished = {}) {
  xa::LogBatch batch;
  for (int i = 1; i <= count; ++i) batch.decisions.push_back(transfer(log, i, finished));
  return batch;
}

// The log's first way to etcd is a proxy, and its second is direct.
class LogInEtcd : public testing::Test {
 protected:
  etcd::Options by_proxy() {
    etcd::Options options = place_;
    options.endpoints.insert(options.endpoints.begin(), server_.members[0].url_at(link_.port()));
    options.lease = 2s;  // here it only times the attempts
    return options;
  }

  xa::LogState next_start() { return EtcdLog(seat_.cluster, seat_.mandate()).start(); }

  void depose() {
    server_.depose(place_);
    EXPECT_TRUE(eventually([&] { return seat_.mandate() != mandate_; }));
  }

  EtcdCluster& server_ = shared_etcd();
  etcd::Options place_ = server_.new_place(kLongLease);
  Seat seat_{place_};
  etcd::Lease mandate_ = seat_.mandate();
  Proxy link_{server_.members[0].port()};
  etcd::Cluster proxied_{by_proxy()};
  EtcdLog log_{proxied_, mandate_};
  xa::LogId id_ = log_.start().id;
};

TEST_F(LogInEtcd, IsClosedToADeposedLeaderEvenBeforeAnotherHasStarted) {
  log_.write({.decisions = {transfer(id_, 1, 2)}});
  depose();

  const std::vector<std::function<void()>> calls{
      [&] { log_.write({.decisions = {transfer(id_, 3)}}); }, [&] { log_.find({}); },
      [&] { log_.audit_page(0, 1); }, [&] { log_.prune(xa::kNever); },
      [&] { EtcdLog(proxied_, mandate_).start(); }};
  for (const auto& call : calls)
    EXPECT_THAT(complaint_of(call), HasSubstr("no longer its group's"));
  const xa::LogState state = next_start();
  EXPECT_EQ(state.lineage.size(), 2U);
  EXPECT_THAT(state.unfinished, IsEmpty());
  EXPECT_EQ(state.horizon, xa::Time());
}

TEST_F(LogInEtcd, IsClosedToAnEarlierIncarnationOfTheSameLeader) {
  next_start();
  EXPECT_THAT(complaint_of([&] { log_.write({}); }), HasSubstr("no longer its group's"));
}

TEST_F(LogInEtcd, TakesAWriteWhoseAnswerWasLost) {
  std::atomic<bool> lost = false;
  link_.after("ticket 7", [&] {
    lost = true;
    return Proxy::lose();
  });
  log_.write({.decisions = {transfer(id_, 1)}, .audit = {audit_entry(1)}});

  EXPECT_TRUE(lost);
  const xa::LogState state = next_start();
  EXPECT_THAT(state.unfinished, ElementsAre(transfer(id_, 1)));
  EXPECT_EQ(state.audit_length, 1U);
}

// The lease is the same, so only the condition on the head stands in its way.
TEST_F(LogInEtcd, IsNotSetBackByARequestThatArrivesLate) {
  etcd::Options patient = place_;
  patient.endpoints = {server_.members[0].url_at(link_.port())};
  etcd::Cluster slow(patient);
  EtcdLog late(slow, mandate_);
  late.start();
  std::promise<void> sent;
  std::promise<void> overtaken;
  link_.before("shop (pid", [&] {
    sent.set_value();
    overtaken.get_future().wait();
    return Proxy::Verdict::Forward;
  });
  auto refusal = std::async(std::launch::async, [&] {
    return complaint_of([&] { late.write({.decisions = {transfer(id_, 1)}}); });
  });
  sent.get_future().wait();
  EtcdLog prompt(seat_.cluster, mandate_);
  prompt.start();
  prompt.write({.decisions = {transfer(id_, 1, 2)}});
  overtaken.set_value();

  EXPECT_THAT(refusal.get(), HasSubstr("no longer"));
  EXPECT_THAT(next_start().unfinished, IsEmpty());
}

TEST_F(LogInEtcd, TakesMoreBytesThanARequestMayHave) {
  xa::LogBatch batch = many_transfers(id_, 8);
  for (xa::Decision& decision : batch.decisions) decision.reason.assign(400'000, 'x');
  EtcdLog direct(seat_.cluster, mandate_);
  direct.start();
  direct.write(batch);
  EXPECT_TRUE(next_start().unfinished == batch.decisions);
}

class LargeWrite : public LogInEtcd {
 protected:
  static constexpr int kDecisions = 2500;  // two pieces

  std::size_t left_after_failure() {
    EXPECT_THAT(complaint_of([&] { large_.write(many_transfers(id_, kDecisions)); }),
                HasSubstr("no longer"));
    return next_start().unfinished.size();
  }

  etcd::Options patiently_by_proxy() {
    etcd::Options options = by_proxy();
    options.lease = kLongLease;
    return options;
  }

  void SetUp() override { large_.start(); }

  const Proxy::Hook deposing_ = [this] {
    depose();
    return Proxy::Verdict::Forward;
  };
  etcd::Cluster patient_{patiently_by_proxy()};
  EtcdLog large_{patient_, mandate_};
};

TEST_F(LargeWrite, ThatIsCutShortWhileItIsStagedLeavesNothing) {
  link_.before("staged/0000000001", deposing_);
  EXPECT_EQ(left_after_failure(), 0U);
}

TEST_F(LargeWrite, ThatIsCutShortWhileItIsPutInPlaceIsCompletedByTheNextLeader) {
  link_.on_reply("staged/0000000000", deposing_);
  EXPECT_EQ(left_after_failure(), kDecisions);
  EXPECT_THAT(server_.keys(place_.prefix + "log/staged/"), IsEmpty());
}

TEST_F(LogInEtcd, PrunesPastMoreThanAPageOfDecisionsThatMustStay) {
  EtcdLog direct(seat_.cluster, mandate_);
  direct.start();
  direct.write(many_transfers(id_, 1100, 9000));
  direct.write({.decisions = {transfer(id_, 2000, 2000)}});
  while (direct.prune(at_ms(3000))) {
  }
  EXPECT_EQ(direct.find({}).horizon, at_ms(2000));
  EXPECT_EQ(server_.keys(place_.prefix + "log/done/").size(), 1100U);
}

TEST_F(LogInEtcd, NamesAKeyThatItCannotRead) {
  server_.etcdctl({"put", place_.prefix + "log/open/nonsense", "x"});
  EXPECT_THAT(complaint_of([&] { next_start(); }), HasSubstr("log/open/nonsense\" is unreadable"));
}

TEST_F(LogInEtcd, RefusesAnotherFormat) {
  server_.etcdctl({"put", place_.prefix + "log/head", "\x08\x63"});
  EXPECT_THAT(complaint_of([&] { next_start(); }), HasSubstr("format version 99"));
}

TEST_F(LogInEtcd, IsDistrustedInAnotherCluster) {
  const std::string head = place_.prefix + "log/head";
  etcd::api::Txn read;
  *read.add_then() = etcd::get(head);
  etcd::api::Txn copy;
  *copy.add_then() =
      etcd::put(head, etcd::Client(seat_.cluster).run(read).results(0).got().entries(0).value());

  EtcdCluster other;
  place_.endpoints = {other.members[0].url()};
  Seat seat(place_);
  etcd::Client(seat.cluster).run(copy);
  const xa::LogState state = EtcdLog(seat.cluster, seat.mandate()).start();
  EXPECT_EQ(state.id, id_);
  EXPECT_THAT(state.distrust, HasSubstr("restored from a snapshot"));
}

TEST(FullEtcd, RefusesWritesWithTheCause) {
  EtcdCluster server({.arguments = {"--quota-backend-bytes=1000000"}});
  Seat seat(server.new_place(kLongLease));
  EtcdLog log(seat.cluster, seat.mandate());
  xa::Decision large = transfer(log.start().id, 1);
  large.reason.assign(100'000, 'x');
  std::string refusal;
  EXPECT_TRUE(eventually([&] {
    refusal = complaint_of([&] { log.write({.decisions = {large}}); });
    return !refusal.empty();
  }));
  EXPECT_THAT(refusal, HasSubstr("database space exceeded"));
}

TEST(Election, HasOneLeaderAndANewLeaseForEachTerm) {
  const etcd::Options place = shared_etcd().new_place(kLongLease);
  Seat first(place);
  const etcd::Lease term = first.mandate();
  std::optional<Seat> second(std::in_place, place);
  EXPECT_FALSE(second->election.first_view().mandate);
  ASSERT_TRUE(eventually([&] { return first.election.view().members.size() == 2; }));

  first.election.resign(term);
  EXPECT_FALSE(first.election.view().mandate);
  EXPECT_NE(second->mandate(), term);
  second.reset();
  EXPECT_NE(first.mandate(), term);
}

class Compaction : public testing::Test {
 protected:
  Compaction() {
    place_.history = 1s;
    server_.etcdctl({"put", place_.prefix + "key", "the second revision"});
    server_.etcdctl({"put", place_.prefix + "key", "the third"});
  }

  bool has_history() const try {
    server_.etcdctl({"get", "--rev=2", place_.prefix + "key"});
    return true;
  } catch (const std::runtime_error& error) {
    EXPECT_THAT(error.what(), HasSubstr("has been compacted"));
    return false;
  }

  EtcdCluster server_;
  etcd::Options place_ = server_.new_place(kLongLease);
};

TEST_F(Compaction, WaitsUntilOnlyGroupsOfTmdUseThatEtcd) {
  server_.etcdctl({"put", "/tmd/another group/key", "x"});
  server_.etcdctl({"put", "/tmd0", "a stranger's"});
  etcd::Cluster cluster(place_);
  std::promise<std::string> warning;
  const etcd::Upkeep upkeep(cluster, [&](const std::string& why) {
    if (!why.empty()) warning.set_value(why);
  });
  EXPECT_THAT(warning.get_future().get(), HasSubstr("keys that are not tmd's"));
  EXPECT_FALSE(eventually([&] { return !has_history(); }, 1500ms));

  server_.etcdctl({"del", "/tmd0"});
  EXPECT_TRUE(eventually([&] { return !has_history(); }));
}

TEST_F(Compaction, CanBeAskedForBesideOtherUsers) {
  server_.etcdctl({"put", "/registry", "a stranger's"});
  place_.compaction = etcd::Compaction::Always;
  etcd::Cluster cluster(place_);
  const etcd::Upkeep upkeep(cluster, [](const std::string& why) { ADD_FAILURE() << why; });
  EXPECT_TRUE(eventually([&] { return !has_history(); }));
  EXPECT_THAT(server_.etcdctl({"get", "/registry"}), HasSubstr("a stranger's"));
}

TEST(GuardedEtcd, NeedsTheRightCertificatesAndPassword) {
  Authority authority;
  EtcdCluster server({.tls = authority.issue("root"), .arguments = {"--bcrypt-cost=4"}});
  etcd::Options place = server.new_place(kLongLease);
  server.etcdctl({"user", "add", "root:secret"});
  server.etcdctl({"user", "add", "tmd:open sesame"});
  server.etcdctl({"role", "add", "tmd"});
  server.etcdctl({"role", "grant-permission", "tmd", "--prefix", "readwrite", place.prefix});
  server.etcdctl({"user", "grant-role", "tmd", "tmd"});
  server.etcdctl({"auth", "enable"});
  const TlsOptions nobody = authority.issue("nobody");
  std::tie(place.certificate, place.key) = std::tie(nobody.certificate, nobody.key);
  place.user = "tmd";
  place.password = "open sesame";

  Seat seat(place);
  EtcdLog log(seat.cluster, seat.mandate());
  const xa::LogId id = log.start().id;
  server.members[0].restart();  // which ends every login
  log.write(many_transfers(id, 100));
  EXPECT_EQ(log.find(std::vector{transfer(id, 100).id}).found.size(), 1U);

  const auto trouble_with = [&](const std::function<void(etcd::Options&)>& mistake) {
    etcd::Options wrong = place;
    mistake(wrong);
    etcd::Cluster cluster(wrong);
    etcd::Client client(cluster);
    client.give_up_at({});
    etcd::api::Txn txn;
    *txn.add_then() = etcd::get(wrong.prefix);
    return complaint_of([&] { client.run(txn); });
  };
  const Authority stranger;
  EXPECT_EQ(trouble_with([](auto&) {}), "");
  EXPECT_THAT(trouble_with([](auto& o) { o.password = "guess"; }),
              testing::AllOf(HasSubstr("authentication failed"), Not(HasSubstr("guess"))));
  EXPECT_THAT(trouble_with([](auto& o) { o.prefix = "/other/"; }), HasSubstr("permission denied"));
  EXPECT_THAT(trouble_with([&](auto& o) { o.ca = stranger.certificate(); }),
              HasSubstr("handshake failed"));
  EXPECT_THAT(trouble_with([](auto& o) { o.certificate = ""; }), HasSubstr("out of reach"));
}

}  // namespace
}  // namespace tmd::test
