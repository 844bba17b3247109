// Database URLs: what they mean, and that no complaint about one gives away a password.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "adapters/mysql/url.hpp"
#include "adapters/postgres/url.hpp"
#include "tests/unit/complaint.hpp"

namespace tmd::test {
namespace {

using mysql::Endpoint;
using mysql::parse_url;
using testing::HasSubstr;

std::string complaint_about(const std::string& url) {
  return complaint_of([&] {
    if (url.starts_with('p')) return postgres::check_url(url);
    parse_url(url);
  });
}

TEST(MysqlUrl, HasOptionalParts) {
  EXPECT_EQ(parse_url("mysql://tmd:p%40s:s+@db2:3307/my%20stock"),
            (Endpoint{"db2", 3307, "", "tmd", "p@s:s+", "my stock"}));
  EXPECT_EQ(parse_url("mariadb://tmd@/stock?socket=/run/a+b%20c.sock"),
            (Endpoint{.socket = "/run/a+b c.sock", .user = "tmd", .database = "stock"}));
  EXPECT_EQ(parse_url("mysql://tmd:@[::1]/"),
            (Endpoint{.host = "::1", .user = "tmd", .password = ""}));
  EXPECT_EQ(parse_url("mysql://"), Endpoint{});
}

TEST(MysqlUrl, CarriesAnyEncodedPassword) {
  EXPECT_TRUE(rc::check([](const std::string& password) {
    RC_PRE(password.find('\0') == std::string::npos);
    std::string encoded;
    for (const unsigned char byte : password) encoded += fmt::format("%{:02x}", byte);
    RC_ASSERT(parse_url("mysql://u:" + encoded + "@h/d").password == password);
  }));
}

TEST(PostgresUrl, AcceptsWhatLibpqDoes) {
  for (const char* url : {"postgresql://", "postgres://u:p%40@a:1,b,[::1]:3/d?sslmode=require",
                          "postgresql:///d?host=/run/postgresql&user=me@site"}) {
    EXPECT_EQ(complaint_about(url), "") << url;
  }
}

TEST(Url, ComplaintsNameTheCause) {
  for (const auto& [url, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"http://h/d", "does not start with mysql://"},
           {"mysql://h:0/d", "port"},
           {"mysql://h:65536/d", "port"},
           {"mysql://h/d/e", "behind the database"},
           {"mysql://h/d e", "character 12"},
           {"mysql://h/d#e", "#"},
           {"mysql://h/d%00", "%00"},
           {"mysql://h/d?ssl=1", "unknown parameter \"ssl\""},
           {"mysql://h/d?socket", "absolute path"},
           {"mysql://h/d?socket=/a&socket=/b", "twice"},
           {"mysql://h/d?ssl-mode=VERIFY_CA", "ssl-mode must be"},
           {"mysql://h/d?ssl-ca=/a", "needs ssl-mode=VERIFY_IDENTITY"},
           {"mysql://h/d?ssl-cert=/a&ssl-key=/b", "ssl-cert needs ssl-mode"},
           {"mysql://h/d?ssl-mode=REQUIRED&ssl-cert=/a", "go together"},
           {"postgresql://h/d?sslrootcert=/a", "needs sslmode"},
           {"mysql://u:12/34@h", "\"@\" behind the host"},
           {"pg://h/d", "does not start with postgresql://"},
           {"postgresql://h:x/d", "port"},
           {"postgresql://h/d?colour=red", "invalid URI query parameter"},
           {"postgresql://[::1/d", "IPv6"},
           {"postgresql://u:p%zz@h/d", "percent-encoded"},
           {"postgresql://u:p@ss@h/d", "\"@\" behind the host"},
           {"postgresql://u:12/34@h/d", "\"@\" behind the host"}}) {
    EXPECT_THAT(complaint_about(url), HasSubstr(cause)) << url;
  }
}

TEST(Url, ComplaintsShowNoPartOfAPassword) {
  EXPECT_TRUE(rc::check([] {
    const auto pieces = *rc::gen::container<std::vector<std::string>>(
        4, rc::gen::element<std::string>("ZZ", "1", "@", "/", "?", "#", "%", ":", "[", "\"", "=",
                                         " "));
    const std::string password = pieces[0] + pieces[1] + "ZZ" + pieces[2] + pieces[3];
    for (const std::string scheme : {"mysql", "postgresql"}) {
      for (const std::string& rest : {"://u:" + password + "@h/d", "://u:" + password + "@[h/d",
                                      "://h/d?password=" + password}) {
        RC_ASSERT(complaint_about(scheme + rest).find('Z') == std::string::npos);
      }
    }
  }));
}

}  // namespace
}  // namespace tmd::test
