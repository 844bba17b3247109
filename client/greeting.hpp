// client/greeting.hpp: finds the daemon that takes sessions. Of a group's daemons, that is the
// leader; the others answer as standbys.
#pragma once

#include "client/directory.hpp"

namespace tmd::client {

struct Greeted {
  std::size_t place = 0;
  xa::Welcome welcome;
};

// Keeps trying for `wait`, and for longer if a daemon says that it is draining or that its group
// can replace its leader. Tries each address once if `wait` is zero. Throws Unavailable.
Greeted greet(Directory& directory, Channel& channel, const xa::Hello& hello, xa::Duration wait);

// Asks each other address once, so that the directory learns of a new leader.
void look_for_successor(Directory& directory, std::size_t of);

}  // namespace tmd::client
