#include "client/joiner.hpp"

#include <condition_variable>
#include <mutex>
#include <system_error>
#include <utility>

#include "client/complaints.hpp"
#include "client/helpers.hpp"

namespace tmd::client {

struct Joiner::Vigil {
  void keep() noexcept {
    const Outcome result = work->see_through(stop.get_token());
    work.reset();
    std::unique_lock lock(mutex);
    outcome = result;
    const std::function<void(Outcome)> listener = std::exchange(callback, nullptr);
    lock.unlock();
    ended.notify_all();
    if (listener) listener(result);
  }

  std::unique_ptr<Work> work;
  std::stop_source stop;
  std::mutex mutex;
  std::condition_variable ended;
  std::optional<Outcome> outcome;
  std::function<void(Outcome)> callback;
};

Joiner::Joiner(std::unique_ptr<Work> work) : id_(work->id()), work_(std::move(work)) {}

Joiner::~Joiner() {
  if (vigil_ && !has_callback_ && origin_.is_here()) leave();
}

Work& Joiner::work(std::string_view action) {
  if (!work_) throw cannot(id_, action, "this part has prepared, so only the initiator can end it");
  return *work_;
}

// The vote may have been counted, so nothing may fail from there on.
void Joiner::prepare() {
  auto vigil = std::make_shared<Vigil>();
  work("prepare").prepare();
  vigil_ = std::move(vigil);
  vigil_->work = std::move(work_);
  try {
    hand_to_helper(Errand([vigil = vigil_] { vigil->keep(); }));
  } catch (const std::system_error&) {
    vigil_->stop.request_stop();
    vigil_->keep();
  }
}

std::optional<Outcome> Joiner::wait_for(std::chrono::milliseconds longest) {
  Vigil& shared = vigil("wait for");
  std::unique_lock lock(shared.mutex);
  shared.ended.wait_for(lock, std::min(longest, xa::kMaxTimeout),
                        [&] { return shared.outcome.has_value(); });
  return shared.outcome;
}

void Joiner::on_outcome(std::function<void(Outcome)> callback) {
  Vigil& shared = vigil("watch");
  if (!callback) throw cannot(id_, "watch", "the callback is empty");
  if (std::exchange(has_callback_, true))
    throw cannot(id_, "watch", "this part already has a callback");
  std::unique_lock lock(shared.mutex);
  const std::optional<Outcome> outcome = shared.outcome;
  if (!outcome) {
    shared.callback = std::move(callback);
    return;
  }
  lock.unlock();
  callback(*outcome);
}

void Joiner::rollback() {
  if (vigil_ && wait_for({}) == Outcome::RolledBack) return;
  work("roll back").rollback();
}

Outcome Joiner::leave() {
  Vigil& shared = vigil("leave");
  shared.stop.request_stop();
  std::unique_lock lock(shared.mutex);
  shared.ended.wait(lock, [&] { return shared.outcome.has_value(); });
  return *shared.outcome;
}

// A part that has rolled back has its outcome without a vote.
Joiner::Vigil& Joiner::vigil(std::string_view action) {
  if (!origin_.is_here()) throw of_parent(id_, action);
  if (!vigil_ && work_->ended()) {
    vigil_ = std::make_shared<Vigil>();
    vigil_->outcome = work_->see_through({});
  }
  if (!vigil_) throw cannot(id_, action, "this part has not prepared");
  return *vigil_;
}

}  // namespace tmd::client
