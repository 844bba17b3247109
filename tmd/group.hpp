// tmd/group.hpp: this daemon as one of several that share a log in etcd. It brings the election's
// news to the event loop, and belongs to that thread.
#pragma once

#include <memory>

#include "journal/etcd/election.hpp"
#include "journal/etcd/upkeep.hpp"
#include "tmd/clock.hpp"
#include "tmd/config.hpp"
#include "tmd/loop.hpp"
#include "xa/messages.hpp"

namespace tmd::daemon {

class Group {
 public:
  struct Listener {
    Callback changed;    // the mandate has come or gone
    Callback hand_over;  // an operator wants another leader
  };

  // Joins in the background. Throws xa::Problem if that would strand a log in data_dir.
  Group(Loop& loop, const Config& config, Listener listener);

  const std::string& name() const { return name_; }
  const etcd::View& view() const { return view_; }
  const etcd::Member* leader() const;
  bool compaction_hindered() const { return compaction_hindered_; }
  const Clock& clock() const { return clock_; }
  etcd::Cluster& cluster() { return cluster_; }

  // What a client is told while this daemon has no incarnation.
  xa::Standby standby() const;

  void hand_over() { loop_.post(listener_.hand_over); }
  void resign();
  void abstain(bool abstains);

  // Destroying the result leaves the group, which may wait for etcd.
  std::unique_ptr<etcd::Election> leave();

 private:
  void note_compaction(const std::string& hindrance);
  void catch_up();

  Loop& loop_;
  Listener listener_;
  std::string name_;
  Clock clock_{xa::Time{}};
  etcd::Cluster cluster_;
  etcd::View view_;
  bool compaction_hindered_ = false;
  etcd::Upkeep upkeep_;
  std::unique_ptr<etcd::Election> election_;
};

}  // namespace tmd::daemon
