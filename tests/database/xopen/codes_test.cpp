// Every code from every call that an application's thread makes.
#include <future>

#include "tests/database/xopen/queue.hpp"

namespace tmd::test {
namespace {

using Codes = QueueTest;
using SwitchState = Participant::State;

std::vector<int> failure_codes() {
  std::vector<int> codes(kRollbackCodes.begin(), kRollbackCodes.end());
  codes.insert(codes.end(), kErrorCodes.begin(), kErrorCodes.end());
  codes.push_back(XAER_NOTA);
  return codes;
}

TEST_F(Codes, CommitsAndRollsBackBesideBothDatabases) {
  Switch queue(queue_options());
  Transaction kept = client.begin();
  stage(kept, queue, teller);
  EXPECT_EQ(queue.state(), SwitchState::InTransaction);
  EXPECT_THAT(kept.commit().pending, IsEmpty());
  EXPECT_EQ(script->committed, 1);
  expect_committed(kept.id());

  Transaction dropped = client.begin();
  stage(dropped, queue, teller);
  dropped.rollback();
  EXPECT_EQ(queue.state(), SwitchState::Idle);
  expect_rolled_back(dropped.id());
  expect_queue(1);
  EXPECT_EQ(calls(Side::Tmd, Verb::Start), 1) << "a switch is checked once";
}

TEST_F(Codes, ALoneBranchSkipsItsPrepare) {
  EXPECT_EQ(attempt(true).outcome, Outcome::Committed);
  EXPECT_EQ(calls(Side::App, Verb::Prepare), 0);
  expect_queue(1);
}

TEST_F(Codes, AReadOnlyVoteEndsTheBranch) {
  Switch queue(queue_options());
  Transaction tx = client.begin();
  teller.stage(tx);
  tx.enlist("queue", &queue);
  EXPECT_THAT(tx.commit().pending, IsEmpty());
  expect_committed(tx.id());
  EXPECT_EQ(calls(Side::App, Verb::Commit) + calls(Side::Tmd, Verb::Commit), 0);
}

TEST_F(Codes, AnyFailureUpToThePrepareRollsEverythingBack) {
  for (const Verb verb : {Verb::Start, Verb::End, Verb::Prepare}) {
    for (const int code : failure_codes()) {
      SCOPED_TRACE(xopen::describe(verb, code));
      script->add({Side::App, verb, code});
      const Ended ended = attempt();
      EXPECT_EQ(ended.outcome, Outcome::RolledBack);
      EXPECT_THAT(ended.message, HasSubstr(xopen::describe(verb, code)));
      EXPECT_THAT(ended.named, ElementsAre("queue"));
      EXPECT_EQ(ended.retryable, code == XA_RBDEADLOCK || code == XA_RBTRANSIENT);
      expect_queue(0);
    }
  }
  EXPECT_EQ(balance(bank.orders), kOpeningBalance);
}

TEST_F(Codes, APrepareThatWorkedDespiteItsErrorIsRolledBack) {
  for (const int code : {XAER_RMERR, XAER_RMFAIL}) {
    script->add({Side::App, Verb::Prepare, code, 1, Effect::CallWorks});
    EXPECT_EQ(attempt().outcome, Outcome::RolledBack);
    expect_queue(0);
  }
}

TEST_F(Codes, TheDaemonFinishesACommitThatFails) {
  int committed = 0;
  for (const int code : kErrorCodes) {
    SCOPED_TRACE(code);
    script->add({Side::App, Verb::Commit, code});
    const Ended ended = attempt();
    EXPECT_EQ(ended.outcome, Outcome::Committed);
    EXPECT_THAT(ended.named, IsEmpty());
    EXPECT_EQ(script->committed, ++committed);
  }
}

TEST_F(Codes, RetryIsRetriedAndThenLeftToTheDaemon) {
  script->add({Side::App, Verb::Start, XA_RETRY, 2});
  script->add({Side::App, Verb::Commit, XA_RETRY, 2});
  EXPECT_EQ(attempt().outcome, Outcome::Committed);
  EXPECT_EQ(calls(Side::App, Verb::Commit), 3);
  EXPECT_EQ(calls(Side::Tmd, Verb::Commit), 0);

  script->add({Side::App, Verb::Commit, XA_RETRY, kAlways});
  script->add({Side::Tmd, Verb::Commit, XA_RETRY, kAlways});
  const Ended ended = attempt(false, {.patience = kShortWait});
  EXPECT_EQ(ended.outcome, Outcome::Committed);
  EXPECT_THAT(ended.named, ElementsAre("queue"));
  EXPECT_TRUE(eventually_shows(daemon, {"show", ended.id}, "XA_RETRY"));
  lift_rules();
  expect_queue(2);
}

TEST_F(Codes, ACommitThatRollsBackIsDamage) {
  for (const int code : {XAER_RMERR, XA_RBROLLBACK}) {
    script->add({Side::App, Verb::Commit, code, 1, Effect::BranchGoes});
    const Ended ended = attempt();
    EXPECT_EQ(ended.outcome, Outcome::Mixed);
    EXPECT_THAT(ended.named, ElementsAre("queue"));
    EXPECT_EQ(client.outcome(ended.id), Outcome::Mixed);
  }
}

TEST_F(Codes, AScanThatFailsIsNoProofOfDamage) {
  script->add({Side::App, Verb::Commit, XAER_RMERR});
  script->add({Side::App, Verb::Recover, XAER_RMERR});
  EXPECT_EQ(attempt().outcome, Outcome::Committed);
  expect_queue(1);
}

TEST_F(Codes, ABranchThatHasVanishedIsNotCalledDone) {
  script->add({Side::App, Verb::Commit, XAER_NOTA});
  const Ended ended = attempt();
  EXPECT_THAT(ended.named, ElementsAre("queue"));
  EXPECT_TRUE(eventually_shows(daemon, {"show", ended.id}, "queue +write +unverified"));
}

TEST_F(Codes, AHeuristicAgainstTheDecisionIsLeftForTheDaemonToForget) {
  for (const int code : {XA_HEURRB, XA_HEURMIX, XA_HEURHAZ}) {
    SCOPED_TRACE(code);
    script->add({Side::App, Verb::Commit, code});
    const Ended ended = attempt();
    EXPECT_EQ(ended.outcome, Outcome::Mixed);
    EXPECT_THAT(ended.message, HasSubstr(xopen::describe(Verb::Commit, code)));
    expect_queue(0);
    EXPECT_EQ(client.outcome(ended.id), Outcome::Mixed);
  }
  EXPECT_EQ(calls(Side::App, Verb::Forget), 0);
  EXPECT_EQ(calls(Side::Tmd, Verb::Forget), 3);
}

TEST_F(Codes, AHeuristicThatAgreesIsNoDamage) {
  script->add({Side::App, Verb::Commit, XA_HEURCOM});
  EXPECT_EQ(attempt().outcome, Outcome::Committed);
  expect_queue(1);
}

TEST_F(Codes, RollingBackAPreparedBranch) {
  int committed = 0;
  for (const int code : {XA_OK, XA_HEURRB, XA_RBOTHER, XAER_NOTA, XAER_RMERR, XAER_RMFAIL,
                         XA_HEURCOM, XA_HEURMIX, XA_HEURHAZ}) {
    SCOPED_TRACE(code);
    if (code != XA_OK) script->add({Side::App, Verb::Rollback, code});
    Switch queue(queue_options());
    Transaction tx = client.begin();
    stage(tx, queue, teller);
    EXPECT_THROW(teller.orders.exec("SELECT 1 / 0"), SqlError);
    if (xopen::is_heuristic(code) && code != XA_HEURRB) {
      EXPECT_THROW(tx.commit(), HeuristicMixed);
    } else {
      EXPECT_EQ(failed_commit(tx).resource(), "orders");
    }
    expect_queue(committed += code == XA_HEURCOM);
  }
}

TEST_F(Codes, InOnePhase) {
  struct Case {
    int code;
    Outcome outcome;
    Effect effect = Effect::AsTheCodeSays;
  };
  int committed = 0;
  for (const auto [code, outcome, effect] : {
           Case{XA_RBINTEGRITY, Outcome::RolledBack},
           Case{XAER_NOTA, Outcome::RolledBack},
           Case{XAER_PROTO, Outcome::RolledBack},
           Case{XAER_RMERR, Outcome::RolledBack},
           Case{XAER_RMFAIL, Outcome::RolledBack},  // the daemon finds it, and rolls it back
           Case{XAER_RMERR, Outcome::Unknown, Effect::CallWorks},
           Case{XAER_RMFAIL, Outcome::Unknown, Effect::CallWorks},
           Case{XA_HEURCOM, Outcome::Committed},
           Case{XA_HEURRB, Outcome::RolledBack},
           Case{XA_HEURMIX, Outcome::Mixed},
           Case{XA_HEURHAZ, Outcome::Mixed},
       }) {
    SCOPED_TRACE(code);
    script->add({Side::App, Verb::Commit, code, 1, effect});
    EXPECT_EQ(attempt(true, {.patience = outcome == Outcome::Unknown ? kShortWait / 5 : kPatience})
                  .outcome,
              outcome);
    expect_queue(committed += code == XA_HEURCOM || effect == Effect::CallWorks);
  }
}

TEST_F(Codes, ABrokenSwitchCanBeReplacedAndNoOther) {
  auto queue = std::make_unique<Switch>(queue_options());
  EXPECT_THROW(Switch{queue_options()}, UsageError);
  script->add({Side::App, Verb::Start, XAER_RMFAIL});
  const auto enlist = [&] { client.begin().enlist("queue", queue.get()); };
  EXPECT_THROW(enlist(), RolledBack);
  EXPECT_EQ(queue->state(), SwitchState::Broken);
  EXPECT_EQ(thrown<UsageError>(enlist).misuse(), Misuse::InvalidConnection);
  queue = std::make_unique<Switch>(queue_options());
  EXPECT_NO_THROW(enlist());
}

TEST_F(Codes, MisuseChangesNothing) {
  Switch queue(queue_options());
  Transaction tx = client.begin();
  const auto misuse = [&](const char* resource, const BranchOptions& options = {}) {
    return thrown<UsageError>([&] { tx.enlist(resource, &queue, options); }).misuse();
  };
  EXPECT_EQ(misuse("orders"), Misuse::WrongDialect);
  EXPECT_EQ(misuse("queue", {.read_only = true}), Misuse::InvalidArgument);
  EXPECT_EQ(misuse("queue", {.isolation = Isolation::Serializable}), Misuse::InvalidArgument);
  EXPECT_EQ(std::async(std::launch::async, misuse, "queue", BranchOptions{}).get(),
            Misuse::InvalidConnection);
  EXPECT_THROW(tx.enlist("queue", borrow(teller.orders)), UsageError);
  script->add({Side::App, Verb::Start, XAER_OUTSIDE});
  EXPECT_EQ(misuse("queue"), Misuse::OpenTransaction);

  stage(tx, queue, teller);
  EXPECT_EQ(misuse("queue"), Misuse::OpenTransaction);
  tx.commit();
  expect_queue(1);
}

TEST_F(Codes, AnotherThreadNeverCallsTheSwitch) {
  {
    Switch queue(queue_options());
    Transaction tx = client.begin();
    stage(tx, queue, teller);
    EXPECT_THAT(std::async(std::launch::async, failed_commit, std::ref(tx)).get().what(),
                HasSubstr("another thread"));
    EXPECT_EQ(calls(Side::App, Verb::End), 0);
    EXPECT_EQ(queue.state(), SwitchState::Broken);
  }
  expect_queue(0);
}

TEST_F(Codes, StaysOnItsThreadBesideADriverThatBlocks) {
  Switch queue(queue_options());
  Teller blocking(bank, MysqlDriver::Connector);
  Transaction tx = client.begin();
  tx.enlist("queue", &queue);
  script->write(1);
  blocking.stage(tx);
  tx.commit(Until::Durable);
  expect_queue(1);
}

TEST_F(Codes, AChildOfForkLeavesItsParentsBranchAlone) {
  std::optional<Switch> queue(queue_options());
  Transaction tx = client.begin();
  stage(tx, *queue, teller);
  Process child([&] {
    const int parents = queue->rmid();
    queue.reset();
    if (Switch(queue_options()).rmid() == parents) throw std::logic_error("the same rmid");
  });
  EXPECT_EQ(child.wait(), 0) << child.err();
  tx.commit();
  expect_queue(1);
}

TEST_F(Codes, TheDaemonCommitsAJoinersBranch) {
  int committed = 0;
  for (const int work : {1, 0}) {
    Switch queue(queue_options());
    Transaction tx = client.begin();
    teller.stage(tx);
    Part part = client.join(tx.token());
    part.enlist("queue", &queue);
    script->write(work);
    part.prepare();
    EXPECT_EQ(queue.state(), SwitchState::Idle);
    EXPECT_THAT(tx.commit().pending, IsEmpty());
    EXPECT_EQ(script->committed, committed += work);
    EXPECT_EQ(part.wait(), Outcome::Committed);
  }
}

TEST_F(Codes, OpeningSaysWhatIsWrongAndHidesTheOpenString) {
  const auto complaint = [&](auto change) {
    SwitchOptions options = queue_options();
    change(options);
    std::string message = thrown<Error>([&] { const Switch queue(options); }).what();
    EXPECT_THAT(message, Not(HasSubstr(kQueuePassword)));
    return message;
  };
  EXPECT_THAT(complaint([](auto& o) { o.library += ".missing"; }), HasSubstr("could not load"));
  EXPECT_THAT(complaint([](auto& o) { o.symbol = "nothing"; }), HasSubstr("has no symbol"));
  EXPECT_THAT(complaint([](auto& o) { o.symbol = "pointer_to_switch"; }), HasSubstr("is not an"));
  EXPECT_THAT(complaint([](auto& o) { o.symbol = "empty_switch"; }), HasSubstr("lacks a call"));
  EXPECT_THAT(complaint([](auto& o) { o.symbol = "dynamic_switch"; }), HasSubstr("static one"));
  EXPECT_THAT(complaint([](auto& o) { o.open.resize(256, 'x'); }), HasSubstr("255 bytes"));
  EXPECT_THAT(complaint([](auto& o) { o.open.insert(0, "x"); }), HasSubstr("XAER_INVAL"));
}

}  // namespace
}  // namespace tmd::test
