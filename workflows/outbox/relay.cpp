#include "workflows/outbox/relay.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

namespace tmd::outbox {
namespace {

using workflows::Attempt;
using xa::kNever;
using xa::Time;

constexpr Time kAtOnce{};

// For deliveries to share a commit.
constexpr xa::Duration kLongestUnwritten{20};

// For a DBA who deletes a parked row by hand. It also keeps the connection from falling silent.
constexpr std::chrono::seconds kParkedInterval{10};

constexpr int kLanesInARound = 32;

// Looking for new rows takes at most a fifth of the time, however many dead ones are in the way.
constexpr int kRestPerLook = 4;
constexpr xa::Duration kLongestRest{1000};

}  // namespace

// The parked lanes are read first: an operator may meanwhile move a row from them to the others.
Relay::Relay(const Rules& rules, Manner manner, Source& source, Observer& observer)
    : rules_(rules), manner_(manner), source_(source), observer_(observer) {
  for (const bool parked : {true, false}) {
    for (const Source::Lane& lane : source_.lanes(parked)) {
      window_.recall(lane.name, parked);
      turn_ = std::max(turn_, lane.last_turn);
    }
  }
  if (const std::optional<Place> last = source_.last_in_line()) {
    turn_ = std::max(turn_, last->turn);
    line_has_more_ = true;
  }
}

std::vector<Parcel> Relay::take() {
  std::vector<Parcel> parcels;
  if (sending_due() > observer_.now()) return parcels;
  std::size_t room = manner_.capacity - trips_.size();
  // Those that have failed may hang again, and must leave room for one that would get through.
  const bool only_untried = breaker_.open() && !trips_.empty();
  if (breaker_.open()) {
    room = std::min(room, kOutageKeys);
    breaker_.probed(observer_.now());
    window_.prefer_those_that_never_failed();
  }
  while (window_.has_ready() && parcels.size() < room &&
         bytes_on_their_way_ < rules_.bytes_on_their_way) {
    if (only_untried && window_.next_has_failed()) break;
    Window::Lane& lane = window_.take_ready();
    pack(lane, manner_.keeps_order ? room : parcels.size() + 1, parcels);
    if (lane.on_their_way == 0) window_.put_back(lane);
  }
  std::ranges::sort(parcels, {}, &Parcel::place);
  return parcels;
}

void Relay::settle(const Outcome& outcome) {
  const auto [lane, bytes] = trips_.at(outcome.ticket);
  trips_.erase(outcome.ticket);
  bytes_on_their_way_ -= bytes;
  const Time now = observer_.now();
  if (outcome.attempt && outcome.attempt->done()) {
    if (changes_.delivered.empty()) first_unwritten_delivery_ = now;
    window_.drop_first(*lane, now);
    breaker_.succeeded();
    observer_.delivered();
  } else if (outcome.attempt) {
    fail(*lane, *outcome.attempt, now);
  }
  if (--lane->on_their_way == 0) window_.put_back(*lane);
}

void Relay::tend() {
  const Time now = observer_.now();
  if (breaker_.open()) window_.line_up();  // before any later row gets its turn
  set_aside_hogs();
  if (look_at_parked_at_ <= now) read_parked();
  for (int read = 0; read < kLanesInARound && lanes_due() <= now; ++read) read_lane();
  if (intake_due() <= now) take_in();
  if (writing_due() <= now) write();
}

Time Relay::alarm() const {
  return std::min({sending_due(), writing_due(), lanes_due(), intake_due(), look_at_parked_at_});
}

std::string Relay::trouble() const {
  if (breaker_.open()) return "its destination is down: " + last_failure_;
  if (window_.lanes_aside() < rules_.most_lanes) return {};
  return fmt::format("{} keys are failing or parked, so it takes no new messages",
                     rules_.most_lanes);
}

Time Relay::sending_due() const {
  if (!window_.has_ready() || trips_.size() >= (manner_.in_rounds ? 1 : manner_.capacity) ||
      bytes_on_their_way_ >= rules_.bytes_on_their_way) {
    return kNever;
  }
  return breaker_.open() ? breaker_.next_probe() : kAtOnce;
}

// A message that cannot go is dealt with once it is the first of its key.
void Relay::pack(Window::Lane& lane, std::size_t room, std::vector<Parcel>& parcels) {
  for (const Message& message : lane.queue) {
    if (parcels.size() == room || bytes_on_their_way_ >= rules_.bytes_on_their_way) return;
    Payload payload = payload_of(message);
    if (payload.state != Payload::State::Read) {
      if (lane.on_their_way > 0) return;
      if (payload.state == Payload::State::Gone) return window_.drop_first(lane, observer_.now());
      return window_.fail_first(
          lane, fmt::format("its payload is over max_payload_bytes, {}", rules_.max_payload), true,
          kNever);
    }
    trips_.emplace(++tickets_, Trip{&lane, payload.bytes.size()});
    bytes_on_their_way_ += payload.bytes.size();
    ++lane.on_their_way;
    parcels.push_back({tickets_, message.place, message.id, message.key, std::move(payload.bytes)});
  }
}

Payload Relay::payload_of(const Message& message) {
  if (!message.payload) return source_.payload(message, rules_.max_payload);
  if (message.payload->size() > rules_.max_payload) return {Payload::State::TooLarge};
  return {Payload::State::Read, *message.payload};
}

void Relay::fail(Window::Lane& lane, const Attempt& attempt, Time now) {
  observer_.failed();
  last_failure_ = attempt.detail;
  if (attempt.result == Attempt::Result::Unreachable) return breaker_.unreachable(now);

  Message& message = lane.queue.front();
  const bool counts = breaker_.failed(lane.name, lane.history, attempt, now);
  if (counts) ++message.attempts;
  const xa::Duration pause = rules_.retry.pause(std::max(lane.history.failures, message.attempts),
                                                message.id, attempt.retry_after);
  window_.fail_first(lane, attempt.detail, counts && rules_.retry.parks(message.attempts),
                     now + pause);
}

Time Relay::writing_due() const {
  if (changes_.empty()) return kNever;
  if (!changes_.only_deliveries() || 2 * changes_.delivered.size() >= rules_.batch) return kAtOnce;
  return first_unwritten_delivery_ + kLongestUnwritten;
}

void Relay::write() {
  if (changes_.empty()) return;
  source_.write(changes_);
  for (const Failure& failure : changes_.failed) {
    if (failure.parked) observer_.parked(failure);
  }
  changes_ = {};
}

Time Relay::lanes_due() const {
  return window_.from_lanes() < rules_.batch ? window_.next_waiting() : kNever;
}

// Nothing behind a message that has failed is worth reading before that one has gone.
void Relay::read_lane() {
  write();
  Window::Lane& lane = window_.take_waiting();
  const std::size_t limit = lane.history.failures > 0 ? 1
                            : manner_.keeps_order     ? rules_.batch
                                                      : rules_.batch / 10 + 1;
  std::vector<Message> messages = source_.read_lane(lane.name, lane.delivered, limit);
  const bool are_all = messages.size() < limit;
  window_.fill(lane, std::move(messages), are_all);
  window_.put_back(lane);
}

void Relay::read_parked() {
  write();
  std::set<std::string> names;
  for (Source::Lane& lane : source_.lanes(true)) names.insert(std::move(lane.name));
  window_.keep_parked(names);
  look_at_parked_at_ = observer_.now() + kParkedInterval;
}

bool Relay::has_room() const {
  return window_.from_line() <= rules_.batch && window_.lanes_aside() < rules_.most_lanes;
}

// Through an outage the relay goes on reading, and the line keeps the order of what it sees.
bool Relay::overflows() const { return breaker_.open() && (line_has_more_ || !has_room()); }

Time Relay::intake_due() const {
  if (line_has_more_ && has_room()) return kAtOnce;
  if (!has_room() && !overflows()) return kNever;
  return pass_ ? kAtOnce : pass_at_;
}

void Relay::take_in() {
  if (line_has_more_ && has_room()) return read_line();
  if (pass_ || begin_pass()) continue_pass();
}

void Relay::read_line() {
  write();
  std::vector<Message> messages = source_.read_line(last_taken_, rules_.batch);
  line_has_more_ = messages.size() == rules_.batch;
  for (Message& message : messages) {
    last_taken_ = message.place;
    window_.add(std::move(message), Shelf::Line);
  }
}

bool Relay::begin_pass() {
  window_.line_up();
  write();
  const Time began = observer_.now();
  if (const std::optional<Place> last = source_.last_new()) {
    pass_ = {std::numeric_limits<std::int64_t>::min(), last->row};
    return true;
  }
  const Time now = observer_.now();
  pass_at_ = now + std::max(rules_.poll, std::min(kRestPerLook * (now - began), kLongestRest));
  return false;
}

void Relay::continue_pass() {
  std::vector<Message> messages = source_.read_new(pass_->after_row, rules_.batch);
  const bool ends = messages.size() < rules_.batch || messages.back().place.row >= pass_->last_row;
  const bool overflowing = overflows();
  ++turn_;
  for (Message& message : messages) {
    if (message.place.row > pass_->last_row) break;
    message.place.turn = turn_;
    pass_->after_row = message.place.row;
    if (overflowing) {
      line_has_more_ = true;
      changes_.lined_up.push_back(message);
    } else {
      last_taken_ = message.place;
      window_.add(std::move(message), Shelf::New);
    }
  }
  if (!ends) return;
  pass_.reset();
  pass_at_ = observer_.now() + rules_.poll;
}

// A key that is only slow must not fill the window while the destination could take other keys.
void Relay::set_aside_hogs() {
  if (manner_.keeps_order || has_room() || window_.has_ready() || breaker_.open()) return;
  for (const auto& [ticket, trip] : trips_) {
    if (trip.lane->queue.size() > rules_.batch / 4 + 1) window_.set_aside(*trip.lane, 1);
  }
}

}  // namespace tmd::outbox
