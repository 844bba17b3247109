// Steps that call a service, and sagas through tmd's own HTTP API.
#include <fmt/format.h>
#include <tmd/guard.hpp>
#include <tmd/mysql.hpp>

#include <deque>
#include <future>
#include <mutex>

#include "journal/sqlite_log.hpp"
#include "tests/database/sagas/sagas.hpp"
#include "tests/support/authority.hpp"
#include "tests/support/proxy.hpp"
#include "tests/support/receiver.hpp"

namespace tmd::test {
namespace {

using Reply = Receiver::Reply;

constexpr const char* kCharge = R"toml(
[[sagas.s.steps]]
name = "charge"
service = "psp"
)toml";

class HttpSaga : public SagaTest {
 protected:
  // The saga "s" has the SQL step "a", and then these.
  void serve_with(const std::string& steps, const std::string& service = "") {
    serve(fmt::format("[services.psp]\nurl = '{}'\n{}\n[sagas.s]\nbackoff_ms = 1\nattempts = 3\n",
                      url_, service) +
          saga_settings_ + counted_step("s", "a", "orders", {"action", "compensation"}) + steps);
  }

  // Once these are used up, the service answers 200.
  void script(std::deque<Reply> replies) {
    const std::scoped_lock lock(mutex_);
    replies_ = std::move(replies);
    heard_.clear();
  }

  std::vector<Receiver::Request> heard() {
    const std::scoped_lock lock(mutex_);
    return heard_;
  }

  Reply answer(const Receiver::Request& request) {
    const std::scoped_lock lock(mutex_);
    heard_.push_back(request);
    if (replies_.empty()) return {};
    Reply reply = std::move(replies_.front());
    replies_.pop_front();
    return reply;
  }

  std::string saga_settings_;
  std::mutex mutex_;
  std::deque<Reply> replies_;
  std::vector<Receiver::Request> heard_;
  Receiver service_{[this](const Receiver::Request& request) { return answer(request); }};
  std::string url_ = service_.url("/api/");
};

TEST_F(HttpSaga, SendsValuesAndUsesTheAnswerOverTls) {
  Authority authority;
  const Receiver secure([this](const auto& request) { return answer(request); },
                        authority.issue("psp"));
  const TlsOptions identity = authority.issue("tmd");
  const std::string secret(32, 's');
  write_file(daemon.folder() / "secret", secret);
  write_file(daemon.folder() / "token", "Bearer hunter2");
  url_ = secure.url("/api/");
  serve_with(kCharge + std::string(R"toml(
action = { request = "PUT /charges/{who}?for={saga.key}", body = '{"sum": "{sum}", "note": "for {who}"}' }
compensation = "DELETE /charges/{steps.charge.id}"
)toml") + counted_step("s", "c", "stock", {"action"}),
             fmt::format("secret_file = 'secret'\nauthorization_file = 'token'\nca = '{}'\n"
                         "certificate = '{}'\nkey = '{}'",
                         identity.ca, identity.certificate, identity.key));
  set_open("c.action", false);
  script({{500, "you sent hunter2"}, {201, R"({"id": 18446744073709551615})"}});
  EXPECT_EQ(run("s", "a&b", R"({"who": "../x y", "sum": 0.10})").state, State::Compensated);

  const std::vector<Receiver::Request> requests = heard();
  ASSERT_EQ(requests.size(), 3U);
  EXPECT_EQ(requests[0].method + requests[0].target, "PUT/api/charges/..%2Fx%20y?for=a%26b");
  EXPECT_EQ(requests[0].body, R"({"note":"for ../x y","sum":0.10})");
  EXPECT_EQ(requests[0].header("authorization"), "Bearer hunter2");
  EXPECT_TRUE(requests[0].signed_with(secret));
  EXPECT_THAT(requests[0].header("idempotency-key"), testing::EndsWith(".charge.action"));
  EXPECT_EQ(requests[1].header("idempotency-key"), requests[0].header("idempotency-key"));
  EXPECT_EQ(requests[2].method + requests[2].target, "DELETE/api/charges/18446744073709551615");
  daemon.stop();
  EXPECT_THAT(daemon.log() + read_file(daemon.data_dir() / "decisions.db"),
              Not(HasSubstr("hunter2")));
  daemon.start();
  EXPECT_THROW(run("s", "k", R"({"who": "..", "sum": 1})"), UsageError);
}

TEST_F(HttpSaga, APivotTurnsItBackOnlyOnAnAnswerThatIsFinal) {
  serve_with(kCharge + std::string("action = 'POST /charges'\npending_on = [202]\n"));
  const Reply hang_up{Reply::kHangUp};
  int key = 0;
  for (const auto& [replies, state] : std::vector<std::pair<std::deque<Reply>, State>>{
           {{{402}}, State::Compensated},
           {{{409}}, State::Compensated},
           {{{429}, {503}}, State::Completed},
           {{{202}, {202}, {202}, {202}}, State::Completed},
           {{{500}, {422}}, State::Compensated},
           {{{500}, {409}}, State::Completed},
           {{hang_up, {409}}, State::Completed},
           {{{500}, {409}, {409}, {409}, {409}}, State::Parked},
           {{{500}, {500}, {500}}, State::Parked}}) {
    script(replies);
    reset_calls();
    const std::string name = std::to_string(++key);
    EXPECT_EQ(run("s", name).state, state) << show("s", name);
    EXPECT_EQ(calls_made(bank).size(), state == State::Compensated ? 2U : 1U) << key;
  }

  const std::string stuck = std::to_string(key - 1);
  EXPECT_THAT(command("abort", "s", stuck, {"--force"}).err, HasSubstr("turning back already"));
  EXPECT_THAT(command("abort", "s", stuck, {"--no-effect"}).err, HasSubstr("needs --force"));
  EXPECT_EQ(command("abort", "s", stuck, {"--no-effect", "--force"}).status, 0);
  EXPECT_EQ(await("s", stuck).state, State::Compensated);

  // The last one may have been charged, so an abort asks again.
  ASSERT_EQ(command("abort", "s", std::to_string(key)).status, 0);
  EXPECT_EQ(await("s", std::to_string(key)).state, State::Completed);
}

TEST_F(HttpSaga, AnActionThatIsStillOnItsWayIsCompensatedAndThenRefused) {
  Guard(MysqlSession(bank.stock).get()).create_table();
  std::promise<void> arrived;
  std::promise<void> released;
  std::promise<Guarded> late;
  const Receiver guarded([&](const Receiver::Request& request) -> Reply {
    const bool action = request.header("tmd-call") == "action";
    if (action) arrived.set_value();
    if (action) released.get_future().wait();
    MysqlSession session(bank.stock);
    const Guarded call = Guard(session.get()).step(request.header("idempotency-key"), [&] {
      session.exec("UPDATE calls SET made = made + 1 WHERE name = 'b.action'");
      return "";
    });
    if (action) late.set_value(call);
    return {call.http_status(), call.result};
  });
  url_ = guarded.url();
  serve_with(kCharge + std::string("action = 'POST /do'\ncompensation = 'POST /undo'\n"),
             "timeout_ms = 600000");
  client.start_saga("s", "k", "{}");
  arrived.get_future().wait();
  EXPECT_EQ(command("abort", "s", "k").status, 0);
  daemon.restart();
  EXPECT_EQ(await("s", "k").state, State::Compensated);
  released.set_value();
  EXPECT_EQ(late.get_future().get().verdict, Guarded::Verdict::Refused);
  EXPECT_THAT(calls_made(bank), ElementsAre("a.action", "a.compensation"));
}

TEST_F(HttpSaga, AnAnswerThatLacksAValueOrEchoesASecretIsNotTaken) {
  serve_with(
      kCharge + std::string("action = 'POST /'\ncompensation = 'DELETE /{steps.charge.id}'\n"),
      "headers.X-Api-Key = 'sekrit123'");
  script({{401, "bad key sekrit123"}, {200, "OK"}, {200, "{}"}});
  const Saga saga = run("s", "k");
  EXPECT_EQ(saga.step + ": " + saga.trouble,
            "charge: its answer has no value for \"steps.charge.id\"");
  EXPECT_THAT(show("s", "k"), testing::AllOf(HasSubstr("401"), Not(HasSubstr("sekrit"))));
  script({{200, R"({"id": 7})"}});
  EXPECT_EQ(command("retry", "s", "k").status, 0);
  EXPECT_EQ(await("s", "k").results, R"({"charge":{"id":7}})");
}

// The copy is not marked as one, and no database is there at first to find it out.
TEST_F(HttpSaga, AnOlderCopyOfTheLogDoesNotActOnADeadlineThatWasMet) {
  const std::string steps = kCharge +
                            std::string(
                                "action = 'POST /'\ncompensation = 'POST /undo'\n"
                                "pending_on = [202]\nmax_backoff_ms = 10\n") +
                            counted_step("s", "c", "stock", {"action"});
  saga_settings_ = "deadline_seconds = 3600\n";
  serve_with(steps);
  script(std::deque<Reply>(10'000, {202}));
  client.start_saga("s", "k", "{}");
  ASSERT_TRUE(eventually([&] { return !heard().empty(); }));
  daemon.stop();
  const std::filesystem::path copy = daemon.folder() / "copy";
  std::filesystem::copy(daemon.data_dir(), copy);
  script({});
  daemon.start();
  ASSERT_EQ(await("s", "k").state, State::Completed);
  daemon.stop();
  std::filesystem::remove_all(daemon.data_dir());
  std::filesystem::rename(copy, daemon.data_dir());

  // The daemon's clock starts behind its log's horizon.
  const auto later = std::chrono::system_clock::now() + std::chrono::hours(2);
  journal::SqliteLog(daemon.data_dir()).write({.horizon = std::chrono::floor<xa::Duration>(later)});
  Proxy orders(bank.orders.port);
  Proxy stock(bank.stock.port);
  for (Proxy* link : {&orders, &stock}) link->refuse();
  daemon.options.resources = {{"orders", bank.orders.via(orders.port()).url()},
                              {"stock", bank.stock.via(stock.port()).url()}};
  script({});
  daemon.start();
  ASSERT_TRUE(daemon.eventually_logs("cannot reach \"stock\""));
  EXPECT_THAT(show("s", "k"), ContainsRegex("running.*has yet to reach a database"));
  for (Proxy* link : {&orders, &stock}) link->heal();
  EXPECT_EQ(await("s", "k").state, State::Parked);
  EXPECT_THAT(heard(), IsEmpty());

  ASSERT_EQ(daemon.tmctl({"accept", "--log", "--yes", "--reason", "it is all there is"}).status, 0);
  EXPECT_TRUE(eventually([&] { return command("retry", "s", "k", {"--force"}).status == 0; }));
  EXPECT_EQ(await("s", "k").state, State::Completed);
  EXPECT_THAT(calls_made(bank), ElementsAre("a.action", "c.action"));
}

TEST_F(HttpSaga, AServiceThatIsDownParksItWithNothingInDoubt) {
  serve_with(kCharge + std::string("action = 'POST /charges'\n"));
  service_.stop();
  EXPECT_EQ(run("s", "k").state, State::Parked);
  ASSERT_EQ(command("abort", "s", "k").status, 0);
  EXPECT_EQ(await("s", "k").state, State::Compensated);
}

class SagaApi : public SagaTest {
 protected:
  static std::string post(const Endpoint& endpoint, const std::string& method,
                          const std::string& body) {
    return ask_over_http(endpoint,
                         fmt::format("POST /v1/{} HTTP/1.1\r\nHost: localhost\r\n"
                                     "Content-Type: application/json\r\nConnection: close\r\n"
                                     "Content-Length: {}\r\n\r\n{}",
                                     method, body.size(), body));
  }

  Port port_;
};

TEST_F(SagaApi, StartsAndQueriesWithJsonAsItIs) {
  const std::string echo = "name = 'a'\nresource = 'orders'\naction = 'SELECT :n::numeric AS n'\n";
  serve(
      fmt::format("[http]\nlisten = '127.0.0.1:{0}'\n[[sagas.echo.steps]]\n{1}"
                  "[sagas.secret]\nusers = []\n[[sagas.secret.steps]]\n{1}",
                  port_.number(), echo));
  const auto ask = [&](const char* method, const std::string& body) {
    return post(port_.number(), method, body);
  };
  const std::string input = R"({"n":0.12345678901234567890123})";
  const std::string started =
      ask("startSaga", R"({"name": "echo", "key": "k", "wait_ms": 60000, "input": )" + input + "}");
  EXPECT_THAT(started, HasSubstr(R"("results":{"a":)" + input));
  EXPECT_THAT(started, HasSubstr(R"("state":"COMPLETED")"));
  EXPECT_THAT(ask("saga", R"({"name": "echo", "key": "k", "timeline": true})"),
              HasSubstr(R"("input":)" + input));

  for (const auto& [method, body, status] : std::vector<std::array<const char*, 3>>{
           {"startSaga", R"({"name": "echo", "key": "k", "input": {"n": 1}})", "409"},
           {"startSaga", R"({"name": "echo", "key": "l"})", "400"},
           {"startSaga", R"({"name": "echo", "key": "l", "input": "n"})", "400"},
           {"startSaga", R"({"name": "echo", "key": "l", "sql": "DROP"})", "400"},
           {"startSaga", R"([{"input": 1}])", "400"},
           {"startSaga", "", "400"},
           {"startSaga", R"({"name": "none", "key": "l"})", "404"},
           {"saga", R"({"name": "echo", "key": "l"})", "404"},
           {"startSaga", R"({"name": "secret", "key": "l", "input": {"n": 1}})", "403"},
           {"saga", R"({"name": "secret", "key": "l"})", "403"},
           {"listSagas", "{}", "403"},
           {"operation", R"({"action": "ABORT_SAGA", "target": "echo/k", "reason": "x"})",
            "403"}}) {
    EXPECT_THAT(ask(method, body), testing::StartsWith(std::string("HTTP/1.1 ") + status)) << body;
  }
  EXPECT_TRUE(eventually_shows(daemon, {"audit"}, "saga-abort.*refused"));
}

TEST_F(SagaApi, OnlyTheNamedCertificatesMayUseARestrictedSaga) {
  Authority authority;
  const TlsOptions own = authority.issue("tmd");
  const std::string port = fmt::format(
      "[tcp]\nlisten = '127.0.0.1:{}'\ncertificate = '{}'\nkey = '{}'\nclient_ca = '{}'\n",
      port_.number(), own.certificate, own.key, own.ca);
  serve(port + "[sagas.s]\ncertificates = ['portal']\n" +
        counted_step("s", "a", "orders", {"action"}));
  const auto as = [&](const char* name) {
    return Client(fmt::format("tls://127.0.0.1:{}", port_.number()),
                  {.tls = authority.issue(name)});
  };
  EXPECT_TRUE(as("portal").start_saga("s", "k", "{}", {.wait = kPatience}).ended());
  const Client stranger = as("reports");
  EXPECT_THAT(thrown<UsageError>([&] { stranger.start_saga("s", "l", "{}"); }).what(),
              HasSubstr("may not use that saga"));

  serve(port);
  EXPECT_THROW(stranger.saga("s", "k"), UsageError);
  EXPECT_EQ(await("s", "k").state, State::Completed);
}

}  // namespace
}  // namespace tmd::test
