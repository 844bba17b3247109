// adapters/outbox/sql_source.hpp: one topic of a tmd_outbox on PostgreSQL, MySQL or MariaDB.
//
// Invariant: reads take no locks, and writes name committed rows by their primary key. So the relay
// waits for no open or prepared transaction, and no publisher waits for the relay.
//
// Invariant: its session holds a lock named after the log and the topic, and has ended the session
// that held it before. So no write of an earlier relay lands after this one's first read.
// A second lock, which is never taken by force, keeps out the relays of other logs.
#pragma once

#include <memory>
#include <string>

#include "workflows/outbox/source.hpp"
#include "xa/work.hpp"

namespace tmd::outbox {

// The connection is open, at READ COMMITTED, and is used for nothing else. This and each call of
// the result throw xa::WorkError.
std::unique_ptr<Source> claim_source(xa::WorkConnection& connection, xa::LogId log,
                                     const std::string& topic);

}  // namespace tmd::outbox
