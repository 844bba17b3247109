// TLS to the databases, from the daemon and from tmctl.
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/database/service/service.hpp"

namespace tmd::test {
namespace {

class DatabaseTls : public ServiceTest {
 protected:
  struct Case {
    const Address& database;
    std::string parameters;
    std::string complaint;  // a regular expression; empty if it must connect
    std::string url() const { return database.url() + '?' + parameters; }
  };

  void expect(const std::vector<Case>& cases) {
    daemon.options.resources.clear();
    for (const Case& one : cases) {
      daemon.options.resources.push_back(
          {fmt::format("r{}", daemon.options.resources.size()), one.url(), "witness = false"});
    }
    start();
    for (std::size_t i = 0; i < cases.size(); ++i) {
      SCOPED_TRACE(cases[i].parameters);
      const std::string name = fmt::format("r{}", i);
      const Finished script =
          daemon.tmctl({"run", "--db", name + '=' + cases[i].url()}, "SELECT 1;");
      EXPECT_TRUE(daemon.eventually_logs('"' + name + '"'));
      if (cases[i].complaint.empty()) {
        EXPECT_EQ(script.status, 0) << script.err;
        continue;
      }
      EXPECT_THAT(script.err,
                  testing::ContainsRegex("could not connect(.|\n)*" + cases[i].complaint));
      EXPECT_THAT(daemon.log(), testing::ContainsRegex(fmt::format("cannot reach \"{}\": [^\n]*{}",
                                                                   name, cases[i].complaint)));
    }
  }

  // The server may run as another user.
  static std::string install(const Server& server, const std::filesystem::path& file) {
    const std::filesystem::path copy = server.folder() / file.filename().string();
    std::filesystem::copy(file, copy, std::filesystem::copy_options::overwrite_existing);
    struct stat owner {};
    checked(::stat(server.folder().path().c_str(), &owner), "stat");
    checked(::chown(copy.c_str(), owner.st_uid, owner.st_gid), "chown");
    return copy;
  }

  void serve_tls(const TlsOptions& files) {
    discard_servers_afterwards();
    const auto loaded = [this] { return postgres.exec("SELECT pg_conf_load_time()"); };
    const Rows before = loaded();
    postgres.exec("ALTER SYSTEM SET ssl = on");
    postgres.exec(
        fmt::format("ALTER SYSTEM SET ssl_key_file = '{}'", install(postgres, files.key)));
    postgres.exec(
        fmt::format("ALTER SYSTEM SET ssl_cert_file = '{}'", install(postgres, files.certificate)));
    postgres.exec("SELECT pg_reload_conf()");
    ASSERT_TRUE(eventually([&] { return loaded() != before; }));

    mysql.options.arguments = {mysql.is_mariadb() ? "--ssl" : "--tls-version=TLSv1.2,TLSv1.3",
                               "--ssl-key=" + install(mysql, files.key),
                               "--ssl-cert=" + install(mysql, files.certificate),
                               "--ssl-ca=" + install(mysql, files.ca)};
    mysql.restart();
  }

  const std::string verify_postgres_ = "sslmode=verify-full&sslrootcert=";
  const std::string verify_mysql_ = "ssl-mode=VERIFY_IDENTITY&ssl-ca=";
};

TEST_F(DatabaseTls, IsNeverDroppedForAServerWithout) {
  expect({{bank.orders, "sslmode=require", "does not support SSL"},
          {bank.stock, "ssl-mode=REQUIRED", "does not (offer|support) it"},
          {bank.stock, verify_mysql_ + authority_.certificate(), "does not support it"}});
}

TEST_F(DatabaseTls, IsVerified) {
  serve_tls(authority_.issue("127.0.0.1"));
  const Authority stranger;
  const TlsOptions own = authority_.issue("tmd");
  const Address strict = bank.stock.as("strict", "secret");
  mysql.exec("CREATE USER strict IDENTIFIED BY 'secret' REQUIRE X509");
  mysql.exec("GRANT ALL ON *.* TO strict");
  const std::string ca = authority_.certificate();
  expect(
      {{bank.orders, verify_postgres_ + ca, ""},
       {bank.orders, verify_postgres_ + stranger.certificate(), "verify failed"},
       {bank.stock, "ssl-mode=REQUIRED", ""},
       {bank.stock, verify_mysql_ + ca, ""},
       {bank.stock, verify_mysql_ + stranger.certificate(), "certificate"},
       {bank.stock, "ssl-mode=VERIFY_IDENTITY", "certificate"},
       {strict, verify_mysql_ + ca, "Access denied"},
       {strict, verify_mysql_ + ca + "&ssl-cert=" + own.certificate + "&ssl-key=" + own.key, ""}});

  // The password can come from the environment, where no option file is read.
  const std::string url = bank.stock.as("tmd", "").url() + '?' + verify_mysql_ + ca;
  const Finished script =
      run({{built_program("tmctl"), "--socket", daemon.socket(), "run", "--db", "r3=" + url},
           {{"MYSQL_PWD", bank.stock.password}},
           "SELECT 1;"});
  EXPECT_EQ(script.status, 0) << script.err;

  daemon.stop();
  serve_tls(authority_.issue("elsewhere.test", "DNS:elsewhere.test"));
  expect({{bank.orders, "sslmode=require", ""},
          {bank.stock, "ssl-mode=REQUIRED", ""},
          {bank.orders, verify_postgres_ + ca, "does not match host name"},
          {bank.stock, verify_mysql_ + ca, "(certificate|verification)"}});
}

}  // namespace
}  // namespace tmd::test
