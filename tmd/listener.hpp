// tmd/listener.hpp: one listening socket, the daemon's own or systemd's.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "tmd/loop.hpp"
#include "transport/address.hpp"
#include "transport/stream.hpp"

namespace tmd::daemon {

class Listener {
 public:
  // Gets a non-blocking socket to own.
  using Accepted = std::function<void(int socket)>;

  // Takes the socket with this address out of `inherited`, or else makes one. `mode` is for a Unix
  // socket. Throws xa::Problem.
  Listener(Loop& loop, const transport::Address& address, std::vector<int>& inherited,
           Accepted accepted, mode_t mode = 0);
  ~Listener();

 private:
  int open(const transport::Address& address, std::vector<int>& inherited, mode_t mode);
  void accept();

  std::string own_path_;  // to remove at the end
  transport::Stream socket_;
  Accepted accepted_;
  Watch watch_;
  Timer retry_;
};

}  // namespace tmd::daemon
