// adapters/outbox/tables.hpp: the outbox's and the inbox's tables, in both dialects.
//
// tmd_outbox
//   topic, message_key, payload   from the publisher; on PostgreSQL, bytes go in payload_bytes
//   id, created_at                from the server
//   message_id                    a UUID that starts with the time, so that indexes grow at one end
//   state, lane, turn             where the row is; see workflows/outbox/source.hpp
//   attempts, last_error
//
// tmd_inbox has a copy of each message until a consumer deletes it. What keeps it from coming again
// is a row in tmd_guard.
//
// Invariant: no index is unique in what a publisher gives, so no INSERT waits for another.
#pragma once

#include <string>
#include <string_view>

#include "xa/work.hpp"

namespace tmd::outbox {

// The column "state".
enum RowState { kInLine = 0, kAside = 1, kParked = 2 };

// MySQL's name for the index on (topic, state, lane, turn, id).
inline constexpr std::string_view kOrderIndex = "tmd_outbox_order";

xa::WorkTable outbox_table(const xa::ResourceInfo& resource);
xa::WorkTable inbox_table(const xa::ResourceInfo& resource);

}  // namespace tmd::outbox
