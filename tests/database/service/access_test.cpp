// Who gets in, and what each may do.
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "journal/sqlite_log.hpp"
#include "tests/database/service/service.hpp"

namespace tmd::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
namespace fs = std::filesystem;

class Access : public ServiceTest {
 protected:
  // Stops the daemon.
  std::string audit_trail() {
    daemon.stop();
    std::string text;
    for (const auto& link : journal::SqliteLog(daemon.data_dir()).audit_page(0, 100).links) {
      text += fmt::format("{}: {} {}\n", link.entry.actor, link.entry.action, link.entry.result);
    }
    return text;
  }

  static Finished tmctl_at(const std::string& address, std::vector<std::string> arguments,
                           const TlsOptions& tls = {}) {
    arguments.insert(arguments.begin(), {built_program("tmctl"), "--socket", address});
    return run(
        {.arguments = arguments,
         .environment = {
             {"TMD_TLS_CA", tls.ca}, {"TMD_TLS_CERT", tls.certificate}, {"TMD_TLS_KEY", tls.key}}});
  }

  std::string refusal_of(const TlsOptions& tls) const {
    return error_of([&] { Client(address("tls"), {.tls = tls}).begin(); });
  }
};

class LocalAccess : public Access {
 protected:
  void SetUp() override {
    if (::geteuid() != 0) GTEST_SKIP() << "only root can act as other users";
    fs::permissions(daemon.folder().path(), fs::perms::others_exec, fs::perm_options::add);
    fs::copy(built_program("tmctl"), daemon.folder() / "tmctl");
    ::chmod((daemon.folder() / "tmctl").c_str(), 0755);
  }

  Finished tmctl_as(int user, int group, std::vector<std::string> arguments) const {
    const std::string id = std::to_string(user);
    arguments.insert(arguments.begin(),
                     {"setpriv", "--reuid", id, "--regid", id, "--groups", std::to_string(group),
                      daemon.folder() / "tmctl", "--socket", daemon.socket()});
    return run({.arguments = arguments,
                .environment = {{"HOME", daemon.folder().path()}},
                .input = "SELECT 1;"});
  }

  Finished run_as(int user) const {
    return tmctl_as(user, user, {"run", "--db", "orders=" + bank.orders.url()});
  }

  static constexpr int kNobody = 65534;
};

TEST_F(LocalAccess, ByDefaultOthersCannotOpenTheSocket) {
  start();
  EXPECT_THAT(run_as(kNobody).err, HasSubstr("Permission denied"));
}

TEST_F(LocalAccess, RolesFollowUsersAndGroups) {
  start(
      "socket_mode = 0o666\n"
      "[access]\nadmins = ['60001', '@60100']\napplications = ['nobody']");
  EXPECT_EQ(tmctl_as(60001, 60001, {"status"}).status, 0);
  EXPECT_EQ(tmctl_as(60002, 60100, {"status"}).status, 0);
  EXPECT_EQ(run_as(kNobody).status, 0);
  EXPECT_THAT(tmctl_as(kNobody, kNobody, {"list"}).err, HasSubstr("does not have the admin role"));
  EXPECT_THAT(tmctl_as(60002, 60002, {"status"}).err, HasSubstr("neither access.applications nor"));

  edit_config("'60001', ", "");
  ASSERT_TRUE(reload());
  EXPECT_NE(tmctl_as(60001, 60001, {"status"}).status, 0);
}

TEST_F(LocalAccess, AnApplicationCannotEndAnothersTransaction) {
  start("socket_mode = 0o666");
  Transaction tx = client.begin();
  teller.stage(tx);
  for (const char* verb : {"abort", "commit", "forget"}) {
    const Finished attempt =
        tmctl_as(kNobody, kNobody, {verb, tx.id(), "--reason", "mine", "--yes", "--force"});
    EXPECT_EQ(attempt.status, 1) << attempt.err;
    EXPECT_THAT(attempt.err, HasSubstr("does not have the admin role"));
  }
  expect_committed(tx.commit().id);
  EXPECT_THAT(audit_trail(), ContainsRegex("nobody \\(uid 65534, pid [0-9]+\\): abort refused"));
}

TEST_F(Access, RepeatingAnothersBeginYieldsAnotherTransaction) {
  start(tcp_settings());
  Transaction tx = client.begin();
  teller.stage(tx);
  const xa::TxId id = xa::TxId::parse(tx.id()).value_or(xa::TxId{});
  for (const xa::Request& request : {xa::Request(xa::Abort{"mine"}),
                                     xa::Request(xa::Release{Outcome::RolledBack, "", {0, 1}})}) {
    client::Session other(address("tcp"), {}, kPatience);
    ASSERT_TRUE(other.begin({id.sequence, id.begun, kPatience}));
    for (const char* name : {"orders", "stock"}) ASSERT_TRUE(other.tell(xa::Enlisted{name}));
    ASSERT_TRUE(other.tell(request));
  }
  ASSERT_TRUE(metric_becomes("tmd_connections", 1));
  EXPECT_EQ(client.outcome(tx.id()), Outcome::InProgress);
  expect_committed(tx.commit().id);
}

TEST_F(Access, PlainTcpIsForApplicationsOnly) {
  start(tcp_settings());
  const Client remote(address("tcp"));
  expect_committed(teller.transfer(remote).id);
  EXPECT_THAT(tmctl_at(address("tcp"), {"status"}).err, HasSubstr("does not have the admin role"));
  EXPECT_THAT(error_of([&] { Client(address("tcp"), {.tls = {.ca = "ca.pem"}}).begin(); }),
              HasSubstr("does not start with tls://"));

  // The kernel shows timer 2, the keepalive, at both ends of the idle connection.
  for (const char* ends : {":{:04X} [0-9A-F:]+ 01 [0-9A-F:]+ 02:", ":{:04X} 01 [0-9A-F:]+ 02:"}) {
    const testing::Matcher<std::string> timer =
        ContainsRegex(fmt::format(fmt::runtime(ends), tcp_port_.number()));
    EXPECT_TRUE(eventually([&] { return timer.Matches(read_file("/proc/net/tcp")); })) << ends;
  }
}

TEST_F(Access, TlsRolesFollowCertificateNames) {
  start(tls_settings(authority_.issue("tmd")) +
        "admins = ['ops']\napplications = ['shop', 'a.test']");
  const TlsOptions shop = authority_.issue("shop");
  expect_committed(teller.transfer(Client(address("tls"), {.tls = shop})).id);
  EXPECT_EQ(refusal_of(authority_.issue("", "DNS:a.test")), "");
  EXPECT_THAT(refusal_of(authority_.issue("guest")), HasSubstr("neither tcp.applications nor"));
  EXPECT_THAT(refusal_of(authority_.issue("shop/CN=ops")), HasSubstr("needs one common name"));

  const std::vector<std::string> drain{"drain", "stock", "--reason", "test", "--yes"};
  EXPECT_THAT(tmctl_at(address("tls"), drain, shop).err, HasSubstr("does not have the admin role"));
  EXPECT_EQ(tmctl_at(address("tls"), drain, authority_.issue("ops")).status, 0);
  EXPECT_THAT(audit_trail(), ContainsRegex("certificate \"ops\" at 127.0.0.1:[0-9]+: drain"));
}

TEST_F(Access, BothSidesVerifyTheOther) {
  Authority stranger;
  const TlsOptions server = authority_.issue("tmd");
  const TlsOptions shop = authority_.issue("shop");
  const TlsOptions foreign = stranger.issue("shop");
  start(tls_settings(server));
  EXPECT_THAT(refusal_of({shop.ca, foreign.certificate, foreign.key}), HasSubstr("unknown ca"));
  EXPECT_THAT(refusal_of({foreign.ca, shop.certificate, shop.key}), HasSubstr("verify failed"));
  EXPECT_THAT(refusal_of({shop.ca, shop.certificate, foreign.key}), HasSubstr("could not use key"));
  EXPECT_THAT(refusal_of({shop.ca}), HasSubstr("needs a CA file, a certificate and a key"));
  EXPECT_NE(tmctl_at(address("tcp"), {"status"}).status, 0);

  run({.arguments = {"openssl", "s_client", "-connect", address("tls").substr(6), "-quiet"}});
  EXPECT_TRUE(daemon.eventually_logs("peer did not return a certificate"));

  const TlsOptions elsewhere = authority_.issue("tmd", "DNS:elsewhere.test");
  edit_config(tls_settings(server), tls_settings(elsewhere));
  ASSERT_TRUE(reload());
  EXPECT_THAT(refusal_of(shop), HasSubstr("IP address mismatch"));
}

TEST_F(Access, CertificatesAreSwappedUnderAnOpenTransaction) {
  Authority first;
  Authority second;
  const TlsOptions server = first.issue("tmd", "IP:127.0.0.1", 2);
  start(tls_settings(server));
  const std::string expiry = "tmd_certificate_expiry_timestamp_seconds{certificate=\"server\"}";
  constexpr double kDay = 86400;
  const auto now = static_cast<double>(std::time(nullptr));
  EXPECT_NEAR(metric(expiry), now + 2 * kDay, 600);

  const Client old(address("tls"), {.tls = first.issue("shop")});
  Transaction tx = old.begin();
  teller.stage(tx);
  edit_config(tls_settings(server), tls_settings(second.issue("tmd", "IP:127.0.0.1", 9)));
  ASSERT_TRUE(reload());
  expect_committed(tx.commit().id);
  EXPECT_THAT(error_of([&] { old.begin(); }), HasSubstr("verify failed"));
  EXPECT_EQ(refusal_of(second.issue("shop")), "");
  EXPECT_NEAR(metric(expiry), now + 9 * kDay, 600);
  EXPECT_EQ(metric("tmd_incarnation"), 1);
}

TEST_F(Access, AClientThatIgnoresAReloadLosesItsSession) {
  start("limits.peer_timeout_ms = 300");
  client::Session session = open_session();
  ASSERT_TRUE(reload());
  EXPECT_TRUE(metric_becomes("tmd_connections", 0));
}

TEST_F(Access, WritingToADeadTlsDaemonRaisesNoSignal) {
  start(tls_settings(authority_.issue("tmd")));
  const ClientOptions options{.tls = authority_.issue("shop")};
  const Process application([&] {
    std::signal(SIGPIPE, SIG_DFL);
    client::Session session(address("tls"), options, kPatience);
    std::puts("connected");
    std::fflush(stdout);
    while (session.channel().quiet()) ::usleep(1000);
    while (session.tell(xa::Intent{})) continue;
  });
  ASSERT_TRUE(eventually([&] { return !application.out().empty(); }));
  daemon.kill();
  EXPECT_EQ(application.wait(), 0) << application.err();
}

TEST_F(Access, NothingShowsAPassword) {
  const std::string wrong = "wrong-Sesame";
  daemon.options.resources.push_back({"pg", bank.orders.as("tmd", wrong).url()});
  daemon.options.resources.push_back({"my", bank.stock.as("tmd", wrong).url()});
  start("log_level = 'debug'");
  ASSERT_TRUE(daemon.eventually_logs("cannot reach \"pg\""));
  ASSERT_TRUE(daemon.eventually_logs("cannot reach \"my\""));
  std::string seen = error_of([&] { client.begin().enlist("pg", borrow(teller.orders)); });
  EXPECT_THAT(seen, HasSubstr("cannot reach"));

  edit_config(wrong + '@', wrong + "@@");
  EXPECT_FALSE(reload());
  seen += run({{built_program("tmd"), "--check-config", "--config", daemon.config_file()}}).err;
  seen += daemon.tmctl({"status"}).out + daemon.tmctl({"--json", "status"}).out;
  seen += get("/metrics") + get("/readyz") + daemon.log() + audit_trail();
  for (const std::string& password : {wrong, bank.orders.password, bank.stock.password}) {
    EXPECT_THAT(seen, Not(HasSubstr(password)));
  }
}

}  // namespace
}  // namespace tmd::test
