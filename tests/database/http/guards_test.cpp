// Who gets into the HTTP API, what it refuses, and the operators' methods.
#include <fmt/format.h>

#include "tests/database/http/caller.hpp"
#include "tests/support/authority.hpp"
#include "tests/support/node.hpp"

namespace tmd::test {
namespace {

using testing::HasSubstr;

class HttpGuards : public HttpTest {
 protected:
  void SetUp() override {}

  void start(const std::string& more = "") {
    configure(fmt::format("listen = '127.0.0.1:{}'\n{}", port_.number(), more));
    daemon.start();
    ASSERT_TRUE(eventually([&] { return post("status").status == 200; }));
  }

  HttpAnswer on_port(const std::string& bytes) const { return send_raw(port_.number(), bytes); }
};

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST_F(HttpGuards, NoWebPageGetsIn) {
  start();
  const std::string request = http_request("leave", "{}");
  EXPECT_EQ(on_port(request).status, 200);
  for (const char* host : {"127.0.0.1:1", "[::1]", "LOCALHOST:80"}) {
    EXPECT_EQ(on_port(replaced(request, "localhost", host)).status, 200) << host;
  }
  for (const char* host : {"shop.example", "localhost.example", "127.0.0.1.example:80", ""}) {
    EXPECT_THAT(on_port(replaced(request, "localhost", host)), IsRejected(403, "Host"));
  }
  EXPECT_THAT(on_port(replaced(request, "Host", "Origin: null\r\nHost")), IsRejected(403, "web"));
  EXPECT_THAT(on_port(replaced(request, "application/json", "text/plain")),
              IsRejected(415, "json"));
  EXPECT_THAT(on_port(replaced(request, "POST", "OPTIONS")), IsRejected(405, "POST"));
}

TEST_F(HttpGuards, BadInputIsNamedAndOddInputIsTaken) {
  start();
  EXPECT_THAT(post("begin", R"({"kee": 1})"), IsRejected(400, "kee"));
  EXPECT_THAT(post("begin", R"({"key": "short"})"), IsRejected(400, "32 to 128"));
  EXPECT_THAT(post("begin", "{\"key\": \"\xff\"}"), IsRejected(400, "BeginRequest"));
  EXPECT_THAT(post("results", R"({"tasks": [{"results": [{"rows": )" + std::string(100'000, '[')),
              IsRejected(400, "ResultsRequest"));
  EXPECT_THAT(post("outcome", R"({"id": "7"})"), IsRejected(400, "not a tmd transaction id"));
  EXPECT_THAT(post("hello"), IsRejected(404, "no such method"));
  EXPECT_THAT(post("begin", std::string((256 << 10) + 1, ' ')), IsRejected(413, "at most"));
  EXPECT_THAT(on_port(http_request("leave", "", "X: " + std::string(9000, 'x') + "\r\n")),
              IsRejected(413, "at most"));
  EXPECT_THAT(on_port("\x16\x03\x01 hello\r\n\r\n"), IsRejected(400, "not HTTP"));
  EXPECT_THAT(Caller(*this, {}).send("join", R"("token": "7")").refusal(), HasSubstr("not a tmd"));

  EXPECT_EQ(post("leave", "\xef\xbb\xbf{\r\n}\r\n\r\n").status, 200);
  const std::string chunked = replaced(http_request("leave", ""), "Content-Length: 0",
                                       "Transfer-Encoding: chunked\r\nExpect: 100-continue");
  EXPECT_THAT(on_port(chunked + "2\r\n{}\r\n0\r\n\r\n").body, HasSubstr("200 OK"));
  EXPECT_THAT(on_port(http_request("leave", "{}", "") + http_request("hello", "")).body,
              HasSubstr("404 Not Found"));
}

TEST_F(HttpGuards, OddChunksHarmNeitherPort) {
  const Port monitor;
  start(fmt::format("[metrics]\nlisten = '127.0.0.1:{}'", monitor.number()));
  const std::string header =
      replaced(http_request("leave", ""), "Content-Length: 0", "Transfer-Encoding: chunked");
  const std::string long_trailer = "0\r\nX: " + std::string(70'000, 'x') + "\r\n\r\n";
  EXPECT_THAT(on_port(header + long_trailer), IsRejected(413, "at most"));
  send_raw(monitor.number(), header + long_trailer);
  EXPECT_EQ(send_raw(monitor.number(), header).status, 405);

  const Descriptor slow = connect_to(http_socket());
  for (const std::string& piece : std::vector<std::string>{header, "0\r\n", "\r", "\n"}) {
    send_all(slow, piece);
    EXPECT_EQ(post("leave").status, 200);  // so the daemon has read it
  }
  EXPECT_THAT(receive_some(slow), HasSubstr("200 OK"));
}

TEST_F(HttpGuards, EveryMethodOfTheSchemaIsServed) {
  start();
  const auto* service = api::Step::descriptor()->file()->service(0);
  for (int i = 0; i < service->method_count(); ++i) {
    std::string name = service->method(i)->name();
    name[0] = static_cast<char>(std::tolower(name[0]));
    EXPECT_THAT(post(name).status, testing::AnyOf(200, 400, 410)) << name;
  }
}

TEST_F(HttpGuards, OperatorsNeedTheirRoleAndAreAudited) {
  start();
  Transaction tx = client.begin();
  teller.stage(tx);
  const std::string abort =
      R"({"action": "ABORT", "reason": "a drill", "target": ")" + tx.id() + "\"}";
  EXPECT_THAT(on_port(http_request("list", "")), IsRejected(403, "admin role"));
  EXPECT_THAT(on_port(http_request("operation", abort)), IsRejected(403, "admin role"));
  EXPECT_THAT(post("operation", replaced(abort, R"("action": "ABORT",)", "")),
              IsRejected(400, "action"));
  EXPECT_THAT(post("list").body, HasSubstr(tx.id()));
  EXPECT_THAT(post("operation", abort).body, HasSubstr(R"("refusal":"")"));
  EXPECT_TRUE(eventually_answers(client, tx.id(), Outcome::RolledBack));
  EXPECT_TRUE(eventually_shows(daemon, {"audit"}, "anonymous at 127.0.0.1"));
}

TEST_F(HttpGuards, AKeyIsItsAccountsOwnAndLimitsSpareWhatHasBegun) {
  start("[limits]\nhttp_requests_per_second = 5\nconnections = 3\npeer_timeout_ms = 1500");
  Caller caller(*this, {&teller.orders, teller.stock.get()});
  ASSERT_TRUE(eventually([&] { return post("begin", caller.body("begin", kBoth)).status == 200; }));
  caller.stage();
  EXPECT_THAT(on_port(http_request("rollback", caller.body("rollback"))), IsRejected(410, "lease"));
  EXPECT_TRUE(eventually([&] { return post("status").status == 429; }));
  EXPECT_EQ(on_port(http_request("outcome", "")).status, 400);
  {
    const std::array others{client.begin(), client.begin()};
    const HttpAnswer third = on_port(http_request("begin", Caller(*this, {}).body("begin")));
    EXPECT_THAT(third, IsRejected(503, "limit of 3 connections"));
  }
  EXPECT_EQ(caller.follow("commit").ending().outcome(), wire::COMMITTED);
  EXPECT_EQ(on_port("POST /v1/sta").status, 0);  // it is closed
}

TEST_F(HttpGuards, CertificatesGiveTheRoles) {
  Authority authority;
  const TlsOptions server = authority.issue("tmd");
  start(
      fmt::format("certificate = '{}'\nkey = '{}'\nclient_ca = '{}'\n"
                  "admins = ['ops']\napplications = ['shop']",
                  server.certificate, server.key, server.ca));
  const auto status_as = [&](const TlsOptions& who) {
    return must_run(node("tests/database/http/status.js",
                         {std::to_string(port_.number()), server.ca, who.certificate, who.key}));
  };
  EXPECT_THAT(status_as(authority.issue("ops")), HasSubstr("orders stock"));
  EXPECT_THAT(status_as(authority.issue("shop")), HasSubstr("does not have the admin role"));
  EXPECT_THAT(status_as(authority.issue("guest")), HasSubstr("neither http.applications"));
  EXPECT_THAT(status_as(Authority().issue("ops")), testing::StartsWith("503"));
  EXPECT_TRUE(daemon.eventually_logs("closing the HTTP connection of a new client"));
}

}  // namespace
}  // namespace tmd::test
