// workflows/outbox/relay.hpp: decides which of a route's messages goes when. It has no I/O, clock
// or threads of its own, and may be dropped at any moment: the table has all that the next one
// needs.
//
// Invariant: a row is deleted only after its destination has taken it.
//
// Invariant: nothing is skipped. The relay reads new rows in passes, each from the lowest row
// number up to the highest that was visible at its start. A row that commits late is in the next
// pass.
//
// Invariant: a key's messages go in order. If A was committed before B was inserted, and B is
// within a pass, then A was visible when that pass began, and comes first in it. And a pass begins
// only when each row of the last is deleted or has its turn in the table, so a late row overtakes
// none.
//
// Why passes: dead rows lie at the low end of the index, and this steps over them once for a whole
// backlog. Tested by tests/unit/relay_test.cpp.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "workflows/outbox/destination.hpp"
#include "workflows/outbox/route.hpp"
#include "workflows/outbox/window.hpp"

namespace tmd::outbox {

// Calls pass on what the source throws.
class Relay {
 public:
  class Observer {
   public:
    virtual ~Observer() = default;

    virtual xa::Time now() = 0;
    virtual void delivered() = 0;
    virtual void failed() = 0;
    virtual void parked(const Failure& failure) = 0;  // and the table says so
  };

  Relay(const Rules& rules, Manner manner, Source& source, Observer& observer);

  // What to send now.
  std::vector<Parcel> take();
  void settle(const Outcome& outcome);

  // Does one round of the reads and writes that are due.
  void tend();

  // When take() or tend() has work, unless an outcome comes first.
  xa::Time alarm() const;

  // Writes what has changed, so that the next relay repeats no delivery of this one.
  void write();

  // An operator has retried a message.
  void look_at_parked() { look_at_parked_at_ = {}; }

  // Why the route as a whole is held up; empty if it is not.
  std::string trouble() const;

 private:
  struct Trip {
    Window::Lane* lane;
    std::size_t bytes;
  };

  struct Pass {
    std::int64_t after_row;
    std::int64_t last_row;
  };

  xa::Time sending_due() const;
  void pack(Window::Lane& lane, std::size_t room, std::vector<Parcel>& parcels);
  Payload payload_of(const Message& message);
  void fail(Window::Lane& lane, const workflows::Attempt& attempt, xa::Time now);

  xa::Time writing_due() const;

  xa::Time lanes_due() const;
  void read_lane();
  void read_parked();

  bool has_room() const;
  bool overflows() const;
  xa::Time intake_due() const;
  void take_in();
  void read_line();
  bool begin_pass();
  void continue_pass();
  void set_aside_hogs();

  const Rules rules_;
  const Manner manner_;
  Source& source_;
  Observer& observer_;

  Changes changes_;
  xa::Time first_unwritten_delivery_;
  Window window_{changes_};
  Breaker breaker_{rules_.retry};
  std::string last_failure_;

  std::unordered_map<std::uint64_t, Trip> trips_;  // by ticket
  std::uint64_t tickets_ = 0;
  std::size_t bytes_on_their_way_ = 0;

  std::int64_t turn_ = 0;
  Place last_taken_{1, 0};  // from the line, or new
  bool line_has_more_ = false;
  std::optional<Pass> pass_;
  xa::Time pass_at_;
  xa::Time look_at_parked_at_;
};

}  // namespace tmd::outbox
