#include "tests/simulation/scheduler.hpp"

#include <algorithm>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <utility>

namespace tmd::simulation {

void Scheduler::at(Time time, const Host& host, Action action) {
  heap_.push_back({std::max(time, now_), static_cast<std::uint32_t>(actions_.size()), &host});
  std::push_heap(heap_.begin(), heap_.end());
  actions_.push_back(std::move(action));
}

bool Scheduler::step() {
  if (heap_.empty()) return false;
  std::pop_heap(heap_.begin(), heap_.end());
  Event& event = heap_.back();
  now_ = event.time;
  if (event.host->paused_until > now_) {
    event.time = event.host->paused_until;
    std::push_heap(heap_.begin(), heap_.end());
    return true;
  }
  const Action action = std::move(actions_[event.action]);
  const bool alive = event.host->alive;
  heap_.pop_back();
  if (alive) action();
  return true;
}

void Thread::start(std::function<void()> body) {
  static boost::context::pooled_fixedsize_stack stacks(std::size_t{256} * 1024);
  running_ = true;
  self_ = {std::allocator_arg, stacks,
           [this, body = std::move(body)](boost::context::fiber&& caller) {
             caller_ = std::move(caller);
             try {
               body();
             } catch (const std::exception&) {
               thrown_ = std::current_exception();
             }
             running_ = false;
             return std::move(caller_);
           }};
  wake();
}

void Thread::wait(Time until) {
  resume_at(until);
  caller_ = std::move(caller_).resume();
}

void Thread::sleep(Duration duration) {
  wait_for([] { return false; }, scheduler_.now() + duration);
}

void Thread::resume_at(Time time) {
  scheduler_.at(time, host_, [this, turn = turn_] {
    if (turn != turn_ || !self_) return;
    ++turn_;
    self_ = std::move(self_).resume();
    if (thrown_) std::rethrow_exception(thrown_);
  });
}

}  // namespace tmd::simulation
