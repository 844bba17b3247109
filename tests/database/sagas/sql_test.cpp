// Sagas of SQL steps, while nothing fails but the steps.
#include <fmt/format.h>

#include <future>

#include "tests/database/sagas/sagas.hpp"

namespace tmd::test {
namespace {

const std::string kPayments =
    payment("pay", "orders", "stock") + payment("refund", "stock", "orders");
constexpr const char* kTen = R"({"from": 1, "to": 1, "amount": 10})";

using SqlSaga = SagaTest;

TEST_F(SqlSaga, CompletesOrIsCompensatedOnEitherDatabase) {
  serve(kPayments);
  for (const std::string name : {"pay", "refund"}) {
    EXPECT_EQ(run(name, name + "-1", kTen).state, State::Completed);
    expect_committed(name + "-1");

    const Saga nobody = run(name, name + "-2", R"({"from": 1, "to": 0, "amount": 10})");
    EXPECT_EQ(nobody.state, State::Compensated);
    EXPECT_EQ(nobody.reason,
              "step \"credit\" failed: statement 2 matched 0 rows, and should match 1");
    expect_rolled_back(name + "-2");

    EXPECT_THAT(run(name, name + "-3", R"({"from": 1, "to": 1, "amount": 5000})").reason,
                HasSubstr("step \"debit\" failed"));
    expect_rolled_back(name + "-3");
  }
}

TEST_F(SqlSaga, ADuplicateKeyOfItsOwnIsABusinessFailure) {
  serve(kPayments);
  for (const auto& [name, database] : {std::pair{"pay", bank.stock}, {"refund", bank.orders}}) {
    connect(database)->exec("INSERT INTO ledger VALUES ('taken', 0)");
    const Saga saga = run(name, "taken", kTen);
    EXPECT_EQ(saga.state, State::Compensated);
    EXPECT_THAT(saga.reason, HasSubstr("uplicate"));
    connect(database)->exec("DELETE FROM ledger");
  }
  expect_rolled_back("taken");
}

TEST_F(SqlSaga, OneKeyIsOneSagaEvenAtOnceAndAfterARestart) {
  serve(kPayments);
  std::vector<std::future<Saga>> starts(8);
  for (auto& start : starts) start = std::async([&] { return run("pay", "k", kTen); });
  int firsts = 0;
  for (auto& start : starts) firsts += start.get().existed ? 0 : 1;
  EXPECT_EQ(firsts, 1);

  serve(kPayments);
  const Saga again = run("pay", "k", R"({ "amount":10, "to":1, "from":1 })");
  EXPECT_TRUE(again.existed);
  EXPECT_EQ(again.state, State::Completed);
  EXPECT_THROW(run("pay", "k", R"({"from": 1, "to": 1, "amount": 11})"), SagaConflict);
  EXPECT_EQ(balance(bank.stock), kOpeningBalance + 10);
  EXPECT_EQ(client.saga("pay", "other"), std::nullopt);
}

TEST_F(SqlSaga, RefusesAStartThatCannotWork) {
  serve(
      "[limits]\nsagas = 1\nsaga_input_bytes = 100\n"
      "[sagas.refund]\ninput = { to = 'integer', amount = 'number', by.name = 'string' }\n" +
      kPayments + counted_step("s", "a", "orders", {"action"}));
  for (const auto& [name, key, input, complaint] : std::vector<std::array<std::string, 4>>{
           {"trip", "k", "{}", "has no saga \"trip\""},
           {"pay", "", kTen, "a key is 1 to"},
           {"pay", std::string(151, 'k'), kTen, "a key is 1 to"},
           {"pay", "a\nb", kTen, "control characters"},
           {"pay", "k", "[1]", "must be a JSON object"},
           {"pay", "k", "{", "the input is not valid"},
           {"pay", "k", R"({"to": 1, "to": 2})", "stands twice"},
           {"pay", "k", R"({"from": 1, "to": 1})", "no value for \"amount\""},
           {"refund", "k", kTen, "no value for \"by.name\""},
           {"refund", "k", R"({"from":1,"to":1,"amount":1,"by":{"name":0}})", "of the type string"},
           {"refund", "k", R"({"from":1,"to":1.5,"amount":1,"by":{"name":""}})", "type integer"},
           {"refund", "k", R"({"from":1,"to":1,"amount":"1","by":{"name":""}})", "type number"},
           {"pay", "k", std::string(70'000, ' '), "more than 65536 bytes"}}) {
    const std::array start{name, key, input};
    EXPECT_THAT(thrown<UsageError>([&] { run(start[0], start[1], start[2]); }).what(),
                HasSubstr(complaint));
  }
  const auto large = [&] { run("s", "large", fmt::format(R"({{"a": "{:100}"}})", "")); };
  EXPECT_THAT(thrown<Unavailable>(large).what(), HasSubstr("limit of 100 bytes"));
  const auto blocker = block(bank.orders, "a.action");
  client.start_saga("s", "first", "{}");
  EXPECT_THAT(thrown<Unavailable>([&] { run("s", "second"); }).what(), HasSubstr("limit of 1"));
}

TEST_F(SqlSaga, BindsValuesExactlyAndPassesResultsOn) {
  for (const Address& database : {bank.orders, bank.stock}) {
    connect(database)->exec(
        "CREATE TABLE things (whole BIGINT, part DECIMAL(40, 20), words TEXT, " +
        std::string("nothing INT, yes BOOLEAN, nested TEXT)"));
  }
  const std::string read_back = "SELECT whole, part, words FROM things";
  serve(fmt::format(R"toml(
[[sagas.copy.steps]]
name = "first"
resource = "orders"
compensation = false
action = "INSERT INTO things VALUES (:whole, :part, :words, :nothing, :yes, :nested); {0}"
[[sagas.copy.steps]]
name = "second"
resource = "stock"
action = """INSERT INTO things VALUES (:steps.first.whole + 0, :steps.first.part + 0,
  :steps.first.words, :nothing, :yes, :nested.list.1); {0}"""
)toml",
                    read_back));
  const std::string values =
      R"("part":12345678901234567890.12345678901234567891,"whole":9007199254740993,)"
      R"("words":"'); DROP TABLE things; -- :x ? $1 \\ 🙂")";
  const Saga saga =
      run("copy", std::string(148, 'k') + "é",
          "{" + values + R"(,"nothing":null,"yes":true,"nested":{"list":[1,{"a":2}]}})");
  EXPECT_EQ(saga.results, fmt::format(R"({{"first":{{{0}}},"second":{{{0}}}}})", values))
      << saga.reason;
  const std::string rest = "SELECT nested FROM things WHERE yes AND nothing IS NULL";
  EXPECT_EQ(connect(bank.orders)->scalar(rest), R"({"list":[1,{"a":2}]})");
  EXPECT_EQ(connect(bank.stock)->scalar(rest), R"({"a":2})");
}

TEST_F(SqlSaga, TheTypeThatACallerChoosesReachesNoOtherRowsAndLosesNoDigit) {
  const auto stock = connect(bank.stock);
  stock->exec("CREATE TABLE tabs (name VARCHAR(8), owed DECIMAL(20, 2), id BIGINT)");
  stock->exec(
      "INSERT INTO tabs VALUES ('B-77', 0, 1), ('00', 0, 1), ('0', 0, 9007199254740992), "
      "('0', 1234567890123456.71, 9007199254740993)");
  serve(R"toml(
[[sagas.add.steps]]
name = "only"
resource = "stock"
action = [
  { sql = "SELECT 1 FROM tabs WHERE name = :name", rows = 2 },
  { sql = "UPDATE tabs SET owed = owed + :amount WHERE id IN (:id)", rows = 1 }]
)toml");
  for (const std::string name : {"0", "false"}) {
    const Saga saga =
        run("add", name, R"({"amount": "0.01", "id": 9007199254740993, "name": )" + name + '}');
    EXPECT_EQ(saga.state, State::Completed) << saga.reason;
  }
  EXPECT_EQ(stock->scalar("SELECT owed FROM tabs WHERE owed > 0"), "1234567890123456.73");
}

TEST_F(SqlSaga, ConfirmsEachStepOnlyIfAllActionsSucceed) {
  const std::vector<std::string> all{"action", "compensation", "confirm"};
  serve(counted_step("s", "a", "orders", all) + counted_step("s", "b", "stock", all));
  EXPECT_EQ(run("s", "1").state, State::Completed);
  EXPECT_THAT(calls_made(bank), ElementsAre("a.action", "a.confirm", "b.action", "b.confirm"));

  reset_calls();
  set_open("b.action", false);
  EXPECT_EQ(run("s", "2").state, State::Compensated);
  EXPECT_THAT(calls_made(bank), ElementsAre("a.action", "a.compensation"));
}

TEST_F(SqlSaga, RetriesAStepBehindThePivotEvenIfItIsRejected) {
  serve("[sagas.s]\nbackoff_ms = 1\nmax_backoff_ms = 5\nattempts = 1000000\n" +
        counted_step("s", "a", "orders", {"action", "compensation"}) +
        counted_step("s", "b", "stock", {"action"}, "pivot = true") +
        counted_step("s", "c", "orders", {"action"}));
  set_open("c.action", false);
  client.start_saga("s", "k", "{}");
  ASSERT_TRUE(
      eventually_shows(daemon, {"saga", "show", "s", "--key", "k"}, "refused, [0-9]+ times"));
  EXPECT_THAT(command("abort", "s", "k").err, HasSubstr("past its point of no return"));
  set_open("c.action", true);
  EXPECT_EQ(await("s", "k").state, State::Completed);
  EXPECT_THAT(calls_made(bank), ElementsAre("a.action", "b.action", "c.action"));
}

TEST_F(SqlSaga, KeepsTheDefinitionThatItStartedWith) {
  serve(counted_step("s", "a", "orders", {"action", "compensation"}) +
        counted_step("s", "b", "stock", {"action"}));
  auto blocker = block(bank.orders, "a.action");
  client.start_saga("s", "old", "{}");
  daemon.kill();
  serve(counted_step("s", "c", "stock", {"action"}));
  blocker.reset();
  EXPECT_EQ(await("s", "old").state, State::Completed);
  EXPECT_THAT(calls_made(bank), ElementsAre("a.action", "b.action"));
  EXPECT_EQ(run("s", "new").state, State::Completed);
  EXPECT_THAT(calls_made(bank), ElementsAre("a.action", "b.action", "c.action"));
}

TEST_F(SqlSaga, RunsUnderAnAccountOfItsOwn) {
  const std::string user = "w_" + bank.orders.database;
  postgres.exec(fmt::format("CREATE USER {} PASSWORD 'hunter2'", user));
  daemon.options.resources[0].settings =
      fmt::format("workflow_url = '{}'", bank.orders.as(user, "hunter2").url());
  serve(
      "[[sagas.who.steps]]\nname = 'a'\nresource = 'orders'\naction = 'SELECT current_user AS u'\n"
      "[sagas.s]\nattempts = 1\n" +
      counted_step("s", "a", "orders", {"action"}));
  EXPECT_EQ(run("who", "k").results, fmt::format(R"({{"a":{{"u":"{}"}}}})", user));
  EXPECT_THAT(run("s", "k").trouble, HasSubstr("permission denied for table calls"));
  EXPECT_THAT(daemon.log() + show("s", "k"), Not(HasSubstr("hunter2")));
}

TEST_F(SqlSaga, TmctlGivesTheOutcomeAsItsExitCode) {
  serve(kPayments);
  const auto start = [&](const std::string& key, const std::string& input) {
    return daemon.tmctl({"--json", "saga", "start", "pay", "--key", key, "--input", "-", "--wait"},
                        input);
  };
  const Finished done = start("B-1", kTen);
  EXPECT_EQ(done.status, 0) << done.err;
  EXPECT_THAT(done.out, HasSubstr(R"("results":{},"started")"));
  EXPECT_EQ(start("B-2", R"({"from": 1, "to": 0, "amount": 10})").status, 1);
  EXPECT_EQ(start("B-2", kTen).status, 2);
  EXPECT_EQ(start("B-3", "{}").status, 2);
  EXPECT_EQ(daemon.tmctl({"saga", "show", "pay", "--key", "B-3"}).status, 2);

  EXPECT_THAT(show("pay", "B-2"),
              ContainsRegex("debit +action +done\n.*credit +action +refused .*"
                            "credit +fence +blocked\n.*debit +compensation +done"));
  EXPECT_EQ(daemon.tmctl({"saga", "list"}).out, "No such sagas.\n");
  EXPECT_THAT(daemon.tmctl({"saga", "list", "--all"}).out,
              ContainsRegex("B-1 .* completed\n.*B-2 .* compensated"));
  EXPECT_THAT(daemon.tmctl({"saga", "list", "pay", "--state", "compensated"}).out,
              Not(HasSubstr("B-1")));
  EXPECT_THAT(daemon.tmctl({"setup", "--config", daemon.config_file()}).out,
              HasSubstr("tmd_guard"));
}

TEST_F(SqlSaga, ListsMoreThanAPage) {
  serve("[[sagas.s.steps]]\nname = 'a'\nresource = 'orders'\naction = 'SELECT 1'\n");
  daemon.tmctl({"drain", "orders", "--yes", "--reason", "so that they wait"});
  constexpr int kThreads = 8;
  constexpr int kEach = 130;
  std::vector<std::jthread> threads(kThreads);
  for (int t = 0; t < kThreads; ++t) {
    threads[t] = std::jthread([&, t] {
      for (int i = 0; i < kEach; ++i) client.start_saga("s", fmt::format("{}-{}", t, i), "{}");
    });
  }
  threads.clear();
  const auto listed = [&](const std::string& state) {
    return std::ranges::count(daemon.tmctl({"saga", "list", "--state", state}).out, '\n') - 1;
  };
  EXPECT_EQ(listed("running"), kThreads * kEach);
  EXPECT_THAT(client.saga("s", "0-0").value().trouble, HasSubstr("drained"));
  EXPECT_THAT(metrics(),
              HasSubstr(fmt::format("tmd_sagas_held_up{{saga=\"s\"}} {}\n", kThreads * kEach)));
  daemon.tmctl({"drain", "orders", "--undo", "--yes", "--reason", "go on"});
  EXPECT_TRUE(eventually([&] { return listed("running") == 0; }));
  EXPECT_EQ(listed("completed"), kThreads * kEach);
}

TEST_F(SqlSaga, CostsNothingUntilOneIsStarted) {
  const auto threads = [&] {
    EXPECT_EQ(daemon.tmctl({"recover"}).status, 0);
    const std::filesystem::directory_iterator tasks(
        fmt::format("/proc/{}/task", daemon.process().id()));
    return std::distance(begin(tasks), end(tasks));
  };
  serve("");
  const auto without = threads();
  EXPECT_THAT(metrics() + daemon.tmctl({"status"}).out, Not(HasSubstr("saga")));
  EXPECT_THROW(run("pay", "k"), UsageError);

  serve(kPayments);
  EXPECT_EQ(threads(), without);
  for (const Address& database : {bank.orders, bank.stock}) {
    EXPECT_THROW(connect(database)->exec("SELECT 1 FROM tmd_guard"), SqlError);
  }
}

}  // namespace
}  // namespace tmd::test
