// tests/simulation/situations.hpp: what the runs must come across, or they prove too little.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tmd::simulation {

inline constexpr auto kSituations = std::to_array<std::string_view>({
    "a read-only commit",
    "a one-phase commit",
    "a classic commit",
    "an overlapped commit",
    "a last-resource commit",
    "a classic commit with a joined writer",
    "an overlapped commit with a joined writer",
    "a last-resource commit with a joined writer",
    "a one-phase commit that was shared",
    "a client takes a head start",
    "a join is refused",
    "a seal is refused",
    "a joiner leaves",
    "a joiner is told: committed",
    "a joiner is told: rolled back",
    "a commit returns as soon as it is durable",
    "a receipt names a pending branch",
    "a client is told: rolled back",
    "a client is told: unknown",
    "a client is told: mixed",
    "an inquiry is answered: committed",
    "an inquiry is answered: rolled back",
    "an inquiry is answered: unknown",
    "a snapshot counts",
    "a snapshot holds a commit on several databases",
    "a reader outstays the gate",
    "a commit blocks a reader",
    "a client crashes",
    "a client pauses",
    "the daemon crashes",
    "the daemon pauses",
    "the daemon is deposed",
    "the log refuses a deposed leader",
    "a deposed leader grants a commit",
    "a deposed leader tells an outcome",
    "a deposed leader finishes a branch",
    "a daemon seizes the log's lock",
    "a deposed leader finds a later stamp",
    "a database crashes",
    "a database pauses",
    "a session is cut",
    "a Begin is never read",
    "a database's reply is lost",
    "a prepare lands after its client has gone",
    "a statement lands after the daemon gave it up",
    "a log write fails, and is not on the disk",
    "a log write fails, but is on the disk",
    "a crash loses an unsynced log write",
    "the daemon inherits an intent",
    "the daemon inherits a decision",
    "an inherited intent ends in commit",
    "an inherited intent ends in abort",
    "the daemon commits a branch",
    "the daemon rolls back a branch",
    "the daemon ends a connection",
    "a teardown holds up the daemon",
    "a false OK hides a branch",
    "a database is restarted at the daemon's request",
    "a rollback comes back after a crash",
    "a visible commit is undone by a crash",
    "a decision is pruned while clients run",
    "the sweep finds a witness",
    "a branch below the horizon goes to the operator",
    "a branch is finished from outside",
    "a failover loses a branch",
    "damage is recorded",
    "an old log is restored",
    "an old log is distrusted",
    "a witness keeps a branch from being presumed aborted",

    // Those of sagas.
    "a saga is completed",
    "a saga is compensated",
    "a saga is parked",
    "a saga is aborted",
    "a saga is forgotten",
    "a saga finds its call done",
    "a saga that was to turn back proves to be past its pivot",
    "a saga's late action is refused",
    "a saga's call from a deposed leader is refused",
    "a saga's log is restored",
});

// One of the above. Any other text does not compile.
struct Situation {
  consteval Situation(const char* name) {
    while (kSituations.at(index) != name) ++index;
  }

  std::size_t index = 0;
};

using Tally = std::array<std::uint64_t, kSituations.size()>;

}  // namespace tmd::simulation
