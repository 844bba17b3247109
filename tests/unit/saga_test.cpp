// One saga's machine, as stories. Each line is a call, what came of it, and a "!" if nothing may
// follow until that is durable.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "workflows/sagas/records.hpp"

namespace tmd::test {
namespace {

using Came = sagas::StepResult::Kind;
using sagas::Command;

class SagaStory : public testing::Test {
 protected:
  // A letter for each step: s for SQL, h for HTTP, and a capital for the pivot.
  void begin(std::string_view letters) {
    sagas::Definition definition{.name = "trip", .deadline = std::chrono::seconds(10)};
    bool undoable = true;
    for (const char letter : letters) {
      const bool pivot = letter < 'a';
      undoable = undoable && !pivot;
      const sagas::Work work{{{"SELECT 1"}}};
      definition.steps.push_back({.name = std::to_string(definition.steps.size()),
                                  .place = {letter == 'h' || letter == 'H', "there"},
                                  .action = work,
                                  .compensation = undoable ? work : sagas::Work(),
                                  .pivot = pivot,
                                  .retry = {.attempts = 2}});
    }
    saga_ = sagas::Saga({.definition = sagas::seal(definition),
                         .key = "k",
                         .results = std::vector<std::string>(letters.size())});
  }

  std::string hears(std::initializer_list<Came> results) {
    std::string story;
    for (const Came came : results) {
      if (!saga_.wants_call()) return story + "no call is wanted";
      const std::string call =
          fmt::format("{} {}", saga_.step().name, guard::name_of(saga_.call()));
      saga_.begin_call();
      story += call + (saga_.take({came}, {}) == sagas::Logging::First ? "! " : ", ");
    }
    if (!saga_.finished()) return story + (saga_.state().parked ? "parked" : "...");
    return story + (saga_.state().stage == sagas::Stage::Completed ? "completed" : "compensated");
  }

  void restart() {
    sagas::Catalog catalog({});
    xa::SagaChanges changes;
    catalog.keep(saga_.state().definition, changes);
    saga_ = sagas::Saga::inherit(sagas::Catalog(changes.notes).decode(encode(saga_.state())));
    saga_.resume({});
  }

  void expire() { saga_.expire(xa::Time(std::chrono::seconds(10))); }

  sagas::Saga saga_{{}};
};

TEST_F(SagaStory, WaitsForTheLogOnlyAroundHttpCalls) {
  begin("sshS");
  EXPECT_EQ(hears({Came::Done, Came::Done, Came::Done, Came::Done}),
            "0 action, 1 action! 2 action! 3 action, completed");
}

TEST_F(SagaStory, FencesARejectedStepAndThenUndoesTheOthersInReverse) {
  begin("ssS");
  EXPECT_EQ(hears({Came::Done, Came::Done, Came::Rejected, Came::Refused, Came::Done, Came::Done}),
            "0 action, 1 action, 2 action! 2 fence! 1 compensation, 0 compensation, compensated");
}

TEST_F(SagaStory, AfterARestartItFindsOutHowFarItHadGotBeforeItTurns) {
  begin("ssS");
  restart();
  expire();
  EXPECT_EQ(hears({Came::Found, Came::Refused, Came::Done}),
            "0 fence, 1 fence! 0 compensation, compensated");

  begin("sSs");
  restart();
  expire();
  EXPECT_EQ(hears({Came::Found, Came::Found, Came::Done}), "0 fence, 1 fence! 2 action, completed");
}

TEST_F(SagaStory, AnHttpStepInDoubtIsCompensatedAndAPivotIsAskedAgain) {
  begin("hS");
  hears({Came::Unknown});
  expire();
  EXPECT_EQ(hears({Came::Done}), "0 compensation! compensated");

  begin("sH");
  hears({Came::Done, Came::Unknown});
  expire();
  EXPECT_EQ(hears({Came::Rejected, Came::Failed}), "1 action, 1 action! parked");
  EXPECT_EQ(saga_.rule({Command::Verb::Abort}, {}, {}).refusal, "it is turning back already");
  EXPECT_TRUE(saga_.rule({Command::Verb::Deny}, {}, {}).needs_force);
  saga_.obey({Command::Verb::Retry}, {});
  EXPECT_EQ(hears({Came::Refused, Came::Done}), "1 action! 0 compensation, compensated");
}

TEST_F(SagaStory, AnActionInDoubtIsFencedBeforeItIsSkipped) {
  begin("sS");
  EXPECT_EQ(hears({Came::Unknown, Came::Failed}), "0 action, 0 action! parked");
  saga_.obey({Command::Verb::Skip}, {});
  restart();
  EXPECT_EQ(hears({Came::Refused, Came::Done}), "0 fence! 1 action, completed");
}

TEST_F(SagaStory, AnOlderLogIsReplayedFromTheFirstStep) {
  begin("hsS");
  hears({Came::Done, Came::Done});
  saga_.hold(sagas::Hold::LogRestored, {});
  expire();
  EXPECT_EQ(hears({}), "parked");
  saga_.obey({Command::Verb::Retry}, {});
  EXPECT_EQ(hears({Came::Done, Came::Refused, Came::Done}),
            "0 action! 1 action! 0 compensation! compensated");
}

TEST_F(SagaStory, ARecordOfALaterReleaseIsRefused) {
  begin("S");
  sagas::Catalog catalog({});
  xa::SagaChanges changes;
  catalog.keep(saga_.state().definition, changes);
  xa::SagaRecord record = encode(saga_.state());
  ++record.body.at(1);  // the first field is the format
  EXPECT_THROW(catalog.decode(record), xa::LogError);
}

}  // namespace
}  // namespace tmd::test
