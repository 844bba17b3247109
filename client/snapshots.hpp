// client/snapshots.hpp: the two halves of Client::snapshot(), for it and for other languages.
#pragma once

#include <tmd/client.hpp>

namespace tmd::client {

struct Snapshots {
  // Closes the daemon's gate. What `tx` enlists from now on is part of the snapshot.
  static void begin(Transaction& tx);

  // Opens the gate, and throws RolledBack unless it had stayed closed.
  static void take(Transaction& tx);
};

}  // namespace tmd::client
