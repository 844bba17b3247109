// tests/database/sagas/sagas.hpp: a bank whose daemon has sagas, and the steps to make them of.
#pragma once

#include <tmd/saga.hpp>

#include "tests/fixtures/checks.hpp"
#include "tests/support/sockets.hpp"

namespace tmd::test {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using State = Saga::State;

// The TOML of a saga that moves :amount from the account :from to the account :to.
std::string payment(const std::string& saga, const std::string& from, const std::string& to);

// The TOML of a step whose calls each count themselves in the table "calls", under a name such as
// "a.action". `calls` may have "action", "compensation" and "confirm". A call whose row is not
// `open` is rejected.
std::string counted_step(const std::string& saga, const std::string& name,
                         const std::string& resource, const std::vector<std::string>& calls,
                         const std::string& more = "");

// Gives both databases that table, with the rows of the steps a, b and c.
void create_calls(const Bank& bank);

// Each call that has taken effect, as often as it has, by name.
std::vector<std::string> calls_made(const Bank& bank);

// Holds a call's row, so that the call waits.
std::unique_ptr<Session> block(const Address& database, const std::string& call);

class SagaTest : public BankTest {
 protected:
  void SetUp() override { create_calls(bank); }

  // Starts or restarts the daemon. Keys of the top table come first in `settings`.
  void serve(const std::string& settings);

  Saga run(const std::string& name, const std::string& key, const std::string& input = "{}") const;
  Saga await(const std::string& name, const std::string& key) const;

  // Waits until the saga is at this call, such as "a compensation".
  [[nodiscard]] testing::AssertionResult reaches(const std::string& name, const std::string& key,
                                                 const std::string& call) const;

  std::string show(const std::string& name, const std::string& key) const;
  Finished command(const std::string& verb, const std::string& name, const std::string& key,
                   const std::vector<std::string>& more = {}) const;

  void set_open(const std::string& call, bool open) const;
  void reset_calls() const;
  std::string metrics() const;

  Port metrics_port_;
};

// Everything that comes back for an HTTP request that asks to close the connection.
std::string ask_over_http(const Endpoint& endpoint, const std::string& request);

}  // namespace tmd::test
