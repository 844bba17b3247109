// workflows/outbox/source.hpp: one topic's rows in tmd_outbox, as the relay reads and changes them.
//
// A row is in one of three places:
//   new     as its publisher left it, with turn 0
//   line    seen by the relay, which has given it a turn
//   a lane  the same, and set aside with the other rows of its key
//
// Invariant: a key's rows are due in this order: its lane, the line, the new ones. Within each they
// go by turn and then by row number.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tmd::outbox {

struct Place {
  std::int64_t turn = 0;
  std::int64_t row = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the default
  friend auto operator<=>(const Place&, const Place&) = default;
};

// Row numbers start again after a TRUNCATE, so a change names both the row and the message.
struct Entry {
  Place place;
  std::string id;
};

struct Message : Entry {
  std::string key;  // without one, it waits for no other message
  int attempts = 0;
  std::optional<std::string> payload;  // only a small one comes with the row

  std::string lane() const { return key.empty() ? 'm' + id : 'k' + key; }
};

struct Failure : Entry {
  int attempts = 0;
  bool parked = false;
  std::string reason;
};

// They apply in this order.
struct Changes {
  std::vector<Entry> lined_up;
  std::vector<Entry> set_aside;
  std::vector<Failure> failed;  // which are set aside too
  std::vector<Entry> delivered;

  bool only_deliveries() const { return lined_up.empty() && set_aside.empty() && failed.empty(); }
  bool empty() const { return only_deliveries() && delivered.empty(); }
};

struct Payload {
  enum class State { Read, TooLarge, Gone };

  State state = State::Gone;
  std::string bytes;
};

// Nobody else changes the rows meanwhile, but for operators, who retry and discard failed ones.
// Reads see committed rows and wait for no lock. Any call may throw, which is the end of its relay.
class Source {
 public:
  struct Lane {
    std::string name;
    std::int64_t last_turn = 0;
  };

  virtual ~Source() = default;

  // The lanes that have a parked row, or those that have any other.
  virtual std::vector<Lane> lanes(bool parked) = 0;

  virtual std::optional<Place> last_new() = 0;
  virtual std::optional<Place> last_in_line() = 0;

  // Each gives the first rows after a place, in order, without parked ones.
  virtual std::vector<Message> read_new(std::int64_t after_row, std::size_t limit) = 0;
  virtual std::vector<Message> read_line(Place after, std::size_t limit) = 0;
  virtual std::vector<Message> read_lane(const std::string& name, Place after,
                                         std::size_t limit) = 0;

  virtual Payload payload(const Entry& entry, std::size_t most_bytes) = 0;

  // All or nothing.
  virtual void write(const Changes& changes) = 0;
};

}  // namespace tmd::outbox
