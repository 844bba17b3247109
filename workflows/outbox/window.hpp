// workflows/outbox/window.hpp: the messages that the relay has in memory, by key, and the keys that
// it has set aside.
//
// Invariant: a lane's queue holds the first undelivered messages of its key, in order. While the
// lane is aside, the table has more of them, and whatever else comes for that key joins them there.
//
// Invariant: a lane is in just one state: ready, on its way, waiting to be read, or parked.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "workflows/outbox/breaker.hpp"
#include "workflows/outbox/source.hpp"

namespace tmd::outbox {

// Where the table has a message, once the pending changes are written.
enum class Shelf { New, Line, Lane };

class Window {
 public:
  struct Queued : Message {
    Shelf shelf = Shelf::New;
  };

  struct Lane {
    std::string name;
    std::list<Queued> queue;
    std::size_t on_their_way = 0;
    bool aside = false;
    bool parked = false;
    Place delivered;  // reading from here skips the dead rows
    xa::Time due;
    Breaker::History history;
  };

  // What it does to the rows is added to `changes`.
  explicit Window(Changes& changes) : changes_(changes) {}

  // At the start, for each lane that the table has.
  void recall(const std::string& name, bool parked);

  // From the line, or new.
  void add(Message message, Shelf shelf);

  // Gives each new message its turn in the table.
  void line_up();

  // All other parked lanes are due again.
  void keep_parked(const std::set<std::string>& names);

  // Whoever takes a lane calls put_back() once none of its messages is on its way.
  Lane& take_ready();
  Lane& take_waiting();
  void put_back(Lane& lane);

  void fill(Lane& lane, std::vector<Message> messages, bool are_all);
  void drop_first(Lane& lane, xa::Time now);
  void fail_first(Lane& lane, const std::string& reason, bool parks, xa::Time due);

  // It keeps so many of its messages in memory.
  void set_aside(Lane& lane, std::size_t kept);

  void prefer_those_that_never_failed();

  bool has_ready() const { return !ready_.empty(); }
  bool next_has_failed() const { return ready_.front()->history.failures > 0; }
  xa::Time next_waiting() const { return waiting_.empty() ? xa::kNever : waiting_.begin()->first; }
  std::size_t from_line() const { return from_line_; }  // with the new ones
  std::size_t from_lanes() const { return from_lanes_; }
  std::size_t lanes_aside() const { return lanes_aside_; }

 private:
  Lane& lane_named(std::string name);
  void mark_aside(Lane& lane, bool aside);
  std::size_t& count_of(const Queued& message);

  Changes& changes_;
  std::unordered_map<std::string, Lane> lanes_;
  std::deque<Lane*> ready_;
  std::multimap<xa::Time, Lane*> waiting_;
  std::size_t from_line_ = 0;
  std::size_t from_lanes_ = 0;
  std::size_t lanes_aside_ = 0;
  bool may_have_new_ = false;
};

}  // namespace tmd::outbox
