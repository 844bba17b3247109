// tmd/inspection_advice.hpp: adds what the daemon knows to what the databases show.
//
// Invariant: it suggests --force only for another manager's branch, whose outcome tmd cannot know.
#pragma once

namespace tmd::wire {
class Inspection;
class Listing;
class Status;
}  // namespace tmd::wire

namespace tmd::daemon {

// Says of each party why it still holds its locks, and what is safe to do.
void advise(const wire::Listing& listing, wire::Inspection& inspection);

void add_daemon_checks(const wire::Status& status, wire::Inspection& inspection);

}  // namespace tmd::daemon
