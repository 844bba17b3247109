#include "tests/unit/log_contract.hpp"

#include <algorithm>
#include <map>

#include <gmock/gmock.h>
#include <rapidcheck.h>

namespace tmd::test {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using testing::UnorderedElementsAreArray;

xa::LogState LogContract::restart() {
  log_.reset();
  log_ = storage_->open();
  return log_->start();
}

xa::Decision transfer(xa::LogId log, std::int64_t begun, std::optional<std::int64_t> finished) {
  const xa::BranchState state = finished ? xa::BranchState::Done : xa::BranchState::Pending;
  return {.id = {.log = log, .begun = at_ms(begun), .incarnation = 1, .session = 2, .sequence = 3},
          .resolution = xa::Resolution::Commit,
          .client = "shop (pid 4711)",
          .branches = {{0, "orders", true, true, state}, {1, "stock", true, true, state}},
          .finished = finished ? std::optional(at_ms(*finished)) : std::nullopt};
}

xa::AuditEntry audit_entry(std::uint64_t sequence) {
  return {.sequence = sequence,
          .time = xa::Time(std::chrono::seconds(sequence)),
          .actor = "dba",
          .action = "abort",
          .subject = "t" + std::to_string(sequence),
          .reason = "ticket 7",
          .result = "accepted"};
}

namespace {

std::vector<xa::AuditEntry> entries_of(const xa::AuditPage& page) {
  std::vector<xa::AuditEntry> entries;
  for (const xa::AuditPage::Link& link : page.links) entries.push_back(link.entry);
  return entries;
}

TEST_P(LogContract, StartsEmpty) {
  ASSERT_EQ(first_.lineage.size(), 1U);
  EXPECT_EQ(first_.lineage[0].number, 1U);
  EXPECT_EQ(first_.lineage[0].position, 0U);
  EXPECT_EQ(first_.horizon, xa::Time());
  EXPECT_THAT(first_.databases, IsEmpty());
  EXPECT_THAT(first_.distrust, IsEmpty());
  EXPECT_THAT(first_.unfinished, IsEmpty());
  EXPECT_THAT(first_.draining, IsEmpty());
  EXPECT_EQ(first_.audit_length, 0U);
}

TEST_P(LogContract, KeepsItsOwnRandomId) {
  EXPECT_EQ(restart().id, first_.id);
  const xa::LogState other = GetParam()()->open()->start();
  EXPECT_NE(other.id, first_.id);
  EXPECT_NE(other.lineage[0].token, first_.lineage[0].token);
}

TEST_P(LogContract, RemembersHowFarEachIncarnationGot) {
  log_->write({.position = UINT64_MAX});
  const xa::Incarnation second = restart().lineage.back();
  log_->write({.position = 7});
  log_->write({});

  const std::vector<xa::Incarnation> lineage = restart().lineage;
  ASSERT_EQ(lineage.size(), 3U);
  EXPECT_EQ(lineage[0], (xa::Incarnation{1, first_.lineage[0].token, UINT64_MAX}));
  EXPECT_EQ(lineage[1], (xa::Incarnation{2, second.token, 7}));
  EXPECT_EQ(lineage[2].number, 3U);
  EXPECT_NE(lineage[2].token, second.token);
}

TEST_P(LogContract, LoadsOnlyUnfinishedDecisionsAndFindsAll) {
  const xa::Decision open = transfer(first_.id, 10);
  const xa::Decision closed = transfer(first_.id, 20, 21);
  log_->write({.decisions = {open, transfer(first_.id, 20), closed}});

  EXPECT_THAT(restart().unfinished, ElementsAre(open));
  const std::vector ids{open.id, transfer(first_.id, 30).id, closed.id};
  EXPECT_THAT(log_->find(ids).found, UnorderedElementsAre(open, closed));
}

TEST_P(LogContract, KeepsAnyBytesAsText) {
  std::string bytes = "'; DROP TABLE decisions; --";
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  xa::Decision decision = transfer(first_.id, 10);
  decision.reason = decision.client = decision.branches[1].note = bytes;
  log_->write({.decisions = {decision}, .databases = {{"orders", {bytes}}}, .distrust = bytes});

  const xa::LogState state = restart();
  EXPECT_THAT(state.unfinished, ElementsAre(decision));
  EXPECT_EQ(state.databases.at("orders").database, bytes);
  EXPECT_EQ(state.distrust, bytes);
}

TEST_P(LogContract, KeepsAnEmptyIdentityAndTheEndOfDistrust) {
  log_->write({.databases = {{"orders", {"old"}}}, .distrust = "stale"});
  log_->write({.databases = {{"orders", {"", true}}}, .distrust = ""});

  const xa::LogState state = restart();
  EXPECT_THAT(state.databases, ElementsAre(testing::Pair("orders", xa::Binding{"", true})));
  EXPECT_EQ(state.distrust, "");
}

TEST_P(LogContract, ReadsTheAuditTrailInPagesThatAllGiveItsHead) {
  log_->write({.audit = {audit_entry(1), audit_entry(2), audit_entry(3)}});

  const xa::AuditPage middle = log_->audit_page(1, 1);
  const xa::AuditPage last = log_->audit_page(2, SIZE_MAX);
  EXPECT_THAT(entries_of(middle), ElementsAre(audit_entry(2)));
  ASSERT_THAT(entries_of(last), ElementsAre(audit_entry(3)));
  EXPECT_EQ(middle.length, 3U);
  EXPECT_EQ(middle.head, last.links[0].hash);
  EXPECT_THAT(log_->audit_page(UINT64_MAX, 1).links, IsEmpty());
}

TEST_P(LogContract, SkipsAuditEntriesThatItHas) {
  const xa::LogBatch batch{.audit = {audit_entry(1), audit_entry(2)}};
  log_->write(batch);
  const std::string head = log_->audit_page(0, 0).head;
  log_->write(batch);
  EXPECT_EQ(log_->audit_page(0, 0).head, head);

  log_->write({.audit = {audit_entry(2), audit_entry(3)}});
  EXPECT_EQ(restart().audit_length, 3U);
  EXPECT_THAT(entries_of(log_->audit_page(0, 9)),
              ElementsAre(audit_entry(1), audit_entry(2), audit_entry(3)));
}

TEST_P(LogContract, PrunesOnlyWhatBeganAndFinishedBeforeTheCutoff) {
  const std::vector kept{transfer(first_.id, 1), transfer(first_.id, 2, 100),
                         transfer(first_.id, 100, 50)};
  const xa::Decision old = transfer(first_.id, 40, 99);
  log_->write({.decisions = kept});
  log_->write({.decisions = {old}});
  while (log_->prune(at_ms(100))) {
  }

  const std::vector ids{kept[0].id, kept[1].id, kept[2].id, old.id};
  EXPECT_THAT(log_->find(ids).found, UnorderedElementsAreArray(kept));
  EXPECT_EQ(restart().horizon, at_ms(40));
}

TEST_P(LogContract, PrunesInStepsThatEachRaiseTheHorizon) {
  constexpr int kDecisions = 5000;
  xa::LogBatch batch;
  for (int i = 1; i <= kDecisions; ++i) batch.decisions.push_back(transfer(first_.id, i, i));
  log_->write(batch);

  ASSERT_TRUE(log_->prune(xa::kNever));
  const std::int64_t horizon = log_->find({}).horizon.time_since_epoch().count();
  EXPECT_GT(horizon, 0);
  EXPECT_THAT(find(transfer(first_.id, horizon).id).found, IsEmpty());
  EXPECT_EQ(find(transfer(first_.id, horizon + 1).id).found.size(), 1U);
  while (log_->prune(xa::kNever)) {
  }
  EXPECT_EQ(log_->find({}).horizon, at_ms(kDecisions));
}

TEST_P(LogContract, LoadsUnfinishedSagasAndFindsTheOthersByNameOrByAge) {
  const xa::SagaRecord open{"s/é/ x", std::string("\0\xff", 2)};
  const xa::SagaRecord early{"s/z", "done", at_ms(5)};
  const xa::SagaRecord twin{"s/zz", "done", at_ms(5)};
  const xa::SagaRecord late{"s/a", "done", at_ms(50'000)};
  log_->write({.sagas = {.records = {{early.name, "begun"}, {late.name, "begun"}, open, late},
                         .notes = {{"note", "old"}}}});
  log_->write({.sagas = {.records = {early, twin}, .notes = {{"note", ""}}}});
  const xa::LogState state = restart();
  EXPECT_THAT(state.sagas, ElementsAre(open));
  EXPECT_THAT(state.saga_notes, ElementsAre(testing::Pair("note", "")));

  const std::vector<std::string> names{open.name, early.name, "s/none"};
  EXPECT_THAT(log_->find_sagas(names), ElementsAre(early));
  EXPECT_THAT(log_->finished_sagas({}, xa::kNever, 9), ElementsAre(early, twin, late));
  EXPECT_THAT(log_->finished_sagas({}, xa::kNever, 1), ElementsAre(early));
  EXPECT_THAT(log_->finished_sagas({at_ms(5), early.name}, at_ms(50'000), 9), ElementsAre(twin));

  log_->write({.sagas = {.forgotten = {{at_ms(5), early.name}}}});
  EXPECT_THAT(log_->find_sagas(names), IsEmpty());
  EXPECT_THAT(log_->finished_sagas({}, xa::kNever, 9), ElementsAre(twin, late));
}

// So few that writes and prunes meet the same decisions often.
constexpr int kTimes = 16;

int below(int limit) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, limit)); }
std::string any_text() { return *rc::gen::arbitrary<std::string>(); }

xa::LogBatch any_batch(xa::LogId log, std::uint64_t audit_length) {
  xa::LogBatch batch;
  for (int i = below(4); i > 0; --i) {
    xa::Decision& decision = batch.decisions.emplace_back(transfer(log, below(kTimes)));
    if (below(2) == 0) decision.resolution = xa::Resolution::Abort;
    decision.intent = !decision.commits() && below(2) == 0;
    if (below(2) == 0) decision.finished = at_ms(below(kTimes));
    decision.reason = any_text();
    decision.branches.resize(below(4));
    for (xa::Branch& branch : decision.branches) {
      branch.number = *rc::gen::arbitrary<xa::BranchNumber>();
      branch.writes = below(2) == 0;
      branch.witnessed = below(2) == 0;
      branch.state = xa::BranchState(below(static_cast<int>(xa::BranchState::Damaged) + 1));
      branch.note = any_text();
      branch.last = below(2) == 0;
      if (below(2) == 0) branch.forced = xa::Resolution(below(2));
    }
  }
  if (below(3) == 0) {
    batch.databases[below(2) == 0 ? "orders" : "stock"] = {any_text(), below(2) == 0};
  }
  if (below(3) == 0) batch.distrust = any_text();
  if (below(5) == 0) batch.horizon = at_ms(below(kTimes));
  if (below(3) == 0) batch.draining[below(2) == 0 ? "orders" : "stock"] = below(2) == 0;
  for (int i = below(3); i > 0; --i) {
    batch.audit.emplace_back(audit_entry(++audit_length)).reason = any_text();
  }
  return batch;
}

struct MapLog {
  std::map<xa::TxId, xa::Decision> decisions;
  xa::LogState state;
  std::vector<xa::AuditEntry> audit;

  void write(const xa::LogBatch& batch) {
    for (const xa::Decision& decision : batch.decisions) decisions[decision.id] = decision;
    for (const auto& [resource, identity] : batch.databases) state.databases[resource] = identity;
    state.distrust = batch.distrust.value_or(state.distrust);
    state.horizon = std::max(state.horizon, batch.horizon.value_or(xa::Time()));
    for (const auto& [resource, draining] : batch.draining) state.draining[resource] = draining;
    audit.insert(audit.end(), batch.audit.begin(), batch.audit.end());
  }

  void prune(xa::Time cutoff) {
    std::erase_if(decisions, [&](const auto& entry) {
      const auto& [id, decision] = entry;
      if (id.begun >= cutoff || decision.finished.value_or(xa::kNever) >= cutoff) return false;
      state.horizon = std::max(state.horizon, id.begun);
      return true;
    });
  }

  void check_start(const xa::LogState& loaded) const {
    std::vector<xa::Decision> unfinished;
    for (const auto& [id, decision] : decisions) {
      if (!decision.finished) unfinished.push_back(decision);
    }
    RC_ASSERT(std::ranges::is_permutation(loaded.unfinished, unfinished));
    RC_ASSERT(loaded.databases == state.databases);
    RC_ASSERT(loaded.distrust == state.distrust);
    RC_ASSERT(loaded.horizon == state.horizon);
    RC_ASSERT(loaded.draining == state.draining);
    RC_ASSERT(loaded.audit_length == audit.size());
  }

  void check_find(xa::Log& log, const xa::TxId& id) const {
    const xa::Lookup lookup = log.find({&id, 1});
    RC_ASSERT(lookup.horizon == state.horizon);
    RC_ASSERT(lookup.found.size() == decisions.count(id));
    if (decisions.contains(id)) RC_ASSERT(lookup.found[0] == decisions.at(id));
  }
};

TEST_P(LogContract, BehavesLikeAMap) {
  EXPECT_TRUE(rc::check([&] {
    log_.reset();
    storage_ = GetParam()();
    const xa::LogId id = restart().id;
    MapLog model;
    for (int step = below(20); step > 0; --step) {
      const int choice = below(10);
      if (choice < 7) {
        const xa::LogBatch batch = any_batch(id, model.audit.size());
        log_->write(batch);
        model.write(batch);
      } else if (choice < 9) {
        const xa::Time cutoff = at_ms(below(kTimes));
        while (log_->prune(cutoff)) {
        }
        model.prune(cutoff);
      } else {
        model.check_start(restart());
      }
      for (int begun = 0; begun < kTimes; ++begun) model.check_find(*log_, transfer(id, begun).id);
    }
    model.check_start(restart());
    RC_ASSERT(entries_of(log_->audit_page(0, SIZE_MAX)) == model.audit);
  }));
}

}  // namespace
}  // namespace tmd::test
