#include "workflows/outbox/window.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace tmd::outbox {

void Window::recall(const std::string& name, bool parked) {
  Lane& lane = lane_named(name);
  if (lane.aside) return;
  mark_aside(lane, true);
  lane.parked = parked;
  put_back(lane);
}

void Window::add(Message message, Shelf shelf) {
  Lane& lane = lane_named(message.lane());
  if (lane.aside) return changes_.set_aside.push_back(message);
  if (lane.queue.empty()) ready_.push_back(&lane);
  ++count_of(lane.queue.emplace_back(Queued{std::move(message), shelf}));
  may_have_new_ = may_have_new_ || shelf == Shelf::New;
}

void Window::line_up() {
  if (!std::exchange(may_have_new_, false) || from_line_ == 0) return;
  for (auto& [name, lane] : lanes_) {
    for (Queued& message : lane.queue) {
      if (message.shelf != Shelf::New) continue;
      message.shelf = Shelf::Line;
      changes_.lined_up.push_back(message);
    }
  }
}

void Window::keep_parked(const std::set<std::string>& names) {
  for (auto& [name, lane] : lanes_) {
    if (!lane.parked || names.contains(name)) continue;
    lane.parked = false;
    lane.history = {};
    lane.due = {};
    if (lane.on_their_way == 0) put_back(lane);
  }
}

Window::Lane& Window::take_ready() {
  Lane& lane = *ready_.front();
  ready_.pop_front();
  return lane;
}

Window::Lane& Window::take_waiting() { return *waiting_.extract(waiting_.begin()).mapped(); }

void Window::put_back(Lane& lane) {
  assert(lane.on_their_way == 0);
  if (!lane.queue.empty()) {
    ready_.push_back(&lane);
  } else if (!lane.aside) {
    lanes_.erase(lanes_.find(lane.name));
  } else if (!lane.parked) {
    waiting_.emplace(lane.due, &lane);
  }
}

void Window::fill(Lane& lane, std::vector<Message> messages, bool are_all) {
  assert(lane.aside && lane.queue.empty());
  for (Message& message : messages) {
    ++count_of(lane.queue.emplace_back(Queued{std::move(message), Shelf::Lane}));
  }
  if (are_all) mark_aside(lane, false);
}

void Window::drop_first(Lane& lane, xa::Time now) {
  Queued& first = lane.queue.front();
  lane.delivered = first.place;
  lane.history = {};
  lane.due = now;
  --count_of(first);
  changes_.delivered.push_back({first.place, std::move(first.id)});
  lane.queue.pop_front();
}

void Window::fail_first(Lane& lane, const std::string& reason, bool parks, xa::Time due) {
  Queued& first = lane.queue.front();
  changes_.failed.push_back({first, first.attempts, parks, reason});
  --count_of(first);
  lane.queue.pop_front();
  set_aside(lane, 0);
  lane.parked = parks;
  lane.due = due;
}

void Window::prefer_those_that_never_failed() {
  std::stable_partition(ready_.begin(), ready_.end(),
                        [](const Lane* lane) { return lane->history.failures == 0; });
}

Window::Lane& Window::lane_named(std::string name) {
  Lane& lane = lanes_[name];
  lane.name = std::move(name);
  return lane;
}

void Window::mark_aside(Lane& lane, bool aside) {
  if (std::exchange(lane.aside, aside) != aside) aside ? ++lanes_aside_ : --lanes_aside_;
}

// Those that are kept move too: after a restart, the lane would come before them.
void Window::set_aside(Lane& lane, std::size_t kept) {
  mark_aside(lane, true);
  for (Queued& message : lane.queue) {
    --count_of(message);
    if (std::exchange(message.shelf, Shelf::Lane) != Shelf::Lane) {
      changes_.set_aside.push_back(message);
    }
  }
  lane.queue.resize(kept);
  from_lanes_ += kept;
}

std::size_t& Window::count_of(const Queued& message) {
  return message.shelf == Shelf::Lane ? from_lanes_ : from_line_;
}

}  // namespace tmd::outbox
