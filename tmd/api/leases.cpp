#include "tmd/api/leases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tmd/api/json.hpp"

namespace tmd::daemon {
namespace {

constexpr std::uint32_t kDefaultLeaseMs = 10'000;
constexpr std::uint32_t kLongestLeaseMs = 60'000;
constexpr std::size_t kShortestKey = 32;
constexpr std::size_t kLongestKey = 128;
constexpr std::size_t kMostRepeatsWaiting = 8;
constexpr std::chrono::seconds kLastAnswerStays{10};

Rejection gone() {
  return {HttpStatus::Gone, "tmd has no such lease: it has expired, or tmd has restarted",
          "Close the transaction's connections, and ask /v1/outcome."};
}

xa::Duration length_of_lease(const api::Options& options) {
  const std::uint32_t length = options.has_lease_ms() ? options.lease_ms() : kDefaultLeaseMs;
  if (length > 0 && length <= kLongestLeaseMs) return xa::Duration{length};
  throw Rejection(HttpStatus::BadRequest, "lease_ms must be between a millisecond and a minute",
                  "Call /v1/renew during long work.");
}

std::size_t hash_of(const ApiCall& call) {
  return std::hash<std::string_view>()(call.path) ^ std::hash<std::string_view>()(call.body);
}

bool abandoned(const std::weak_ptr<Exchange>& exchange) { return exchange.expired(); }

}  // namespace

bool Leases::knows(const ApiCall& call, const std::string& key) const {
  return leases_.contains({call.admission.account, key});
}

void Leases::open(const ApiCall& call, const std::string& key, const api::Options& options,
                  Switchboard& board, const Deed& deed) {
  if (key.size() < kShortestKey || key.size() > kLongestKey) {
    throw Rejection(HttpStatus::BadRequest,
                    fmt::format("a key has {} to {} characters", kShortestKey, kLongestKey),
                    "Make a random UUID for each transaction.");
  }
  forget_ended();
  const Key name{call.admission.account, key};
  Lease lease{.length = length_of_lease(options)};
  lease.agent =
      std::make_shared<Agent>(board, reception_.statistics.commits, call.admission, options,
                              [this, name](api::Step step) { publish(name, std::move(step)); });
  leases_.emplace(name, std::move(lease)).first->second.timer.emplace(loop_);
  try {
    take_turn(call, key, 0, deed);
  } catch (const Rejection&) {
    leases_.erase(name);
    throw;
  }
}

void Leases::require_id(const ApiCall& call, const std::string& key, const std::string& id) {
  const Lease& lease = find({call.admission.account, key});
  if (id.empty()) throw Rejection(HttpStatus::BadRequest, "it needs the id of the last answer");
  if (id != lease.id) throw gone();
}

void Leases::take_turn(const ApiCall& call, const std::string& key, std::uint32_t step,
                       const Deed& deed) {
  const Key name{call.admission.account, key};
  Lease& lease = find(name);
  const bool at_work = lease.next_step > 0 && lease.last_answer.empty();
  if (lease.next_step > 0 && step == lease.next_step - 1 && hash_of(call) == lease.last_request) {
    extend(name, lease);
    if (!at_work) return call.exchange.lock()->answer(HttpStatus::Ok, lease.last_answer);
    std::erase_if(lease.waiting, abandoned);
    if (lease.waiting.size() == kMostRepeatsWaiting) {
      throw Rejection(HttpStatus::TooManyRequests, "too many repeats of it are already waiting");
    }
    return lease.waiting.push_back(call.exchange);
  }
  if (at_work || step != lease.next_step || !lease.agent) {
    throw Rejection(HttpStatus::Conflict,
                    lease.agent ? fmt::format("it is not the turn of step {}", step)
                                : "the transaction has ended",
                    "Send the step of the last answer, or repeat the last request byte for byte.");
  }

  std::string answer_before = std::exchange(lease.last_answer, {});
  const std::size_t request_before = std::exchange(lease.last_request, hash_of(call));
  ++lease.next_step;
  lease.waiting = {call.exchange};
  extend(name, lease);
  try {
    deed(*std::shared_ptr(lease.agent));
  } catch (const Rejection&) {
    lease.last_answer = std::move(answer_before);
    lease.last_request = request_before;
    --lease.next_step;
    lease.waiting.clear();
    extend(name, lease);
    throw;
  }
}

void Leases::renew(const ApiCall& call, const std::string& key) {
  const Key name{call.admission.account, key};
  extend(name, find(name));
}

void Leases::leave(const ApiCall& call, const std::string& key) {
  revoke({call.admission.account, key});
}

void Leases::revoke_all() {
  for (auto next = leases_.begin(); next != leases_.end();) revoke(next++->first);
}

Leases::Lease& Leases::find(const Key& key) {
  const auto lease = leases_.find(key);
  if (lease == leases_.end()) throw gone();
  return lease->second;
}

void Leases::publish(const Key& key, api::Step step) {
  Lease& lease = leases_.at(key);
  step.set_step(lease.next_step);
  lease.id = step.id();
  lease.last_answer = to_json(step);
  for (const std::weak_ptr<Exchange>& waiting : std::exchange(lease.waiting, {})) {
    if (const auto exchange = waiting.lock()) {
      exchange->answer(HttpStatus::Ok, lease.last_answer);
      extend(key, lease);
    }
  }
  if (step.state() != api::Step::ENDED && step.state() != api::Step::REFUSED) return;
  ended_.emplace_back(Steady::now(), key);
  lease.timer.reset();
  lease.agent.reset();
}

// A request that waits for its answer is a sign of life too.
void Leases::extend(const Key& key, Lease& lease) {
  if (!lease.agent) return;
  Steady::time_point from = Steady::now();
  if (!lease.last_answer.empty()) from = std::min(from, lease.agent->call_due());
  lease.timer->at(from + lease.length, [this, key] {
    Lease& due = leases_.at(key);
    std::ranges::all_of(due.waiting, abandoned) ? revoke(key) : extend(key, due);
  });
}

void Leases::revoke(const Key& key) {
  const auto lease = leases_.find(key);
  if (lease == leases_.end() || !lease->second.agent) return;
  for (const std::weak_ptr<Exchange>& waiting : lease->second.waiting) {
    if (const auto exchange = waiting.lock()) exchange->reject(gone());
  }
  leases_.erase(lease);
}

void Leases::forget_ended() {
  const Steady::time_point oldest = Steady::now() - kLastAnswerStays;
  while (!ended_.empty() &&
         (ended_.front().first < oldest || ended_.size() > reception_.config.limits.transactions)) {
    leases_.erase(ended_.front().second);
    ended_.pop_front();
  }
}

}  // namespace tmd::daemon
