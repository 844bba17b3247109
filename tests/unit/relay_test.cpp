// The outbox's relay, against a table in memory and a destination that does as it is told.
#include "workflows/outbox/relay.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <map>
#include <random>

namespace tmd::test {
namespace {

using namespace std::chrono_literals;
using outbox::Entry;
using outbox::Place;
using AttemptResult = workflows::Attempt::Result;

struct TableFailure {};

class MemoryOutbox final : public outbox::Source {
 public:
  enum class Where { Line, Aside, Parked };

  struct Row {
    outbox::Message message;
    Where where = Where::Line;
  };

  std::vector<Lane> lanes(bool parked) override {
    std::map<std::string, std::int64_t> turns;
    for (const auto& [number, row] : rows) {
      if (row.where != (parked ? Where::Parked : Where::Aside)) continue;
      std::int64_t& turn = turns[row.message.lane()];
      turn = std::max(turn, row.message.place.turn);
    }
    std::vector<Lane> found;
    found.reserve(turns.size());
    for (const auto& [name, turn] : turns) found.push_back({name, turn});
    return found;
  }

  std::optional<Place> last_new() override { return last_of(read_new(0, rows.size())); }
  std::optional<Place> last_in_line() override { return last_of(read_line({1, 0}, rows.size())); }

  std::vector<outbox::Message> read_new(std::int64_t after_row, std::size_t limit) override {
    return read({0, after_row}, limit, [](const Row& row) { return row.message.place.turn == 0; });
  }

  std::vector<outbox::Message> read_line(Place after, std::size_t limit) override {
    return read(after, limit, [](const Row& row) { return row.where == Where::Line; });
  }

  std::vector<outbox::Message> read_lane(const std::string& name, Place after,
                                         std::size_t limit) override {
    return read(after, limit, [&](const Row& row) {
      return row.where == Where::Aside && row.message.lane() == name;
    });
  }

  outbox::Payload payload(const Entry& entry, std::size_t /*most_bytes*/) override {
    return {outbox::Payload::State::Read, entry.id};
  }

  void write(const outbox::Changes& changes) override {
    if (write_fails()) throw TableFailure{};
    const auto move = [this](const Entry& entry, Where where) -> Row& {
      Row& row = rows.at(entry.place.row);
      row.message.place = entry.place;
      row.where = where;
      return row;
    };
    for (const Entry& entry : changes.lined_up) move(entry, rows.at(entry.place.row).where);
    for (const Entry& entry : changes.set_aside) move(entry, Where::Aside);
    for (const outbox::Failure& failure : changes.failed) {
      move(failure, failure.parked ? Where::Parked : Where::Aside).message.attempts =
          failure.attempts;
    }
    for (const Entry& entry : changes.delivered) rows.erase(entry.place.row);
    if (write_fails()) throw TableFailure{};
  }

  std::map<std::int64_t, Row> rows;  // the committed ones
  std::function<bool()> write_fails = [] { return false; };

 private:
  static std::optional<Place> last_of(const std::vector<outbox::Message>& messages) {
    return messages.empty() ? std::nullopt : std::optional(messages.back().place);
  }

  std::vector<outbox::Message> read(Place after, std::size_t limit, const auto& wanted) const {
    std::vector<outbox::Message> found;
    for (const auto& [number, row] : rows) {
      if (wanted(row) && row.message.place > after) found.push_back(row.message);
    }
    std::ranges::sort(found, {}, &Entry::place);
    found.resize(std::min(found.size(), limit));
    return found;
  }
};

// Publishers, a relay and its destination. It checks each delivery as it happens.
class RelayWorld final : public outbox::Relay::Observer {
 public:
  using Fate = std::function<AttemptResult(const outbox::Parcel&)>;

  RelayWorld(outbox::Rules rules, outbox::Manner manner) : rules_(rules), manner_(manner) {}

  std::int64_t insert(const std::string& key) {
    const std::int64_t row = ++inserted_;
    outbox::Message message{{{0, row}, std::to_string(row)}, key};
    if (row % 5 != 0) message.payload = message.id;
    open_[row] = {message};
    for (const auto& [earlier, other] : table.rows) {
      if (!key.empty() && other.message.key == key) before_[row].push_back(earlier);
    }
    return row;
  }

  // Whatever the relay has put in line is ahead of it too.
  void commit(std::int64_t row) {
    const std::string key = open_.at(row).message.key;
    for (const auto& [earlier, other] : table.rows) {
      if (key.empty() || other.message.key != key || other.message.place.turn == 0) continue;
      before_[row].push_back(earlier);
    }
    table.rows.insert(open_.extract(row));
  }

  std::vector<std::int64_t> open() const {
    std::vector<std::int64_t> rows;
    for (const auto& [number, row] : open_) rows.push_back(number);
    return rows;
  }

  void crash() {
    relay_.reset();
    on_their_way_.clear();
  }

  void step(xa::Duration pause) try {
    now_ += pause;
    if (!relay_) relay_.emplace(rules_, manner_, table, *this);
    std::ranges::move(relay_->take(), std::back_inserter(on_their_way_));
    relay_->tend();
  } catch (const TableFailure&) {
    crash();
  }

  // A destination that takes them in rounds answers all, and another only the one at that place.
  void answer(const Fate& fate, std::size_t place = 0) {
    if (!relay_ || on_their_way_.empty()) return;
    std::vector<outbox::Parcel> parcels;
    if (manner_.in_rounds) {
      parcels.swap(on_their_way_);
    } else {
      std::swap(on_their_way_[place % on_their_way_.size()], on_their_way_.back());
      parcels.push_back(on_their_way_.back());
      on_their_way_.pop_back();
    }
    bool left_out = false;
    for (const outbox::Parcel& parcel : parcels) {
      outbox::Outcome outcome{parcel.ticket};
      if (!left_out) outcome.attempt = workflows::Attempt{fate(parcel)};
      if (outcome.attempt && outcome.attempt->done()) {
        arrive(parcel);
      } else {
        left_out = manner_.keeps_order;
      }
      relay_->settle(outcome);
    }
  }

  void run(int steps, const Fate& fate) {
    for (int i = 0; i < steps && !table.rows.empty(); ++i) {
      step(50ms);
      for (std::size_t left = on_their_way_.size(); left > 0; --left) answer(fate);
    }
  }

  bool is_on_its_way(const std::string& key) const {
    return std::ranges::count(on_their_way_, key, &outbox::Parcel::key) > 0;
  }

  void retry_parked() {
    for (auto& [number, row] : table.rows) {
      if (row.where != MemoryOutbox::Where::Parked) continue;
      row.where = MemoryOutbox::Where::Aside;
      row.message.attempts = 0;
    }
    if (relay_) relay_->look_at_parked();
  }

  bool all_arrived() const { return table.rows.empty() && std::ssize(arrived) == inserted_; }

  MemoryOutbox table;
  std::set<std::int64_t> arrived;
  std::vector<std::string> faults;
  std::size_t parkings = 0;

 private:
  xa::Time now() override { return now_; }
  void delivered() override {}
  void failed() override {}
  void parked(const outbox::Failure& /*failure*/) override { ++parkings; }

  void arrive(const outbox::Parcel& parcel) {
    if (parcel.payload != parcel.id) faults.push_back(parcel.id + " has another's payload");
    for (const std::int64_t earlier : before_[parcel.place.row]) {
      if (arrived.contains(earlier)) continue;
      faults.push_back(parcel.id + " has overtaken " + std::to_string(earlier));
    }
    arrived.insert(parcel.place.row);
  }

  outbox::Rules rules_;
  outbox::Manner manner_;
  std::optional<outbox::Relay> relay_;
  xa::Time now_{24h};
  std::int64_t inserted_ = 0;
  std::map<std::int64_t, MemoryOutbox::Row> open_;
  std::map<std::int64_t, std::vector<std::int64_t>> before_;  // what must arrive before each row
  std::vector<outbox::Parcel> on_their_way_;
};

// As an inbox, a webhook and a broker.
constexpr std::array<outbox::Manner, 3> kManners{{{8, true, true}, {4}, {8, true, false}}};

const outbox::Rules kSmallRules{.retry = {3, 10ms, 200ms}, .batch = 6};

RelayWorld::Fate always(AttemptResult result) {
  return [result](const outbox::Parcel&) { return result; };
}

void live_through_faults(RelayWorld& world, std::uint32_t seed) {
  std::mt19937 random(seed);
  const auto below = [&](std::size_t limit) { return random() % limit; };
  const std::size_t keys = 1 + below(below(2) == 0 ? 4 : 30);
  std::size_t failing = 0;  // in a hundred
  const auto fate = [&](const outbox::Parcel&) {
    return below(100) < failing ? static_cast<AttemptResult>(1 + below(5)) : AttemptResult::Done;
  };
  world.table.write_fails = [&] { return below(100) == 0; };
  for (int i = 0; i < 600; ++i) {
    const std::size_t event = below(100);
    if (event < 20) {
      const std::size_t key = below(keys + 1);
      const std::int64_t row = world.insert(key == 0 ? "" : std::to_string(key));
      if (below(3) > 0) world.commit(row);
    } else if (const auto open = world.open(); event < 26 && !open.empty()) {
      world.commit(open[below(open.size())]);
    } else if (event < 65) {
      world.step(xa::Duration(below(60)));
    } else if (event < 95) {
      world.answer(fate, below(100));
    } else if (event < 97) {
      failing = std::array{0, 10, 40, 100}.at(below(4));
    } else if (event < 99) {
      world.retry_parked();
    } else {
      world.crash();
    }
  }
  world.table.write_fails = [] { return false; };
}

RC_GTEST_PROP(Relay, LosesNothingAndKeepsEachKeysOrderThroughAnyFaults, ()) {
  const auto seed = *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint32_t>());
  for (const outbox::Manner& manner : kManners) {
    RelayWorld world(kSmallRules, manner);
    live_through_faults(world, seed);
    for (const std::int64_t row : world.open()) world.commit(row);
    world.step(1s);
    world.retry_parked();
    world.run(5000, always(AttemptResult::Done));
    RC_ASSERT(world.faults == std::vector<std::string>{});
    RC_ASSERT(world.all_arrived());
  }
}

TEST(Relay, AnOutageParksNextToNothingHoweverLongItLasts) {
  for (const outbox::Manner& manner : kManners) {
    for (const AttemptResult failure : {AttemptResult::Failed, AttemptResult::Busy,
                                        AttemptResult::Unanswered, AttemptResult::Unreachable}) {
      RelayWorld world(kSmallRules, manner);
      for (int key = 0; key < 60; ++key) world.commit(world.insert(std::to_string(key)));
      world.run(1000, always(failure));
      const bool surely = failure == AttemptResult::Busy || failure == AttemptResult::Unreachable;
      EXPECT_LT(world.parkings, surely ? 1 : outbox::kOutageKeys);

      world.retry_parked();
      world.run(1000, always(AttemptResult::Done));
      EXPECT_TRUE(world.all_arrived());
    }
  }
}

TEST(Relay, AnUntriedMessageDoesNotWaitForProbesThatHang) {
  RelayWorld world({.retry = {1000, 10ms, 200ms}}, {16});
  for (int key = 0; key < 20; ++key) world.commit(world.insert(std::to_string(key)));
  world.run(100, always(AttemptResult::Unanswered));
  for (int step = 0; step < 100; ++step) world.step(50ms);
  world.commit(world.insert("sound"));
  for (int step = 0; step < 10; ++step) world.step(50ms);
  EXPECT_TRUE(world.is_on_its_way("sound"));
}

TEST(Relay, ManyBadMessagesAreParkedAndHoldUpNoOtherKey) {
  for (const outbox::Manner& manner : kManners) {
    RelayWorld world(kSmallRules, manner);
    const AttemptResult failure =
        manner.keeps_order ? AttemptResult::Refused : AttemptResult::Failed;
    const auto picky = [failure](const outbox::Parcel& parcel) {
      return parcel.key.starts_with("bad") ? failure : AttemptResult::Done;
    };
    for (int i = 0; i < 60; ++i) world.commit(world.insert("bad" + std::to_string(i % 30)));
    for (std::size_t good = 1; good <= 40; ++good) {
      world.commit(world.insert("good"));
      world.run(100, picky);
      ASSERT_EQ(world.arrived.size(), good);
    }
    EXPECT_EQ(world.parkings, 30U);
  }
}

}  // namespace
}  // namespace tmd::test
