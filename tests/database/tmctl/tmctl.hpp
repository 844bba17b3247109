// tests/database/tmctl/tmctl.hpp: runs the real tmctl against a bank and its daemon.
#pragma once

#include <string>
#include <vector>

#include <google/protobuf/util/json_util.h>

#include "tests/fixtures/bank.hpp"

namespace tmd::test {

// Six lines, so that whatever a test adds starts at line 7.
inline const std::string kTransfer = R"sql(\on orders
UPDATE accounts SET balance = balance - 10 WHERE id = 1;
INSERT INTO ledger VALUES ('rent', -10);
\on stock
UPDATE accounts SET balance = balance + 10 WHERE id = 1;
INSERT INTO ledger VALUES ('rent', 10);
)sql";

template <class Message>
Message from_json(const std::string& json) {
  Message message;
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(json, &message).ok()) << json;
  return message;
}

class Tmctl : public BankTest {
 protected:
  // "tmctl run" on both databases, with a home folder of its own.
  Command run_command(const std::string& script, const std::vector<std::string>& more = {}) const {
    Command command{.arguments = {built_program("tmctl"), "run", "--db", "orders=" + orders_url_,
                                  "--db", "stock=" + stock_url_},
                    .environment = {{"TMD_SOCKET", daemon.socket()}, {"HOME", home_.path()}},
                    .input = script};
    command.arguments.insert(command.arguments.end(), more.begin(), more.end());
    return command;
  }

  Finished run_script(const std::string& script, const std::vector<std::string>& more = {}) const {
    return run(run_command(script, more));
  }

  static void expect_failure(const Finished& finished, int status, const std::string& complaint) {
    EXPECT_EQ(finished.status, status) << finished.err;
    EXPECT_THAT(finished.err, testing::HasSubstr(complaint));
  }

  TempDir home_;
  std::string orders_url_ = bank.orders.url();
  std::string stock_url_ = bank.stock.url();
};

}  // namespace tmd::test
