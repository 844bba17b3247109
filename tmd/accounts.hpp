// tmd/accounts.hpp: this host's users and groups, and which of them is behind a Unix socket.
#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

namespace tmd::daemon {

// As the kernel noted them when the peer connected.
struct PeerCredentials {
  // Throws std::system_error.
  static PeerCredentials of(int socket);

  // alice (uid 1001, pid 4242)
  std::string str() const;

  pid_t process = 0;
  uid_t user = 0;
  std::vector<gid_t> groups;
};

class Accounts {
 public:
  // "alice", "1001", "@dba" or "@1002". Throws xa::Problem if there is no such name.
  void add(const std::string& name);

  bool include(const PeerCredentials& peer) const;

 private:
  std::set<uid_t> users_;
  std::set<gid_t> groups_;
};

}  // namespace tmd::daemon
