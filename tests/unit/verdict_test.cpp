// A rescue's verdict, against every way in which up to four writers can stand and be seen.
#include "recovery/verdict.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <vector>

namespace tmd::recovery {
namespace {

enum class Fate { Open, Prepared, Committed, RolledBack };

struct Writer {
  Fate fate;
  bool seen;
};

using Writers = std::vector<Writer>;

void for_each_world(Writers writers, const std::function<void(const Writers&)>& check) {
  if (writers.size() >= 2) check(writers);
  if (writers.size() == 4) return;
  writers.emplace_back();
  for (const Fate fate : {Fate::Open, Fate::Prepared, Fate::Committed, Fate::RolledBack}) {
    for (const bool seen : {false, true}) {
      writers.back() = {fate, seen};
      for_each_world(writers, check);
    }
  }
}

Orphan traces_of(const Writers& writers) {
  Orphan orphan;
  for (xa::BranchNumber number = 0; const Writer& writer : writers) {
    const xa::BranchId id{.number = number++};
    if (!writer.seen) continue;
    if (writer.fate == Fate::Open) orphan.branches[id] = {Trace::State::Open, "7"};
    if (writer.fate == Fate::Prepared) orphan.branches[id] = {Trace::State::Prepared};
    if (writer.fate == Fate::Committed) orphan.branches[id] = {Trace::State::Committed};
  }
  return orphan;
}

TEST(Verdict, NeverSplitsAndWarnsWheneverACommitMayHaveBeenGranted) {
  int decided = 0;
  for_each_world({}, [&](const Writers& writers) {
    const auto any = [&](Fate fate) {
      return std::ranges::count(writers, fate, &Writer::fate) > 0;
    };
    const bool may_be_granted = !any(Fate::Open) && !any(Fate::RolledBack);
    const Orphan orphan = traces_of(writers);
    if ((any(Fate::Committed) && !may_be_granted) || orphan.count(Trace::State::Prepared) == 0)
      return;

    const Verdict verdict = judge(orphan, std::ranges::all_of(writers, &Writer::seen));
    decided += verdict.resolution.has_value();
    if (verdict.resolution == xa::Resolution::Commit) {
      EXPECT_TRUE(may_be_granted);
    } else if (verdict.resolution) {
      EXPECT_FALSE(any(Fate::Committed) || any(Fate::Open));
      EXPECT_TRUE(!may_be_granted || !verdict.risk.empty());
    }
  });
  EXPECT_GT(decided, 100);
}

}  // namespace
}  // namespace tmd::recovery
