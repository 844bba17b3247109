// tests/database/xopen/queue.hpp: the bank, with a third resource "queue" on the scripted switch.
#pragma once

#include <fmt/format.h>

#include <tmd/xopen.hpp>

#include "tests/fixtures/checks.hpp"
#include "tests/switches/scripted.hpp"

namespace tmd::test {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Effect = Rule::Effect;

inline constexpr const char* kQueuePassword = "open-sesame";

inline constexpr std::array kRollbackCodes{XA_RBROLLBACK,  XA_RBCOMMFAIL, XA_RBDEADLOCK,
                                           XA_RBINTEGRITY, XA_RBOTHER,    XA_RBPROTO,
                                           XA_RBTIMEOUT,   XA_RBTRANSIENT};

// After these the branch is as it was. XA has no 42.
inline constexpr std::array kErrorCodes{XAER_ASYNC,  XAER_RMERR, XAER_INVAL,   XAER_PROTO,
                                        XAER_RMFAIL, XAER_DUPID, XA_NOMIGRATE, 42};

inline std::string scripted_library() { return built_program("scripted_switch.so"); }

class QueueTest : public BankTest {
 public:
  TempDir folder;
  SharedScript script{folder / "script", true};

  std::string open_string(const char* side) const {
    return fmt::format("{}:{};{}", side, (folder / "script").string(), kQueuePassword);
  }

  std::string switch_settings(const char* side) const {
    return fmt::format("library = '{}'\nsymbol = 'scripted_switch'\nopen = '{}'\n",
                       scripted_library(), open_string(side));
  }

  SwitchOptions queue_options() const {
    return {.library = scripted_library(), .symbol = "scripted_switch", .open = open_string("app")};
  }

  // A transfer, and one unit of work on the queue.
  void stage(Transaction& tx, Switch& queue, Teller& by, const Hooks& hooks = {}) const {
    by.stage(tx, {}, hooks);
    tx.enlist("queue", &queue);
    script->write(1);
  }

  struct Ended {
    std::string id;
    Outcome outcome = Outcome::Committed;
    std::string message;
    std::vector<std::string> named;  // the pending, the damaged, or the cause
    bool retryable = false;
  };

  // With a switch of its own, and if `alone`, without the bank.
  Ended attempt(bool alone = false, const TransactionOptions& options = {}) {
    Switch queue(queue_options());
    Transaction tx = client.begin(options);
    try {
      if (!alone) teller.stage(tx);
      tx.enlist("queue", &queue);
      script->write(1);
      return {tx.id(), Outcome::Committed, "", tx.commit().pending};
    } catch (const RolledBack& error) {
      return {tx.id(), Outcome::RolledBack, error.what(), {error.resource()}, error.retryable()};
    } catch (const HeuristicMixed& error) {
      return {tx.id(), Outcome::Mixed, error.what(), error.damaged_resources()};
    } catch (const OutcomeUnknown& error) {
      return {tx.id(), Outcome::Unknown, error.what()};
    }
  }

  // Waits until the queue has no branch left, and then checks what it has committed in all.
  void expect_queue(int committed) const {
    EXPECT_TRUE(eventually([&] { return script->branches_left() == 0; }));
    EXPECT_EQ(script->committed, committed);
  }

  int calls(Side side, Verb verb) const { return script->count(side, verb); }
  void lift_rules() const { script->rules.fill({.times = 0}); }

 protected:
  QueueTest() {
    daemon.options.settings = "scan_interval_ms = 20";
    daemon.options.resources.push_back({"queue", "", switch_settings("tmd")});
  }

  std::string& queue_settings() { return daemon.options.resources.back().settings; }

  void TearDown() override {
    BankTest::TearDown();
    EXPECT_EQ(script->breaches, 0);
    EXPECT_THAT(daemon.log(), Not(HasSubstr(kQueuePassword)));
  }
};

}  // namespace tmd::test
