// journal/etcd/election.hpp: the daemons of a group take turns at leading it.
//
//   PREFIX/election/members/LEASE   one for each daemon, for as long as it renews its lease
//   PREFIX/election/leader          under the lease of whoever found it missing first
//
// Invariant: a lease leads at most once. So a write under the condition that the leader's key has
// that lease fails for ever once it has failed, whatever this process believes. The timing here
// decides only how soon a deposed leader notices.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "journal/etcd/cluster.hpp"

namespace tmd::etcd {

std::string leader_key(const Options& options);

struct Member {
  std::string name;
  std::string version;
  bool leads = false;
  Lease lease = 0;

  friend bool operator==(const Member&, const Member&) = default;
};

// The group, as this member last saw it.
struct View {
  std::optional<Lease> mandate;  // if this member leads
  std::vector<Member> members;   // by name
  std::string trouble;           // why it sees nothing

  friend bool operator==(const View&, const View&) = default;
};

// It has a thread of its own, and is usable from any.
class Election {
 public:
  // `changed` runs on that thread, after each change of the view.
  Election(Cluster& cluster, Member self, std::function<void()> changed = {});

  View view() const;

  // Waits for the first view that has members or trouble.
  View first_view() const;

  // Gives up the mandate, if it still has that one, and lets the others go first.
  void resign(Lease mandate);

  // While it abstains it keeps a mandate that it has, and seeks none.
  void abstain(bool abstains) { abstains_ = abstains; }

 private:
  class Candidate;

  void run(const std::stop_token& stop, Cluster& cluster, const Member& self);
  void publish(View view);

  std::function<void()> changed_;
  mutable std::mutex mutex_;
  mutable std::condition_variable_any news_;
  View view_;
  std::optional<Lease> resigned_;
  std::atomic<bool> abstains_ = false;
  std::jthread thread_;  // last: it leaves the group before the rest goes
};

}  // namespace tmd::etcd
