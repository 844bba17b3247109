// tests/database/package: installs tmd, builds examples/transfer outside the checkout, and runs it.
#include "tests/fixtures/servers.hpp"
#include "tests/support/bank.hpp"

namespace tmd::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Installation {
 public:
  Installation() {
    const fs::path source = folder_ / "transfer";
    fs::copy(source_dir() / "examples/transfer", source);
    must_run({{"cmake", "--install", build_dir(), "--prefix", prefix()}});
    // Without --as-needed, ldd lists every library that the package asks for, used or not.
    must_run({{"cmake", "-S", source, "-B", folder_ / "build", "-G", "Ninja",
               "-DCMAKE_PREFIX_PATH=" + prefix().string(),
               "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--no-as-needed"}});
    must_run({{"cmake", "--build", folder_ / "build"}}, 10 * kPatience);
  }

  fs::path prefix() const { return folder_ / "prefix"; }
  fs::path example(const std::string& driver) const {
    return folder_ / ("build/transfer_" + driver);
  }

 private:
  TempDir folder_;
};

const Installation& installed() {
  static const Installation installation;
  return installation;
}

std::string libraries_of(const std::string& driver) {
  return must_run({{"ldd", installed().example(driver)}});
}

TEST(Package, InstallsWorkingPrograms) {
  for (const char* program : {"bin/tmd", "bin/tmctl"}) {
    EXPECT_EQ(run({{installed().prefix() / program, "--help"}}).status, 0) << program;
  }
}

TEST(Package, APostgresOnlyProgramLinksNoMysqlLibrary) {
  EXPECT_THAT(libraries_of("postgres"), HasSubstr("libpq"));
  EXPECT_THAT(libraries_of("postgres"), Not(testing::ContainsRegex("libmariadb|libmysql")));
}

TEST(Package, OnlyAProgramThatUsesConnectorCppLinksIt) {
  EXPECT_THAT(libraries_of("mysql"), Not(HasSubstr("libmysqlcppconn")));
  EXPECT_THAT(libraries_of("connector"), HasSubstr("libmysqlcppconn"));
}

// The parameters are the payees' driver, and how many databases there are with the payer's.
class Example : public ServersTest,
                public testing::WithParamInterface<std::tuple<std::string, int>> {
 protected:
  void SetUp() override {
    const auto& [driver, count] = GetParam();
    const Server& payees = driver == "postgres" ? static_cast<Server&>(postgres) : mysql;
    command = {.arguments = {installed().example(driver), daemon.socket()},
               .environment = {{"PGPASSWORD", postgres.address().password},
                               {"MYSQL_PWD", mysql.address().password}}};
    add_database(postgres);
    while (std::ssize(databases) < count) add_database(payees);
    daemon.start();
  }

  void TearDown() override {
    EXPECT_THAT(postgres.prepared(), IsEmpty());
    EXPECT_THAT(mysql.prepared(), IsEmpty());
  }

  void add_database(const Server& server) {
    const Address& database = databases.emplace_back(open_books(server, "books"));
    daemon.options.resources.push_back({database.database, database.url()});
    command.arguments.insert(command.arguments.end(),
                             {database.database, "127.0.0.1", std::to_string(database.port),
                              database.user, database.database});
  }

  Daemon daemon{{}};
  Command command;
  std::vector<Address> databases;  // the payer's first
};

TEST_P(Example, CommitsEverywhere) {
  EXPECT_THAT(must_run(command), HasSubstr("committed tmd1-"));
  const std::span payees = std::span(databases).subspan(1);
  EXPECT_EQ(balance(databases.front()), kOpeningBalance - 10 * std::ssize(payees));
  for (const Address& payee : payees) EXPECT_EQ(balance(payee), kOpeningBalance + 10);
}

TEST_P(Example, CommitsNowhereIfTheLastPayeeRefuses) {
  connect(databases.back())
      ->exec("ALTER TABLE accounts ADD CONSTRAINT capped CHECK (balance <= " +
             std::to_string(kOpeningBalance) + ")");
  const Finished finished = run(command);
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("capped"));
  for (const Address& database : databases) EXPECT_EQ(balance(database), kOpeningBalance);
}

INSTANTIATE_TEST_SUITE_P(Package, Example,
                         testing::Combine(testing::Values("postgres", "mysql", "connector"),
                                          testing::Values(2, 3)));

}  // namespace
}  // namespace tmd::test
