// tests/database/dba/dba.hpp: ways to get a bank stuck, for the commands that get it going again.
#pragma once

#include "admin-cli/dba.pb.h"
#include "tests/database/tmctl/tmctl.hpp"

namespace tmd::test {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Dba : public Tmctl {
 protected:
  // Runs tmctl until its output matches.
  void expect_shows(const std::vector<std::string>& words,
                    const testing::Matcher<std::string>& wanted) const {
    Finished last;
    std::ignore = eventually([&] { return wanted.Matches((last = daemon.tmctl(words)).out); },
                             HasFailure() ? std::chrono::seconds(1) : kPatience);
    EXPECT_THAT(last.out, wanted) << last.err;
  }

  // Wants the first account, and changes nothing.
  static Process waiter_on(const Address& database) {
    return Process(
        [&] { connect(database)->exec("UPDATE accounts SET balance = balance WHERE id = 1"); });
  }

  // A transfer that has paused at the hook, with that many branches prepared, and then lost its
  // daemon.
  std::unique_ptr<ForkedTransfer> strand(const Bank& as, const Hook& hook, std::size_t prepared) {
    auto app = std::make_unique<ForkedTransfer>(as, daemon.socket(), Hooks{hook});
    EXPECT_TRUE(eventually([&] { return app->paused() && bank.prepared().size() == prepared; }));
    daemon.kill();
    return app;
  }

  Finished rescue(std::vector<std::string> words, const std::string& input = "") const {
    words.insert(words.begin(), {"rescue", "--audit", audit_file_});
    if (std::ranges::count(words, "--db") == 0) {
      words.insert(words.end(), {"--config", daemon.config_file()});
    }
    return daemon.tmctl(words, input);
  }

  Finished apply(std::vector<std::string> words = {}) const {
    words.insert(words.end(), {"--apply", "--yes", "--reason", "host lost"});
    return rescue(words);
  }

  std::filesystem::path audit_file_ = home_ / "rescue.jsonl";
};

}  // namespace tmd::test
