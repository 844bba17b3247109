// The daemon's config file.
#include "tmd/config.hpp"

#include <gmock/gmock.h>

#include "tests/support/files.hpp"
#include "tests/unit/complaint.hpp"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

const std::string kOrders = "[resources.orders]\nurl = 'postgresql://tmd@db1/orders'\n";

class ConfigFile : public testing::Test {
 protected:
  daemon::Config load(const std::string& text) {
    write_file(folder_ / "tmd.toml", text);
    return daemon::load_config(folder_ / "tmd.toml");
  }

  std::string complaint(const std::string& text) {
    return complaint_of([&] { load(text); });
  }

  std::optional<std::string> password_from(const std::string& content) {
    write_file(folder_ / "secret", content);
    return load(kOrders + "password_file = 'secret'").resources.at(0).password;
  }

  TempDir folder_;
};

TEST_F(ConfigFile, HasDefaults) {
  const daemon::Config config = load("[resources.stock]\nurl = 'mysql://db2/shop'\n" + kOrders);
  EXPECT_EQ(config.socket, "/run/tmd/tmd.sock");
  EXPECT_EQ(config.data_dir, "/var/lib/tmd");
  EXPECT_EQ(config.scan_interval, 500ms);
  EXPECT_EQ(config.retention, 1h);
  EXPECT_EQ(config.log_level, "info");
  ASSERT_EQ(config.resources.size(), 2U);
  EXPECT_EQ(config.resources[0].info, (xa::ResourceInfo{"orders", Dialect::PostgreSQL, "public"}));
  EXPECT_EQ(config.resources[0].url, "postgresql://tmd@db1/orders");
  EXPECT_EQ(config.resources[0].password, std::nullopt);
  EXPECT_EQ(config.resources[1].info, (xa::ResourceInfo{"stock", Dialect::MySQL, "shop"}));
}

TEST_F(ConfigFile, PutsTheLogInEtcdWithOneLine) {
  EXPECT_FALSE(load(kOrders).etcd);
  EXPECT_EQ(load("etcd = ['https://a:2379/', 'https://[::1]:443']\n" + kOrders).etcd,
            (etcd::Options{.endpoints = {"https://[::1]:443", "https://a:2379"}}));

  write_file(folder_ / "secret", "sesame\r\n");
  const daemon::Config config = load(
      "etcd = ['https://a:1']\netcd_prefix = '/shop'\netcd_user = 'tmd'\nname = 'east'\n"
      "etcd_password_file = 'secret'\netcd_lease_seconds = 9\netcd_compaction = 'never'\n"
      "etcd_history_seconds = 7\n" +
      kOrders);
  EXPECT_EQ(config.name, "east");
  EXPECT_EQ(config.etcd, (etcd::Options{{"https://a:1"},
                                        "/shop/",
                                        "",
                                        "",
                                        "",
                                        "tmd",
                                        "sesame",
                                        9s,
                                        etcd::Compaction::Never,
                                        7s}));
}

TEST_F(ConfigFile, RefusesEtcdSettingsThatCannotBeMeant) {
  for (const auto& [lines, fault] : std::vector<std::pair<std::string, std::string>>{
           {"etcd = []", "at least one URL"},
           {"etcd = 'https://a:2379'", "must be a list"},
           {"etcd = ['a:2379']", "https://HOST:PORT"},
           {"etcd = ['https://a']", "https://HOST:PORT"},
           {"etcd = ['https://a:2379/v3']", "https://HOST:PORT"},
           {"etcd = ['file:///a']", "https://HOST:PORT"},
           {"etcd = ['https://tmd:sesame@a:2379']", "must not hold a user"},
           {"etcd = ['https://a:1', 'http://b:1']", "mixes"},
           {"etcd = ['http://a:1']\netcd_user = 'u'\netcd_password_file = 'p'", "or a loopback"},
           {"etcd_prefix = '/a'", "etcd_prefix: needs etcd"},
           {"etcd = ['http://a:1']\netcd_ca = 'ca.pem'", ":2: etcd_ca: needs https://"},
           {"etcd = ['https://a:1']\netcd_ca = 'missing.pem'", "missing.pem"},
           {"etcd = ['https://a:1']\netcd_key = 'k'", "etcd_key: needs etcd_certificate"},
           {"etcd = ['https://a:1']\netcd_user = 'u'", "etcd_user: needs etcd_password_file"}}) {
    EXPECT_THAT(complaint(std::string(lines).append("\n").append(kOrders)),
                testing::AllOf(HasSubstr(fault), Not(HasSubstr("sesame"))));
  }
}

TEST_F(ConfigFile, ReadsEveryKeyAsWindowsSavesIt) {
  const daemon::Config config = load(
      "\xef\xbb\xbfsocket = 'tmd.sock'\r\ndata_dir = '/srv/tmd'\r\nscan_interval_ms = 5000\r\n"
      "retention_seconds = 1\r\nlog_level = 'debug'\r\n\r\n"
      "[resources.a]\r\nurl = 'postgres://h/d'\r\nschema = 'xa'\r\n"
      "[resources.b]\r\nurl = 'mariadb://h'\r\nwitness = false");
  EXPECT_EQ(config.socket, folder_ / "tmd.sock");
  EXPECT_EQ(config.data_dir, "/srv/tmd");
  EXPECT_EQ(config.scan_interval, 5s);
  EXPECT_EQ(config.retention, 1s);
  EXPECT_EQ(config.log_level, "debug");
  EXPECT_EQ(config.resources.at(0).info.schema, "xa");
  EXPECT_FALSE(config.resources.at(1).info.has_tables());
}

TEST_F(ConfigFile, TakesOneLineAsThePassword) {
  for (const char* content : {" p w ", " p w \n", "\xef\xbb\xbf p w \r\n", "\n p w \n\n"}) {
    EXPECT_EQ(password_from(content), " p w ");
  }
  for (const char* content : {"", "\n", "~~\n~~\n"}) {
    const std::string text = complaint_of([&] { password_from(content); });
    EXPECT_THAT(text, HasSubstr("tmd.toml:3: resources.orders.password_file: "));
    EXPECT_THAT(text, HasSubstr("must hold one line"));
    EXPECT_THAT(text, Not(HasSubstr("~")));
  }
}

TEST_F(ConfigFile, ReadsASwitch) {
  const std::string queue = "[resources.q]\nsymbol = 's'\nlibrary = ";
  write_file(folder_ / "open", "user/~secret\r\n");
  const xa::ResourceConfig near = load(queue + "'lib/q.so'\nopen_file = 'open'").resources.at(0);
  EXPECT_EQ(near.info, (xa::ResourceInfo{"q", Dialect::XOpen}));
  EXPECT_EQ(near.xa_switch, (xa::SwitchConfig{folder_ / "lib/q.so", "s", "user/~secret"}));
  EXPECT_EQ(load(queue + "'q.so'").resources.at(0).xa_switch.library, "q.so");

  for (const auto& [more, expected] : std::initializer_list<std::pair<std::string, const char*>>{
           {"witness = true", ":4: resources.q.witness: unknown key"},
           {"timeout_ms = 0", ":4: resources.q.timeout_ms: must be"},
           {"open = '~'\nopen_file = 'open'", ":5: resources.q.open_file: cannot be set together"},
           {"open = '" + std::string(256, '~') + "'", ":4: resources.q.open: an open or close"}}) {
    const std::string text = complaint(std::string(queue).append("'q.so'\n").append(more));
    EXPECT_THAT(text, HasSubstr(expected));
    EXPECT_THAT(text, Not(HasSubstr("~")));
  }
}

TEST_F(ConfigFile, ComplaintsNameLineAndKey) {
  const std::string resource = "[resources.a]\n";
  for (const auto& [text, expected] : std::initializer_list<std::pair<std::string, const char*>>{
           {"", "tmd.toml:1: resources: there are none"},
           {"\n[resources]", ":2: resources: there are none"},
           {"\nsockets = 'x'", ":2: sockets: unknown key"},
           {"socket = 1", ":1: socket: must be a string"},
           {"socket = '/" + std::string(107, 's') + "'", ":1: socket: the full path has 108 bytes"},
           {"data_dir = ''", ":1: data_dir: must not be empty"},
           {"data_dir = \"a\\u0000\"", ":1: data_dir: must not contain control"},
           {"scan_interval_ms = 5001", ":1: scan_interval_ms: must be a whole number from 1 to"},
           {"scan_interval_ms = 1.0", ":1: scan_interval_ms: must be a whole number"},
           {"retention_seconds = 0", ":1: retention_seconds: must be a whole number"},
           {"retention_seconds = 9223372036854775807", ":1: retention_seconds: must be"},
           {"log_level = 'loud'", ":1: log_level: must be one of debug, info, warning, error"},
           {"log_format = 'xml'", ":1: log_format: must be one of text, json"},
           {"socket_mode = 660", ":1: socket_mode: must be 0o600, 0o660 or 0o666"},
           {"access.admins = 'root'", ":1: access.admins: must be a list of names"},
           {"access.admins = ['no such']", ":1: access.admins: there is no user \"no such\""},
           {"access.applications = ['@']", ":1: access.applications: there is no group"},
           {"[tcp]", ":1: tcp.listen: is missing"},
           {"tcp.listen = 'localhost:1'", ":1: tcp.listen: must be IP:PORT"},
           {"tcp.listen = '0.0.0.0:1'", ":1: tcp.listen: is not a loopback address"},
           {"tcp.listen = '[::]:1'", ":1: tcp.listen: is not a loopback address"},
           {"[tcp]\nlisten = '[::1]:1'\nadmins = ['a']", ":1: tcp.certificate: is missing"},
           {"[tcp]\nlisten = '[::1]:1'\ncertificate = 'tmd.toml'",
            ":3: tcp.certificate: could not"},
           {"metrics.listen = '127.0.0.1:65536'", ":1: metrics.listen: must be IP:PORT"},
           {"limits.frames = 1", ":1: limits.frames: unknown key"},
           {"[[resources]]", ":1: resources: must be a table"},
           {"[resources]\na = 'mysql://h/d'", ":2: resources.a: must be a table"},
           {"\n[resources.'a b']", ":2: resources.a b: invalid resource name"},
           {"\n" + resource, ":2: resources.a.url: is missing"},
           {resource + "url = 'db1'", ":2: resources.a.url: must start with"},
           {resource + "url = 'mysql://h:0/d'", ":2: resources.a.url: invalid MySQL URL: the port"},
           {resource + "url = 'postgres://h:x'", ":2: resources.a.url: invalid PostgreSQL URL"},
           {resource + "url = 'mysql://h'", ":2: resources.a.url: names no database"},
           {kOrders + "socket = 'x'", ":3: resources.orders.socket: unknown key"},
           {kOrders + "witness = 'no'", ":3: resources.orders.witness: must be true or false"},
           {kOrders + "schema = '" + std::string(64, 's') + "'", ":3: resources.orders.schema: "},
           {kOrders + "password_file = 'none'", "none\": No such file"},
           {kOrders + "password_file = '.'", "Is a directory"},
           {kOrders + "url = 'again'", "cannot redefine existing string 'url'"},
           {"\nsocket 'x'", "tmd.toml:2:8: invalid TOML"},
           {std::string(2'000'000, '#'), "File too large"}}) {
    EXPECT_THAT(complaint(text), HasSubstr(expected));
  }
}

TEST_F(ConfigFile, ComplaintsShowNoPartOfAPassword) {
  for (const char* line :
       {"url = \"mysql://u:a\\~@h/d\"", "url = \"mysql://u:a\"~~\"@h/d\"", "url = mysql://u:~~@h/d",
        "url = 'postgresql://u:~~%@h/d'", "url = 'oracle://u:~~@h/d'", "url = ['mysql://u:~~@h']",
        "password = '~~'", "password = tr~~", "password = ~~", "password ~~"}) {
    const std::string text = complaint(std::string("[resources.a]\n") + line);
    EXPECT_THAT(text, HasSubstr("tmd.toml:2:"));
    EXPECT_THAT(text, Not(HasSubstr("~")));
  }
}

}  // namespace
}  // namespace tmd::test
