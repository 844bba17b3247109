// The Debian package, unpacked in a temporary folder. It is never installed on this machine.
#include "tests/fixtures/bank.hpp"

namespace tmd::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Deb : public BankTest {
 protected:
  void SetUp() override {
    must_run({{source_dir() / "packaging/make-deb", build_dir(), folder_.path()}}, 5 * kPatience);
    const fs::path package = fs::directory_iterator(folder_.path())->path();
    must_run({{"dpkg-deb", "--raw-extract", package, root_}});
    BankTest::SetUp();
  }

  void maintain(const std::string& script, const std::string& action) {
    must_run({{root_ / "DEBIAN" / script, action}, {{"DPKG_ROOT", root_}}});
  }

  void expect_sound_control() {
    const std::string control = read_file(root_ / "DEBIAN/control");
    for (const char* library : {"libpq5", "libmariadb3", "libmysqlcppconn", "libsqlite3-0"}) {
      EXPECT_THAT(control, testing::ContainsRegex(std::string("\nDepends: [^\n]*") + library));
    }
    for (const char* file : {"bin/tmd-switch", "lib/libtmd.so.1", "lib/pkgconfig/tmd.pc"}) {
      EXPECT_TRUE(fs::exists(root_ / "usr" / file)) << file;
    }
    EXPECT_THAT(read_file(root_ / "usr/lib/systemd/system/tmd.service"),
                HasSubstr("ExecStart=\"/usr/bin/tmd\" "));
  }

  TempDir folder_;
  fs::path root_ = folder_ / "root";
};

// One story, because making the package takes seconds.
TEST_F(Deb, InstallsCommitsAndLeavesTheLogWhenPurged) {
  expect_sound_control();
  maintain("postinst", "configure");
  EXPECT_THAT(read_file(root_ / "etc/passwd"), HasSubstr("tmd:x:"));
  EXPECT_THAT(read_file(root_ / "etc/group"), HasSubstr("tmd-clients:x:"));

  daemon.stop();
  const Process packaged({{root_ / "usr/bin/tmd", "--config", daemon.config_file()}});
  const std::string tmctl = root_ / "usr/bin/tmctl";
  const Environment socket{{"TMD_SOCKET", daemon.socket()}};
  ASSERT_TRUE(eventually([&] { return run({{tmctl, "status"}, socket}).status == 0; }));
  must_run(
      {{tmctl, "run", "--db", "orders=" + bank.orders.url(), "--db", "stock=" + bank.stock.url()},
       socket,
       "\\on orders\nINSERT INTO ledger VALUES ('packaged', 0);\n"
       "\\on stock\nINSERT INTO ledger VALUES ('packaged', 0);\n"});
  expect_committed("packaged");

  const fs::path log = root_ / "var/lib/tmd/decisions.db";
  fs::create_directories(log.parent_path());
  write_file(log, "");
  maintain("prerm", "remove");
  maintain("postrm", "remove");
  maintain("postrm", "purge");
  EXPECT_TRUE(fs::exists(log));
}

}  // namespace
}  // namespace tmd::test
