// tests/support/group.hpp: daemons that share a log in etcd. They are named tmd0, tmd1 and so on.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "journal/etcd/options.hpp"
#include "tests/support/daemon.hpp"
#include "xa/messages.hpp"

namespace tmd::test {

// The lines of TOML that put a daemon's log there.
std::string etcd_settings(const etcd::Options& place);

// Nothing unless the daemon at that address takes sessions.
std::optional<xa::Welcome> welcome_at(const std::string& address);

// Not running until start().
class Group {
 public:
  Group(const DaemonOptions& options, const etcd::Options& place, int size);

  std::deque<Daemon> daemons;

  // The first daemon leads afterwards.
  void start();

  std::string addresses() const;
  Finished tmctl(std::vector<std::string> arguments) const;

  // Waits until a daemon other than that one takes sessions. Throws if none does.
  Daemon& leader(const Daemon* other_than = nullptr);

  std::string logs() const;
};

}  // namespace tmd::test
