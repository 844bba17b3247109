// The installed C libraries: what they export and link, and the examples built on them.
#include <regex>
#include <set>

#include "tests/database/xopen/queue.hpp"

namespace tmd::test {
namespace {

namespace fs = std::filesystem;

// examples/c, built outside the checkout by its Makefile.
class InstalledC : public BankTest {
 protected:
  static void SetUpTestSuite() {
    root.emplace();
    must_run({{"cmake", "--install", build_dir(), "--prefix", *root / "prefix"}}, 5 * kPatience);
    fs::copy(source_dir() / "examples/c", *root / "c");
    // Without --as-needed, ldd lists every library that pkg-config asks for.
    must_run({{"make", "-C", *root / "c", "CFLAGS=-std=c99 -Wall -Wextra -Wpedantic -Werror",
               "LDFLAGS=-Wl,--no-as-needed,-rpath," + libraries().string()},
              {{"PKG_CONFIG_PATH", libraries() / "pkgconfig"}}});
  }

  static void TearDownTestSuite() { root.reset(); }

  static fs::path libraries() { return *root / "prefix" / TMD_LIBDIR; }

  static std::set<std::string> matches(const std::string& text, const char* pattern) {
    const std::regex regex(pattern);
    return {std::sregex_token_iterator(text.begin(), text.end(), regex, 1), {}};
  }

  static inline std::optional<TempDir> root;
};

TEST_F(InstalledC, ExportsWhatTheHeadersDeclareAndNothingElse) {
  std::string headers;
  for (const char* name : {"tmd.h", "postgres.h", "mysql.h", "xopen/tx.h"}) {
    headers += read_file(*root / "prefix/include/tmd" / name);
  }
  std::set<std::string> declared = matches(headers, R"(\n\w[\w *]* ((?:tmd|tx)_\w+)\()");
  declared.insert({"TMD_1", "TMD_PRIVATE", "tmd_private_add_linker", "tmd_private_connection"});

  std::string symbols;
  for (const std::string name : {"libtmd.so", "libtmd-postgres.so", "libtmd-mysql.so"}) {
    symbols += must_run({{"nm", "--dynamic", "--defined-only", libraries() / name}});
    EXPECT_THAT(must_run({{"objdump", "-p", libraries() / name}}),
                ContainsRegex("SONAME +" + name + ".1\n"));
  }
  std::set<std::string> exported = matches(symbols, R"( \w (\w+))");
  exported.insert({"TMD_1", "TMD_PRIVATE"});  // only some linkers list the versions
  EXPECT_EQ(exported, declared);
}

TEST_F(InstalledC, APostgresOnlyProgramCommitsAndLinksNoMysqlLibrary) {
  const fs::path program = *root / "c/transfer";
  const std::string linked = must_run({{"ldd", program}});
  EXPECT_THAT(linked, HasSubstr("libtmd-postgres.so.1 => " + libraries().string()));
  EXPECT_THAT(linked, Not(ContainsRegex("libmariadb|libmysql|not found")));

  const Address payee = open_books(postgres, "payee");
  const Address payer = open_books(postgres, "payer");
  Daemon own({{{"payer", payer.url()}, {"payee", payee.url()}}});
  own.start();
  EXPECT_THAT(must_run({{program, own.socket(), payer.url(), payee.url()}}),
              HasSubstr("committed tmd1-"));
  EXPECT_EQ(balance(payer), kOpeningBalance - 10);
  EXPECT_EQ(balance(payee), kOpeningBalance + 10);
}

TEST_F(InstalledC, ATxProgramCommitsOnPostgresMysqlAndBerkeleyDb) {
  const TempDir home;
  const std::string archive = fmt::format(
      "library = 'libdb-5.3.so'\nsymbol = 'db_xa_switch'\nopen = '{}'\n", home.path().string());
  daemon.stop();
  daemon.options.resources.push_back({"archive", "", archive});
  daemon.start();
  ASSERT_TRUE(eventually_shows(daemon, {"status"}, "archive +xopen +ready"));
  write_file(home / "tx.toml",
             fmt::format("socket = '{}'\n[resources.orders]\nurl = '{}'\n"
                         "[resources.stock]\nurl = '{}'\n[resources.archive]\n{}",
                         daemon.socket().string(), bank.orders.url(), bank.stock.url(), archive));
  const auto order = [&](const char* number) {
    return run({{*root / "c/order", number}, {{"TMD_TX_CONFIG", home / "tx.toml"}}});
  };

  const Finished first = order("7");
  EXPECT_THAT(first.out, HasSubstr("committed order 7")) << first.err;
  EXPECT_EQ(balance(bank.orders), kOpeningBalance - 10);
  EXPECT_EQ(balance(bank.stock), kOpeningBalance + 10);

  // The archive has that order now, and so the work on the other two is undone.
  const Finished again = order("7");
  EXPECT_EQ(again.status, 1);
  EXPECT_THAT(again.err, HasSubstr("DB_KEYEXIST"));
  EXPECT_EQ(balance(bank.orders), kOpeningBalance - 10);
  EXPECT_EQ(balance(bank.stock), kOpeningBalance + 10);
  skip_ending_check();  // the example keeps no ledger
  EXPECT_THAT(bank.prepared(), IsEmpty());
}

}  // namespace
}  // namespace tmd::test
