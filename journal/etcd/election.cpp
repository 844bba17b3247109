#include "journal/etcd/election.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "journal/etcd/client.hpp"
#include "journal/etcd/records.pb.h"

namespace tmd::etcd {
namespace {

constexpr xa::Duration kLookInterval{100};
constexpr xa::Duration kPauseAfterRefusal{1000};
constexpr int kRenewalsPerLease = 8;

std::string election_prefix(const Options& options) { return options.prefix + "election/"; }

}  // namespace

std::string leader_key(const Options& options) { return election_prefix(options) + "leader"; }

// One member's lease, and what it does with it. Calls throw xa::LogError.
class Election::Candidate {
 public:
  Candidate(Cluster& cluster, const Member& self) : client_(cluster) {
    stored::Member record;
    record.set_name(self.name);
    record.set_version(self.version);
    record_ = record.SerializeAsString();
  }

  // False if the lease has expired.
  bool renew() {
    const Steady::time_point now = Steady::now();
    client_.give_up_at((lease_ ? renewed_ : now) + client_.patience());
    if (!lease_ || now < renewed_ + xa::Duration(lease()) / kRenewalsPerLease) return true;
    if (!client_.renew(*lease_)) return false;
    renewed_ = now;
    return true;
  }

  View look(bool abstains) {
    if (retired_) client_.revoke(*retired_);
    retired_.reset();
    if (!lease_) join();
    View view = view_after({});
    const bool yields = Steady::now() < yields_until_ && view.members.size() > 1;
    if (!vacant_ || yields || abstains) return view;

    api::Txn claim;
    *claim.add_conditions() = modified_at(leader_key(client_.options()), 0);
    *claim.add_then() = put(leader_key(client_.options()), record_, *lease_);
    return view_after(std::move(claim));
  }

  // The next look revokes the lease, and joins under a new one.
  void retire() {
    if (lease_) retired_ = std::exchange(lease_, std::nullopt);
  }

  void resign(Lease mandate) {
    if (lease_ != mandate) return;
    retire();
    yields_until_ = Steady::now() + lease();
  }

  // If this fails, the others wait for the lease to expire.
  void leave() noexcept try {
    retire();
    client_.give_up_at(Steady::now() + lease() / 2);
    if (retired_) client_.revoke(*retired_);
  } catch (const xa::LogError&) {
  }

 private:
  std::chrono::seconds lease() const { return client_.options().lease; }

  void join() {
    lease_ = client_.grant();
    renewed_ = Steady::now();
    client_.give_up_at(renewed_ + client_.patience());
    api::Txn txn;
    *txn.add_then() =
        put(fmt::format("{}members/{:x}", election_prefix(client_.options()), *lease_), record_,
            *lease_);
    client_.run(txn);
  }

  View view_after(api::Txn txn) {
    const std::string prefix = election_prefix(client_.options());
    *txn.add_then() = *txn.add_otherwise() = get(prefix, end_of(prefix));
    const api::TxnReply reply = client_.run(txn);

    // The leader's key sorts first.
    std::optional<Lease> leader;
    View view;
    for (const api::Entry& entry : reply.results().rbegin()->got().entries()) {
      if (entry.key() == leader_key(client_.options())) {
        leader = entry.lease();
      } else if (stored::Member record; record.ParseFromString(entry.value())) {
        view.members.push_back(
            {record.name(), record.version(), entry.lease() == leader, entry.lease()});
      }
    }
    std::ranges::stable_sort(view.members, {}, &Member::name);
    vacant_ = !leader;
    if (leader == lease_) {
      view.mandate = has_led_ = lease_;
    } else if (has_led_ == lease_) {  // somebody has deleted the key
      retire();
      vacant_ = false;
    }
    return view;
  }

  Client client_;
  std::string record_;
  std::optional<Lease> lease_;
  std::optional<Lease> retired_;
  std::optional<Lease> has_led_;
  Steady::time_point renewed_;
  Steady::time_point yields_until_;
  bool vacant_ = false;
};

Election::Election(Cluster& cluster, Member self, std::function<void()> changed)
    : changed_(std::move(changed)),
      thread_([this, &cluster, self = std::move(self)](const std::stop_token& stop) {
        run(stop, cluster, self);
      }) {}

View Election::view() const {
  const std::scoped_lock lock(mutex_);
  return view_;
}

View Election::first_view() const {
  std::unique_lock lock(mutex_);
  news_.wait(lock, [this] { return view_ != View{}; });
  return view_;
}

void Election::resign(Lease mandate) {
  const std::scoped_lock lock(mutex_);
  resigned_ = mandate;
  if (view_.mandate == mandate) view_ = {};
  news_.notify_all();
}

void Election::run(const std::stop_token& stop, Cluster& cluster, const Member& self) {
  Candidate candidate(cluster, self);
  std::optional<Lease> resigned;
  while (!stop.stop_requested()) {
    xa::Duration pause = kLookInterval;
    try {
      if (resigned) candidate.resign(*resigned);
      if (!candidate.renew()) {
        candidate.retire();
        publish({});
      }
      publish(candidate.look(abstains_));
    } catch (const Refusal& refusal) {
      const bool lease_expired = refusal.code == Code::NotFound;
      if (!lease_expired) pause = kPauseAfterRefusal;
      candidate.retire();
      publish({.trouble = lease_expired ? "" : refusal.what()});
    } catch (const xa::LogError& error) {
      candidate.retire();
      publish({.trouble = error.what()});
    }
    std::unique_lock lock(mutex_);
    news_.wait_for(lock, stop, pause, [&] { return resigned_ != resigned; });
    resigned = resigned_;
  }
  candidate.leave();
}

void Election::publish(View view) {
  {
    const std::scoped_lock lock(mutex_);
    if (view == view_ || (view.mandate && view.mandate == resigned_)) return;
    view_ = std::move(view);
    news_.notify_all();
  }
  if (changed_) changed_();
}

}  // namespace tmd::etcd
